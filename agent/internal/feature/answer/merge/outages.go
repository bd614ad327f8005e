package merge

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Outages cuts the outages of several stores to what one agent would have recorded. No two of them then share a slot,
// and none covers a slot that was polled. As in one store, an outage stays when a backfill or an import fills it.
//
// It holds only the outages that the records have not yet passed.
type Outages struct {
	from, to time.Time
	done     func(Part)
	open     map[ledger.Key][]Part
}

// Part is what is left of an outage, or a piece of that.
type Part struct {
	sdk.Outage
	// Empty counts its slots in the period that have no reading.
	Empty int64

	filled int64
}

// NewOutages is for the records of the period [from, to). It calls done with each part that has a slot in the period,
// once no later record can change it, and so in no particular order.
func NewOutages(from, to time.Time, done func(Part)) *Outages {
	return &Outages{from: from, to: to, done: done, open: map[ledger.Key][]Part{}}
}

// Add takes what [Slot] has returned, in the order of the keys.
func (o *Outages) Add(records []sdk.Record) {
	if len(o.open) == 0 && !slices.ContainsFunc(records, isOutage) {
		return
	}
	key := KeyOf(records[0])
	parts := o.open[key.Device]
	for _, record := range records {
		if outage, ok := record.(*sdk.Outage); ok {
			parts = withOutage(parts, outage)
		}
	}
	if reading, ok := records[0].(*sdk.Reading); ok && reading.Flags&sdk.ClockSuspect == 0 {
		parts = withReading(parts, reading)
	}

	parts = slices.DeleteFunc(parts, func(part Part) bool {
		isPassed := part.To.UnixNano() <= key.Nanos
		if isPassed {
			o.finish(part)
		}
		return isPassed
	})
	if len(parts) == 0 {
		delete(o.open, key.Device)
		return
	}
	o.open[key.Device] = parts
}

// Close finishes the parts that are still open.
func (o *Outages) Close() {
	for _, parts := range o.open {
		for _, part := range parts {
			o.finish(part)
		}
	}
	clear(o.open)
}

func (o *Outages) finish(part Part) {
	run := ledger.Run{From: part.From, To: part.To, Interval: part.Source.Interval}
	if slots := run.Within(o.from, o.to).Slots(); slots > 0 {
		part.Empty = max(0, slots-part.filled)
		o.done(part)
	}
}

func isOutage(record sdk.Record) bool { return record.Kind() == sdk.KindOutage }

// withOutage adds an outage to a device's parts. Where two overlap, the earlier keeps the slots, unless the later has
// the worse quality: that readings were lost says more than that some agent was not running.
func withOutage(parts []Part, outage *sdk.Outage) []Part {
	added := []Part{{Outage: *outage}}
	var kept []Part
	for _, part := range parts {
		if outage.Quality.WorseThan(part.Quality) {
			kept = part.appendWithout(kept, outage.From, outage.To)
			continue
		}
		kept = append(kept, part)
		added = without(added, part.From, part.To)
	}
	return append(kept, added...)
}

func withReading(parts []Part, reading *sdk.Reading) []Part {
	if reading.Flags&(sdk.Backfilled|sdk.Imported) == 0 {
		return without(parts, reading.Slot, reading.Slot.Add(time.Nanosecond))
	}
	for i, part := range parts {
		if !reading.Slot.Before(part.From) && reading.Slot.Before(part.To) && part.ceil(reading.Slot).Equal(reading.Slot) {
			parts[i].filled++
		}
	}
	return parts
}

func without(parts []Part, from, to time.Time) []Part {
	var kept []Part
	for _, part := range parts {
		kept = part.appendWithout(kept, from, to)
	}
	return kept
}

// appendWithout appends what is left of the part without its slots that start in [from, to).
func (p Part) appendWithout(parts []Part, from, to time.Time) []Part {
	from = p.ceil(from)
	to = p.ceil(to)
	if !from.Before(to) || !from.Before(p.To) || !to.After(p.From) {
		return append(parts, p)
	}
	if from.After(p.From) {
		before := p
		before.To = from
		parts = append(parts, before)
	}
	if to.Before(p.To) {
		// The records come in order, so the slots that were filled lie before the cut.
		after := Part{Outage: p.Outage}
		after.From = to
		parts = append(parts, after)
	}
	return parts
}

// ceil returns the first slot of the part's schedule that starts at t or later.
func (p Part) ceil(t time.Time) time.Time {
	interval := p.Source.Interval
	return clock.Schedule{Interval: interval, Offset: time.Duration(p.From.UnixNano()) % interval}.Ceil(t)
}
