package revise

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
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
	return maps.Equal(p.source.Tags, other.source.Tags) &&
		p.source.Meter.Equal(other.source.Meter) &&
		slices.Equal(p.factors, other.factors)
}

// sourceFor returns the source for a reading. Imported rows of one device can have several schedules,
// and some of their counters can be summed.
func (p *pastDevice) sourceFor(r *sdk.Reading) *sdk.Source {
	past := p.source
	for i := range past.Points {
		past = past.WithSum(i, r.Source.Meter.Point(i).Sum)
	}
	if clock.Of(past) == clock.Of(r.Source) {
		return past
	}
	source := *past
	source.Interval = r.Source.Interval
	source.Offset = r.Source.Offset
	return &source
}

// usePastDevices gives each reading the tags, parent and ratios that its device had in
// its slot, so that a filled gap is billed as its neighbors are. It also multiplies the
// values, if they are as the meter shows them. The readings are in the order of their slots.
func (r *Reviser) usePastDevices(offer Offer, tally *Tally) error {
	timelines, err := r.timelinesOf(offer.Readings)
	if err != nil {
		return fmt.Errorf("reading which ratios the slots had: %w", err)
	}

	for _, reading := range offer.Readings {
		device := timelines[ledger.KeyOf(reading.Source)].at(reading.Slot)
		if device == nil {
			if offer.AsShown {
				ratio.Apply(reading)
			}
			continue
		}

		present := reading.Source.Meter
		reading.Source = device.sourceFor(reading)
		if offer.AsShown {
			device.multiply(reading, present, tally)
		} else {
			// A whole number may have been a float under the earlier ratio.
			ratio.ApplyFactors(reading, func(int) float64 { return 1 })
		}
	}
	return nil
}

// timelinesOf returns each device's timeline in the period of some readings, with the record on each side of it.
func (r *Reviser) timelinesOf(readings []*sdk.Reading) (map[ledger.Key]*timeline, error) {
	timelines := map[ledger.Key]*timeline{}
	for _, reading := range readings {
		key := ledger.KeyOf(reading.Source)
		if timelines[key] == nil {
			timelines[key] = &timeline{present: reading.Source}
		}
	}

	from, to := periodOf(readings)
	var windows []Window
	for key, t := range timelines {
		runs, err := r.runsAround(key, from, to)
		if err != nil {
			return nil, err
		}
		t.runs = runs
		windows = append(windows, Window{Device: key, From: from, To: to})
		windows = append(windows, slotsBeside(key, runs, from, to)...)
	}

	// The records on the two sides can be years away, so they have queries of their own.
	for query := range queriesFor(windows) {
		if err := r.findSpans(timelines, query); err != nil {
			return nil, err
		}
	}
	return timelines, nil
}

// slotsBeside returns the last slot of the first run and the first of the last, where they lie outside [from, to).
func slotsBeside(device ledger.Key, runs []ledger.Run, from, to time.Time) []Window {
	if len(runs) == 0 {
		return nil
	}
	var windows []Window
	if before := runs[0].Last(); before.Before(from) {
		windows = append(windows, Window{Device: device, From: before, To: before.Add(time.Nanosecond)})
	}
	if after := runs[len(runs)-1].From; !after.Before(to) {
		windows = append(windows, Window{Device: device, From: after, To: after.Add(time.Nanosecond)})
	}
	return windows
}

// findSpans adds to the timelines the spans that a query finds. The queries must come in order.
func (r *Reviser) findSpans(timelines map[ledger.Key]*timeline, query store.Query) error {
	// Devices seldom change, so this mostly selects no source, and reads no record.
	isAsked := query.Source
	query.Source = func(then *sdk.Source) bool {
		return isAsked(then) && !billedAlike(timelines[ledger.KeyOf(then)].present, then)
	}

	devices := map[*sdk.Source]*pastDevice{}
	return r.Store.QueryReadings(query, func(record sdk.Record) error {
		then := readinglog.SourceOf(record)
		t := timelines[ledger.KeyOf(then)]
		if devices[then] == nil {
			devices[then] = t.deviceFor(then)
		}

		switch record := record.(type) {
		case *sdk.Outage:
			t.addSpan(pastSpan{from: record.From, to: record.To, device: devices[then]})
		case *sdk.Reading:
			if record.Revision > 0 {
				t.addSpan(pastSpan{from: record.Slot, to: record.Slot.Add(then.Interval), device: devices[then]})
			}
		}
		return nil
	})
}

// billedAlike reports whether an earlier source has the present tags and parent,
// and multiplies each of the present points by the same factor.
func billedAlike(now, then *sdk.Source) bool {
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
