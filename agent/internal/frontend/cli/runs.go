package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// withRuns calls use with the store's runs, of one input or of all, oldest first.
func (s *session) withRuns(input string, use func(config.Agent, *store.Reader, []*store.Run) error) error {
	return s.withStore(func(agent config.Agent, reader *store.Reader) error {
		runs, err := reader.Events.Runs()
		if err != nil {
			return err
		}
		return use(agent, reader, slices.DeleteFunc(runs, func(r *store.Run) bool { return input != "" && r.Input != input }))
	})
}

// pickRun returns the run whose id starts so or, with no id, the latest.
func pickRun(runs []*store.Run, id string) (*store.Run, error) {
	found := slices.DeleteFunc(slices.Clone(runs), func(r *store.Run) bool { return !strings.HasPrefix(r.ID, strings.ToUpper(id)) })
	switch {
	case len(runs) == 0:
		return nil, wrong("no run is stored yet, or none of the stream that --input names; `rollcall stream runs` lists them")
	case len(found) == 0:
		return nil, wrong("no run's id starts with %q; `rollcall stream runs` lists them", id)
	case slices.ContainsFunc(found, func(r *store.Run) bool { return r.Input != found[0].Input }):
		return nil, wrong("there are runs of several streams; name one with --input")
	case id != "" && len(found) > 1:
		return nil, wrong("%d runs start with %q; give more of the id", len(found), id)
	}
	return found[len(found)-1], nil
}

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
		RunE: func(*cobra.Command, []string) error {
			return s.withRuns(input, func(agent config.Agent, reader *store.Reader, runs []*store.Run) error {
				from, to, err := p.Resolve(time.Now(), agent.Timezone)
				if err != nil {
					return err
				}
				var all []*inspection.Run
				for _, run := range slices.DeleteFunc(runs, func(r *store.Run) bool { return r.Started.Before(from) || !r.Started.Before(to) }) {
					facts, err := inspection.Load(reader, run)
					if err != nil {
						return err
					}
					all = append(all, facts)
				}
				if len(runs) == 0 && input != "" {
					fmt.Fprintf(s.stderr, "No run of a stream named %q is stored.\n", input)
				}
				return s.printRuns(all)
			})
		},
	}
	streamFlag(cmd, &input)
	p.flags(cmd)
	return cmd
}

func (s *session) printRuns(runs []*inspection.Run) error {
	if s.json {
		list := []map[string]any{}
		for _, f := range runs {
			list = append(list, f.Entry())
		}
		return s.printJSON(map[string]any{"runs": list})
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
	return s.withRuns(input, func(_ config.Agent, reader *store.Reader, runs []*store.Run) error {
		run, err := pickRun(runs, id)
		if err != nil {
			return err
		}
		return use(reader, run)
	})
}
