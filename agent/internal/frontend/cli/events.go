package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type eventsOptions struct {
	*app
	query view.EventQuery
	json  bool
	local bool
}

func newEventsCommand(a *app) *cobra.Command {
	o := &eventsOptions{app: a}
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List past alerts and other events, oldest first",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	addPeriodFlags(cmd, &o.query.Period)
	addSelectionFlags(cmd, &o.query.Selection)
	cmd.Flags().StringArrayVar(&o.query.Types, "type", nil,
		"only events of this `TYPE`, such as alert, flaw or data_lost; can be repeated")
	addLocalFlag(cmd, &o.local)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *eventsOptions) run(ctx context.Context) error {
	caller, err := o.newCaller()
	if err != nil {
		return err
	}
	events, err := o.open(ctx, caller)
	if err != nil {
		return err
	}

	out := bufio.NewWriter(o.stdout)
	if o.json {
		printer := jsonPrinter{out: out}
		err = events.Each(ctx, func(event *sdk.Event) error { return printer.print(event) })
	} else {
		err = printEvents(ctx, out, events, caller.Settings.Timezone)
	}
	return errors.Join(err, out.Flush())
}

func (o *eventsOptions) open(ctx context.Context, caller *service.Command) (*view.Events, error) {
	if o.local {
		return view.OpenLocalEvents(caller.Folder(), o.query)
	}
	site, err := caller.Site(ctx)
	if err != nil {
		return nil, withLocalHint(err)
	}
	return site.OpenEvents(ctx, o.query)
}

// printEvents prints the events as they come.
func printEvents(ctx context.Context, w io.Writer, events *view.Events, zone *time.Location) error {
	header := []any{"TIME", "TYPE", "WHAT", "DETAILS"}
	if events.HasMembers() {
		header = slices.Insert(header, 1, "MEMBER")
	}
	t := text.NewTable(w, header...)
	found := false
	err := events.Each(ctx, func(event *sdk.Event) error {
		found = true
		row := []any{text.TimeToSecond(event.Time, zone)}
		if events.HasMembers() {
			row = append(row, cmp.Or(event.Fields[view.MemberField].String(), "-"))
			delete(event.Fields, view.MemberField)
		}
		subject, details := describeEvent(event)
		t.Row(append(row, event.Type, subject, details)...)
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
