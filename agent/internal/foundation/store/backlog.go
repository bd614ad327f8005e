package store

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// What one output has of one record. A record has one of these bytes for each output, in a string.
const (
	hasIt    = '-' // or does not take it
	lacksIt  = 'L'
	underWay = 'U'
)

// backlogPart is the records of a segment that the same outputs lack.
type backlogPart struct {
	states string
	// lost has an outage for each of its readings, and old has its own outages.
	lost, old *ledger.Ledger
}

// reaches reports whether every output that lacks the other part lacks this one.
func (p *backlogPart) reaches(other *backlogPart) bool {
	for i := range len(p.states) {
		if other.states[i] != hasIt && p.states[i] == hasIt {
			return false
		}
	}
	return true
}

// backlog is what the outputs lack of a segment of readings that must go.
type backlog struct {
	outputs []cursorRow
	parts   map[string]*backlogPart // by their states
	devices devices
	slots   span // of its readings
	records int64
}

func backlogReason(outputs []string) string {
	return fmt.Sprintf("removed at max_disk before %s had taken it", strings.Join(outputs, " and "))
}

// names returns the outputs that are in one of the wanted states in any of the parts.
func (b *backlog) names(wanted string, parts ...*backlogPart) (names []string) {
	for i, cursor := range b.outputs {
		if slices.ContainsFunc(parts, func(p *backlogPart) bool { return strings.IndexByte(wanted, p.states[i]) >= 0 }) {
			names = append(names, cursor.output)
		}
	}
	return names
}

func (b *backlog) lacking(parts ...*backlogPart) []string {
	return b.names(string([]byte{lacksIt, underWay}), parts...)
}

func (b *backlog) add(record sdk.Record, states []byte) error {
	part := b.parts[string(states)]
	if part == nil {
		part = &backlogPart{states: string(states), lost: ledger.New(), old: ledger.New()}
		b.parts[part.states] = part
	}
	b.records++
	b.devices[ledger.KeyOf(SourceOf(record))] = SourceOf(record)
	reading, ok := record.(*sdk.Reading)
	if !ok || reading.Revision == 0 {
		return part.old.Add(record)
	}
	if reading.Revision > 1 {
		// The outputs hear of the slot here, and so not for its earlier revision too.
		for _, other := range b.parts {
			if other != part && part.reaches(other) {
				if err := other.lost.Add(reading); err != nil {
					return err
				}
			}
		}
	}
	b.slots = b.slots.join(span{reading.Slot.UnixNano(), reading.Slot.UnixNano()})
	return part.lost.Add(&sdk.Outage{
		Source:  reading.Source,
		From:    reading.Slot,
		To:      reading.Slot.Add(reading.Source.Interval),
		Quality: sdk.BadDataLost,
	})
}

// readBacklog sorts the records of a segment by the outputs that lack them. It needs s.trimming.
func (s *Store) readBacklog(r *Reader, e entry) (*backlog, error) {
	cursors, err := s.positions()
	if err != nil {
		return nil, err
	}
	b := &backlog{parts: map[string]*backlogPart{}, devices: devices{}, slots: noSlots}
	var selections []func(sdk.Record) bool
	for _, cursor := range cursors {
		if cursor.series == Readings {
			b.outputs = append(b.outputs, cursor)
			selections = append(selections, s.selection(cursor.output))
		}
	}
	states := make([]byte, len(b.outputs))
	for sequence := int64(0); sequence < e.Count; {
		batch, next, err := r.records(Position{e.ID, sequence})
		if err != nil {
			return nil, err
		}
		if next <= sequence {
			break
		}
		for offset, record := range batch {
			at := Position{e.ID, sequence}.Add(offset)
			a := s.audienceAt(at, record)
			lacked := false
			for i, cursor := range b.outputs {
				from, end := cursor.within(e)
				switch {
				case at.Sequence < from || at.Sequence >= end || !selections[i](record) || slices.Contains(a.Spared, cursor.output):
					states[i] = hasIt
					continue
				case at.Compare(s.sending[cursor.output]) < 0 || slices.Contains(a.awaited, cursor.output):
					states[i] = underWay
				default:
					states[i] = lacksIt
				}
				lacked = true
			}
			if !lacked {
				continue
			}
			if err := b.add(record, states); err != nil {
				return nil, err
			}
		}
		sequence = next
	}
	return b, nil
}

// spareRevised takes out the slots that have a revision in a later segment, since they are not lost.
func (b *backlog) spareRevised(r *Reader, segment int64) error {
	if b.slots.empty() {
		return nil
	}
	from, to := b.slots.period()
	later := func(e entry) bool { return e.ID > segment && e.Revision > 1 }
	return r.query(Query{from, to, anySource}, later, func(record sdk.Record) error {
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

// loseBacklog stores an outage for the readings of a segment that outputs lack, and stores again the
// outages that they lack. Only those outputs hear of either. It reports whether any output lacked anything.
func (s *Store) loseBacklog(c candidate) (lost bool, err error) {
	r := s.passiveReader()
	defer r.Close()
	s.backlogsLost++
	b, err := s.readBacklog(r, c.entry)
	if err != nil {
		return false, err
	}
	// The reader has asked for a repair, which accounts for the damaged records. The next trim follows it.
	if err := r.Damage(); err != nil {
		return false, err
	}
	if b.records == 0 {
		return false, nil
	}
	if err := b.spareRevised(r, c.ID); err != nil {
		return false, err
	}
	var parts []*backlogPart
	for _, states := range slices.Sorted(maps.Keys(b.parts)) {
		parts = append(parts, b.parts[states])
	}
	if err := s.withLedger(func() error { return s.enterBacklog(b, parts) }); err != nil {
		return false, err
	}
	if err := s.flush(); err != nil {
		return false, err
	}
	s.inCatalog(func(k *catalog) {
		k.Forgotten.span = k.Forgotten.join(b.slots)
		k.Forgotten.Revision = max(k.Forgotten.Revision, c.Revision)
	})
	s.addLoss(loss{
		Loss:  Loss{File: c.file(), Records: b.records, Reason: backlogReason(b.lacking(parts...))},
		Slots: noSlots,
	})
	return true, nil
}

func (s *Store) enterBacklog(b *backlog, parts []*backlogPart) error {
	// Of an old outage, only the slots that have not been filled since are told again. The
	// ledger is asked about them all before it has any of the new outages.
	outages := make([][]*sdk.Outage, len(parts))
	for i, part := range parts {
		again, err := b.devices.outagesOf(part.old, s.ledger)
		if err != nil {
			return err
		}
		lost, err := b.devices.outagesOf(part.lost, part.lost)
		if err != nil {
			return err
		}
		reason := backlogReason(b.lacking(part))
		for _, o := range lost {
			o.Reason = reason
		}
		outages[i] = slices.Concat(again, lost)
	}
	for i, part := range parts {
		a := audience{Spared: b.names(string(hasIt), part), awaited: b.names(string(underWay), part)}
		if err := s.enter(outages[i], a); err != nil {
			return err
		}
	}
	return nil
}

// outagesOf returns the outages that l has within the runs of another ledger.
func (d devices) outagesOf(within, l *ledger.Ledger) (outages []*sdk.Outage, err error) {
	from, to := span{math.MinInt64, math.MaxInt64 - 1}.period()
	for _, key := range within.Keys() {
		runs, _ := within.Runs(key, from, to) // all in memory
		for _, run := range runs {
			parts, err := l.Runs(key, run.From, run.To)
			if err != nil {
				return nil, err
			}
			for _, part := range parts {
				part = part.Within(run.From, run.To)
				if !part.Outage || part.Slots() == 0 {
					continue
				}
				if part.Quality == run.Quality {
					part.Reason = run.Reason // l joins neighbours, whose reasons can name other outputs
				}
				outages = append(outages, d.outage(key, part))
			}
		}
	}
	return outages, nil
}
