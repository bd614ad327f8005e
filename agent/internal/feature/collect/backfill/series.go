package backfill

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// neighbors is how many stored readings on each side of an offered one are checked with it.
const neighbors = check.OpeningLength

// checkPast runs readings, which are in the order of their slots, through the
// processors together with the stored values around them. It reports whether
// every processor answered.
//
// A stored value never stands in for one that is offered. So the same offer is
// checked in the same company, and gets the same verdicts, after it has been stored.
func (v *Reviser) checkPast(readings []*sdk.Reading) (answered bool, err error) {
	builders := v.seriesBuilders(readings)
	if len(builders) == 0 {
		return true, nil
	}
	archive := Archive{v.Store}
	lookups := make([]check.Lookup, len(builders))
	for i, b := range builders {
		lookups[i] = check.Lookup{Source: b.source, Points: b.points, Before: b.offered[0].Slot}
	}
	lastGood, err := archive.LastGood(lookups)
	if err != nil {
		return false, err
	}

	var windows []window
	byKey := map[ledger.Key][]*seriesBuilder{}
	for i, b := range builders {
		b.start(lastGood[i])
		if err := b.findWindows(archive); err != nil {
			return false, err
		}
		windows = append(windows, b.windows...)
		key := ledger.KeyOf(b.source)
		byKey[key] = append(byKey[key], b)
	}
	err = archive.read(windows, func(stored *sdk.Reading) {
		for _, b := range byKey[ledger.KeyOf(stored.Source)] {
			b.addStored(stored)
		}
	})
	if err != nil {
		return false, err
	}

	all := make([]check.Series, len(builders))
	for i, b := range builders {
		all[i] = b.finish()
	}
	return v.Chain.CheckPast(all), nil
}

// seriesBuilder merges one source's offered readings with their stored neighbors.
type seriesBuilder struct {
	source  *sdk.Source
	points  []int          // that are both offered and checked
	offered []*sdk.Reading // that are not in the series yet
	windows []window

	lastGood []host.SlotValue
	series   check.Series
	// following is how many more neighbors the last offered reading takes.
	following int
	// waiting is the latest neighbors, for the next offered reading.
	waiting []check.Row
}

// seriesBuilders returns one for each source with a value that a processor checks.
func (v *Reviser) seriesBuilders(readings []*sdk.Reading) []*seriesBuilder {
	var builders []*seriesBuilder
	bySource := map[*sdk.Source]*seriesBuilder{}
	for _, r := range readings {
		b := bySource[r.Source]
		if b == nil {
			b = &seriesBuilder{source: r.Source}
			bySource[r.Source] = b
			builders = append(builders, b)
		}
		b.offered = append(b.offered, r)
	}
	for _, b := range builders {
		for _, point := range v.Chain.Selected(b.source) {
			if slices.ContainsFunc(b.offered, func(r *sdk.Reading) bool { return !r.Values[point].IsZero() }) {
				b.points = append(b.points, point)
			}
		}
	}
	return slices.DeleteFunc(builders, func(b *seriesBuilder) bool { return len(b.points) == 0 })
}

// start begins the series with each point's last Good value.
func (b *seriesBuilder) start(lastGood []host.SlotValue) {
	b.lastGood = lastGood
	for _, point := range b.points {
		sample := lastGood[point]
		if sample.Value.IsZero() {
			continue
		}
		i := slices.IndexFunc(b.series, func(row check.Row) bool { return row.Slot.Equal(sample.Slot) })
		if i < 0 {
			i = len(b.series)
			b.series = append(b.series, b.newNeighbor(sample.Slot))
		}
		b.series[i].Values[point] = sample.Value
	}
}

func (b *seriesBuilder) newNeighbor(slot time.Time) check.Row {
	r := &sdk.Reading{Source: b.source, Slot: slot, Values: make([]sdk.Value, len(b.source.Points))}
	return check.Row{Reading: r, Neighbor: true}
}

// findWindows chooses the periods in which the neighbors are looked for.
func (b *seriesBuilder) findWindows(archive Archive) error {
	key := ledger.KeyOf(b.source)
	margin := neighbors * b.source.Interval
	from := b.offered[0].Slot.Add(-margin)
	to := b.offered[len(b.offered)-1].Slot.Add(1)
	b.windows = []window{{key, from, to}}
	if len(b.offered) >= check.OpeningLength {
		return nil
	}
	// So short a series cannot vouch for its own first value, but the values that follow it can.
	next, err := archive.nextGoodSlots(b.source, b.points, to, neighbors)
	b.windows = append(b.windows, next...)
	return err
}

// addStored takes the device's stored readings in the order of their slots.
func (b *seriesBuilder) addStored(stored *sdk.Reading) {
	if !slices.ContainsFunc(b.windows, func(w window) bool { return !stored.Slot.Before(w.from) && stored.Slot.Before(w.to) }) {
		return
	}
	for len(b.offered) > 0 && b.offered[0].Slot.Before(stored.Slot) {
		b.takeOffered()
	}
	row, ok := b.neighborOf(stored)
	switch {
	case !ok:
	case b.following > 0:
		b.following--
		b.series = append(b.series, row)
	case len(b.waiting) == neighbors:
		b.waiting = append(b.waiting[1:], row)
	default:
		b.waiting = append(b.waiting, row)
	}
}

// neighborOf copies the values of a stored reading that the series lacks. Those
// that changed too fast count too, since a few in a row make a new level.
func (b *seriesBuilder) neighborOf(stored *sdk.Reading) (row check.Row, ok bool) {
	cells := cellsOf(stored)
	for _, point := range b.points {
		at := check.PointIn(stored.Source, b.source, point)
		if at < 0 || cells[at].value.IsZero() || !stored.Slot.After(b.lastGood[point].Slot) || b.offers(stored.Slot, point) {
			continue
		}
		c := cells[at]
		tooFast := c.quality == sdk.UncertainSensorNotAccurate && c.flags&sdk.DeviceReported == 0
		if c.quality != sdk.Good && !tooFast && !c.isUnchecked() {
			continue
		}
		if !ok {
			row = b.newNeighbor(stored.Slot)
			ok = true
		}
		row.Values[point] = c.value
	}
	return row, ok
}

// offers reports whether the next offered readings have a value for this slot and point.
func (b *seriesBuilder) offers(slot time.Time, point int) bool {
	for _, r := range b.offered {
		if !r.Slot.Equal(slot) {
			break
		}
		if !r.Values[point].IsZero() {
			return true
		}
	}
	return false
}

func (b *seriesBuilder) takeOffered() {
	b.series = append(b.series, b.waiting...)
	b.series = append(b.series, check.Row{Reading: b.offered[0]})
	b.offered = b.offered[1:]
	b.waiting = nil
	b.following = neighbors
}

func (b *seriesBuilder) finish() check.Series {
	for len(b.offered) > 0 {
		b.takeOffered()
	}
	// The points' last Good values are from different slots, among those of the first neighbors.
	slices.SortStableFunc(b.series, func(a, b check.Row) int { return a.Slot.Compare(b.Slot) })
	return b.series
}
