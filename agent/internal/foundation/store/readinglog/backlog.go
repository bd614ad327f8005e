package readinglog

import (
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// delivery says whether one output has one record. It is a byte, so that the states of all outputs form a string that
// can be a map key.
type delivery = byte

const (
	delivered delivery = '-' // or the output does not take it
	lacking   delivery = 'L'
	inFlight  delivery = 'U'
)

// backlogPart is the records of a segment that the same outputs lack.
type backlogPart struct {
	deliveries string // one for each output
	// lost has a new outage for each of the part's readings. old has the outages that were among the part's records.
	lost, old *ledger.Ledger
}

// covers reports whether every output that lacks the other part lacks this one.
func (p *backlogPart) covers(other *backlogPart) bool {
	for i := range len(p.deliveries) {
		if other.deliveries[i] != delivered && p.deliveries[i] == delivered {
			return false
		}
	}
	return true
}

// lostBacklog is what the outputs lack of a segment that must go.
type lostBacklog struct {
	outputs []string
	parts   map[string]*backlogPart // by their deliveries
	sources knownSources
	slots   catalog.Span // of its readings
	records int64
}

func (b *lostBacklog) sortedParts() []*backlogPart {
	var parts []*backlogPart
	for _, deliveries := range slices.Sorted(maps.Keys(b.parts)) {
		parts = append(parts, b.parts[deliveries])
	}
	return parts
}

// outputsWith returns the outputs for which a part is in one state.
func (b *lostBacklog) outputsWith(state delivery, part *backlogPart) []string {
	var names []string
	for i, output := range b.outputs {
		if part.deliveries[i] == state {
			names = append(names, output)
		}
	}
	return names
}

// reason names the outputs that are not known to have stored all of the parts.
func (b *lostBacklog) reason(parts ...*backlogPart) string {
	var names []string
	for i, output := range b.outputs {
		if slices.ContainsFunc(parts, func(p *backlogPart) bool { return p.deliveries[i] != delivered }) {
			names = append(names, output)
		}
	}
	return seglog.BacklogReason(names)
}

// add takes a record that at least one output lacks.
func (b *lostBacklog) add(record sdk.Record, deliveries []delivery) error {
	part := b.parts[string(deliveries)]
	if part == nil {
		part = &backlogPart{deliveries: string(deliveries), lost: ledger.New(), old: ledger.New()}
		b.parts[part.deliveries] = part
	}
	b.records++
	b.sources.add(SourceOf(record))

	reading, ok := record.(*sdk.Reading)
	if !ok || reading.Revision == 0 {
		return part.old.Add(record)
	}
	if reading.Revision > 1 {
		if err := b.supersede(reading, part); err != nil {
			return err
		}
	}
	slot := reading.Slot.UnixNano()
	b.slots = b.slots.Join(catalog.Span{First: slot, Last: slot})
	return part.lost.Add(&sdk.Outage{
		Source:  reading.Source,
		From:    reading.Slot,
		To:      reading.Slot.Add(reading.Source.Interval),
		Quality: sdk.BadDataLost,
	})
}

// supersede avoids reporting a slot as lost twice. The outputs that lack this revision get an outage for its slot. So
// the slot is taken out of each other part that only those outputs lack, where an earlier revision may have put it.
func (b *lostBacklog) supersede(revision *sdk.Reading, part *backlogPart) error {
	for _, other := range b.parts {
		if other == part || !part.covers(other) {
			continue
		}
		if err := other.lost.Add(revision); err != nil {
			return err
		}
	}
	return nil
}

// dropRevised takes out the slots that have a revision in a later segment, since they are not lost.
func (b *lostBacklog) dropRevised(r *Reader, segment int64) error {
	if b.slots.Empty() {
		return nil
	}
	from, to := b.slots.Period()
	hasLaterRevisions := func(e catalog.Entry) bool { return e.ID > segment && e.Revision > 1 }
	return r.query(Query{From: from, To: to, Source: anySource}, hasLaterRevisions, func(record sdk.Record) error {
		if record.Kind() != sdk.KindReading {
			return nil
		}
		for _, part := range b.parts {
			if err := part.lost.Add(record); err != nil {
				return err
			}
		}
		return nil
	})
}

// enqueue queues an outage for the lost readings, and the old outages once more, each for the outputs that lack it.
func (b *lostBacklog) enqueue(l *ledger.Ledger, q *queue) error {
	// An old outage is stored again only for the slots that have not been filled since. All parts are looked up in the
	// ledger first, because queueing an outage changes the ledger.
	parts := b.sortedParts()
	outages := make([][]*sdk.Outage, len(parts))
	for i, part := range parts {
		again, err := b.sources.outagesWithin(l, part.old)
		if err != nil {
			return err
		}
		lost, err := b.sources.outagesWithin(part.lost, part.lost)
		if err != nil {
			return err
		}
		reason := b.reason(part)
		for _, outage := range lost {
			outage.Reason = reason
		}
		outages[i] = slices.Concat(again, lost)
	}

	for i, part := range parts {
		filter := catalog.OutageFilter{SkippedBy: b.outputsWith(delivered, part), InFlightTo: b.outputsWith(inFlight, part)}
		if err := q.addOutages(l, outages[i], filter); err != nil {
			return err
		}
	}
	return nil
}
