package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/report"
	"github.com/rollcall-agent/rollcall/agent/internal/view"
)

type reportFlags struct {
	pointFlags
	xlsx string
	csv  bool
}

func (s *session) reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Print consumption, or minimum, mean and maximum, by hour, day, month or tariff",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return s.makeReport(cmd.Context(), f) },
	}
	f.flags(cmd)
	selectionFlags(cmd, &f.Selection)
	cmd.Flags().StringArrayVar(&f.points, "point", nil, "only points with this `NAME` or glob; can be repeated")
	cmd.Flags().StringVar(&f.by, "by", "day", "the `PERIOD` of a row: hour, day, month or tariff")
	cmd.Flags().BoolVar(&f.csv, "csv", false, "print CSV")
	cmd.Flags().StringVar(&f.xlsx, "xlsx", "", "write a workbook to this `FILE`")
	return cmd
}

func (s *session) makeReport(ctx context.Context, f reportFlags) error {
	if f.csv && s.json || f.xlsx != "" && (f.csv || s.json) {
		return wrong("choose one of --csv, --json and --xlsx")
	}
	agent, err := s.agent()
	if err != nil {
		return err
	}
	// Nothing is printed until all is known, since half a report looks like a whole one.
	by := report.Grouping(f.by)
	source, err := s.source(ctx, agent)
	if err != nil {
		return err
	}
	made, err := source.Report(ctx, view.ReportQuery{Query: f.query(), By: []string{f.by}})
	rows := made.Rows
	absent, partial := errors.AsType[fleet.Unreachable](err)
	if err != nil && !partial {
		return err
	}
	from, to, _ := f.Resolve(time.Now(), agent.Timezone) // the report has done so
	odd := func(typed string, t time.Time) bool { return typed != "" && !t.Equal(t.Truncate(15*time.Minute)) }
	if odd(f.From, from) || odd(f.To, to) {
		fmt.Fprintln(s.stderr, "The period is widened to whole quarter hours.")
	}
	if len(rows) == 0 {
		fmt.Fprintln(s.stderr, "No stored reading of a numeric point matches.")
	}
	if slices.ContainsFunc(rows, func(r report.Row) bool { return r.Counter && r.Tariff == report.NoTariff }) {
		fmt.Fprintf(s.stderr, "No tariff covers some of the time. Its consumption has no cost, and is in the rows named %s.\n", report.NoTariff)
	}
	err = errors.Join(err, s.checkSummarized(ctx, agent, f.query()))
	switch {
	case s.json:
		return errors.Join(view.WritePartialJSON(s.stdout, by, rows, absent), err)
	case f.csv:
		return errors.Join(view.WriteReportCSV(s.stdout, by, rows), err)
	case f.xlsx != "":
		return errors.Join(s.reportXLSX(f.xlsx, by, rows), err)
	}
	return errors.Join(s.reportTable(by, rows), err)
}

func (s *session) reportXLSX(path string, by report.Grouping, rows []report.Row) error {
	var book bytes.Buffer // so that a report that is refused leaves the file as it was
	if err := view.WriteReportXLSX(&book, by, rows); err != nil {
		return err
	}
	if err := os.WriteFile(path, book.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(s.stderr, "Wrote %s to %s.\n", count(len(rows), "row"), path)
	return nil
}

// reportTable leaves out the columns that no row can fill.
func (s *session) reportTable(by report.Grouping, rows []report.Row) error {
	if len(rows) == 0 {
		return nil
	}
	hidden := []string{"good", "expected"}
	if !slices.ContainsFunc(rows, func(r report.Row) bool { return r.Site != rows[0].Site }) {
		hidden = append(hidden, "site")
	}
	columns := slices.DeleteFunc(view.ReportColumns(by), func(c view.ReportColumn) bool {
		return slices.Contains(hidden, c.Name) ||
			c.Only != nil && !slices.ContainsFunc(rows, func(r report.Row) bool { return c.Only(&r) })
	})
	cells := make([]any, len(columns))
	for i, c := range columns {
		cells[i] = strings.ToUpper(c.Name)
	}
	t := newTable(s.stdout, cells...)
	times := map[any]any{} // every series has the same ones
	for row := range rows {
		r := &rows[row]
		for i, c := range columns {
			switch v := c.Value(r); {
			case c.Only != nil && !c.Only(r):
				cells[i] = ""
			case v == nil:
				cells[i] = "-"
			case c.Name == "from" || c.Name == "to":
				if cells[i] = times[v]; cells[i] == nil {
					cells[i] = v.(time.Time).Format("2006-01-02T15:04Z07:00")
					times[v] = cells[i]
				}
			case c.Name == "completeness": // rounded down, so that 100 means all
				cells[i] = fmt.Sprintf("%.2f%%", math.Floor(r.Completeness*1e4+1e-9)/100)
			case c.Name == "estimated":
				cells[i] = map[bool]string{true: "yes", false: "no"}[r.Estimated]
			default:
				cells[i] = v
			}
		}
		t.row(cells...)
	}
	return t.end()
}
