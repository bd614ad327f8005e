package alert

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Board holds the alerts that are firing. Raise and Resolve can be called as often as is
// convenient, from any goroutine: only a change makes an event, and neither waits for the disk.
type Board struct {
	clock  clock.Clock
	outbox *outbox

	mu      sync.Mutex
	off     []string // the names of the alerts that are switched off
	journal journal
}

// openBoard restores the firing alerts from a store, and the history of the alerts since a time.
func openBoard(s *store.Store, r *store.Reader, since time.Time, o Options) (*Board, error) {
	firing, err := loadFiring(r)
	if err != nil {
		return nil, err
	}
	past, err := loadHistory(r, since)
	if err != nil {
		return nil, err
	}
	b := &Board{clock: o.Clock, outbox: newOutbox(s)}
	b.journal = journal{log: o.Log, outbox: b.outbox, site: o.Site, firing: firing, history: past}
	return b, nil
}

// SetSite changes the site that alerts name from now on. Those that are firing move at the next [Monitor.Configure].
func (b *Board) SetSite(site string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.journal.site = site
}

// SetOrigin makes the alerts from now on say which agent has raised them.
func (b *Board) SetOrigin(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.journal.origin = origin(name)
}

// Raise fires an alert, unless one with its key is firing.
func (b *Board) Raise(a Alert) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.journal.firing[a.Key]; e != nil {
		e.pending = nil
		return
	}
	if !slices.Contains(b.off, a.Name) {
		b.journal.fireOrGroup(a, b.clock.Now())
	}
}

// restate renews the figures in the summary of an alert, if it is firing. It makes no event.
func (b *Board) restate(key Key, summary string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.journal.firing[key]; e != nil {
		e.Summary = b.journal.origin.prefix(key.Name, summary)
	}
}

// Resolve ends an alert, if it is firing. The summary says what works again. An alert that keeps coming back ends only
// after a delay in which it is not raised again.
func (b *Board) Resolve(key Key, summary string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.journal.firing[key]
	if e == nil || e.pending != nil {
		return
	}
	now := b.clock.Now()
	delay := b.journal.history.resolveDelay(key)
	if delay > 0 {
		e.pending = &pendingResolve{summary: summary, since: now, due: now.Add(delay)}
		return
	}
	b.journal.end(e, summary, now, now)
}

// ResolveAll resolves each firing alert, grouped or not, for which summaryOf has a summary.
func (b *Board) ResolveAll(summaryOf func(Key) string) {
	b.mu.Lock()
	over := b.journal.firing.whereAlert(func(a Alert) bool { return summaryOf(a.Key) != "" })
	b.mu.Unlock()
	for _, e := range over {
		b.Resolve(e.Key, summaryOf(e.Key))
	}
}

// ResolveForeign ends an alert that another agent has raised and cannot resolve any more. With the same Since, the event
// belongs to the same episode.
func (b *Board) ResolveForeign(a Alert, summary string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Contains(b.off, a.Name) || b.journal.firing[a.Key] != nil {
		return
	}
	e := &episode{Alert: a, site: b.journal.site}
	e.Severity = cmp.Or(a.Severity, Warning)
	e.id = e.makeID()
	now := b.clock.Now()
	b.journal.end(e, summary, now, now)
}

// Firing returns the alerts that are firing, the critical and then the newest first.
// Of a storm it has only the alert that stands for the others.
func (b *Board) Firing() []Alert {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.journal.firing.alerts()
}

// Unstorable returns the events that the store cannot take at present, in
// order, and a channel that is closed when it has failed to take them again.
func (b *Board) Unstorable() ([]*sdk.Event, <-chan struct{}) { return b.outbox.unstorable() }

// withdraw ends, without any delay, the matching alerts, whose subjects are no longer watched. The summary of each is
// its subject followed by the reason.
func (b *Board) withdraw(reason string, matches func(Alert) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	for _, e := range b.journal.firing.whereAlert(matches) {
		b.journal.end(e, cmp.Or(e.Subject, e.Name)+" "+reason, now, now)
	}
}

// supersede ends the matching alerts without any delay. Their trouble is not over: the alert of the same name with the
// given subject now reports it.
func (b *Board) supersede(summary, subject string, matches func(Alert) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	for _, e := range b.journal.firing.whereAlert(matches) {
		b.journal.supersede(e, summary, subject, now)
	}
}

// moveToSite moves the alerts that fired under another site to the present one. Their trouble goes on.
func (b *Board) moveToSite() {
	b.mu.Lock()
	defer b.mu.Unlock()
	j := &b.journal
	now := b.clock.Now()
	for _, e := range j.firing.where(func(e *episode) bool { return e.site != j.site }) {
		summary := fmt.Sprintf("%s of %s goes on under site %s", e.Name, e.Subject, j.site)
		j.refire(e, e.inStorm, now, func() { j.supersede(e, summary, e.Subject, now) })
	}
}

func (b *Board) switchOff(names []string) {
	b.mu.Lock()
	b.off = names
	b.mu.Unlock()
	isOff := func(a Alert) bool { return slices.Contains(names, a.Name) }
	b.withdraw("is no longer watched: the alert is switched off", isOff)
}

// adopt reports whether an alert is firing, and makes the caller responsible for resolving it. It cancels a delayed
// resolve.
func (b *Board) adopt(key Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.journal.firing[key]
	if e == nil {
		return false
	}
	e.pending = nil
	return true
}

func (b *Board) isFiring(key Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.journal.firing[key] != nil
}

// resolvedAt returns when an alert last resolved, or the zero time.
func (b *Board) resolvedAt(key Key) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.journal.history.byKey[key].resolved
}

// storeEvents resolves the alerts whose delay has passed and the storms that are over, and stores the queued events.
func (b *Board) storeEvents() error {
	b.endWhatIsOver()
	return b.outbox.storeEvents()
}

func (b *Board) endWhatIsOver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	j := &b.journal
	now := b.clock.Now()
	isDue := func(e *episode) bool { return e.pending != nil && e.pending.isDue(now) }
	for _, e := range j.firing.where(isDue) {
		j.end(e, e.pending.summary, e.pending.since, now)
	}
	for _, storm := range j.firing.where((*episode).standsForStorm) {
		j.endStormIfOver(storm, now)
	}
}
