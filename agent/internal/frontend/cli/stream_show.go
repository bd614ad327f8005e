package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

var flawKindNames = map[findings.Kind]string{
	findings.LocalFault: "local faults",
	findings.LossOfArea: "loss of area",
}

type streamShowOptions struct {
	*app
	query view.RunQuery
	json  bool
}

func newStreamShowCommand(a *app) *cobra.Command {
	o := &streamShowOptions{app: a}
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print whether a run is complete, its flaws, and the stretches that were not inspected",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	addRunFlags(cmd, &o.query)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *streamShowOptions) run(ctx context.Context) error {
	found, _, err := ask(ctx, o.app, service.Run, o.query)
	if found == nil {
		return err
	}
	printErr := o.print(found.Run)
	return withDamage(printErr, err)
}

func (o *streamShowOptions) print(run *inspection.Run) error {
	if o.json {
		return printJSON(o.stdout, run.Detail())
	}
	return printRun(o.stdout, run)
}

func printRun(w io.Writer, run *inspection.Run) error {
	lines := []string{verdictLine(run), fmt.Sprintf("%s, run %s: %s", run.Input, run.ID, runStretch(run.Run))}
	lines = append(lines, recordingLines(run)...)
	lines = append(lines, searchLines(run)...)
	for _, note := range run.Notes() {
		lines = append(lines, "Note: "+note)
	}
	text.PrintLines(w, lines)

	if err := printFlaws(w, run); err != nil {
		return err
	}
	return printUninspected(w, run)
}

// verdictLine speaks of a rope with no flaws only if the run is complete.
func verdictLine(run *inspection.Run) string {
	flaws := text.Count(len(run.Flaws), "flaw")
	switch {
	case run.Complete() && len(run.Flaws) == 0:
		return "Complete. No flaw was found."
	case run.Complete():
		return fmt.Sprintf("Complete. %s found.", flaws)
	case len(run.Flaws) == 0:
		return "Incomplete. This run does not vouch for the rope."
	}
	return fmt.Sprintf("Incomplete. This run does not vouch for the rope. %s found, and there may be more.", flaws)
}

// recordingLines say what was recorded.
func recordingLines(run *inspection.Run) []string {
	var lines []string
	var tags []string
	for _, name := range slices.Sorted(maps.Keys(run.Tags)) {
		tags = append(tags, name+"="+run.Tags[name])
	}
	if len(tags) > 0 {
		lines = append(lines, "Tags: "+strings.Join(tags, ", "))
	}

	lines = append(lines, fmt.Sprintf("Length: measured %s; expected %s", run.Distance(run.Measured()), expectedLength(run)))

	counts := []string{humanize.Comma(run.Samples) + " samples stored", humanize.Comma(run.Lost) + " lost"}
	counts = append(counts, counterTexts(run.Counters)...)
	lines = append(lines, strings.Join(counts, ", "))

	var halts []string
	for _, position := range run.HaltPositions() {
		halts = append(halts, run.Distance(position))
	}
	if len(halts) > 0 {
		lines = append(lines, "Halted at: "+strings.Join(halts, "; "))
	}
	if run.Reason != "" {
		lines = append(lines, "Ended: "+run.Reason)
	}
	return lines
}

func expectedLength(run *inspection.Run) string {
	if run.Length <= 0 {
		return "not known"
	}
	// FtoaWithDigits cuts digits off, so a product that falls just short of a round figure is nudged over it.
	const digits = 4
	const nudge = 1e-9
	tolerance := humanize.FtoaWithDigits(100*run.Tolerance+nudge, digits)
	return fmt.Sprintf("%s, to within %s %%", run.Distance(run.Length), tolerance)
}

// searchLines say what was looked for, and what was not.
func searchLines(run *inspection.Run) []string {
	var lines []string
	if run.Searched() {
		lines = append(lines, "Searched: "+searchedShare(run))
	}
	for _, search := range run.Summaries {
		if len(search.LocalFaultChannels) > 0 {
			line := "Looked for local faults on " + strings.Join(search.LocalFaultChannels, ", ")
			if search.ThresholdMax > 0 {
				line += fmt.Sprintf(", with thresholds from %s to %s",
					humanize.Commaf(search.ThresholdMin), humanize.Commaf(search.ThresholdMax))
			}
			lines = append(lines, line)
		}
		if len(search.LossOfAreaChannels) > 0 {
			lines = append(lines, fmt.Sprintf("Looked for loss of area on %s, with these limits: %s",
				strings.Join(search.LossOfAreaChannels, ", "), search.AreaLimits))
		}
	}

	// Until its summary comes, an analysis has not said what it looks for.
	if run.Analyzed {
		for _, kind := range run.Summaries.NotSought() {
			lines = append(lines, "Not looked for: "+flawKindNames[kind])
		}
	}
	return lines
}

func printFlaws(w io.Writer, run *inspection.Run) error {
	if len(run.Flaws) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "FLAW AT (mm)", "CHANNEL", "WIDTH (mm)", "PEAK", "GRADE", "NOTE")
	for _, flaw := range run.Flaws {
		var notes []string
		if note := sizeNote(flaw.Clipped, flaw.Partial); note != "" {
			notes = append(notes, note)
		}
		if standing, position := run.IfStood(flaw.Position); standing > 0 {
			notes = append(notes, fmt.Sprintf("at %s mm if the rope stood still before it", text.Distance(position)))
		}
		t.Row(text.Distance(flaw.Position), flaw.Channel, text.Distance(flaw.Width),
			peakText(flaw.Kind, flaw.Peak), flaw.Grade, strings.Join(notes, "; "))
	}
	return t.Flush()
}

func printUninspected(w io.Writer, run *inspection.Run) error {
	if len(run.Uninspected) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "NOT INSPECTED FROM ("+run.Axis.Unit+")", "TO", "CHANNEL", "REASON")
	for _, stretch := range run.Uninspected {
		to := "?"
		if stretch.To != nil {
			to = text.Distance(*stretch.To)
		}
		t.Row(text.Distance(stretch.From), to, cmp.Or(stretch.Channel, "all"), stretch.Text)
	}
	return t.Flush()
}
