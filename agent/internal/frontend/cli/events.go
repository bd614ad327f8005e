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
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type eventFlags struct {
	period
	api.Selection
	types []string
}

func (s *session) eventsCommand() *cobra.Command {
	var f eventFlags
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List past alerts and other events, oldest first",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return s.withStore(func(agent config.Agent, reader *store.Reader) error { return s.events(f, agent.Timezone, reader) })
		},
	}
	f.flags(cmd)
	selectionFlags(cmd, &f.Selection)
	cmd.Flags().StringArrayVar(&f.types, "type", nil, "only events of this `TYPE`, such as alert, flaw or data_lost; can be repeated")
	return cmd
}

func (s *session) events(f eventFlags, zone *time.Location, reader *store.Reader) error {
	from, to, err := f.Resolve(time.Now(), zone)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(s.stdout)
	selects := f.Matcher()
	var t *table
	err = reader.Events.Between(from, to, f.types, func(e *sdk.Event) (err error) {
		switch {
		case !selects(&sdk.Source{Input: e.Input, Device: e.Device}):
		case s.json:
			_, err = out.Write(append(e.AppendJSON(nil), '\n'))
		default:
			if t == nil {
				t = newTable(out, "TIME", "TYPE", "WHAT", "DETAILS")
			}
			what, details := describeEvent(e)
			t.row(local(e.Time.Truncate(time.Second), zone), e.Type, what, details)
		}
		return err
	})
	if t != nil {
		err = errors.Join(err, t.end())
	} else if !s.json && err == nil {
		fmt.Fprintln(out, "There are no such events.")
	}
	return errors.Join(err, out.Flush())
}

func describeEvent(e *sdk.Event) (what, details string) {
	if alert.IsAlert(e) {
		return fmt.Sprintf("%s %s", e.Fields["name"], e.Fields["state"]), e.Fields["summary"].String()
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		text, _ := e.Fields[name].MarshalJSON() // a value always marshals
		pairs = append(pairs, fmt.Sprintf("%s=%s", name, text))
	}
	return cmp.Or(strings.TrimSpace(e.Input+" "+cmp.Or(e.Device, e.Run)), "-"), strings.Join(pairs, " ")
}

// printAlerts is a part of the status.
func printAlerts(w io.Writer, alerts []alert.Alert, zone *time.Location) error {
	if len(alerts) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := newTable(w, "ALERT", "SEVERITY", "SINCE", "SUMMARY")
	for _, a := range alerts {
		if a.Grouped > 0 {
			a.Name += fmt.Sprintf(" (%d)", a.Grouped)
		}
		if !a.OverSince.IsZero() {
			a.Summary += fmt.Sprintf(" (over since %s, and held in case it comes back)", local(a.OverSince.Truncate(time.Second), zone))
		}
		t.row(a.Name, a.Severity, local(a.Since.Truncate(time.Second), zone), a.Summary)
	}
	return t.end()
}
