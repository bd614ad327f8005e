package backfill

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pastDevice is a device with its present points, and the tags, parent and ratios that it had earlier.
type pastDevice struct {
	source *sdk.Source
	// factors has [factorThen] for each point.
	factors []float64
}

func newPastDevice(now, then *sdk.Source) *pastDevice {
	source := *now
	source.Tags = then.Tags
	source.Meter = meterThen(now, then)
	source.Points = slices.Clone(now.Points)
	factors := make([]float64, len(now.Points))
	for i := range factors {
		factors[i] = factorThen(now, then, i)
		source.Points[i].Type = ratio.StoredType(source.Points[i].Type, factors[i])
	}
	return &pastDevice{source: &source, factors: factors}
}

func (p *pastDevice) equal(other *pastDevice) bool {
	return maps.Equal(p.source.Tags, other.source.Tags) && p.source.Meter.Equal(other.source.Meter) && slices.Equal(p.factors, other.factors)
}

// sourceFor returns the source for a reading. Imported rows of one device can have several schedules.
func (p *pastDevice) sourceFor(r *sdk.Reading) *sdk.Source {
	if clock.Of(p.source) == clock.Of(r.Source) {
		return p.source
	}
	source := *p.source
	source.Interval = r.Source.Interval
	source.Offset = r.Source.Offset
	return &source
}

// pastSpan is slots that were recorded while a device was declared otherwise than now.
type pastSpan struct {
	from, to time.Time
	device   *pastDevice
}

// devicePast is what is recorded of a device in and beside a period.
type devicePast struct {
	present *sdk.Source
	runs    []ledger.Run
	spans   []pastSpan
}

// at returns how the device was declared at a slot, or nil if that was as now or is not known.
// A slot that has no record goes by the records on both sides of it, if they agree.
func (p *devicePast) at(slot time.Time) *pastDevice {
	if len(p.spans) == 0 {
		return nil
	}
	if device := p.recordedAt(slot); device != nil {
		return device
	}
	next := sort.Search(len(p.runs), func(i int) bool { return p.runs[i].To.After(slot) })
	if next == 0 || next == len(p.runs) || !p.runs[next].From.After(slot) {
		return nil
	}
	before := p.recordedAt(p.runs[next-1].Last())
	if before != p.recordedAt(p.runs[next].From) {
		return nil
	}
	return before
}

func (p *devicePast) recordedAt(slot time.Time) *pastDevice {
	i := sort.Search(len(p.spans), func(i int) bool { return p.spans[i].to.After(slot) })
	if i == len(p.spans) || p.spans[i].from.After(slot) {
		return nil
	}
	return p.spans[i].device
}

// useFactsOfSlots gives each reading the tags, parent and ratios of its slot, so that a filled
// gap is billed as its neighbors are. It also multiplies the values, if they are as the meter shows them.
// The readings are in the order of their slots.
func (v *Reviser) useFactsOfSlots(o Offer, tally *Tally) error {
	pasts, err := v.pastsOf(o.Readings)
	if err != nil {
		return fmt.Errorf("reading which ratios the slots had: %w", err)
	}
	for _, r := range o.Readings {
		device := pasts[ledger.KeyOf(r.Source)].at(r.Slot)
		if device == nil {
			if o.AsShown {
				ratio.Apply(r)
			}
			continue
		}
		present := r.Source.Meter
		r.Source = device.sourceFor(r)
		if o.AsShown {
			device.multiply(r, present, tally)
		} else {
			// A whole number may have been a float under the earlier ratio.
			ratio.ApplyFactors(r, func(int) float64 { return 1 })
		}
	}
	return nil
}

// pastsOf returns each device's past in the period of some readings, with the record on each side of it.
func (v *Reviser) pastsOf(readings []*sdk.Reading) (map[ledger.Key]*devicePast, error) {
	if len(readings) == 0 {
		return nil, nil
	}
	pasts := map[ledger.Key]*devicePast{}
	for _, r := range readings {
		if key := ledger.KeyOf(r.Source); pasts[key] == nil {
			pasts[key] = &devicePast{present: r.Source}
		}
	}
	from, to := readings[0].Slot, readings[len(readings)-1].Slot.Add(1)
	q := store.Query{From: from, To: to}
	for key, past := range pasts {
		// Polls wait while the ledger is in use, so it is given back after each device.
		err := v.Store.Ledger(func(l *ledger.Ledger) (err error) {
			past.runs, err = l.RunsAround(key, from, to, 1)
			return err
		})
		if err != nil {
			return nil, err
		}
		q = reachingTo(q, past.runs)
	}
	return pasts, v.findSpans(pasts, q)
}

// reachingTo widens a query to a slot of the first run and of the last.
func reachingTo(q store.Query, runs []ledger.Run) store.Query {
	if len(runs) == 0 {
		return q
	}
	if before := runs[0].Last(); before.Before(q.From) {
		q.From = before
	}
	if after := runs[len(runs)-1].From; !after.Before(q.To) {
		q.To = after.Add(1)
	}
	return q
}

// findSpans fills in each device's spans in the period of a query.
func (v *Reviser) findSpans(pasts map[ledger.Key]*devicePast, q store.Query) error {
	// Devices seldom change, so this mostly selects no source, and reads no record.
	q.Source = func(then *sdk.Source) bool {
		past := pasts[ledger.KeyOf(then)]
		return past != nil && !sameFacts(past.present, then)
	}
	reader := v.Store.Reader()
	defer reader.Close()
	made := map[*sdk.Source]*pastDevice{}
	return reader.Query(q, func(record sdk.Record) error {
		then := store.SourceOf(record)
		past := pasts[ledger.KeyOf(then)]
		if made[then] == nil {
			made[then] = newPastDevice(past.present, then)
			// One source for all that are alike lets the processors see one series.
			if n := len(past.spans); n > 0 && past.spans[n-1].device.equal(made[then]) {
				made[then] = past.spans[n-1].device
			}
		}
		switch r := record.(type) {
		case *sdk.Outage:
			past.spans = appendSpan(past.spans, pastSpan{r.From, r.To, made[then]})
		case *sdk.Reading:
			if r.Revision > 0 {
				past.spans = appendSpan(past.spans, pastSpan{r.Slot, r.Slot.Add(then.Interval), made[then]})
			}
		}
		return nil
	})
}

// sameFacts reports whether an earlier source has the present tags and parent, and multiplies each of the present points alike.
func sameFacts(now, then *sdk.Source) bool {
	if !maps.Equal(now.Tags, then.Tags) || parentOf(now) != parentOf(then) {
		return false
	}
	earlier := meterThen(now, then)
	for i := range now.Points {
		if earlier.Factor(i) != now.Meter.Factor(i) {
			return false
		}
	}
	return true
}

func parentOf(source *sdk.Source) ledger.Key {
	if source.Meter == nil {
		return ledger.Key{}
	}
	return ledger.Key{Input: source.Meter.ParentInput, Device: source.Meter.Parent}
}

// appendSpan keeps the spans apart and few. They come in the order of their starts.
func appendSpan(spans []pastSpan, next pastSpan) []pastSpan {
	if len(spans) == 0 {
		return append(spans, next)
	}
	last := &spans[len(spans)-1]
	switch {
	case !next.to.After(last.to): // a slot of an outage that has been filled
	case next.device == last.device && !next.from.After(last.to):
		last.to = next.to
	default:
		spans = append(spans, next)
	}
	return spans
}
