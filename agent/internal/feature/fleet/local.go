package fleet

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// localLinks is the links that this agent polls as a member. It is the member's
// [localAgent], and keeps the poller and the store's roll in step with the claims.
type localLinks struct {
	memberName string
	poller     Poller
	store      *store.Store
	alerts     *alert.Monitor
	clock      clock.Clock
	log        *slog.Logger
	pending    *pendingOutages
	unchecked  *uncheckedOutages
	tenures    *tenures
	// sinceStoreLost has the time before this start, if the member lost its store while it held links. Only when all
	// members answer does it show whether that was downtime.
	sinceStoreLost *uncheckedOutages
	// earliest is a time before which the clock cannot be right.
	earliest time.Time
	// takes counts the times that links were taken.
	takes atomic.Int64
	// lastRecord is the latest slot that the store had at the start.
	lastRecord time.Time

	visits visits
	// isUnreachable reports whether the member has given a link up because only others reach it.
	isUnreachable func(link string) bool

	// changing is held for the whole of a change of links, or of a reload. It guards the fields down to mu.
	changing sync.Mutex
	// devices has every device of the pipeline, by link. They are pointers, since each heartbeat lists them.
	devices map[string][]*ownership.Device
	// firstSlots has the slot from which each device was last polled here, by its ID.
	firstSlots map[int]time.Time
	// linksByName has the links that alerts know by another name.
	linksByName map[string]string
	// released has the links that this member has released. They stay on the roll until another member has them, so
	// that their slots show as overdue if the whole fleet has stopped.
	released map[string]bool
	// awaited has the first slot on the roll of each device whose slots the [pinRecorder] stores.
	awaited map[ledger.Key]time.Time
	// unrecordedSince says since when a device has had no record in this store. It is used where etcd has no claim for
	// the link.
	unrecordedSince map[ledger.Key]time.Time
	// rollLacksTenures says that a device was put on the roll without etcd, before its tenure was known.
	rollLacksTenures bool

	// mu lets other goroutines read polled and current during a change. A writer must hold both changing and mu.
	mu      sync.RWMutex
	polled  map[string]bool
	current *topology
}

func newLocalLinks(options Options) *localLinks {
	return &localLinks{
		memberName:      options.Fleet.Member,
		poller:          options.Poller,
		store:           options.Store,
		alerts:          options.Alerts,
		clock:           options.Clock,
		log:             options.Log,
		pending:         newPendingOutages(options.Clock),
		unchecked:       newUncheckedOutages(),
		sinceStoreLost:  newUncheckedOutages(),
		tenures:         newTenures(),
		earliest:        options.Earliest,
		isUnreachable:   func(string) bool { return false },
		firstSlots:      map[int]time.Time{},
		released:        map[string]bool{},
		unrecordedSince: map[ledger.Key]time.Time{},
		polled:          map[string]bool{},
	}
}

// begin takes the first pipeline, and returns the links of the devices that were on the store's last roll.
func (l *localLinks) begin(inputs ownership.Inputs) ([]string, error) {
	now := l.clock.Now()
	l.setInputs(inputs, now)
	err := l.store.Readings.LockLedger(func(led *ledger.Ledger) error {
		l.lastRecord = led.LastSlot(now)
		roll, err := led.Roll(now)
		for _, state := range roll {
			l.unrecordedSince[state.Key] = state.Due
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var lastPolled []string
	for _, d := range inputs.Devices {
		if due, ok := l.unrecordedSince[ledger.KeyOf(d.Source)]; ok {
			l.tenures.noteDueAtStop(d.Source, due)
			lastPolled = append(lastPolled, ownership.LinkOf(d.Device))
		}
	}
	return lastPolled, nil
}

// setInputs makes a pipeline the one that is shared, and forgets the links that have left it.
func (l *localLinks) setInputs(inputs ownership.Inputs, now time.Time) {
	next := newTopology(inputs.Digest, now)
	l.devices = map[string][]*ownership.Device{}
	l.linksByName = inputs.LinksByName
	for i := range inputs.Devices {
		d := &inputs.Devices[i]
		link := ownership.LinkOf(d.Device)
		next.addDevice(d)
		l.devices[link] = append(l.devices[link], d)
	}

	l.tenures.setDevices(l.devices)

	hasLeft := func(link string, _ bool) bool { return !next.has(link) }
	maps.DeleteFunc(l.released, hasLeft)
	l.pending.dropDowntime(func(link string) bool { return !next.has(link) })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = next
	maps.DeleteFunc(l.polled, hasLeft)
}

// reload applies the part of a change that is on this member's links. A device whose
// address is new stays with the member that polled it, which then claims the new link.
func (l *localLinks) reload(next ownership.Inputs, change ownership.Change, apply func(ownership.Change) (ownership.Applied, error)) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.visits.waitFor(func(string) bool { return true })
	now := l.clock.Now()

	var polledHere ownership.Change
	wasPolled := map[ledger.Key]bool{}
	for _, d := range change.Removed {
		delete(l.firstSlots, d.ID)
		if l.polled[ownership.LinkOf(d.Device)] {
			wasPolled[ledger.KeyOf(d.Source)] = true
			polledHere.Removed = append(polledHere.Removed, d)
		}
	}
	for _, d := range change.Added {
		link := ownership.LinkOf(d.Device)
		key := ledger.KeyOf(d.Source)
		switch {
		case l.current.has(link):
		case wasPolled[key] && (d.Pin.Member == "" || d.Pin.Member == l.memberName):
			l.setPolled(link, true)
		default:
			l.unrecordedSince[key] = now
		}
	}
	l.setInputs(next, now)
	for _, d := range change.Added {
		if l.polled[ownership.LinkOf(d.Device)] {
			polledHere.Added = append(polledHere.Added, d)
		}
	}

	applied, err := apply(polledHere)
	if err != nil {
		return err
	}
	maps.Copy(l.firstSlots, applied.FirstSlots)
	for _, d := range polledHere.Added {
		// A device that must be prepared again, or that comes from another member, skips slots that nobody owes.
		first := l.firstSlots[d.ID]
		if (!wasPolled[ledger.KeyOf(d.Source)] || d.Lead > 0) && !first.Before(l.earliest) {
			l.tenures.begin(d.Source, first)
		}
	}
	l.enroll()
	return nil
}

func (l *localLinks) topology() *topology {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.current
}

func (l *localLinks) polledLinks() map[string]bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return maps.Clone(l.polled)
}

func (l *localLinks) polls(link string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.polled[link]
}

func (l *localLinks) setPolled(link string, polled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if polled {
		l.polled[link] = true
	} else {
		delete(l.polled, link)
	}
}

// enroll gives the store the roll: the devices of the links that are polled or released, and the awaited ones.
func (l *localLinks) enroll() {
	var roll []ledger.Enrollment
	l.rollLacksTenures = false
	for _, link := range slices.Sorted(maps.Keys(l.devices)) {
		if !l.polled[link] && !l.released[link] {
			roll = append(roll, awaitedEntries(l.devices[link], l.awaited)...)
			continue
		}
		for _, d := range l.devices[link] {
			since := l.tenures.of(d.Source)
			roll = append(roll, ledger.Enrollment{Source: d.Source, First: l.firstSlots[d.ID], Since: since})
			l.rollLacksTenures = l.rollLacksTenures || since.IsZero()
		}
	}
	l.logStoreError(l.store.Readings.Enroll(roll))
}

// logStoreError logs a failure of the store, which keeps what it was given and tries again.
func (l *localLinks) logStoreError(err error) {
	if err != nil {
		l.log.Error("cannot store a change of this member's links", "error", err)
	}
}

// confirm drops the alerts, roll entries and pending outages of the links that other members have claimed. It then
// stores the pending outages whose slots no other member can have polled.
func (l *localLinks) confirm(isClaimedByOther func(link string) bool, confirmedAt time.Time) {
	l.changing.Lock()
	defer l.changing.Unlock()
	releaseAlerts(l, func(link string) bool { return !l.polled[link] && isClaimedByOther(link) })
	releasedBefore := len(l.released)
	maps.DeleteFunc(l.released, func(link string, _ bool) bool { return isClaimedByOther(link) })
	if len(l.released) < releasedBefore {
		l.enroll()
	}

	// etcd can be reached, so the claims now give the downtime, and the estimate from the store is dropped.
	l.pending.dropDowntime(func(string) bool { return true })
	if l.pending.isEmpty() && len(l.unrecordedSince) == 0 {
		return
	}
	contested := map[*sdk.Source]bool{}
	for link, devices := range l.devices {
		if !isClaimedByOther(link) {
			continue
		}
		for _, d := range devices {
			delete(l.unrecordedSince, ledger.KeyOf(d.Source))
			// The claim on a link that is still polled here may be that of a member which has since been lost. The
			// outage is kept until this member claims the link again, and learns which slots that member recorded.
			if l.polled[link] {
				contested[d.Source] = true
			} else {
				l.pending.drop(d.Source)
			}
		}
	}
	if outages := l.pending.takeConfirmed(confirmedAt, contested); len(outages) > 0 {
		l.logStoreError(l.store.Readings.Append(outages))
	}
}

func (l *localLinks) dueSlots() map[string]time.Time {
	l.changing.Lock()
	defer l.changing.Unlock()
	devices := l.devicesOn(slices.Collect(maps.Keys(l.polled)))
	due := l.firstUnstored(devices, func(d *ownership.Device) string { return d.Source.Input })
	l.unchecked.holdBack(due)
	return due
}

// firstUnstored returns, for each group of devices, the first slot that one of them has no
// record on disk for. It returns nil if the store cannot tell.
func (l *localLinks) firstUnstored(devices []*ownership.Device, groupOf func(*ownership.Device) string) map[string]time.Time {
	// While records wait for the disk, the ledger is ahead of what is stored.
	if err := l.store.Readings.Flush(); err != nil {
		return nil
	}
	first := map[string]time.Time{}
	include := func(d *ownership.Device, slot time.Time) {
		group := groupOf(d)
		if earliest, ok := first[group]; !ok || slot.Before(earliest) {
			first[group] = slot
		}
	}

	now := l.clock.Now()
	err := l.store.Readings.LockLedger(func(led *ledger.Ledger) error {
		for _, d := range devices {
			state, err := led.State(ledger.KeyOf(d.Source), now)
			if err != nil {
				return err
			}
			if state != nil {
				include(d, state.Due)
			}
		}
		return nil
	})
	if err != nil {
		return nil
	}
	for _, d := range devices {
		if slot, ok := l.pending.firstMissed(d.Source); ok {
			include(d, slot)
		}
	}
	return first
}

func (l *localLinks) devicesOn(links []string) []*ownership.Device {
	var devices []*ownership.Device
	for _, link := range links {
		devices = append(devices, l.devices[link]...)
	}
	return devices
}

// polledSources returns the devices that are polled, by link.
func (l *localLinks) polledSources() map[string][]*sdk.Source {
	l.changing.Lock()
	defer l.changing.Unlock()
	sources := map[string][]*sdk.Source{}
	for link := range l.polled {
		for _, d := range l.devices[link] {
			sources[link] = append(sources[link], d.Source)
		}
	}
	return sources
}

// lapses returns the outages that are not stored yet.
func (l *localLinks) lapses() []gaps.Lapse {
	return slices.Concat(l.pending.lapses(), l.unchecked.lapses(), l.sinceStoreLost.lapses())
}
