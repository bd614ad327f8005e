package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type deadLettersOptions struct {
	*app
	output string
	json   bool
}

func newDeadLettersCommand(a *app) *cobra.Command {
	o := &deadLettersOptions{app: a}
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the records that outputs have refused, with the reasons",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&o.output, "output", "", "only those of the output with this `NAME`")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *deadLettersOptions) run(ctx context.Context) error {
	query := view.DeadLetterQuery{Output: o.output, MustExist: true}
	found, settings, err := ask(ctx, o.app, service.DeadLetters, query)
	if found == nil {
		return err
	}

	for _, dropped := range found.Dropped {
		fmt.Fprintf(o.stderr,
			"%s has refused %s more, dropped from the list to make room or from a former store; "+
				"`rollcall replay --from` sends their period again.\n",
			dropped.Output, text.Count(int(dropped.Count), "record"))
	}
	printErr := o.print(found.Letters, settings.Timezone)
	return withDamage(printErr, err)
}

func (o *deadLettersOptions) print(letters []store.Refusal, zone *time.Location) error {
	if o.json {
		return printJSON(o.stdout, map[string]any{"dead_letters": letters})
	}
	return printDeadLetters(o.stdout, letters, zone)
}

// refusedRecord has the fields that identify a record of any kind in its JSON.
type refusedRecord struct {
	Kind, Input, Device, Run string
	Slot, From, Time         time.Time
}

func printDeadLetters(w io.Writer, letters []store.Refusal, zone *time.Location) error {
	if len(letters) == 0 {
		_, err := fmt.Fprintln(w, "There are no dead letters.")
		return err
	}

	t := text.NewTable(w, "OUTPUT", "REFUSED", "KIND", "INPUT", "DEVICE OR RUN", "TIME", "REASON")
	for _, letter := range letters {
		var record refusedRecord
		_ = json.Unmarshal(letter.Record, &record) // What cannot be read is shown as a dash.

		recordTime := "-"
		if at := cmp.Or(record.Slot, record.From, record.Time); !at.IsZero() {
			recordTime = text.Time(at, zone)
		}
		t.Row(letter.Output, text.TimeToSecond(letter.Time, zone), record.Kind,
			cmp.Or(record.Input, "-"), cmp.Or(record.Device, record.Run, "-"), recordTime, letter.Reason)
	}
	return t.Flush()
}
