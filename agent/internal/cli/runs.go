package cli

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/config"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/view"
)

// withRuns calls use with the store's runs, of one input or of all, oldest first.
func (s *session) withRuns(input string, use func(config.Agent, *store.Reader, []*store.Run) error) error {
	return s.withStore(func(agent config.Agent, reader *store.Reader) error {
		runs, err := reader.Runs()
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
				var all []view.Run
				for _, run := range slices.DeleteFunc(runs, func(r *store.Run) bool { return r.Started.Before(from) || !r.Started.Before(to) }) {
					facts, err := view.RunOf(reader, run)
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

func (s *session) printRuns(runs []view.Run) error {
	if s.json {
		list := []map[string]any{}
		for _, f := range runs {
			list = append(list, f.JSON())
		}
		return s.printJSON(map[string]any{"runs": list})
	}
	t := newTable(s.stdout, "INPUT", "RUN", "STRETCH", "SAMPLES", "LOST", "FLAWS", "SEARCHED", "NOTE")
	for _, f := range runs {
		flaws, searched := fmt.Sprint(len(f.Flaws)), "-"
		if f.Searched() {
			searched = percent(f.Coverage())
		} else if len(f.Flaws) == 0 {
			flaws = "-"
		}
		t.row(f.Input, f.ID, stretchOf(f.Run), humanize.Comma(f.Samples), humanize.Comma(f.Lost), flaws, searched, strings.Join(f.Notes(), "; "))
	}
	return t.end()
}

func (s *session) showCommand() *cobra.Command {
	var input, id string
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print a run's flaws, and the stretches that were not seen",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return s.withRun(input, id, func(reader *store.Reader, run *store.Run) error {
				f, err := view.RunOf(reader, run)
				if err != nil {
					return err
				}
				if !s.json {
					return s.printRun(f)
				}
				return s.printJSON(f.Detail())
			})
		},
	}
	runFlags(cmd, &input, &id)
	return cmd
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

func (s *session) printRun(f view.Run) error {
	fmt.Fprintf(s.stdout, "%s, run %s: %s\n%s samples stored, %s lost", f.Input, f.ID, printable(stretchOf(f.Run)), humanize.Comma(f.Samples), humanize.Comma(f.Lost))
	for _, name := range slices.Sorted(maps.Keys(f.Counters)) {
		if n := f.Counters[name]; n > 0 {
			fmt.Fprintf(s.stdout, ", %s %s", printable(name), humanize.Comma(n))
		}
	}
	if f.Reason != "" && !f.Interrupted {
		fmt.Fprintf(s.stdout, "\nEnded: %s", printable(f.Reason))
	}
	if len(f.Summaries) > 0 {
		fmt.Fprintf(s.stdout, "\n%s found; the analysis covered %s of that stretch", count(len(f.Flaws), "flaw"), percent(f.Coverage()))
	}
	fmt.Fprintln(s.stdout, printableLines(strings.Join(append([]string{""}, f.Notes()...), "\nNote: ")))
	if len(f.Flaws) > 0 {
		fmt.Fprintln(s.stdout)
		t := newTable(s.stdout, "FLAW AT (mm)", "CHANNEL", "WIDTH (mm)", "PEAK", "GRADE", "NOTE")
		for _, flaw := range stream.FlawsOf(f.Flaws, 0) {
			t.row(view.Rounded(flaw.Position), flaw.Channel, view.Rounded(flaw.Width), peakOf(&flaw), flaw.Grade, doubtsOf(&flaw))
		}
		if err := t.end(); err != nil {
			return err
		}
	}
	if doubtful := stream.FlawsOf(slices.Concat(f.Rough, f.Unsearched), 0); len(doubtful) > 0 {
		fmt.Fprintln(s.stdout)
		t := newTable(s.stdout, "INSPECT BY OTHER MEANS FROM (mm)", "TO", "CHANNEL", "REASON")
		for _, d := range doubtful {
			t.row(view.Rounded(d.Position-d.Width/2), view.Rounded(d.Position+d.Width/2), d.Channel, map[string]string{
				stream.EventRough:      "rough: the background is high enough to hide flaws",
				stream.EventUnsearched: "not searched: the sensor reported a fault, or the signal is flat, no number, or too short",
			}[d.Kind])
		}
		if err := t.end(); err != nil {
			return err
		}
	}
	if len(f.Holes) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "NOT SEEN FROM ("+f.Axis.Unit+")", "TO", "SAMPLES", "REASON")
	for _, e := range f.Holes {
		t.row(e.Fields["start_"+f.Axis.Unit], cmp.Or(e.Fields["end_"+f.Axis.Unit].String(), "?"), cmp.Or(e.Fields["samples"].String(), "?"), e.Fields["reason"])
	}
	return t.end()
}

// peakOf keeps every digit, since a channel's scale can make a peak as small as it likes.
func peakOf(f *stream.Flaw) string {
	switch {
	case f == nil:
		return "-"
	case f.Kind == stream.LossOfArea:
		return humanize.Commaf(f.Peak) + " %"
	}
	return humanize.Commaf(f.Peak)
}

func doubtsOf(f *stream.Flaw) string {
	switch {
	case f == nil:
	case f.Clipped:
		return "clipped, so it may be higher"
	case f.Partial:
		return "partly unseen, so it may be larger"
	}
	return ""
}
