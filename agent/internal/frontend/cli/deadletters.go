package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

func (s *session) deadLettersCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the records that outputs have refused, with the reasons",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return s.withStore(func(agent config.Agent, reader *store.Reader) error {
				outputs, err := reader.Outputs.Progress()
				if err != nil {
					return err
				}
				var names []string
				for _, o := range outputs {
					names = append(names, o.Output)
					if o.Dropped > 0 && cmp.Or(output, o.Output) == o.Output {
						fmt.Fprintf(s.stderr, "%s has refused %s more, dropped from the list to make room; `rollcall replay --from` sends their period again.\n",
							o.Output, count(int(o.Dropped), "record"))
					}
				}
				if output != "" && !slices.Contains(names, output) {
					return wrong("the store knows no output %q; it has: %s", output, cmp.Or(strings.Join(names, ", "), "none"))
				}
				letters, err := reader.Outputs.Refusals(output)
				if err != nil {
					return err
				}
				return s.printDeadLetters(letters, agent.Timezone)
			})
		},
	}
	cmd.Flags().StringVar(&output, "output", "", "only those of the output with this `NAME`")
	return cmd
}

func (s *session) printDeadLetters(letters []store.Refusal, zone *time.Location) error {
	if s.json {
		return s.printJSON(map[string]any{"dead_letters": letters})
	}
	if len(letters) == 0 {
		_, err := fmt.Fprintln(s.stdout, "There are no dead letters.")
		return err
	}
	t := newTable(s.stdout, "OUTPUT", "REFUSED", "KIND", "INPUT", "DEVICE OR RUN", "TIME", "REASON")
	for _, l := range letters {
		var r struct {
			Kind, Input, Device, Run string
			Slot, From, Time         time.Time
		}
		_ = json.Unmarshal(l.Record, &r) // what it lacks is shown as a dash
		at := "-"
		if when := cmp.Or(r.Slot, r.From, r.Time); !when.IsZero() {
			at = local(when, zone)
		}
		t.row(l.Output, local(l.Time.Truncate(time.Second), zone), r.Kind, cmp.Or(r.Input, "-"), cmp.Or(r.Device, r.Run, "-"), at, l.Reason)
	}
	return t.end()
}
