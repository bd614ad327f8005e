package backfill

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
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

// useFactsOfSlots gives each reading the tags, parent and ratios under which its slot was
// recorded, so that a filled gap is billed as its neighbors are. A slot that has no record
// keeps the present ones. It also multiplies the values, if they are as the meter shows them.
// The readings are in the order of their slots.
func (v *Reviser) useFactsOfSlots(o Offer, tally *Tally) error {
	spans, err := v.pastSpans(o.Readings)
	if err != nil {
		return fmt.Errorf("reading which ratios the slots had: %w", err)
	}
	for _, r := range o.Readings {
		own := spans[ledger.KeyOf(r.Source)]
		i := sort.Search(len(own), func(i int) bool { return own[i].to.After(r.Slot) })
		if i == len(own) || own[i].from.After(r.Slot) {
			if o.AsShown {
				ratio.Apply(r)
			}
			continue
		}
		present := r.Source.Meter
		r.Source = own[i].device.sourceFor(r)
		if o.AsShown {
			own[i].device.multiply(r, present, tally)
		} else {
			// A whole number may have been a float under the earlier ratio.
			ratio.ApplyFactors(r, func(int) float64 { return 1 })
		}
	}
	return nil
}

// pastSpans returns each device's spans in the period of some readings, in order.
func (v *Reviser) pastSpans(readings []*sdk.Reading) (map[ledger.Key][]pastSpan, error) {
	spans := map[ledger.Key][]pastSpan{}
	if len(readings) == 0 {
		return spans, nil
	}
	present := map[ledger.Key]*sdk.Source{}
	for _, r := range readings {
		present[ledger.KeyOf(r.Source)] = r.Source
	}
	// Devices seldom change, so this query mostly selects no source, and reads no record.
	q := store.Query{From: readings[0].Slot, To: readings[len(readings)-1].Slot.Add(1), Source: func(then *sdk.Source) bool {
		now := present[ledger.KeyOf(then)]
		return now != nil && !sameFacts(now, then)
	}}
	reader := v.Store.Reader()
	defer reader.Close()
	made := map[*sdk.Source]*pastDevice{}
	err := reader.Query(q, func(record sdk.Record) error {
		then := store.SourceOf(record)
		key := ledger.KeyOf(then)
		if made[then] == nil {
			made[then] = newPastDevice(present[key], then)
			// One source for all that are alike lets the processors see one series.
			if earlier := spans[key]; len(earlier) > 0 && earlier[len(earlier)-1].device.equal(made[then]) {
				made[then] = earlier[len(earlier)-1].device
			}
		}
		switch r := record.(type) {
		case *sdk.Outage:
			spans[key] = appendSpan(spans[key], pastSpan{r.From, r.To, made[then]})
		case *sdk.Reading:
			if r.Revision > 0 {
				spans[key] = appendSpan(spans[key], pastSpan{r.Slot, r.Slot.Add(then.Interval), made[then]})
			}
		}
		return nil
	})
	return spans, err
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
