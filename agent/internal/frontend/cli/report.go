package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type reportFlags struct {
	view.ReportQuery
	tags []string
	xlsx string
	csv  bool
	bom  bomFlag
	// namesPipeline says that -c was given, and so must be in the commands that the report suggests.
	namesPipeline bool
}

func (s *session) reportCommand() *cobra.Command {
	var f reportFlags
	var typed period
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Print consumption and cost, or minimum, mean and maximum, by period, shift, tariff or group",
		Example: "  rollcall report --by month --from 2026-01-01\n" +
			"  rollcall report --from 2026-01-01 --to 2026-02-01 --group-by workshop --by tariff --xlsx january.xlsx",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.Period = typed.Period
			f.namesPipeline = cmd.Flags().Changed("config")
			return s.printReport(cmd.Context(), f)
		},
	}
	typed.flags(cmd)
	selectionFlags(cmd, &f.Selection)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Points, "point", nil, "only points with this `NAME` or glob; can be repeated")
	flags.StringArrayVar(&f.By, "by", nil, "the `PERIOD` of a row: 15m, hour, shift, day (the default), week, month, year or tariff; repeat it to split a period by shift or tariff")
	flags.StringArrayVar(&f.tags, "tag", nil, "only devices with the tag `NAME=VALUE`; can be repeated")
	flags.StringVar(&f.GroupBy, "group-by", "", "add devices up by the tag with this `NAME`")
	flags.BoolVar(&f.PresentTags, "present-tags", false, "take the pipeline's present tags and parents for all time, and not those at the time of consumption")
	flags.BoolVar(&f.Full, "full", false, "with --json, add the totals, meters, groups, costs and corrections")
	flags.BoolVar(&f.csv, "csv", false, "print CSV")
	f.bom.add(cmd, "if it has text that is not ASCII")
	flags.StringVar(&f.xlsx, "xlsx", "", "write a workbook to this `FILE`")
	return cmd
}

func (s *session) printReport(ctx context.Context, f reportFlags) error {
	if f.csv && s.json || f.xlsx != "" && (f.csv || s.json) {
		return wrong("choose one of --csv, --json and --xlsx")
	}
	if f.Full && !s.json {
		return wrong("--full goes with --json; a workbook always has the totals")
	}
	tags, err := view.ParseTags(f.tags)
	if err != nil {
		return err
	}
	f.Tags = tags
	f.Full = f.Full || f.xlsx != ""

	// Nothing is printed until all is known, since half a report looks like a whole one.
	made, agent, err := ask(ctx, s, service.Report, f.ReportQuery)
	if err != nil {
		return err
	}
	var unreachable error
	if made.Unreachable != nil {
		unreachable = made.Unreachable
	}
	d := format.NewDocument(made, f.ReportQuery, agent, time.Now())
	if f.namesPipeline {
		namePipeline(d.Questions, s.configPath)
	}
	s.printReportNotices(d, f, agent)
	lost := s.checkSummarized(d.WholeFrom, agent, f.Query)
	if err := s.writeReport(d, f); err != nil {
		return errors.Join(err, unreachable, lost)
	}
	return errors.Join(openQuestionsError(d.Questions), unreachable, lost)
}

// namePipeline adds -c to the commands that would settle the questions.
func namePipeline(questions []report.Question, path string) {
	for _, q := range questions {
		for i, command := range q.Commands {
			if rest, ok := strings.CutPrefix(command, "rollcall "); ok {
				q.Commands[i] = "rollcall -c " + shellquote.Join(path) + " " + rest
			}
		}
	}
}

func (s *session) printReportNotices(d *format.Document, f reportFlags, agent config.Agent) {
	from, to, _ := f.Resolve(d.Made, agent.Timezone) // the report has done so
	isWidened := func(typed string, t time.Time) bool { return typed != "" && !t.Equal(t.Truncate(15*time.Minute)) }
	if isWidened(f.From, from) || isWidened(f.To, to) {
		fmt.Fprintln(s.stderr, "The period is widened to whole quarter hours.")
	}
	if len(d.Rows) == 0 {
		fmt.Fprintln(s.stderr, "No stored reading of a numeric point matches.")
	}
	if slices.ContainsFunc(d.Rows, func(r report.Row) bool { return r.Counter && r.Tariff == calendar.NoTariff }) {
		fmt.Fprintf(s.stderr, "No tariff covers some of the time. Its consumption has no cost, and is in the rows named %s.\n", calendar.NoTariff)
	}
	for _, notice := range d.Notices {
		fmt.Fprintln(s.stderr, printableLines(notice))
	}
}

// writeReport keeps what is for people out of the way of a program that reads the output.
func (s *session) writeReport(d *format.Document, f reportFlags) error {
	var err error
	doubts := s.stderr
	switch {
	case s.json:
		err = format.WriteJSON(s.stdout, d)
	case f.csv:
		table := format.CSV(d)
		f.bom.write(s.stdout, format.NeedsBOM(table))
		_, err = s.stdout.Write(table)
	case f.xlsx != "":
		err = s.writeWorkbook(f.xlsx, d)
	default:
		err = errors.Join(printReportTable(s.stdout, d), printNotes(s.stdout, d))
		doubts = s.stdout
	}
	printMissing(doubts, d)
	printQuestions(doubts, d.Questions)
	return err
}

func (s *session) writeWorkbook(path string, d *format.Document) error {
	var book bytes.Buffer // so that a report that is refused leaves the file as it was
	if err := format.WriteWorkbook(&book, d); err != nil {
		return err
	}
	if err := os.WriteFile(path, book.Bytes(), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(s.stderr, "Wrote %s to %s.\n", count(len(d.Rows), "row"), path)
	return nil
}

func openQuestionsError(questions []report.Question) error {
	if len(questions) == 0 {
		return nil
	}
	return fmt.Errorf("the report is not final, since it has %s", count(len(questions), "open question"))
}
