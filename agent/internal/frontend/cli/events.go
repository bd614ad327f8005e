package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type eventsOptions struct {
	*app
	query view.EventQuery
	json  bool
}

func newEventsCommand(a *app) *cobra.Command {
	o := &eventsOptions{app: a}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List past alerts and other events, oldest first",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.readStore(o.run) },
	}
	addPeriodFlags(cmd, &o.query.Period)
	addSelectionFlags(cmd, &o.query.Selection)
	cmd.Flags().StringArrayVar(&o.query.Types, "type", nil,
		"only events of this `TYPE`, such as alert, flaw or data_lost; can be repeated")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *eventsOptions) run(reader *store.Reader, settings config.Agent) error {
	out := bufio.NewWriter(o.stdout)
	each := func(use func(*sdk.Event) error) error { return o.query.Each(reader, settings.Timezone, use) }

	var err error
	if o.json {
		printer := jsonPrinter{out: out}
		err = each(func(event *sdk.Event) error { return printer.print(event) })
	} else {
		err = printEvents(out, each, settings.Timezone)
	}
	return errors.Join(err, out.Flush())
}

// printEvents prints the events that each hands over, as they come.
func printEvents(w io.Writer, each func(use func(*sdk.Event) error) error, zone *time.Location) error {
	t := text.NewTable(w, "TIME", "TYPE", "WHAT", "DETAILS")
	found := false
	err := each(func(event *sdk.Event) error {
		found = true
		subject, details := describeEvent(event)
		t.Row(text.TimeToSecond(event.Time, zone), event.Type, subject, details)
		return nil
	})
	if found {
		return errors.Join(err, t.Flush())
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "There are no such events.")
	return nil
}

func describeEvent(event *sdk.Event) (subject, details string) {
	fields := event.Fields
	if alert.IsAlert(event) {
		return fmt.Sprintf("%s %s", fields["name"], fields["state"]), fields["summary"].String()
	}

	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, _ := fields[name].MarshalJSON() // A value always marshals.
		pairs = append(pairs, fmt.Sprintf("%s=%s", name, value))
	}
	subject = strings.TrimSpace(event.Input + " " + cmp.Or(event.Device, event.Run))
	return cmp.Or(subject, "-"), strings.Join(pairs, " ")
}
