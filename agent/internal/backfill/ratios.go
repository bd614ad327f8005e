package backfill

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ratioSpan is slots of a device that were recorded under other ratios than the present ones.
type ratioSpan struct {
	from, to time.Time
	// source is the present one with those ratios.
	source *sdk.Source
}

// useRatiosOfSlots gives each reading a source with the ratios under which its slot
// was recorded, so that a filled gap matches its neighbors. A slot that has no
// record keeps the present ratios. The readings are in the order of their slots.
func (v *Reviser) useRatiosOfSlots(readings []*sdk.Reading) error {
	if len(readings) == 0 {
		return nil
	}
	present := map[ledger.Key]*sdk.Source{}
	for _, r := range readings {
		present[ledger.KeyOf(r.Source)] = r.Source
	}
	// Ratios seldom change, so this query mostly selects no source, and reads no record.
	q := store.Query{From: readings[0].Slot, To: readings[len(readings)-1].Slot.Add(1), Source: func(then *sdk.Source) bool {
		now := present[ledger.KeyOf(then)]
		return now != nil && !sameRatios(now, then)
	}}
	reader := v.Store.Reader()
	defer reader.Close()
	spans := map[ledger.Key][]ratioSpan{}
	made := map[*sdk.Source]*sdk.Source{}
	err := reader.Query(q, func(record sdk.Record) error {
		then := store.SourceOf(record)
		key := ledger.KeyOf(then)
		if made[then] == nil {
			made[then] = withRatiosOf(present[key], then)
			// One source for all that are alike lets the processors see one series.
			if earlier := spans[key]; len(earlier) > 0 && sameRatios(earlier[len(earlier)-1].source, made[then]) {
				made[then] = earlier[len(earlier)-1].source
			}
		}
		switch r := record.(type) {
		case *sdk.Outage:
			spans[key] = appendSpan(spans[key], ratioSpan{r.From, r.To, made[then]})
		case *sdk.Reading:
			if r.Revision > 0 {
				spans[key] = appendSpan(spans[key], ratioSpan{r.Slot, r.Slot.Add(then.Interval), made[then]})
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading which ratios the slots had: %w", err)
	}
	for _, r := range readings {
		own := spans[ledger.KeyOf(r.Source)]
		i := sort.Search(len(own), func(i int) bool { return own[i].to.After(r.Slot) })
		if i == len(own) || own[i].from.After(r.Slot) {
			continue
		}
		if clock.Of(own[i].source) == clock.Of(r.Source) {
			r.Source = own[i].source
		} else { // imported rows of one device can have several schedules
			r.Source = withRatiosOf(r.Source, own[i].source)
		}
	}
	return nil
}

// appendSpan keeps the spans apart and few. They come in the order of their starts.
func appendSpan(spans []ratioSpan, next ratioSpan) []ratioSpan {
	if len(spans) == 0 {
		return append(spans, next)
	}
	last := &spans[len(spans)-1]
	switch {
	case !next.to.After(last.to): // a slot of an outage that has been filled
	case next.source == last.source && !next.from.After(last.to):
		last.to = next.to
	default:
		spans = append(spans, next)
	}
	return spans
}

// meterThen returns the present meter with the ratios of an earlier source. A point
// that the earlier one lacks gets the ratio of its kind.
func meterThen(now, then *sdk.Source) *sdk.Meter {
	var meter sdk.Meter
	if now.Meter != nil {
		meter = *now.Meter
	}
	var earlier sdk.Meter
	if then.Meter != nil {
		earlier = *then.Meter
	}
	meter.CT = earlier.CT
	meter.PT = earlier.PT
	meter.Multiplier = earlier.Multiplier
	meter.Points = make([]sdk.Metering, len(now.Points))
	for i, point := range now.Points {
		meter.Points[i] = now.Meter.Point(i)
		if at := indexOfPoint(then, point.Name); at >= 0 {
			meter.Points[i].Ratio = earlier.Point(at).Ratio
		}
	}
	return &meter
}

func indexOfPoint(source *sdk.Source, name string) int {
	return slices.IndexFunc(source.Points, func(p sdk.Point) bool { return p.Name == name })
}

func hasRatio(m *sdk.Meter) bool {
	return m != nil && (m.CT != 0 || m.PT != 0 || m.Multiplier != 0)
}

// sameRatios reports whether an earlier source multiplies each of the present points alike.
func sameRatios(now, then *sdk.Source) bool {
	if !hasRatio(now.Meter) && !hasRatio(then.Meter) {
		return true
	}
	earlier := meterThen(now, then)
	for i := range now.Points {
		if earlier.Factor(i) != now.Meter.Factor(i) {
			return false
		}
	}
	return true
}

// withRatiosOf returns a copy of the present source that has the ratios of an earlier one.
func withRatiosOf(now, then *sdk.Source) *sdk.Source {
	source := *now
	source.Meter = meterThen(now, then)
	return &source
}

// multiply applies each reading's ratios to its values, which are as the meter shows them.
func multiply(readings []*sdk.Reading) {
	widened := map[*sdk.Source]*sdk.Source{}
	for _, r := range readings {
		if r.Source.Meter == nil {
			continue
		}
		if widened[r.Source] == nil {
			widened[r.Source] = withStoredTypes(r.Source)
		}
		r.Source = widened[r.Source]
		ratio.Apply(r)
	}
}

// withStoredTypes makes floats of the whole numbers that an earlier ratio multiplies by a fraction.
func withStoredTypes(source *sdk.Source) *sdk.Source {
	points := slices.Clone(source.Points)
	for i := range points {
		points[i].Type = ratio.StoredType(points[i].Type, source.Meter.Factor(i))
	}
	if slices.Equal(points, source.Points) {
		return source
	}
	return source.WithPoints(points)
}

// asShown returns a stored reading's value of a point of the present source as the
// meter showed it, which is how its log has it. It returns no value if there is none to compare.
func asShown(r *sdk.Reading, point sdk.Point) sdk.Value {
	at := indexOfPoint(r.Source, point.Name)
	if at < 0 || r.Source.Points[at].Unit != point.Unit {
		return sdk.Value{}
	}
	factor := r.Source.Meter.Factor(at)
	if v := r.Values[at]; factor != 1 && v.Type().Numeric() {
		return sdk.FloatValue(ratio.Quotient(v.Float(), factor))
	}
	return r.Values[at]
}
