package fleet

import (
	"context"
	"maps"
	"sync/atomic"
	"time"
)

// progressMeter measures how far a member has stored the slots of its links. member.moving guards all but failures.
type progressMeter struct {
	member *member
	// revision is the etcd revision by which the member's claims were links. It is 0 while a claim of the member's may
	// have slots that it has neither polled nor recorded as missed. Its progress must not pass those, and so stands still.
	revision int64
	links    map[string]bool
	// measured is the last progress. It is published a beat later, so that the outputs have had time to take those
	// records. If the member then dies for good, its progress covers no slot that only its disk has.
	measured datedProgress
	// failures counts the beats in a row at which the store could not be written.
	failures atomic.Int64
}

// run measures at every beat until ctx ends.
func (p *progressMeter) run(ctx context.Context) {
	m := p.member
	for pause(ctx, pulseInterval) {
		p.measure()
		m.pulser.refreshContact()
		m.savePulses(false)
	}
}

func (p *progressMeter) measure() {
	m := p.member
	m.moving.Lock()
	defer m.moving.Unlock()
	p.publish()
	wasUnfit := m.isUnfit()
	due := m.local.dueSlots()
	if due == nil {
		p.failures.Add(1)
	} else {
		p.failures.Store(0)
		p.set(due)
	}
	if m.isUnfit() != wasUnfit {
		m.pulses.update(func(_ stamp, s *pulseState) { s.standing.Unfit = m.isUnfit() })
		m.wake()
	}
}

// set takes the first slots that have no record, unless the progress must stand still.
func (p *progressMeter) set(due map[string]time.Time) {
	p.checkLinks()
	unchanged := p.revision == p.measured.Revision && maps.EqualFunc(due, p.measured.Due, time.Time.Equal)
	if p.revision != 0 && !unchanged {
		p.measured = datedProgress{progress: progress{Revision: p.revision, Due: due}, At: p.member.now().UTC()}
	}
}

// checkLinks has the progress stand still if the member's links have changed without etcd.
func (p *progressMeter) checkLinks() {
	if p.revision != 0 && !maps.Equal(p.links, p.member.local.polledLinks()) {
		p.standStill()
	}
}

func (p *progressMeter) publish() {
	if p.measured.Revision != 0 {
		p.member.pulses.update(func(_ stamp, s *pulseState) { s.progress = p.measured })
	}
}

// cover says that the member polls all that it has claimed by an etcd revision, and has recorded what those links missed.
func (p *progressMeter) cover(revision int64) {
	p.revision = revision
	p.links = p.member.local.polledLinks()
}

// standStill keeps the progress where it is until the next cover.
func (p *progressMeter) standStill() { p.revision = 0 }

// finish publishes the progress of a member that has closed all its links without etcd, each at a time.
func (p *progressMeter) finish(closed map[string]time.Time) {
	top := p.member.local.topology()
	due := map[string]time.Time{}
	for link, from := range closed {
		if from.IsZero() || !top.has(link) {
			return
		}
		for _, input := range top.links[link].inputs {
			if earliest, ok := due[input]; !ok || from.Before(earliest) {
				due[input] = from
			}
		}
	}
	if p.revision != 0 {
		p.measured = datedProgress{progress: progress{Revision: p.revision, Due: due}, At: p.member.now().UTC()}
		p.publish()
	}
}
