package history

import (
	"fmt"
	"maps"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// Alerts is where a keeper raises and resolves its alerts.
type Alerts interface {
	Raise(alert.Alert)
	ResolveAll(summaryOf func(alert.Key) string)
}

// risk follows how long some of a store's records have been on one member only. It compares positions and this member's
// own clock, so neither a long interval between polls nor a wrong clock elsewhere makes a copy look stale.
type risk struct {
	// awaited is what the store had at since. A second member has yet to show that it has that too.
	awaited copies.Info
	since   time.Time
	// isSafe says that the last survey found on two members what was awaited.
	isSafe bool
}

// risks has the risk of each store that can be reached, by id.
type risks map[string]risk

func (r risks) update(p plan, now time.Time) {
	maps.DeleteFunc(r, func(id string, _ risk) bool { return p[id] == nil })
	for id, where := range p {
		best, ok := where.best()
		if !ok {
			continue
		}
		current, isKnown := r[id]
		if !isKnown {
			current = risk{awaited: best.info, since: now}
		}
		if best.info.Compare(current.awaited) < 0 { // The place that reached furthest has gone.
			current.awaited = best.info
		}
		current.isSafe = len(where.holdersOf(current.awaited)) >= wantedPlaces
		if current.isSafe {
			current.awaited = best.info
			current.since = now
		}
		r[id] = current
	}
}

// watchedBy returns the stores whose alerts a member raises: those of which it is the first place that answers.
func (p plan) watchedBy(self string, isAlone bool) plan {
	watched := plan{}
	for id, where := range p {
		present := where.present()
		if !isAlone && len(present) > 0 && present[0].member == self {
			watched[id] = where
		}
	}
	return watched
}

// syncAlerts resolves an alert only on evidence, so that one which was firing before a restart goes on.
func (r risks) syncAlerts(alerts Alerts, watched plan, limit time.Duration, now time.Time) {
	alerts.ResolveAll(func(key alert.Key) string {
		switch {
		case key.Name != config.HistoryAtRisk:
			return ""
		case watched[key.Subject] == nil:
			return "this member no longer watches over the store " + key.Subject
		case r[key.Subject].isSafe:
			return describeStore(watched[key.Subject].places[0].info) + " is on two members again"
		}
		return ""
	})
	for id, where := range watched {
		if current := r[id]; !current.isSafe && now.Sub(current.since) > limit {
			key := alert.Key{Name: config.HistoryAtRisk, Subject: id}
			alerts.Raise(alert.Alert{Key: key, Severity: alert.Warning, Summary: where.describeRisk(), Since: current.since})
		}
	}
}

// describeRisk says what a store lacks. At least one of its places answers.
func (s *placement) describeRisk() string {
	const advice = "`rollcall status` shows the copies"
	best, _ := s.best()
	store := describeStore(best.info)
	for _, at := range s.present() {
		switch {
		case at.member == best.member:
		case at.info.Damaged:
			return fmt.Sprintf("%s is on %s, and its copy on %s is damaged; %s", store, best.member, at.member, advice)
		default:
			return fmt.Sprintf("%s is on %s, and its copy on %s ends at %s; %s",
				store, best.member, at.member, at.info.Through.UTC().Format(time.RFC3339), advice)
		}
	}
	return fmt.Sprintf("%s is only on %s among the members that answer, so one lost disk could take it; %s",
		store, best.member, advice)
}

// describeStore names a store in a sentence.
func describeStore(info copies.Info) string {
	if info.Member == "" {
		return "the store " + info.Store
	}
	return fmt.Sprintf("the store %s of %s", info.Store, info.Member)
}
