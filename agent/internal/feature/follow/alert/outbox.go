package alert

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// outbox holds the events of alerts until they are stored, so that raising an alert never waits for the disk.
type outbox struct {
	store *store.Store
	// added receives when there are new events.
	added chan struct{}

	mu     sync.Mutex
	events []*sdk.Event
	// refused is how many events, from the start of events, the store failed to take at the last attempt.
	refused int
	// refusedAgain is closed at the next such failure.
	refusedAgain chan struct{}
}

func newOutbox(s *store.Store) *outbox {
	return &outbox{store: s, added: make(chan struct{}, 1), refusedAgain: make(chan struct{})}
}

func (o *outbox) add(event *sdk.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()

	// The store makes times unique too, but an output may get the event before the store does.
	if len(o.events) > 0 {
		last := o.events[len(o.events)-1].Time
		if !event.Time.After(last) && last.Sub(event.Time) < time.Millisecond {
			event.Time = last.Add(time.Nanosecond)
		}
	}
	o.events = append(o.events, event)

	select {
	case o.added <- struct{}{}:
	default:
	}
}

// storeEvents stores the events. After an error they wait for the next call. Only one goroutine may call it.
func (o *outbox) storeEvents() error {
	events := o.beginStore()
	if len(events) == 0 {
		return nil
	}
	if err := o.store.Events.Record(nil, events); err != nil {
		// Outputs are sent these events from memory, so the next start must know of them in order to resolve their
		// alerts.
		postponeErr := o.store.Events.Postpone(events)
		o.markRefused(len(events))
		return errors.Join(err, postponeErr)
	}
	o.remove(len(events))
	return nil
}

// beginStore returns the events. They no longer count as refused, since from here on they may be in the store.
func (o *outbox) beginStore() []*sdk.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.refused = 0
	return o.events
}

func (o *outbox) markRefused(count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.refused = count
	close(o.refusedAgain)
	o.refusedAgain = make(chan struct{})
}

func (o *outbox) remove(count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.events = slices.Clone(o.events[count:])
}

func (o *outbox) unstorable() ([]*sdk.Event, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.events[:o.refused]), o.refusedAgain
}
