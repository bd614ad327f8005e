package alert

import (
	"fmt"
	"time"
)

const (
	// A storm is more than stormAfter alerts of one name within stormWithin.
	stormAfter  = 10
	stormWithin = 5 * time.Minute
	// stormSubject is that of the alert that stands for a storm's further alerts.
	stormSubject = "*"
	// stragglers is how few of those must be left to be told one by one after all.
	stragglers = 5
)

// toldLately counts the alerts of a name that have just fired on their own.
func (b *Board) toldLately(name string, now time.Time) (n int) {
	for _, at := range b.told[name] {
		if now.Sub(at).Abs() < stormWithin {
			n++
		}
	}
	return n
}

// inStorm reports whether an alert is one too many, and if so sees that the storm's own is firing.
func (b *Board) inStorm(a Alert, now time.Time) bool {
	if b.toldLately(a.Name, now) < stormAfter {
		return false
	}
	if key := (Key{a.Name, stormSubject}); b.episodes[key] == nil {
		b.fire(Alert{
			Key:      key,
			Severity: a.Severity,
			Summary: fmt.Sprintf(
				"more than %d %s alerts have fired within %s, and this one stands for the further ones; `rollcall events --type %s` lists them",
				stormAfter, a.Name, span(stormWithin), GroupedType),
		}, false, now)
	}
	return true
}

// endStorms resolves those that have no alerts left, or so few that they would only be hidden.
func (b *Board) endStorms(now time.Time) {
	for _, storm := range b.where(func(e *episode) bool { return e.Subject == stormSubject }) {
		member := func(e *episode) bool { return e.grouped && e.Name == storm.Name }
		left := 0
		for _, e := range b.episodes {
			if member(e) {
				left++
			}
		}
		calm := b.toldLately(storm.Name, now) == 0
		switch {
		case left == 0 && (calm || b.past[storm.Key].relapses == 0):
			b.end(storm, fmt.Sprintf("all the further %s alerts have resolved", storm.Name), now, now)
		case left <= stragglers && calm:
			b.end(storm, fmt.Sprintf("the storm of %s alerts is over; the %d still firing follow one by one", storm.Name, left), now, now)
			for _, e := range b.where(member) {
				before := b.past[e.Key]
				b.end(e, "it goes on as an alert of its own", now, now)
				b.past[e.Key] = before
				b.fire(e.Alert, false, now)
				b.episodes[e.Key].ending = e.ending
			}
		}
	}
}
