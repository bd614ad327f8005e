package alert

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

const (
	// A plugin is crashing with crashesAfter restarts within crashesWithin, until it has run for steadyAfter.
	crashesAfter  = 3
	crashesWithin = 10 * time.Minute
	steadyAfter   = time.Minute
	// The backlog's share of max_disk at which the alert fires, and resolves.
	backlogHigh, backlogLow = 0.7, 0.5
	// backlogEvery is how often that is taken.
	backlogEvery = time.Minute
)

// Output is the state of an output.
type Output struct {
	Name string
	// Failure is why it is failing or refusing records.
	Failure string
	// Proven is set once it has shown that it works. Until then, no Failure means nothing.
	Proven bool
}

// health judges the agent itself. What is not known yet after a start neither fires nor resolves.
type health struct {
	board    *Board
	store    *store.Store
	settings config.Alerting

	failing map[string]time.Time // outputs, and since when
	plugins map[string]*plugin
	weighed time.Time // the backlog
}

type plugin struct {
	restarts int
	crashes  []time.Time // the latest
	steady   time.Time   // since when it has run
}

func (h *health) judgeOutputs(outputs []Output, now time.Time) {
	failing := map[string]time.Time{}
	for _, o := range outputs {
		key, since := Key{config.OutputFailing, o.Name}, cmp.Or(h.failing[o.Name], now)
		if o.Failure != "" {
			failing[o.Name] = since
			if now.Sub(since).Abs() >= h.settings.OutputAfter {
				h.board.Raise(Alert{
					Key:      key,
					Severity: Critical,
					Since:    since,
					Summary:  fmt.Sprintf("output %s is failing: %s", o.Name, o.Failure),
				})
			}
		} else if o.Proven {
			h.board.Resolve(key, "output "+o.Name+" works again")
		}
	}
	h.failing = failing
}

func pluginName(s host.Status) string { return s.Kind + " " + cmp.Or(s.Instance, s.Type) }

func (h *health) judgePlugins(states []host.Status, now time.Time) {
	plugins := make(map[string]*plugin, len(states))
	for _, s := range states {
		name := pluginName(s)
		p := cmp.Or(h.plugins[name], &plugin{steady: now})
		crashed := s.Restarts > p.restarts
		for range min(s.Restarts-p.restarts, crashesAfter) {
			p.crashes = append(p.crashes[max(0, len(p.crashes)+1-crashesAfter):], now)
		}
		plugins[name] = p
		p.restarts = s.Restarts
		if crashed || !s.Running {
			p.steady = now
		}
		key := Key{config.PluginCrashing, name}
		switch {
		case s.CrashLoop || crashed && len(p.crashes) == crashesAfter && now.Sub(p.crashes[0]) < crashesWithin:
			h.board.Raise(Alert{
				Key:      key,
				Severity: Critical,
				Summary:  fmt.Sprintf("the plugin of %s keeps crashing: %s", name, s.LastError),
			})
		case now.Sub(p.steady).Abs() >= steadyAfter:
			h.board.Resolve(key, "the plugin of "+name+" runs steadily again")
		}
	}
	h.plugins = plugins
}

func (h *health) judgeClock(doubt string, trusted bool) {
	if key := (Key{config.ClockSuspect, "clock"}); doubt != "" {
		h.board.Raise(Alert{Key: key, Severity: Critical, Summary: "readings are being kept as anomalies: " + doubt})
	} else if trusted {
		h.board.Resolve(key, "readings fill their slots again")
	}
}

func (h *health) judgeDisk(failure string, free int64) {
	if key := (Key{config.StoreFailing, "store"}); failure != "" {
		h.board.Raise(Alert{Key: key, Severity: Critical, Summary: "the store cannot be written: " + failure})
	} else {
		h.board.Resolve(key, "the store can be written again")
	}
	key := Key{config.DiskNearlyFull, "disk"}
	least := h.settings.DiskFree
	switch {
	case free >= 0 && free < least:
		h.board.Raise(Alert{
			Key:      key,
			Severity: Critical,
			Summary:  fmt.Sprintf("the disk of the data folder has only %s free", humanize.Bytes(uint64(free))),
		})
	case free >= least+least/4 && h.board.has(key):
		h.board.Resolve(key, fmt.Sprintf("the disk of the data folder has %s free", humanize.Bytes(uint64(free))))
	}
}

// judgeBacklog warns before max_disk takes what an output still lacks. A store that is merely at its limit is well.
func (h *health) judgeBacklog(now time.Time) error {
	if now.Sub(h.weighed).Abs() < backlogEvery {
		return nil
	}
	h.weighed = now
	output, share, err := h.store.LargestBacklog()
	switch key := (Key{config.DiskNearlyFull, "max_disk"}); {
	case err != nil:
	case share >= backlogHigh:
		h.board.Raise(Alert{
			Key:      key,
			Severity: Critical,
			Summary: fmt.Sprintf(
				"the backlog of output %s takes %.0f %% of its room in max_disk; at the limit its oldest records are lost", output, 100*share),
		})
	case share < backlogLow:
		h.board.Resolve(key, "every backlog has room in max_disk again")
	}
	return err
}
