package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
)

const (
	// A plugin is crashing with crashThreshold restarts within crashWindow, until it has run for steadyAfter.
	crashThreshold = 3
	crashWindow    = 10 * time.Minute
	steadyAfter    = time.Minute
)

var (
	clockKey = Key{Name: config.ClockSuspect, Subject: "clock"}
	storeKey = Key{Name: config.StoreFailing, Subject: "store"}
	diskKey  = Key{Name: config.DiskNearlyFull, Subject: "disk"}
)

// Output is the state of an output.
type Output struct {
	Name string
	// Failure is why it is failing or refusing records.
	Failure string
	// Proven is set once the output has shown that it works. Until then, an empty Failure does not resolve its alert.
	Proven bool
}

// healthChecker raises the alerts about the agent itself. What is not known yet after a start neither fires nor resolves.
type healthChecker struct {
	board    *Board
	settings config.Alerting

	failingSince map[string]time.Time // by output
	plugins      map[string]*pluginHistory
}

func (h *healthChecker) checkOutputs(outputs []Output, now time.Time) {
	failingSince := map[string]time.Time{}
	for _, o := range outputs {
		key := Key{Name: config.OutputFailing, Subject: o.Name}
		if o.Failure == "" {
			if o.Proven {
				h.board.Resolve(key, "output "+o.Name+" works again")
			}
			continue
		}

		since := cmp.Or(h.failingSince[o.Name], now)
		failingSince[o.Name] = since
		if now.Sub(since).Abs() >= h.settings.OutputAfter {
			summary := fmt.Sprintf("output %s is failing: %s", o.Name, o.Failure)
			h.board.Raise(Alert{Key: key, Severity: Critical, Since: since, Summary: summary})
		}
	}
	h.failingSince = failingSince
}

// pluginHistory is what earlier checks have seen of a plugin.
type pluginHistory struct {
	restarts    int
	crashes     []time.Time // the latest
	steadySince time.Time
}

// update reports whether the plugin has just crashed once too often.
func (p *pluginHistory) update(status host.Status, now time.Time) (keepsCrashing bool) {
	newCrashes := status.Restarts - p.restarts
	p.restarts = status.Restarts
	for range min(newCrashes, crashThreshold) {
		p.crashes = appendLatest(p.crashes, now, crashThreshold)
	}
	if newCrashes > 0 || !status.Running {
		p.steadySince = now
	}
	return newCrashes > 0 && len(p.crashes) == crashThreshold && now.Sub(p.crashes[0]) < crashWindow
}

func (h *healthChecker) checkPlugins(statuses []host.Status, now time.Time) {
	plugins := make(map[string]*pluginHistory, len(statuses))
	for _, status := range statuses {
		name := status.Kind + " " + cmp.Or(status.Instance, status.Type)
		p := h.plugins[name]
		if p == nil {
			p = &pluginHistory{steadySince: now}
		}
		plugins[name] = p
		keepsCrashing := p.update(status, now)

		key := Key{Name: config.PluginCrashing, Subject: name}
		switch {
		case keepsCrashing || status.CrashLoop:
			summary := fmt.Sprintf("the plugin of %s keeps crashing: %s", name, status.LastError)
			h.board.Raise(Alert{Key: key, Severity: Critical, Summary: summary})
		case now.Sub(p.steadySince).Abs() >= steadyAfter:
			h.board.Resolve(key, "the plugin of "+name+" runs steadily again")
		}
	}
	h.plugins = plugins
}

// isOfRemovedPart reports whether an alert is about an output or a plugin that has left the pipeline.
func (h *healthChecker) isOfRemovedPart(a Alert, outputs []Output) bool {
	switch a.Name {
	case config.PluginCrashing:
		return h.plugins[a.Subject] == nil
	case config.OutputFailing:
		return !slices.ContainsFunc(outputs, func(o Output) bool { return o.Name == a.Subject })
	}
	return false
}

func (h *healthChecker) checkClock(suspicion string, trusted bool) {
	switch {
	case suspicion != "":
		summary := "readings are being kept as anomalies: " + suspicion
		h.board.Raise(Alert{Key: clockKey, Severity: Critical, Summary: summary})
	case trusted:
		h.board.Resolve(clockKey, "readings fill their slots again")
	}
}

// checkDisk raises or resolves the alerts about the disk. failure is why the store cannot be written, or "". free is
// the number of free bytes, or negative if that is unknown.
func (h *healthChecker) checkDisk(failure string, free int64) {
	if failure != "" {
		h.board.Raise(Alert{Key: storeKey, Severity: Critical, Summary: "the store cannot be written: " + failure})
	} else {
		h.board.Resolve(storeKey, "the store can be written again")
	}

	minFree := h.settings.DiskFree
	enoughFree := minFree + minFree/4 // The margin keeps the alert from flapping.
	switch {
	case free >= 0 && free < minFree:
		summary := fmt.Sprintf("the disk of the data folder has only %s free", humanize.Bytes(uint64(free)))
		h.board.Raise(Alert{Key: diskKey, Severity: Critical, Summary: summary})
	case free >= enoughFree && h.board.isFiring(diskKey):
		h.board.Resolve(diskKey, fmt.Sprintf("the disk of the data folder has %s free", humanize.Bytes(uint64(free))))
	}
}
