package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxGoodDevicesShown is how many Good devices the table lists without --all.
	maxGoodDevicesShown = 20
	// maxLossesShown is how many losses the table lists. JSON has all that the store keeps.
	maxLossesShown = 10
)

// printStatus prints every section, even if one of them fails.
func printStatus(w io.Writer, status view.Status, settings config.Agent, allDevices bool) error {
	zone := settings.Timezone
	printAgent(w, status, zone)
	fmt.Fprintf(w, "The store in %s takes %s.\n", settings.DataDir, humanize.Bytes(uint64(status.StoreBytes)))
	printHistory(w, status.Store.History, zone)
	printForecast(w, "reading", status.OutageSeconds)
	printForecast(w, "sample", status.StreamOutageSeconds)
	return errors.Join(
		printStore(w, status.Store, zone),
		printFleet(w, status.Fleet),
		printCopies(w, status.Fleet, zone),
		printAlerts(w, status.Alerts, zone),
		printDevices(w, status.Devices, zone, allDevices),
		printStreams(w, status.Streams),
		printPlugins(w, status.Plugins),
		printOutputs(w, status.Outputs),
	)
}

func printAgent(w io.Writer, status view.Status, zone *time.Location) {
	if status.Running {
		fmt.Fprintf(w, "The agent is running: pid %d, since %s, concurrency %d.\n",
			status.PID, text.TimeToSecond(status.Started, zone), status.Concurrency)
	} else {
		fmt.Fprintln(w, "The agent is not running.")
	}
	printConsole(w, status.Vitals)
	if status.ReloadFailure != "" {
		fmt.Fprintf(w, "Its last reload failed:\n%s\n", status.ReloadFailure)
	}
	for _, input := range slices.Sorted(maps.Keys(status.StaleLists)) {
		fmt.Fprintf(w, "The %s\n", text.Printable(status.StaleLists[input]))
	}
	if status.ClockDoubt != "" {
		fmt.Fprintf(w, "Readings are being kept as anomalies: %s.\n", status.ClockDoubt)
	}
	for _, slow := range status.SlowStages {
		fmt.Fprintf(w, "The %s cannot keep up: %s.\n", text.Printable(stageTitle(slow)), slow.Reason)
	}
}

// stageTitle names a stage, as in `store` or `output plant (influxdb)`.
func stageTitle(slow api.SlowStage) string {
	title := strings.TrimSpace(slow.Stage + " " + slow.Name)
	if slow.Plugin != slow.Name {
		title += " (" + slow.Plugin + ")"
	}
	return title
}

func printHistory(w io.Writer, history *view.HistoryStatus, zone *time.Location) {
	if history == nil {
		return
	}
	fmt.Fprintf(w, "Its history takes %s of a share of %s.\n",
		humanize.Bytes(uint64(history.Bytes)), humanize.Bytes(uint64(history.Share)))
	for _, coarse := range history.Coarse {
		fmt.Fprintf(w, "Before %s it lacks %s.\n", text.TimeToSecond(coarse.Until, zone), coarse.Lacks)
	}
}

func printForecast(w io.Writer, record string, seconds *int64) {
	if seconds == nil {
		return
	}
	const secondsPerDay = 24 * 3600
	lasts := (time.Duration(*seconds) * time.Second).String()
	if days := *seconds / secondsPerDay; days > 1 {
		lasts = humanize.Comma(days) + " days"
	}
	fmt.Fprintf(w, "Every output could be down for %s before a %s is lost.\n", lasts, record)
}

func printStore(w io.Writer, status view.StoreStatus, zone *time.Location) error {
	if status.Failure != "" {
		fmt.Fprintf(w, "It cannot be written, so records wait in memory: %s\n", text.Printable(status.Failure))
	}
	for _, file := range status.Damaged {
		fmt.Fprintf(w, "%s is damaged, and waits for the agent to repair it.\n", text.Printable(file))
	}
	if len(status.Losses) == 0 {
		return nil
	}

	fmt.Fprintln(w)
	t := text.NewTable(w, "LOSS OR REPAIR", "FILE", "RECORDS LOST", "REASON")
	first := max(0, len(status.Losses)-maxLossesShown)
	for _, loss := range status.Losses[first:] {
		t.Row(text.TimeToSecond(loss.Time, zone), loss.File, humanize.Comma(loss.Records), loss.Reason)
	}
	return t.Flush()
}

func printAlerts(w io.Writer, alerts []alert.Alert, zone *time.Location) error {
	if len(alerts) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "ALERT", "SEVERITY", "SINCE", "SUMMARY")
	for _, a := range alerts {
		if a.Grouped > 0 {
			a.Name += fmt.Sprintf(" (%d)", a.Grouped)
		}
		if !a.OverSince.IsZero() {
			a.Summary += fmt.Sprintf(" (over since %s, and held in case it comes back)", text.TimeToSecond(a.OverSince, zone))
		}
		t.Row(a.Name, a.Severity, text.TimeToSecond(a.Since, zone), a.Summary)
	}
	return t.Flush()
}

func printDevices(w io.Writer, devices []view.DeviceStatus, zone *time.Location, all bool) error {
	if len(devices) == 0 {
		return nil
	}
	shown := slices.DeleteFunc(slices.Clone(devices), func(d view.DeviceStatus) bool { return d.Quality == sdk.Good })
	good := len(devices) - len(shown)
	hint := " (--all lists them)"
	if all || good <= maxGoodDevicesShown {
		shown = slices.Clone(devices)
		hint = ""
	}
	fmt.Fprintf(w, "\n%s of %s Good in their last slot%s.\n",
		humanize.Comma(int64(good)), text.Count(len(devices), "device"), hint)
	if len(shown) == 0 {
		return nil
	}

	// The worst come first.
	slices.SortStableFunc(shown, func(a, b view.DeviceStatus) int { return b.Quality.Compare(a.Quality) })
	t := text.NewTable(w, "INPUT", "DEVICE", "LAST SLOT", "QUALITY", "SINCE", "REASON")
	for _, d := range shown {
		name := d.Device.Device
		if d.Member != "" {
			name += " (on " + d.Member + ")"
		}
		if d.Quality == 0 {
			t.Row(d.Input, name, "-", "-", "-", "waiting for its first slot")
			continue
		}
		if d.Demoted {
			d.Reason += " (demoted)"
		}
		t.Row(d.Input, name, text.Time(d.LastSlot, zone), d.Quality, text.Time(d.Since, zone), d.Reason)
	}
	return t.Flush()
}

func printStreams(w io.Writer, streams []stream.Status) error {
	if len(streams) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "STREAM", "RUN", "SAMPLES", "LOST", "NOTE")
	for _, s := range streams {
		var notes []string
		if s.Failure != "" {
			notes = append(notes, "failing: "+s.Failure)
		}
		if s.Halted {
			notes = append(notes, "halted")
		}
		notes = append(notes, counterTexts(s.Counters)...)
		t.Row(s.Input, cmp.Or(s.Run, "none"), humanize.Comma(s.Samples), humanize.Comma(s.Lost), strings.Join(notes, ", "))
	}
	return t.Flush()
}

// counterTexts names a stream's counters that are above zero, with their values.
func counterTexts(counters map[string]int64) []string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		if counters[name] > 0 {
			texts = append(texts, name+" "+humanize.Comma(counters[name]))
		}
	}
	return texts
}

func printPlugins(w io.Writer, plugins []host.Status) error {
	if len(plugins) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "PLUGIN", "STATE", "RESTARTS", "LAST ERROR")
	for _, plugin := range plugins {
		name := plugin.Kind + " " + plugin.Type
		if plugin.Instance != "" && plugin.Instance != plugin.Type {
			name += " (" + plugin.Instance + ")"
		}
		state := "down"
		if plugin.Running {
			state = fmt.Sprint("pid ", plugin.PID)
		}
		if plugin.CrashLoop {
			state += ", in a crash loop"
		}
		t.Row(name, state, plugin.Restarts, plugin.LastError)
	}
	return t.Flush()
}

func printOutputs(w io.Writer, outputs []view.OutputStatus) error {
	if len(outputs) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := text.NewTable(w, "OUTPUT", "DELIVERED", "BACKLOG", "DEAD LETTERS", "NOTE")
	for _, output := range outputs {
		t.Row(output.Name, output.Delivered, output.Backlog, output.DeadLetters+output.Dropped, outputNote(output))
	}
	return t.Flush()
}

func outputNote(output view.OutputStatus) string {
	switch {
	case output.Removed:
		return "no longer in the pipeline; its backlog is kept for `takes_over`, until `rollcall discard`"
	case output.Failure != "":
		return "failing: " + output.Failure
	case output.LastRefusal != "":
		return "last refusal: " + output.LastRefusal
	}
	return ""
}
