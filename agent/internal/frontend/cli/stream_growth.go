package cli

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

type streamGrowthOptions struct {
	*app
	query view.RunQuery
	json  bool
}

func newStreamGrowthCommand(a *app) *cobra.Command {
	o := &streamGrowthOptions{app: a}
	cmd := &cobra.Command{
		Use:   "growth [RUN]",
		Short: "Follow each flaw's peak, width and grade over all runs of a rope",
		Long: "Follow each flaw's peak, width and grade over all analyzed runs of a rope.\n" +
			"RUN names the rope, and the axis that positions are on. " +
			"By default it is the latest complete run of the rope that was last inspected.",
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	addStreamFlag(cmd, &o.query.Input)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *streamGrowthOptions) run(cmd *cobra.Command, ids []string) error {
	if len(ids) > 0 {
		o.query.ID = ids[0]
	}
	found, settings, err := ask(cmd.Context(), o.app, service.Growth, o.query)
	if found == nil {
		return err
	}
	printErr := o.print(found.Growth, settings.Timezone)
	return withDamage(printErr, err)
}

func (o *streamGrowthOptions) print(growth inspection.Growth, zone *time.Location) error {
	if o.json {
		return printJSON(o.stdout, growth.Detail())
	}
	return printGrowth(o.stdout, growth, zone)
}

func printGrowth(w io.Writer, growth inspection.Growth, zone *time.Location) error {
	text.PrintLines(w, growthLines(growth))

	fmt.Fprintln(w)
	t := text.NewTable(w, "RUN", "STARTED", "RESULT", "ALIGNMENT")
	for _, run := range growth.Runs {
		t.Row(run.ID, text.TimeToSecond(run.Started, zone), runResult(run.Run), run.Alignment.Text)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if len(growth.Flaws) == 0 {
		return nil
	}

	fmt.Fprintln(w)
	t = text.NewTable(w, "FLAW AT (mm)", "CHANNEL", "CHANGE", "RUN", "PEAK", "WIDTH (mm)", "GRADE", "NOTE")
	for _, track := range growth.Flaws {
		// Only a flaw's first row names it.
		label := []any{text.Distance(track.Position), track.Channel, track.Change}
		for _, sighting := range track.History {
			cells := sightingCells(findings.Kind(track.Kind), sighting)
			t.Row(slices.Concat(label, cells)...)
			label = []any{"", "", ""}
		}
	}
	return t.Flush()
}

// sightingCells returns the run, peak, width, grade and note of a flaw in one run.
func sightingCells(kind findings.Kind, sighting inspection.Sighting) []any {
	size := sighting.Size
	if size == nil {
		return []any{sighting.Run, "-", "-", "-", sighting.State}
	}
	note := sizeNote(size.Clipped, size.Partial)
	return []any{sighting.Run, peakText(kind, size.Peak), text.Distance(size.Width), size.Grade, note}
}

// growthLines sum up the growth, and begin with what limits it.
func growthLines(growth inspection.Growth) []string {
	var lines []string
	latest := growth.Runs[len(growth.Runs)-1] // There is always the reference run.
	if !latest.Complete() {
		lines = append(lines, "Incomplete. The latest run does not vouch for the rope, "+
			"so more flaws may be new or have grown than are counted here.")
	}

	name := growth.Reference.Input
	if rope := growth.Reference.Rope(); rope != "" {
		name += ", rope " + rope
	}
	counts := map[string]int{}
	for _, track := range growth.Flaws {
		counts[track.Change]++
	}
	runs := text.Count(len(growth.Runs), "run")
	lines = append(lines, fmt.Sprintf("%s, over %s: %s", name, runs, changeCountsText(counts)))

	unaligned := 0
	channelsDiffer := false
	for _, run := range growth.Runs {
		if run.Alignment.Method == inspection.NotAligned {
			unaligned++
		}
		if !slices.Equal(run.Channels, growth.Reference.Channels) {
			channelsDiffer = true
		}
	}
	if unaligned > 0 && len(growth.Flaws) > 0 {
		lines = append(lines, fmt.Sprintf(
			"Note: %s could not be aligned, so one flaw can be listed twice, or two taken for one",
			text.Count(unaligned, "run")))
	}
	if channelsDiffer {
		lines = append(lines, channelsDifferNote)
	}
	return lines
}
