package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

const sumsNote = "Some of these values are not the meter's readings, but sums of imported amounts, and the rows do " +
	"not say which. In a copy, a time without amounts looks like no use, and a new --opening or a large amount like a " +
	"jump of the meter. For a bill, use `rollcall report` here, or import the original files into the other store."

type queryOptions struct {
	*app
	query view.ReadingQuery
	xlsx  string
	wide  bool
	csv   bool
	json  bool
	local bool
	bom   bomFlag
	// notes has what the user was told beside the records, which a workbook repeats.
	notes []string
}

func newQueryCommand(a *app) *cobra.Command {
	o := &queryOptions{app: a}
	cmd := &cobra.Command{
		Use:   "query",
		Short: "Print stored readings, at their latest revision",
		Example: "  rollcall query --from -24h --point energy --point 'voltage*' --wide > readings.csv\n" +
			"  rollcall query --from 2026-01-01 --to 2026-02-01 --xlsx january.xlsx",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	addQueryFlags(cmd, &o.query.Query)
	flags := cmd.Flags()
	flags.BoolVar(&o.csv, "csv", false, "print CSV, with a row for each point")
	flags.BoolVar(&o.wide, "wide", false, "print CSV, with a row for each reading and a column for each point")
	flags.StringVar(&o.xlsx, "xlsx", "", "write a workbook to this `FILE`, with a column for each point")
	flags.BoolVar(&o.query.Outages, "outages", false,
		"also print the records that fill no single slot: outages, and readings taken with a suspect clock")
	addLocalFlag(cmd, &o.local)
	addBOMFlag(cmd, &o.bom, "if it goes straight into a file")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *queryOptions) run(cmd *cobra.Command) error {
	if err := o.checkFlags(cmd); err != nil {
		return err
	}
	caller, err := o.newCaller()
	if err != nil {
		return err
	}
	zone := caller.Settings.Timezone
	readings, err := o.open(cmd.Context(), caller)
	if err != nil {
		return err
	}
	defer readings.Close()

	if o.xlsx != "" {
		err = o.writeWorkbook(cmd.Context(), readings, zone)
	} else {
		err = o.printAndReview(readings, zone)
	}
	return errors.Join(err, readings.Unreachable())
}

func addLocalFlag(cmd *cobra.Command, local *bool) {
	cmd.Flags().BoolVar(local, "local", false, "in a fleet, read only this member's own store")
}

// withLocalHint is for the error of a command that could not learn who the members are.
func withLocalHint(err error) error {
	return fmt.Errorf("%w\n--local reads this member's own store without the others", err)
}

func (o *queryOptions) open(ctx context.Context, caller *service.Command) (*view.Readings, error) {
	if o.local {
		return view.OpenLocalReadings(caller.Folder(), o.query, o.notify)
	}
	site, err := caller.Site(ctx)
	if err != nil {
		return nil, withLocalHint(err)
	}
	return site.OpenReadings(ctx, o.query, o.notify)
}

func (o *queryOptions) printAndReview(readings *view.Readings, zone *time.Location) error {
	counts, err := o.print(readings, zone)
	if err != nil {
		text.PrintLines(o.stderr, readings.CorrectionNotes()) // The records before the failure have been printed.
		return err
	}
	wholeFrom, err := o.review(readings, counts)
	if err != nil || wholeFrom.IsZero() {
		return err
	}
	return partialPeriodError(wholeFrom, zone)
}

func (o *queryOptions) checkFlags(cmd *cobra.Command) error {
	workbook := o.xlsx != ""
	switch {
	case !workbook && cmd.Flags().Changed("xlsx"):
		return api.WrongCall("--xlsx needs the name of a file")
	case (o.csv && o.json) || (workbook && (o.csv || o.json)):
		return api.WrongCall("choose one of --csv, --json and --xlsx")
	case o.wide && o.json:
		return api.WrongCall("--wide prints CSV, so choose one of --wide and --json")
	case o.query.Outages && (o.wide || workbook):
		return api.WrongCall("--wide and --xlsx have a row for each reading, and none for an outage; " +
			"leave out --outages, and list the outages with `rollcall gaps` or `rollcall query --outages --csv`")
	}
	return nil
}

func (o *queryOptions) notify(note string) {
	fmt.Fprintln(o.stderr, text.Printable(note))
	o.notes = append(o.notes, note)
}

func (o *queryOptions) print(readings *view.Readings, zone *time.Location) (view.ReadingCounts, error) {
	if o.wide {
		table, err := readings.Wide(0)
		if err != nil {
			return view.ReadingCounts{}, err
		}
		o.bom.write(o.stdout, isEmptyFile(o.stdout))
		return format.WriteWideCSV(o.stdout, table, zone)
	}

	out := bufio.NewWriter(o.stdout)
	var printer recordPrinter
	switch {
	case o.json:
		printer = jsonPrinter{out: out}
	case o.csv:
		// Records are printed as they are read, so it is not yet known whether their text needs the mark.
		o.bom.write(out, isEmptyFile(o.stdout))
		printer = newCSVPrinter(out)
	default:
		printer = newTablePrinter(out, zone)
	}

	counts, err := readings.Each(printer.print)
	return counts, errors.Join(err, printer.flush(), out.Flush())
}

// review tells the user what the records that were just read do not show. If they are only a part of the period that
// was asked for, it returns the time from which they are whole.
func (o *queryOptions) review(readings *view.Readings, counts view.ReadingCounts) (wholeFrom time.Time, err error) {
	for _, note := range readings.CorrectionNotes() {
		o.notify(note)
	}

	thinner, err := readings.ThinnerNotes()
	if err != nil {
		return time.Time{}, err
	}
	for _, note := range thinner {
		o.notify(note)
	}

	isExport := o.csv || o.wide || o.xlsx != ""
	if (isExport || o.json) && readings.HasSums() {
		o.notify(sumsNote)
	}
	if isExport && counts.Hidden > 0 {
		slots, err := readings.OutageSlots()
		if err != nil {
			return time.Time{}, err
		}
		if slots > 0 {
			o.notify(fmt.Sprintf("There is no row for %s in outages; `rollcall gaps` lists them.", text.Count(int(slots), "slot")))
		}
	}

	if o.query.From != "" {
		wholeFrom, err = readings.WholeFrom()
		if err != nil || !wholeFrom.IsZero() {
			return wholeFrom, err
		}
	}

	switch {
	case counts.Hidden > 0 && !o.json && !isExport:
		fmt.Fprintf(o.stderr, "--outages shows %s in this period.\n", text.Count(counts.Hidden, "more record"))
	case counts.Selected == 0:
		fmt.Fprintln(o.stderr, "No stored reading matches.")
	}
	return time.Time{}, nil
}

// partialPeriodError ends a command whose period reaches into what the store has removed or lost.
func partialPeriodError(wholeFrom time.Time, zone *time.Location) error {
	return fmt.Errorf("this is only a part of the period, since the store has removed or lost records of it; "+
		"they are whole from %s. `rollcall gaps` shows lost ones as BadDataLost; "+
		"`retention`, `max_disk` and the disk's free space decide how long the rest are kept", text.Time(wholeFrom, zone))
}
