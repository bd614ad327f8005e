package cli

import (
	"bufio"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type queryOptions struct {
	*app
	query view.ReadingQuery
	csv   bool
	json  bool
	bom   bomFlag
}

func newQueryCommand(a *app) *cobra.Command {
	o := &queryOptions{app: a}
	cmd := &cobra.Command{
		Use:   "query",
		Short: "Print stored readings, at their latest revision",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run() },
	}
	addPeriodFlags(cmd, &o.query.Period)
	addSelectionFlags(cmd, &o.query.Selection)
	cmd.Flags().BoolVar(&o.csv, "csv", false, "print CSV, with a row for each point")
	cmd.Flags().BoolVar(&o.query.Outages, "outages", false,
		"also print the records that fill no single slot: outages, and readings taken with a suspect clock")
	addBOMFlag(cmd, &o.bom, "if it goes straight into a file")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *queryOptions) run() error {
	if o.csv && o.json {
		return api.WrongCall("choose one of --csv and --json")
	}
	caller, err := o.newCaller()
	if err != nil {
		return err
	}
	zone := caller.Settings.Timezone
	notify := func(notice string) { fmt.Fprintln(o.stderr, text.Printable(notice)) }
	readings, err := caller.Folder().OpenReadings(o.query, notify)
	if err != nil {
		return err
	}
	defer readings.Close()

	counts, err := o.print(readings, zone)
	if err != nil {
		return err
	}
	if o.query.From != "" {
		wholeFrom, err := readings.WholeFrom()
		if err != nil {
			return err
		}
		if !wholeFrom.IsZero() {
			return partialPeriodError(wholeFrom, zone)
		}
	}

	switch {
	case counts.Hidden > 0 && !o.json && !o.csv:
		fmt.Fprintf(o.stderr, "--outages shows %s in this period.\n", text.Count(counts.Hidden, "more record"))
	case counts.Selected == 0:
		fmt.Fprintln(o.stderr, "No stored reading matches.")
	}
	return nil
}

func (o *queryOptions) print(readings *view.Readings, zone *time.Location) (view.ReadingCounts, error) {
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

// partialPeriodError ends a command whose period reaches into what the store has removed or lost.
func partialPeriodError(wholeFrom time.Time, zone *time.Location) error {
	return fmt.Errorf("this is only a part of the period, since the store has removed or lost records of it; "+
		"they are whole from %s. `rollcall gaps` shows lost ones as BadDataLost; "+
		"`retention`, `max_disk` and the disk's free space decide how long the rest are kept", text.Time(wholeFrom, zone))
}
