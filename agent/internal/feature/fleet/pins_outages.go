package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pinOutageInterval is how often the slots that pinned devices go on missing are stored.
const pinOutageInterval = time.Minute

// pinRecorder stores the slots of devices that wait for the member that they are pinned to, which may never come. It
// keeps those devices on the store's roll, so that the slots since its last write count too if the agent dies.
type pinRecorder struct {
	recorder *recorder
	// missed returns the outages that this member is to store, up to now.
	missed   func() []*sdk.Outage
	storedAt time.Time
}

// run returns when ctx has ended and the last slots are stored.
func (p *pinRecorder) run(ctx context.Context) {
	ticker := time.NewTicker(leaseTTL)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			outages := p.missed()
			if time.Since(p.storedAt) >= pinOutageInterval || !p.isRollCurrent(outages) {
				p.store(ctx, outages, leaseTTL)
			}
		case <-ctx.Done():
			p.store(context.WithoutCancel(ctx), p.missed(), finalCheckTimeout)
			return
		}
	}
}

// store stores the slots of some outages that have ended and that no store has.
func (p *pinRecorder) store(ctx context.Context, outages []*sdk.Outage, timeout time.Duration) {
	r := p.recorder
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ended, firstSlots := p.endedSlots(outages)
	for chunk := range slices.Chunk(ended, coverage.MaxDevices) {
		keys, period := extentOf(chunk)
		answers, _ := r.ask(asking, r.peers.Roster().Others(), coverage.NewRequest(keys, period))
		if ctx.Err() != nil {
			return
		}
		r.local.logStoreError(r.local.store.Readings.Append(unrecordedParts(chunk, answers)))
	}
	p.enroll(firstSlots)
	p.storedAt = time.Now()
}

// endedSlots leaves out the present slot, which the device's member may yet poll. It also returns that slot by device.
func (p *pinRecorder) endedSlots(outages []*sdk.Outage) ([]*uncheckedOutage, map[ledger.Key]time.Time) {
	l := p.recorder.local
	l.changing.Lock()
	defer l.changing.Unlock()
	now := l.clock.Now()
	var ended []*uncheckedOutage
	firstSlots := map[ledger.Key]time.Time{}
	for _, outage := range outages {
		if outage.From.Before(l.earliest) {
			continue
		}
		o := *outage
		o.From = earlierByRoll(o.Source, o.From, l.unrecordedSince, l.tenures.of(o.Source))
		o.To = clock.Of(o.Source).Slot(now)
		if l.tenures.of(o.Source).IsZero() {
			l.tenures.begin(o.Source, o.From)
		}
		firstSlots[ledger.KeyOf(o.Source)] = o.To
		if o.From.Before(o.To) {
			ended = append(ended, &uncheckedOutage{Outage: &o})
		}
	}
	return ended, firstSlots
}

// isRollCurrent reports whether the awaited devices on the roll are those of some outages.
func (p *pinRecorder) isRollCurrent(outages []*sdk.Outage) bool {
	l := p.recorder.local
	l.changing.Lock()
	defer l.changing.Unlock()
	isNew := func(o *sdk.Outage) bool { return l.awaited[ledger.KeyOf(o.Source)].IsZero() }
	return len(outages) == len(l.awaited) && !slices.ContainsFunc(outages, isNew)
}

// enroll makes some devices the awaited ones, and writes only if they are others than before.
func (p *pinRecorder) enroll(firstSlots map[ledger.Key]time.Time) {
	l := p.recorder.local
	l.changing.Lock()
	defer l.changing.Unlock()
	if maps.EqualFunc(l.awaited, firstSlots, func(_, _ time.Time) bool { return true }) {
		return
	}
	l.awaited = firstSlots
	l.enroll()
	l.logStoreError(l.tenures.save(p.recorder.dataDir))
}

// awaitedEntries returns the entries of the roll for the devices of a link that this member has not held.
func awaitedEntries(devices []*ownership.Device, awaited map[ledger.Key]time.Time) []ledger.Enrollment {
	var roll []ledger.Enrollment
	for _, d := range devices {
		if first, ok := awaited[ledger.KeyOf(d.Source)]; ok {
			roll = append(roll, ledger.Enrollment{Source: d.Source, First: first})
		}
	}
	return roll
}

// earlierByRoll moves the start of a pinned device's outage back to where this store's last roll had it due. A claim
// that was made while the device's member was absent knows nothing of the time before etcd was wiped.
func earlierByRoll(source *sdk.Source, from time.Time, unrecordedSince map[ledger.Key]time.Time, tenure time.Time) time.Time {
	due, wasOnRoll := unrecordedSince[ledger.KeyOf(source)]
	if !wasOnRoll || tenure.IsZero() {
		return from
	}
	if due.Before(tenure) {
		due = tenure
	}
	if due.Before(from) {
		return clock.Of(source).Ceil(due)
	}
	return from
}

// unrecordedParts returns the parts of some outages for which no store or copy has a record of any kind.
func unrecordedParts(outages []*uncheckedOutage, answers []coverage.Answer) []sdk.Record {
	recorded := map[ledger.Key][]ledger.Period{}
	for _, answer := range answers {
		for _, track := range slices.Concat(answer.Own, answer.Copies) {
			recorded[track.Key] = append(recorded[track.Key], periodsOf(track.Stretches)...)
		}
	}
	var parts []sdk.Record
	for _, o := range outages {
		for _, part := range subtract(o.Outage, recorded[ledger.KeyOf(o.Source)]) {
			parts = append(parts, part)
		}
	}
	return parts
}
