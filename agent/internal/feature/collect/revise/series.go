package revise

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxNeighbors is how many stored readings on each side of an offered one are checked with it.
const maxNeighbors = check.OpeningLength

// checkPast runs readings, which are in the order of their slots, through the
// processors together with the stored values around them. It reports whether
// every processor answered.
//
// A stored value is never used as a neighbor where a value is offered for the same slot and point. So repeating an
// offer after it has been stored checks it with the same neighbors, and gives the same verdicts.
func (r *Reviser) checkPast(readings []*sdk.Reading) (answered bool, err error) {
	builders := newSeriesBuilders(readings, r.Chain)
	if len(builders) == 0 {
		return true, nil
	}

	archive := Archive{Store: r.Store}
	if err := addLastGoodValues(builders, archive); err != nil {
		return false, err
	}
	if err := addNeighbors(builders, archive); err != nil {
		return false, err
	}

	all := make([]check.Series, len(builders))
	for i, b := range builders {
		all[i] = b.finish()
	}
	return r.Chain.CheckPast(all), nil
}

// addLastGoodValues begins each series with the last Good value of each of its points.
func addLastGoodValues(builders []*seriesBuilder, archive Archive) error {
	lookups := make([]check.Lookup, len(builders))
	for i, b := range builders {
		lookups[i] = check.Lookup{Source: b.source, Points: b.points, Before: b.offered[0].Slot}
	}
	lastGood, err := archive.LastGood(lookups)
	if err != nil {
		return err
	}

	for i, b := range builders {
		b.start(lastGood[i])
	}
	return nil
}

// addNeighbors gives each builder the stored readings around its offered ones.
func addNeighbors(builders []*seriesBuilder, archive Archive) error {
	var windows []Window
	byDevice := map[ledger.Key][]*seriesBuilder{}
	for _, b := range builders {
		if err := b.findWindows(archive); err != nil {
			return err
		}
		windows = append(windows, b.windows...)
		key := ledger.KeyOf(b.source)
		byDevice[key] = append(byDevice[key], b)
	}

	return archive.Read(windows, func(stored *sdk.Reading) {
		for _, b := range byDevice[ledger.KeyOf(stored.Source)] {
			b.addStored(stored)
		}
	})
}

// seriesBuilder merges one source's offered readings with their stored neighbors.
type seriesBuilder struct {
	source  *sdk.Source
	points  []int          // those that are both offered and checked
	offered []*sdk.Reading // those that are not in the series yet
	windows []Window       // where the neighbors are looked for

	lastGood []host.SlotValue
	series   check.Series
	// following is how many more neighbors the last offered reading takes.
	following int
	// preceding is the latest neighbors, which wait for the next offered reading.
	preceding []check.Row
}

// newSeriesBuilders returns a builder for each source with a value that a processor checks.
func newSeriesBuilders(readings []*sdk.Reading, chain *check.Chain) []*seriesBuilder {
	var builders []*seriesBuilder
	bySource := map[*sdk.Source]*seriesBuilder{}
	for _, reading := range readings {
		b := bySource[reading.Source]
		if b == nil {
			b = &seriesBuilder{source: reading.Source}
			bySource[reading.Source] = b
			builders = append(builders, b)
		}
		b.offered = append(b.offered, reading)
	}

	for _, b := range builders {
		for _, point := range chain.Selected(b.source) {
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
		last := lastGood[point]
		if last.Value.IsZero() {
			continue
		}
		i := slices.IndexFunc(b.series, func(row check.Row) bool { return row.Slot.Equal(last.Slot) })
		if i < 0 {
			i = len(b.series)
			b.series = append(b.series, b.newNeighbor(last.Slot))
		}
		b.series[i].Values[point] = last.Value
	}
}

func (b *seriesBuilder) newNeighbor(slot time.Time) check.Row {
	return check.Row{Reading: blankReading(b.source, slot), Neighbor: true}
}

// findWindows chooses the periods in which the neighbors are looked for.
func (b *seriesBuilder) findWindows(archive Archive) error {
	from := b.offered[0].Slot.Add(-maxNeighbors * b.source.Interval)
	to := b.offered[len(b.offered)-1].Slot.Add(time.Nanosecond)
	b.windows = []Window{{Device: ledger.KeyOf(b.source), From: from, To: to}}
	if len(b.offered) >= check.OpeningLength {
		return nil
	}

	// A series this short cannot show whether its first value is a spike, but the stored values after it can.
	next, err := archive.NextGoodSlots(b.source, b.points, to, maxNeighbors)
	if err != nil {
		return err
	}
	b.windows = append(b.windows, next...)
	return nil
}

// addStored takes the device's stored readings in the order of their slots.
func (b *seriesBuilder) addStored(stored *sdk.Reading) {
	if !slices.ContainsFunc(b.windows, func(w Window) bool { return w.contains(stored.Slot) }) {
		return
	}
	for len(b.offered) > 0 && b.offered[0].Slot.Before(stored.Slot) {
		b.addNextOffered()
	}

	row, ok := b.neighborFrom(stored)
	if !ok {
		return
	}
	if b.following > 0 {
		b.following--
		b.series = append(b.series, row)
		return
	}
	if len(b.preceding) == maxNeighbors {
		b.preceding = b.preceding[1:]
	}
	b.preceding = append(b.preceding, row)
}

// neighborFrom copies the values of a stored reading that the series lacks. Values that failed a rate check count too,
// since a few of them in a row establish a new level.
func (b *seriesBuilder) neighborFrom(stored *sdk.Reading) (row check.Row, ok bool) {
	cells := cellsOf(stored)
	for _, point := range b.points {
		i := check.PointIn(stored.Source, b.source, point)
		if i < 0 || !stored.Slot.After(b.lastGood[point].Slot) || b.isOffered(stored.Slot, point) {
			continue
		}
		c := cells[i]
		usable := c.quality == sdk.Good || c.isSpike() || c.isUnchecked()
		if !usable || c.value.IsZero() {
			continue
		}

		if row.Reading == nil {
			row = b.newNeighbor(stored.Slot)
		}
		row.Values[point] = c.value
	}
	return row, row.Reading != nil
}

// isOffered reports whether the next offered readings have a value for this slot and point.
func (b *seriesBuilder) isOffered(slot time.Time, point int) bool {
	for _, reading := range b.offered {
		if !reading.Slot.Equal(slot) {
			break
		}
		if !reading.Values[point].IsZero() {
			return true
		}
	}
	return false
}

// addNextOffered moves the next offered reading into the series, after the neighbors that precede it.
func (b *seriesBuilder) addNextOffered() {
	b.series = append(b.series, b.preceding...)
	b.series = append(b.series, check.Row{Reading: b.offered[0]})
	b.offered = b.offered[1:]
	b.preceding = nil
	b.following = maxNeighbors
}

func (b *seriesBuilder) finish() check.Series {
	for len(b.offered) > 0 {
		b.addNextOffered()
	}
	// Each point's last Good value can be from another slot, and can lie among the first neighbors.
	slices.SortStableFunc(b.series, func(a, b check.Row) int { return a.Slot.Compare(b.Slot) })
	return b.series
}
