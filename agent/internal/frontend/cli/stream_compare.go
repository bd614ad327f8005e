package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

type streamCompareOptions struct {
	*app
	query         view.CompareQuery
	growthPercent float64
	json          bool
}

func newStreamCompareCommand(a *app) *cobra.Command {
	o := &streamCompareOptions{app: a}
	cmd := &cobra.Command{
		Use:   "compare [EARLIER [LATER]]",
		Short: "Say which flaws are new and which grew between two runs; exits 1 if any",
		Long: "Align two runs, and say which flaws are new and which grew. " +
			"By default they are the last two analyzed runs of one rope.\n" +
			"A run is named by its id, or the start of it.\n" +
			"Exits 1 if a flaw is new or grew, or if the later run was given a length and is incomplete.",
		Args: cobra.MaximumNArgs(2),
		RunE: o.run,
	}
	addStreamFlag(cmd, &o.query.Input)
	flags := cmd.Flags()
	flags.Float64Var(&o.query.Tolerance, "tolerance-mm", inspection.DefaultTolerance,
		"how far apart one flaw can lie in the two runs, once they are aligned")
	flags.Float64Var(&o.growthPercent, "growth", 100*inspection.DefaultGrowth,
		"the `PERCENT` by which a peak must rise to have grown")
	flags.Float64("shift-mm", 0, "added to the later run's distances, in place of the automatic alignment")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *streamCompareOptions) run(cmd *cobra.Command, ids []string) error {
	shift, err := optionalNumber(cmd, "shift-mm")
	if err != nil {
		return err
	}
	isValid := o.query.Tolerance >= 0 && o.growthPercent > 0 // This is false for NaN too.
	if !isValid {
		return api.WrongCall("--tolerance-mm cannot be negative, and --growth must be above 0")
	}
	o.query.Shift = shift
	o.query.Growth = o.growthPercent / 100
	if len(ids) > 0 {
		o.query.First = ids[0]
	}
	if len(ids) > 1 {
		o.query.Second = ids[1]
	}

	found, _, err := ask(cmd.Context(), o.app, service.Compare, o.query)
	if found == nil {
		return err
	}
	outcome := o.finish(found.Comparison)
	return withDamage(outcome, err)
}

// finish prints a comparison, and fails if it needs attention.
func (o *streamCompareOptions) finish(comparison inspection.Comparison) error {
	var err error
	if o.json {
		err = printJSON(o.stdout, comparison.Detail())
	} else {
		err = printComparison(o.stdout, comparison)
	}
	if err != nil {
		return err
	}
	if comparison.NeedsAttention() {
		return errReported
	}
	return nil
}

func printComparison(w io.Writer, comparison inspection.Comparison) error {
	text.PrintLines(w, comparisonLines(comparison))
	if len(comparison.Changes) == 0 {
		return nil
	}

	fmt.Fprintln(w)
	t := text.NewTable(w, "FLAW AT (mm)", "CHANNEL", "PEAK BEFORE", "PEAK AFTER",
		"WIDTH BEFORE (mm)", "WIDTH AFTER (mm)", "GRADE", "CHANGE", "NOTE")
	for _, change := range comparison.Changes {
		flaw := change.Latest()
		t.Row(text.Distance(flaw.Position), flaw.Channel, flawPeak(change.Before), flawPeak(change.After),
			flawWidth(change.Before), flawWidth(change.After), changeGrades(change), change.Change, changeNote(change))
	}
	return t.Flush()
}

// comparisonLines sum up a comparison, and begin with what limits it.
func comparisonLines(comparison inspection.Comparison) []string {
	earlier := comparison.Earlier
	later := comparison.Later

	var lines []string
	switch {
	case !later.Complete():
		lines = append(lines, "Incomplete. The later run does not vouch for the rope, "+
			"so more flaws may be new or have grown than are counted here.")
	case !earlier.Complete():
		lines = append(lines, "Incomplete. The earlier run does not vouch for the rope, so not every flaw can be compared.")
	}
	if !inspection.SameRope(earlier.Run, later.Run) {
		lines = append(lines, fmt.Sprintf("These runs are tagged as different ropes, %q and %q. "+
			"Unless a tag is wrong, their flaws have nothing to do with each other.", earlier.Rope(), later.Rope()))
	}

	counts := map[string]int{}
	for _, change := range comparison.Changes {
		counts[change.Change]++
	}
	compared := earlier.Distance(comparison.Compared())
	lines = append(lines,
		fmt.Sprintf("%s, over the %s that both runs searched: %s", earlier.Input, compared, changeCountsText(counts)),
		"Before: "+runLine(earlier),
		"After:  "+runLine(later),
		comparison.Alignment.Text,
	)
	if !slices.Equal(earlier.Channels, later.Channels) {
		lines = append(lines, channelsDifferNote)
	}
	return lines
}

func runLine(run *inspection.Run) string {
	line := fmt.Sprintf("%s, run %s, %s, %s searched", runResult(run), run.ID, runStretch(run.Run), searchedShare(run))
	for _, note := range run.Notes() {
		line += "; " + note
	}
	return line
}

// changeGrades returns a flaw's grade, and its earlier one if that differs.
func changeGrades(change inspection.Change) string {
	if change.Before != nil && change.After != nil && change.Before.Grade != change.After.Grade {
		return change.After.Grade + ", was " + change.Before.Grade
	}
	return change.Latest().Grade
}

func changeNote(change inspection.Change) string {
	var notes []string
	after := flawSizeNote(change.After)
	before := flawSizeNote(change.Before)
	switch {
	case after != "":
		notes = append(notes, after)
	case before != "":
		notes = append(notes, "before: "+before)
	}

	flaw := change.After
	if flaw != nil && math.Abs(flaw.Recorded-flaw.Position) > inspection.DefaultTolerance {
		notes = append(notes, "at "+text.Distance(flaw.Recorded)+" mm in the later run")
	}
	return strings.Join(notes, "; ")
}

func flawPeak(flaw *inspection.Flaw) string {
	if flaw == nil {
		return "-"
	}
	return peakText(findings.Kind(flaw.Kind), flaw.Peak)
}

func flawWidth(flaw *inspection.Flaw) string {
	if flaw == nil {
		return "-"
	}
	return text.Distance(flaw.Width)
}

func flawSizeNote(flaw *inspection.Flaw) string {
	if flaw == nil {
		return ""
	}
	return sizeNote(flaw.Clipped, flaw.Partial)
}
