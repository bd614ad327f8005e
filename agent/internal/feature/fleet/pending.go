package fleet

import (
	"maps"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pendingOutages holds the slots that a member has missed, until etcd says whether
// another member had the link meanwhile. Only then can they be stored as outages.
type pendingOutages struct {
	clock clock.Clock

	mu sync.RWMutex
	// missed has, by device, the slots that the poller reported as an outage, as it does after a suspend or a jump of
	// the clock.
	missed map[*sdk.Source]pendingOutage
	// downtime has, by link, the time before a start without etcd. It is only shown, never stored.
	downtime map[string][]*sdk.Outage
}

type pendingOutage struct {
	outage  *sdk.Outage
	notedAt time.Time
}

func newPendingOutages(c clock.Clock) *pendingOutages {
	return &pendingOutages{clock: c, missed: map[*sdk.Source]pendingOutage{}, downtime: map[string][]*sdk.Outage{}}
}

// holdBack takes the outages out of some records, and keeps them.
func (p *pendingOutages) holdBack(records *frame.Frame) {
	if len(records.Outages) == 0 {
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, outage := range records.Outages {
		// One outage covers both the earlier and the new one. The store removes the slots between them that have
		// readings.
		if earlier, ok := p.missed[outage.Source]; ok && earlier.outage.From.Before(outage.From) {
			outage.From = earlier.outage.From
		}
		p.missed[outage.Source] = pendingOutage{outage: outage, notedAt: p.clock.Now()}
	}
	records.Outages = nil
}

// takeConfirmed removes and returns the outages that were noted before the lease was last
// confirmed, except those of the contested devices.
func (p *pendingOutages) takeConfirmed(confirmedAt time.Time, contested map[*sdk.Source]bool) []sdk.Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	var outages []sdk.Record
	for source, pending := range p.missed {
		if confirmedAt.After(pending.notedAt) && !contested[source] {
			outages = append(outages, pending.outage)
			delete(p.missed, source)
		}
	}
	return outages
}

// drop forgets a device's missed slots, since another member is responsible for them.
func (p *pendingOutages) drop(source *sdk.Source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.missed, source)
}

// dropBefore forgets a device's missed slots before a time, which were another member's.
func (p *pendingOutages) dropBefore(source *sdk.Source, t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pending, ok := p.missed[source]
	if !ok || !t.After(pending.outage.From) {
		return
	}
	pending.outage.From = t
	if !t.Before(pending.outage.To) {
		delete(p.missed, source)
	}
}

// firstMissed returns a device's first missed slot, if it has any.
func (p *pendingOutages) firstMissed(source *sdk.Source) (time.Time, bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	pending, ok := p.missed[source]
	if !ok {
		return time.Time{}, false
	}
	return pending.outage.From, true
}

func (p *pendingOutages) isEmpty() bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return len(p.missed) == 0
}

func (p *pendingOutages) addDowntime(link string, outage *sdk.Outage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downtime[link] = append(p.downtime[link], outage)
}

// dropDowntime forgets the downtime of the links that match.
func (p *pendingOutages) dropDowntime(match func(link string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.downtime, func(link string, _ []*sdk.Outage) bool { return match(link) })
}

// lapses returns the missed slots and the downtime, for gaps and reports to show.
func (p *pendingOutages) lapses() []gaps.Lapse {
	p.mu.RLock()
	defer p.mu.RUnlock()
	var lapses []gaps.Lapse
	for _, outages := range p.downtime {
		for _, outage := range outages {
			lapses = append(lapses, lapseOf(outage))
		}
	}
	for _, pending := range p.missed {
		lapses = append(lapses, lapseOf(pending.outage))
	}
	return lapses
}

func lapseOf(outage *sdk.Outage) gaps.Lapse {
	layout := &ledger.Layout{}
	for _, point := range outage.Source.Points {
		layout.Names = append(layout.Names, point.Name)
	}
	run := ledger.Run{
		From:     outage.From,
		To:       outage.To,
		Interval: outage.Source.Interval,
		Quality:  outage.Quality,
		Layout:   layout,
		Reason:   outage.Reason,
		Outage:   true,
	}
	return gaps.Lapse{Key: ledger.KeyOf(outage.Source), Run: run}
}
