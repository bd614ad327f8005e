package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func (s *session) compareCommand() *cobra.Command {
	var input string
	var tolerance, growth float64
	cmd := &cobra.Command{
		Use:   "compare [EARLIER [LATER]]",
		Short: "Say which flaws are new and which grew between two runs; exits 1 if any",
		Long: "Align two runs, and say which flaws are new and which grew. By default they are the last two analyzed runs of one rope.\n" +
			"A run is named by its id, or the start of it.\n" +
			"Exits 1 if a flaw is new or grew, or if the later run was given a length and is incomplete.",
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, ids []string) error {
			shift, err := number(cmd, "shift-mm")
			if err != nil {
				return err
			}
			if !(tolerance >= 0 && growth > 0) {
				return wrong("--tolerance-mm cannot be negative, and --growth must be above 0")
			}
			ids = append(ids, "", "") // a run that is not named
			comparison, _, err := ask(cmd.Context(), s, service.Compare, view.CompareQuery{
				Input:     input,
				First:     ids[0],
				Second:    ids[1],
				Shift:     shift,
				Tolerance: tolerance,
				Growth:    growth / 100,
			})
			if comparison == nil {
				return err
			}
			return withDamage(s.printComparison(comparison.Comparison), err)
		},
	}
	streamFlag(cmd, &input)
	cmd.Flags().Float64Var(&tolerance, "tolerance-mm", inspection.DefaultTolerance, "how far apart one flaw can lie in the two runs, once they are aligned")
	cmd.Flags().Float64Var(&growth, "growth", 100*inspection.DefaultGrowth, "the `PERCENT` by which a peak must rise to have grown")
	cmd.Flags().Float64("shift-mm", 0, "added to the later run's distances, in place of the automatic alignment")
	return cmd
}

func (s *session) printComparison(c inspection.Comparison) (err error) {
	tally := map[string]int{}
	for _, change := range c.Changes {
		tally[change.Change]++
	}
	if s.json {
		err = s.printJSON(c.Detail())
	} else {
		for _, line := range comparisonLines(c, tally) {
			fmt.Fprintln(s.stdout, printable(line))
		}
		err = s.printChanges(c.Changes)
	}
	if err == nil && c.NeedsAttention() {
		return errNotFine
	}
	return err
}

// comparisonLines sum up a comparison, and begin with what limits it.
func comparisonLines(c inspection.Comparison, tally map[string]int) []string {
	var lines []string
	switch {
	case !c.Later.Complete():
		lines = append(lines, "Incomplete. The later run does not vouch for the rope, so more flaws may be new or have grown than are counted here.")
	case !c.Earlier.Complete():
		lines = append(lines, "Incomplete. The earlier run does not vouch for the rope, so not every flaw can be compared.")
	}
	if !inspection.SameRope(c.Earlier.Run, c.Later.Run) {
		lines = append(lines, fmt.Sprintf("These runs are tagged as different ropes, %q and %q. Unless a tag is wrong, their flaws have nothing to do with each other.",
			c.Earlier.Rope(), c.Later.Rope()))
	}
	lines = append(lines,
		fmt.Sprintf("%s, over the %s that both runs searched: %s", c.Earlier.Input, c.Earlier.Distance(c.Compared()), tallyText(tally)),
		"Before: "+runLine(c.Earlier),
		"After:  "+runLine(c.Later),
		c.Alignment.Text,
	)
	if !slices.Equal(c.Earlier.Channels, c.Later.Channels) {
		lines = append(lines, "Note: the channels' settings differ between these runs, which alone can change a peak")
	}
	return lines
}

func tallyText(tally map[string]int) string {
	text := fmt.Sprintf("%d new, %d grew, %d the same", tally[inspection.New], tally[inspection.Grew], tally[inspection.Same])
	for _, change := range []string{inspection.Unclear, inspection.NotBefore, inspection.NotAgain, inspection.Gone} {
		if tally[change] > 0 {
			text += fmt.Sprintf(", %d %s", tally[change], change)
		}
	}
	return text
}

func runLine(r *inspection.Run) string {
	facts := fmt.Sprintf("%s, run %s, %s, %s searched", resultOf(r), r.ID, stretchOf(r.Run), searchedShare(r))
	return strings.Join(append([]string{facts}, r.Notes()...), "; ")
}

func (s *session) printChanges(changes []inspection.Change) error {
	if len(changes) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "FLAW AT (mm)", "CHANNEL", "PEAK BEFORE", "PEAK AFTER", "WIDTH BEFORE (mm)", "WIDTH AFTER (mm)", "GRADE", "CHANGE", "NOTE")
	for _, c := range changes {
		f := c.Latest()
		t.row(view.Rounded(f.Position), f.Channel, peakOf(c.Before), peakOf(c.After), widthOf(c.Before), widthOf(c.After), gradesOf(c), c.Change, changeNote(c))
	}
	return t.end()
}

// gradesOf gives a flaw's grade, and its earlier one if that differs.
func gradesOf(c inspection.Change) string {
	if c.Before != nil && c.After != nil && c.Before.Grade != c.After.Grade {
		return c.After.Grade + ", was " + c.Before.Grade
	}
	return c.Latest().Grade
}

func changeNote(c inspection.Change) string {
	var notes []string
	if note := doubtsOf(c.After); note != "" {
		notes = append(notes, note)
	} else if note := doubtsOf(c.Before); note != "" {
		notes = append(notes, "before: "+note)
	}
	if f := c.After; f != nil && math.Abs(f.Recorded-f.Position) > inspection.DefaultTolerance {
		notes = append(notes, "at "+view.Rounded(f.Recorded)+" mm in the later run")
	}
	return strings.Join(notes, "; ")
}

func peakOf(f *inspection.Flaw) string {
	if f == nil {
		return "-"
	}
	return formatPeak(findings.Kind(f.Kind), f.Peak)
}

func widthOf(f *inspection.Flaw) string {
	if f == nil {
		return "-"
	}
	return view.Rounded(f.Width)
}

func doubtsOf(f *inspection.Flaw) string {
	if f == nil {
		return ""
	}
	return sizeNote(f.Clipped, f.Partial)
}
