package alert

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// An alert that comes back within relapseWindow of resolving has relapsed. After more than
	// toleratedRelapses it resolves only after a delay, which doubles with each further relapse.
	relapseWindow     = 10 * time.Minute
	toleratedRelapses = 1
	minResolveDelay   = time.Minute
	maxResolveDelay   = time.Hour
	// maxDoublings keeps the delay from overflowing.
	maxDoublings = 10

	// historyLength is how far a start looks back on alerts that have resolved.
	historyLength = 24 * time.Hour
)

var endOfTime = time.Unix(0, 1<<63-1)

// history is what is known of earlier episodes. It shows which alerts flap, and which come in a storm.
type history struct {
	byKey map[Key]pastEpisodes
	// firedAlone has, by name, when the latest alerts fired outside a storm.
	firedAlone map[string][]time.Time
}

// pastEpisodes is what is known of one alert.
type pastEpisodes struct {
	since, resolved time.Time // of the last one
	relapses        int
}

// loadHistory reads the events of alerts from a time on.
func loadHistory(r *store.Reader, from time.Time) (history, error) {
	h := history{byKey: map[Key]pastEpisodes{}, firedAlone: map[string][]time.Time{}}
	err := r.Events.Between(from, endOfTime, []string{EventType, GroupedType}, func(event *sdk.Event) error {
		h.record(episodeOf(event), event.Fields["state"].String(), event.Time)
		return nil
	})
	return h, err
}

// record notes that an episode has fired or resolved.
func (h *history) record(e *episode, state string, at time.Time) {
	past := h.byKey[e.Key]
	switch {
	case state == Resolved:
		past.since = e.Since
		past.resolved = at
	case at.Sub(past.resolved).Abs() < relapseWindow:
		past.relapses++
	default:
		past.relapses = 0
	}
	h.byKey[e.Key] = past

	if state == Firing && !e.inStorm && !e.standsForStorm() {
		h.firedAlone[e.Name] = appendLatest(h.firedAlone[e.Name], at, stormThreshold)
	}
}

// resolveDelay returns how long an alert's trouble must be over before it resolves.
func (h *history) resolveDelay(key Key) time.Duration {
	excess := h.byKey[key].relapses - toleratedRelapses
	if excess <= 0 {
		return 0
	}
	return min(minResolveDelay<<min(excess-1, maxDoublings), maxResolveDelay)
}

// distinctSince moves a new episode's start later if it would otherwise get the id of the previous episode. The store
// would drop its events as duplicates.
func (h *history) distinctSince(key Key, since time.Time) time.Time {
	last := h.byKey[key].since
	if !since.After(last) && last.Sub(since) < time.Microsecond {
		return last.Add(time.Nanosecond)
	}
	return since
}

// countRecent counts the alerts of a name that have fired outside a storm within stormWindow.
func (h *history) countRecent(name string, now time.Time) int {
	count := 0
	for _, at := range h.firedAlone[name] {
		if now.Sub(at).Abs() < stormWindow {
			count++
		}
	}
	return count
}

// appendLatest appends a time, and keeps only the last limit of them.
func appendLatest(times []time.Time, t time.Time, limit int) []time.Time {
	times = append(times, t)
	return times[max(0, len(times)-limit):]
}
