package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type reportOptions struct {
	*app
	query view.ReportQuery
	tags  []string
	xlsx  string
	csv   bool
	json  bool
	bom   bomFlag
}

func newReportCommand(a *app) *cobra.Command {
	o := &reportOptions{app: a}
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Print consumption and cost, or minimum, mean and maximum, by period, shift, tariff or group",
		Example: "  rollcall report --by month --from 2026-01-01\n" +
			"  rollcall report --from 2026-01-01 --to 2026-02-01 --group-by workshop --by tariff --xlsx january.xlsx",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}

	addQueryFlags(cmd, &o.query.Query)
	flags := cmd.Flags()
	flags.StringArrayVar(&o.query.By, "by", nil,
		"the `PERIOD` of a row: 15m, hour, shift, day (the default), week, month, year or tariff; "+
			"repeat it to split a period by shift or tariff")
	flags.StringArrayVar(&o.tags, "tag", nil, "only devices with the tag `NAME=VALUE`; can be repeated")
	flags.StringVar(&o.query.GroupBy, "group-by", "", "add devices up by the tag with this `NAME`")
	flags.BoolVar(&o.query.PresentTags, "present-tags", false,
		"take the pipeline's present tags and parents for all time, and not those at the time of consumption")
	flags.BoolVar(&o.query.Full, "full", false, "with --json, add the totals, meters, groups, costs and corrections")
	flags.BoolVar(&o.csv, "csv", false, "print CSV")
	flags.StringVar(&o.xlsx, "xlsx", "", "write a workbook to this `FILE`")
	addBOMFlag(cmd, &o.bom, "if it has text that is not ASCII")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *reportOptions) run(cmd *cobra.Command) error {
	if err := o.completeQuery(); err != nil {
		return err
	}

	// Nothing is printed until all is known, since half a report looks like a whole one.
	made, settings, err := ask(cmd.Context(), o.app, service.Report, o.query)
	if err != nil {
		return err
	}
	defer made.Close()
	document := format.NewDocument(made, o.query, settings, time.Now())
	if namesPipeline(cmd) {
		addConfigToCommands(document.Questions, o.configPath)
	}

	if o.query.IsWidened(document.Made, settings.Timezone) {
		fmt.Fprintln(o.stderr, "The period is widened to whole quarter hours.")
	}
	// This reads all rows once, so a temporary file that cannot be read is noticed before any row is printed.
	survey := surveyRows(document.AllRows())
	if err := document.Err(); err != nil {
		return err
	}
	printReportNotices(o.stderr, document, survey)
	lossErr := o.checkWhole(document.WholeFrom, settings.Timezone)

	err = o.write(cmd.Context(), document, survey)
	if open := len(document.Questions); err == nil && open > 0 {
		err = fmt.Errorf("the report is not final, since it has %s", text.Count(open, "open question"))
	}
	if made.Unreachable != nil {
		err = errors.Join(err, made.Unreachable)
	}
	return errors.Join(err, lossErr)
}

// completeQuery checks the flags against each other, and fills in what the query takes from them.
func (o *reportOptions) completeQuery() error {
	workbook := o.xlsx != ""
	if (o.csv && o.json) || (workbook && (o.csv || o.json)) {
		return api.WrongCall("choose one of --csv, --json and --xlsx")
	}
	if o.query.Full && !o.json {
		return api.WrongCall("--full goes with --json; a workbook always has the totals")
	}
	tags, err := view.ParseTags(o.tags)
	if err != nil {
		return err
	}
	o.query.Tags = tags
	o.query.Full = o.query.Full || workbook
	o.query.ForWorkbook = workbook
	return nil
}

// addConfigToCommands adds -c to the commands that would answer the questions, so that they can be pasted.
func addConfigToCommands(questions []report.Question, configPath string) {
	for _, question := range questions {
		for i, command := range question.Commands {
			if rest, ok := strings.CutPrefix(command, "rollcall "); ok {
				question.Commands[i] = "rollcall -c " + shellquote.Join(configPath) + " " + rest
			}
		}
	}
}

// checkWhole returns an error if the report lacks readings that the store once had. With no --from it only says so.
func (o *reportOptions) checkWhole(wholeFrom time.Time, zone *time.Location) error {
	if wholeFrom.IsZero() {
		return nil
	}
	const lacking = "readings that the store has lost or removed, and that the summaries do not have"
	from := text.Time(wholeFrom, zone)
	if o.query.From == "" {
		fmt.Fprintf(o.stderr, "The report lacks %s. It is whole from %s.\n", lacking, from)
		return nil
	}
	return fmt.Errorf("the report lacks %s; it is whole from %s. `rollcall status` lists the losses", lacking, from)
}

// write writes the report in the chosen format. For the table, the warnings follow on standard output. For the other
// formats they go to standard error, so that they do not disturb a program that reads the output.
func (o *reportOptions) write(ctx context.Context, document *format.Document, survey *rowSurvey) error {
	var err error
	warnings := o.stderr
	switch {
	case o.json:
		err = format.WriteJSON(o.stdout, document)
	case o.csv:
		err = o.writeCSV(document)
	case o.xlsx != "":
		err = o.writeWorkbook(ctx, document)
	default:
		err = printReport(o.stdout, document, survey)
		warnings = o.stdout
	}
	printMissing(warnings, document, survey)
	printQuestions(warnings, document.Questions)
	return err
}

func (o *reportOptions) writeCSV(document *format.Document) error {
	o.bom.write(o.stdout, format.CSVNeedsBOM(document))
	return format.WriteCSV(o.stdout, document)
}

func (o *reportOptions) writeWorkbook(ctx context.Context, document *format.Document) error {
	err := replaceFile(ctx, o.xlsx, func(w io.Writer) error { return format.WriteWorkbook(w, document) })
	if err != nil {
		return fmt.Errorf("%s was not written: %w", o.xlsx, err)
	}
	fmt.Fprintf(o.stderr, "Wrote %s to %s.\n", text.Count(document.RowCount(), "row"), o.xlsx)
	return nil
}
