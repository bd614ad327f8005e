package alert

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// An alert that comes back within relapseWithin of resolving has relapsed. From
	// its second relapse on it resolves only after a calm, which doubles each time.
	relapseWithin           = 10 * time.Minute
	firstCalm, longestCalm  = time.Minute, time.Hour
	relapsesWithoutAnyDelay = 1
	// memory is how far a start looks back on alerts that have resolved.
	memory = 24 * time.Hour
)

// Board holds the alerts that are firing. Raise and Resolve can be called as often
// as is convenient, from any goroutine: only a change makes an event, and neither waits for the disk.
type Board struct {
	store   *store.Store
	clock   clock.Clock
	log     *slog.Logger
	changed chan struct{}

	mu       sync.Mutex
	site     string
	member   string // of a fleet, or ""
	off      []string
	episodes map[Key]*episode
	past     map[Key]past
	told     map[string][]time.Time // by name, when its latest alerts fired on their own
	unstored []*sdk.Event
	// refused counts the first of them that the store has just failed to take.
	refused int
	// refusedAgain is closed at the next such failure.
	refusedAgain chan struct{}
}

// past is what is known of an alert's earlier episodes.
type past struct {
	since, resolved time.Time // of the last
	relapses        int
}

// openBoard goes on from the store's events, of which it looks back on those since a time.
func openBoard(s *store.Store, r *store.Reader, since time.Time, o Options) (b *Board, err error) {
	b = &Board{store: s, clock: o.Clock, log: o.Log, site: o.Site, changed: make(chan struct{}, 1), past: map[Key]past{}, told: map[string][]time.Time{}}
	b.refusedAgain = make(chan struct{})
	b.episodes, err = unresolved(r)
	if err != nil {
		return nil, err
	}
	return b, r.EventsIn(since, endOfTime, []string{EventType, GroupedType}, func(event *sdk.Event) error {
		b.remember(episodeOf(event), event.Fields["state"].String(), event.Time)
		return nil
	})
}

var endOfTime = time.Unix(0, 1<<63-1)

func (b *Board) remember(e *episode, state string, at time.Time) {
	p := b.past[e.Key]
	switch {
	case state == Resolved:
		p.since = e.Since
		p.resolved = at
	case at.Sub(p.resolved).Abs() < relapseWithin:
		p.relapses++
	default:
		p.relapses = 0
	}
	b.past[e.Key] = p
	if state == Firing && !e.grouped && e.Subject != stormSubject {
		told := b.told[e.Name]
		b.told[e.Name] = append(told[max(0, len(told)+1-stormAfter):], at)
	}
}

// Raise fires an alert, unless one with its key is firing.
func (b *Board) Raise(a Alert) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.episodes[a.Key]; e != nil {
		e.ending = nil
	} else if !slices.Contains(b.off, a.Name) {
		now := b.clock.Now()
		b.fire(a, b.inStorm(a, now), now)
	}
}

func (b *Board) fire(a Alert, grouped bool, now time.Time) {
	e := &episode{Alert: a, grouped: grouped}
	e.Summary = b.placed(a.Key, a.Summary)
	e.Severity = cmp.Or(a.Severity, Warning)
	e.Since = cmp.Or(a.Since, now).UTC()
	// The store would pass over the id of an earlier episode.
	if last := b.past[a.Key].since; !e.Since.After(last) && last.Sub(e.Since) < time.Microsecond {
		e.Since = last.Add(1)
	}
	e.name(b.site)
	b.episodes[a.Key] = e
	b.add(e, Firing, e.event(Firing, e.Summary, now))
}

// Resolve ends an alert, if it is firing. The summary says what is well again.
func (b *Board) Resolve(key Key, summary string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.episodes[key]
	if e == nil || e.ending != nil {
		return
	}
	now := b.clock.Now()
	if n := b.past[key].relapses - relapsesWithoutAnyDelay; n > 0 {
		e.ending = &ending{summary, now, now.Add(min(firstCalm<<min(n-1, 10), longestCalm))}
	} else {
		b.end(e, summary, now, now)
	}
}

// ResolveAll resolves each firing alert, grouped or not, for which over has a summary.
func (b *Board) ResolveAll(over func(Key) (summary string)) {
	b.mu.Lock()
	found := b.where(func(e *episode) bool { return e.Subject != stormSubject && over(e.Key) != "" })
	b.mu.Unlock()
	for _, e := range found {
		b.Resolve(e.Key, over(e.Key))
	}
}

// withdraw ends at once the alerts that nothing watches over any more.
func (b *Board) withdraw(why string, gone func(Alert) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	for _, e := range b.where(func(e *episode) bool { return e.Subject != stormSubject && gone(e.Alert) }) {
		b.end(e, fmt.Sprintf("%s %s", cmp.Or(e.Subject, e.Name), why), now, now)
	}
}

// handOver ends at once the alerts whose trouble goes on, under the alert of that name with another subject.
func (b *Board) handOver(summary, subject string, gone func(Alert) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	for _, e := range b.where(func(e *episode) bool { return e.Subject != stormSubject && gone(e.Alert) }) {
		b.supersede(e, summary, subject, now)
	}
}

// supersede ends an alert without saying that its trouble is over.
func (b *Board) supersede(e *episode, summary, subject string, now time.Time) {
	details := map[string]sdk.Value{"superseded_by": sdk.StringValue(subject)}
	maps.Copy(details, e.Details)
	e.Details = details
	b.end(e, summary, now, now)
}

// SetSite changes the site that alerts name from now on.
func (b *Board) SetSite(site string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.site = site
}

// followSite moves the alerts that fired under another site to the present one. Their trouble goes on.
func (b *Board) followSite() {
	b.mu.Lock()
	defer b.mu.Unlock()
	site := b.site
	now := b.clock.Now()
	for _, e := range b.where(func(e *episode) bool { return e.site != site }) {
		moved := e.Alert
		before := b.past[e.Key]
		b.supersede(e, fmt.Sprintf("%s of %s goes on under site %s", e.Name, e.Subject, site), e.Subject, now)
		b.past[e.Key] = before // a move is no relapse
		b.fire(moved, e.grouped, now)
		b.episodes[e.Key].ending = e.ending
	}
}

func (b *Board) switchOff(names []string) {
	b.mu.Lock()
	b.off = names
	b.mu.Unlock()
	b.withdraw("is no longer watched: the alert is switched off", func(a Alert) bool { return slices.Contains(names, a.Name) })
}

// where returns episodes in a fixed order.
func (b *Board) where(wanted func(*episode) bool) (found []*episode) {
	for _, e := range b.episodes {
		if wanted(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(x, y *episode) int { return x.compare(y.Key) })
	return found
}

func (b *Board) end(e *episode, summary string, until, now time.Time) {
	delete(b.episodes, e.Key)
	event := e.event(Resolved, b.placed(e.Key, summary), now)
	event.Fields["until"] = sdk.StringValue(stamp(until))
	b.add(e, Resolved, event)
}

func (b *Board) add(e *episode, state string, event *sdk.Event) {
	if b.member != "" {
		event.Fields["member"] = sdk.StringValue(b.member)
	}
	b.remember(e, state, event.Time)
	// The store makes times unique too, but an output may get the event before the store does.
	if n := len(b.unstored); n > 0 && b.unstored[n-1].Time.Sub(event.Time).Abs() < time.Millisecond && !event.Time.After(b.unstored[n-1].Time) {
		event.Time = b.unstored[n-1].Time.Add(time.Nanosecond)
	}
	b.unstored = append(b.unstored, event)
	if !e.grouped && e.Name != config.DeviceDown { // the poller has logged that
		say := map[string]func(string, ...any){Firing: b.log.Warn, Resolved: b.log.Info}[state]
		say("alert "+state, "name", e.Name, "summary", event.Fields["summary"].String())
	}
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// Firing returns the alerts that are firing, the critical and then the newest first.
// Of a storm it has only the alert that stands for the others.
func (b *Board) Firing() []Alert {
	b.mu.Lock()
	defer b.mu.Unlock()
	return list(b.episodes)
}

// adopt reports whether an alert is firing. Its watcher is then to resolve it, so a calm begins anew.
func (b *Board) adopt(key Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.episodes[key]
	if e != nil {
		e.ending = nil
	}
	return e != nil
}

func (b *Board) has(key Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.episodes[key] != nil
}

func (b *Board) resolvedAt(key Key) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.past[key].resolved
}

// settle ends the calms and the storms that are over, and stores the events. After an error they wait for the next call.
func (b *Board) settle() error {
	b.mu.Lock()
	now := b.clock.Now()
	// A clock that has stepped back does not make a calm endless.
	for _, e := range b.where(func(e *episode) bool {
		return e.ending != nil && (!now.Before(e.ending.due) || now.Before(e.ending.at))
	}) {
		b.end(e, e.ending.summary, e.ending.at, now)
	}
	b.endStorms(now)
	events := b.unstored
	b.refused = 0 // from here on they may be in the store
	b.mu.Unlock()
	if len(events) == 0 {
		return nil
	}
	err := b.store.Streams.Record(nil, events)
	if err != nil {
		// Outputs get them from memory, so a restart must know of them in order to resolve them.
		err = errors.Join(err, b.store.Streams.Postpone(events))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.refused = len(events)
		close(b.refusedAgain)
		b.refusedAgain = make(chan struct{})
		return err
	}
	b.unstored = slices.Clone(b.unstored[len(events):])
	return nil
}

// Unstorable returns the events that the store cannot take at present, in
// order, and a channel that is closed when it has failed to take them again.
func (b *Board) Unstorable() ([]*sdk.Event, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.unstored[:b.refused]), b.refusedAgain
}
