package cli

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// percent rounds down, so that a run with a hole never shows as 100 %.
func percent(share float64) string { return fmt.Sprintf("%v %%", math.Floor(share*1e4)/100) }

func stretchOf(r *store.Run) string {
	return fmt.Sprintf("%s to %s %s", view.Rounded(r.Axis.Start), view.Rounded(r.Axis.Position(max(0, r.Extent-1))), r.Axis.Unit)
}

func (s *session) runsCommand() *cobra.Command {
	var input string
	var p period
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List the stored runs",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, _, err := ask(cmd.Context(), s, service.Runs, view.RunListQuery{Input: input, Period: p.Period})
			if list == nil {
				return err
			}
			if list.Total == 0 && input != "" {
				fmt.Fprintf(s.stderr, "No run of a stream named %q is stored.\n", input)
			}
			return withDamage(s.printRuns(list.Runs), err)
		},
	}
	streamFlag(cmd, &input)
	p.flags(cmd)
	return cmd
}

func (s *session) printRuns(runs []*inspection.Run) error {
	if s.json {
		return s.printJSON(map[string]any{"runs": view.RunList{Runs: runs}.Entries()})
	}
	t := newTable(s.stdout, "INPUT", "RUN", "RESULT", "STRETCH", "SAMPLES", "LOST", "FLAWS", "SEARCHED", "NOTE")
	for _, r := range runs {
		flaws := fmt.Sprint(len(r.Flaws))
		if !r.Searched() && len(r.Flaws) == 0 {
			flaws = "-"
		}
		t.row(r.Input, r.ID, resultOf(r), stretchOf(r.Run), humanize.Comma(r.Samples), humanize.Comma(r.Lost), flaws, searchedShare(r), strings.Join(r.Notes(), "; "))
	}
	return t.end()
}

func resultOf(r *inspection.Run) string {
	if r.Complete() {
		return "Complete"
	}
	return "Incomplete"
}

// searchedShare says how much of the rope was searched, which needs its length.
func searchedShare(r *inspection.Run) string {
	switch {
	case !r.Searched():
		return "-"
	case r.Length == 0:
		return r.Distance(r.Inspected())
	}
	return percent(r.Inspected() / r.Length)
}

func runFlags(cmd *cobra.Command, input, id *string) {
	streamFlag(cmd, input)
	cmd.Flags().StringVar(id, "run", "", "the run's `ID`, or the start of it; by default the latest")
}

func (s *session) withRun(input, id string, use func(*store.Reader, *store.Run) error) error {
	return s.withStore(func(_ config.Agent, reader *store.Reader) error {
		runs, err := view.StoredRuns(reader, input)
		if err != nil {
			return err
		}
		run, err := view.RunQuery{ID: id}.Find(runs)
		if err != nil {
			return err
		}
		return use(reader, run)
	})
}
