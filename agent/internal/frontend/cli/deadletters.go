package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func (s *session) deadLettersCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the records that outputs have refused, with the reasons",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := view.DeadLetterQuery{Output: output, MustExist: true}
			found, agent, err := ask(cmd.Context(), s, service.DeadLetters, query)
			if found == nil {
				return err
			}
			for _, dropped := range found.Dropped {
				fmt.Fprintf(s.stderr, "%s has refused %s more, dropped from the list to make room; `rollcall replay --from` sends their period again.\n",
					dropped.Output, count(int(dropped.Count), "record"))
			}
			return withDamage(s.printDeadLetters(found.Letters, agent.Timezone), err)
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
