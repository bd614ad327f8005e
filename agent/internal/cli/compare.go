package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/config"
	"github.com/rollcall-agent/rollcall/agent/internal/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func (s *session) compareCommand() *cobra.Command {
	var input string
	var tolerance, growth, shift float64
	cmd := &cobra.Command{
		Use:   "compare [EARLIER [LATER]]",
		Short: "Say which flaws are new and which grew between two runs; exits 1 if any",
		Long:  "Say which flaws are new and which grew between two runs, by default the last two that were analyzed.\nA run is named by its id, or the start of it. Exits 1 if a flaw is new or grew.",
		Args:  cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, ids []string) error {
			shifted, err := number(cmd, "shift-mm")
			if err != nil {
				return err
			}
			if !(tolerance >= 0 && growth > 0) {
				return wrong("--tolerance-mm cannot be negative, and --growth must be above 0")
			}
			return s.withRuns(input, func(_ config.Agent, reader *store.Reader, runs []*store.Run) error {
				pair, err := pickPair(reader, runs, ids)
				if err != nil {
					return err
				}
				for _, f := range pair {
					if f.Restarted() && shifted == nil {
						return wrong("run %s began when the sensor restarted or its index was lost track of, so its distances are not the rope's; align the runs with --shift-mm", f.ID)
					}
				}
				return s.printChanges(pair, inspection.Compare(pair[0], pair[1], shift, tolerance, growth/100))
			})
		},
	}
	streamFlag(cmd, &input)
	cmd.Flags().Float64Var(&tolerance, "tolerance-mm", inspection.UsualTolerance, "how far apart one flaw can lie in the two runs")
	cmd.Flags().Float64Var(&growth, "growth", 100*inspection.UsualGrowth, "the `PERCENT` by which a peak must rise to have grown")
	cmd.Flags().Float64Var(&shift, "shift-mm", 0, "added to the later run's distances, if it did not start at the same mark")
	return cmd
}

// pickPair returns the earlier and the later run.
func pickPair(reader *store.Reader, runs []*store.Run, ids []string) (pair [2]*inspection.Run, err error) {
	ids = append(ids, "", "")
	for _, i := range []int{1, 0} {
		candidates := slices.DeleteFunc(slices.Clone(runs), func(r *store.Run) bool {
			return ids[i] == "" && (!r.Analyzed || pair[1] != nil && r.ID == pair[1].ID && r.Input == pair[1].Input)
		})
		if len(candidates) == 0 {
			return pair, wrong("a comparison needs two runs that have ended and been analyzed; see `rollcall stream runs`")
		}
		run, err := pickRun(candidates, ids[i])
		if err != nil {
			return pair, err
		}
		if pair[i], err = inspection.Load(reader, run); err != nil {
			return pair, err
		}
		if !pair[i].Searched() {
			return pair, fmt.Errorf("run %s has no whole list of flaws to compare: %s", run.ID, strings.Join(pair[i].Notes(), "; "))
		}
		if pair[i].Coverage() == 0 {
			return pair, fmt.Errorf("none of run %s could be searched, so it has nothing to compare; `rollcall stream show` says why", run.ID)
		}
	}
	switch {
	case pair[0].Input != pair[1].Input:
		return pair, wrong("those runs are of different streams")
	case pair[0].ID == pair[1].ID:
		return pair, wrong("that is one run twice")
	case pair[0].Started.After(pair[1].Started):
		pair[0], pair[1] = pair[1], pair[0]
	}
	return pair, nil
}

func (s *session) printChanges(pair [2]*inspection.Run, changes []inspection.Change) (err error) {
	tally := map[string]int{}
	for _, c := range changes {
		tally[c.Change]++
	}
	if s.json {
		err = s.printJSON(map[string]any{
			"input": pair[0].Input, "before": pair[0].ID, "after": pair[1].ID, "flaws": changes, "runs": []any{pair[0].Entry(), pair[1].Entry()},
		})
	} else {
		fmt.Fprintf(s.stdout, "%s: %d new, %d grew, %d the same", pair[0].Input, tally[inspection.New], tally[inspection.Grew], tally[inspection.Same])
		for _, change := range []string{inspection.Unclear, inspection.NotBefore, inspection.NotAgain, inspection.Gone} {
			if tally[change] > 0 {
				fmt.Fprintf(s.stdout, ", %d %s", tally[change], change)
			}
		}
		for i, f := range pair {
			facts := fmt.Sprintf("run %s, %s, %s searched", f.ID, stretchOf(f.Run), percent(f.Coverage()))
			fmt.Fprintf(s.stdout, "\n%s %s", []string{"Before:", "After: "}[i], printable(strings.Join(append([]string{facts}, f.Notes()...), "; ")))
		}
		if !slices.Equal(pair[0].Channels, pair[1].Channels) {
			fmt.Fprint(s.stdout, "\nNote: the channels' settings differ between these runs, which alone can change a peak")
		}
		fmt.Fprint(s.stdout, "\n\n")
		t := newTable(s.stdout, "FLAW AT (mm)", "CHANNEL", "PEAK BEFORE", "PEAK AFTER", "GRADE", "CHANGE", "NOTE")
		for _, c := range changes {
			note := doubtsOf(c.After)
			if before := doubtsOf(c.Before); note == "" && before != "" {
				note = "before: " + before
			}
			t.row(view.Rounded(c.Latest().Position), c.Latest().Channel, peakOf(c.Before), peakOf(c.After), c.Latest().Grade, c.Change, note)
		}
		err = t.end()
	}
	if err == nil && tally[inspection.New]+tally[inspection.Grew]+tally[inspection.NotBefore] > 0 {
		return errNotFine
	}
	return err
}

// peakOf keeps every digit, since a channel's scale can make a peak as small as it likes.
func peakOf(f *inspection.Flaw) string {
	if f == nil {
		return "-"
	}
	return formatPeak(findings.Kind(f.Kind), f.Peak)
}

func doubtsOf(f *inspection.Flaw) string {
	if f == nil {
		return ""
	}
	return sizeNote(f.Clipped, f.Partial)
}
