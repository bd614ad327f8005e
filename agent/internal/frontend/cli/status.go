package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// devicesShown is how many Good devices the table lists without --all.
const devicesShown = 20

func (s *session) statusCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show devices, plugins and outputs; exits 1 unless the agent runs and all are well",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, agent, err := ask(cmd.Context(), s, service.Status, struct{}{})
			if err != nil {
				return err
			}
			if s.json {
				err = s.printJSON(report)
			} else {
				err = s.printStatus(report, agent, all)
			}
			if err == nil && !report.Fine() {
				return errNotFine
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list every device, however many are Good")
	return cmd
}

func (s *session) printStatus(r view.Status, agent config.Agent, all bool) error {
	if r.Running {
		fmt.Fprintf(s.stdout, "The agent is running: pid %d, since %s, concurrency %d.\n", r.PID, local(r.Started.Truncate(time.Second), agent.Timezone), r.Concurrency)
	} else {
		fmt.Fprintln(s.stdout, "The agent is not running.")
	}
	s.printConsole(r.Vitals)
	if r.ReloadFailure != "" {
		fmt.Fprintf(s.stdout, "Its last reload failed:\n%s\n", r.ReloadFailure)
	}
	if r.ClockDoubt != "" {
		fmt.Fprintf(s.stdout, "Readings are being kept as anomalies: %s.\n", r.ClockDoubt)
	}
	fmt.Fprintf(s.stdout, "The store in %s takes %s.\n", agent.DataDir, humanize.Bytes(uint64(r.StoreBytes)))
	return errors.Join(s.printStore(r.Store, agent.Timezone), s.printFleet(r.Fleet), printAlerts(s.stdout, r.Alerts, agent.Timezone), s.printDevices(r.Devices, agent.Timezone, all), s.printStreams(r.Streams), s.printPlugins(r.Plugins), s.printOutputs(r.Outputs))
}

func (s *session) printDevices(devices []view.DeviceStatus, zone *time.Location, all bool) error {
	if len(devices) == 0 {
		return nil
	}
	shown := slices.DeleteFunc(slices.Clone(devices), func(d view.DeviceStatus) bool { return d.Quality == sdk.Good })
	good := len(devices) - len(shown)
	fmt.Fprintf(s.stdout, "\n%s of %s Good in their last slot", humanize.Comma(int64(good)), count(len(devices), "device"))
	if all || good <= devicesShown {
		shown = devices
	} else {
		fmt.Fprint(s.stdout, " (--all lists them)")
	}
	fmt.Fprintln(s.stdout, ".")
	if len(shown) == 0 {
		return nil
	}
	slices.SortStableFunc(shown, func(a, b view.DeviceStatus) int { return b.Quality.Compare(a.Quality) })
	t := newTable(s.stdout, "INPUT", "DEVICE", "LAST SLOT", "QUALITY", "SINCE", "REASON")
	for _, d := range shown {
		if d.Member != "" {
			d.Device.Device += " (on " + d.Member + ")"
		}
		if d.Quality == 0 {
			t.row(d.Input, d.Device.Device, "-", "-", "-", "waiting for its first slot")
			continue
		}
		if d.Demoted {
			d.Reason += " (demoted)"
		}
		t.row(d.Input, d.Device.Device, local(d.LastSlot, zone), d.Quality, local(d.Since, zone), d.Reason)
	}
	return t.end()
}

func (s *session) printStreams(streams []stream.Status) error {
	if len(streams) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "STREAM", "RUN", "SAMPLES", "LOST", "NOTE")
	for _, in := range streams {
		var notes []string
		if in.Failure != "" {
			notes = append(notes, "failing: "+in.Failure)
		}
		if in.Halted {
			notes = append(notes, "halted")
		}
		for _, name := range slices.Sorted(maps.Keys(in.Counters)) {
			if n := in.Counters[name]; n > 0 {
				notes = append(notes, name+" "+humanize.Comma(n))
			}
		}
		t.row(in.Input, cmp.Or(in.Run, "none"), humanize.Comma(in.Samples), humanize.Comma(in.Lost), strings.Join(notes, ", "))
	}
	return t.end()
}

func (s *session) printPlugins(plugins []host.Status) error {
	if len(plugins) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "PLUGIN", "STATE", "RESTARTS", "LAST ERROR")
	for _, p := range plugins {
		name := p.Kind + " " + p.Type
		state := "down"
		if p.Instance != "" && p.Instance != p.Type {
			name += " (" + p.Instance + ")"
		}
		if p.Running {
			state = fmt.Sprint("pid ", p.PID)
		}
		if p.CrashLoop {
			state += ", in a crash loop"
		}
		t.row(name, state, p.Restarts, p.LastError)
	}
	return t.end()
}

func (s *session) printOutputs(outputs []view.OutputStatus) error {
	if len(outputs) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "OUTPUT", "DELIVERED", "BACKLOG", "DEAD LETTERS", "NOTE")
	for _, o := range outputs {
		var note string
		switch {
		case o.Removed:
			note = "no longer in the pipeline; its backlog is kept for `takes_over`, until `rollcall discard`"
		case o.Failure != "":
			note = "failing: " + o.Failure
		case o.LastRefusal != "":
			note = "last refusal: " + o.LastRefusal
		}
		t.row(o.Name, o.Delivered, o.Backlog, o.DeadLetters+o.Dropped, note)
	}
	return t.end()
}
