package backfill

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Policy says which value stands when a point already has one that was checked.
type Policy string

// The policies.
const (
	BestQuality Policy = "best_quality"
	KeepFirst   Policy = "keep_first"
	KeepLast    Policy = "keep_last"
)

// cell is one point of a reading. Its value is Good or suspect, or there is none.
type cell struct {
	quality sdk.Quality
	value   sdk.Value
	reason  string
	flags   sdk.ProblemFlags
}

func (c cell) isUnchecked() bool { return c.flags&sdk.Unchecked != 0 }

// open reports whether a point of this quality takes any value.
func open(q sdk.Quality) bool { return q == sdk.Uncertain || q.IsBad() }

// admits is the whole rule. Under no policy does a Good value give way to one that is not.
func (p Policy) admits(old, offered cell) bool {
	switch {
	case offered.value.IsZero():
		return false
	case open(old.quality):
		return true
	case p == KeepLast:
		return offered.quality == sdk.Good
	}
	return p == BestQuality && old.quality.WorseThan(offered.quality)
}

func cellsOf(r *sdk.Reading) []cell {
	cells := make([]cell, len(r.Values))
	for i, v := range r.Values {
		cells[i] = cell{quality: sdk.Good, value: v}
	}
	for _, p := range r.Problems {
		if c := (cell{p.Quality, p.PlainSuspect(), p.Reason, p.Flags()}); p.Point == sdk.AllPoints {
			cells = slices.Repeat([]cell{c}, len(cells))
		} else {
			cells[p.Point] = c
		}
	}
	return cells
}

// Tally counts what became of the values that were offered.
type Tally struct {
	// Added filled a point that had no Good value, and Replaced one that had.
	Added    int `json:"added"`
	Replaced int `json:"replaced"`
	// Suspect were stored as anomalies, since they failed a check.
	Suspect int `json:"suspect"`
	// Kept gave way to the value that stands, or were the same.
	Kept int `json:"kept"`
	// Differing is those of the kept that were not the same.
	Differing int `json:"differing"`
	// EarlierRatio were multiplied by the ratio that their slot had, which is not the present one.
	EarlierRatio int `json:"earlier_ratio,omitempty"`
	// Refused could not be stored; it counts them by reason.
	Refused map[string]int `json:"refused"`
}

func (t *Tally) refuse(reason string, n int) {
	if t.Refused == nil {
		t.Refused = map[string]int{}
	}
	t.Refused[reason] += n
}

func valuesIn(readings ...*sdk.Reading) (n int) {
	for _, r := range readings {
		for _, c := range cellsOf(r) {
			if !c.value.IsZero() {
				n++
			}
		}
	}
	return n
}

// withPoint returns a copy of a source that also has this point of another.
func withPoint(source, other *sdk.Source, point int) *sdk.Source {
	wider := source.WithPoints(append(slices.Clip(source.Points), other.Points[point]))
	declared := other.Meter.Point(point)
	if declared == (sdk.Metering{}) {
		return wider
	}
	var meter sdk.Meter
	if wider.Meter != nil {
		meter = *wider.Meter
	}
	metering := make([]sdk.Metering, len(wider.Points))
	copy(metering, meter.Points)
	metering[len(metering)-1] = declared
	meter.Points = metering
	wider.Meter = &meter
	return wider
}

// settle applies the offers for one slot, in order, to what stands, and returns
// the next revision, or nil if in the end nothing has changed. So offering the
// same again changes nothing, whatever the policy.
func settle(standing *sdk.Reading, offers []*sdk.Reading, policy Policy, tally *Tally) *sdk.Reading {
	source, before := standing.Source, cellsOf(standing)
	cells := slices.Clone(before)
	var last *sdk.Reading
	type bid struct {
		at    int
		value sdk.Value
	}
	var offered []bid
	for _, offer := range offers {
		for i, c := range cellsOf(offer) {
			if c.value.IsZero() {
				continue
			}
			point := offer.Source.Points[i]
			at := slices.IndexFunc(source.Points, func(p sdk.Point) bool { return p.Name == point.Name })
			if at < 0 { // the point was configured later
				at = len(source.Points)
				source = withPoint(source, offer.Source, i)
				before = append(before, cell{quality: sdk.BadOutOfService})
				cells = append(cells, cell{quality: sdk.BadOutOfService})
			}
			if source.Points[at].Type != point.Type {
				tally.refuse("the point had another type then", 1)
			} else if offered = append(offered, bid{at, c.value}); policy.admits(cells[at], c) {
				cells[at] = c
				last = offer
			}
		}
	}
	next := &sdk.Reading{
		Source:   source,
		Slot:     standing.Slot,
		Revision: standing.Revision + 1,
		Values:   make([]sdk.Value, len(cells)),
	}
	changed := 0
	survivors := false
	for i, c := range cells {
		next.Values[i] = c.value
		if c.quality != sdk.Good {
			next.SetProblem(i, c.quality, c.reason)
			n := len(next.Problems) - 1
			next.Problems[n] = next.Problems[n].WithFlags(c.flags)
		}
		if c.quality == before[i].quality && c.value == before[i].value && c.isUnchecked() == before[i].isUnchecked() {
			survivors = survivors || c.quality == sdk.Good
			continue
		}
		changed++
		switch {
		case c.quality != sdk.Good:
			tally.Suspect++
		case before[i].quality == sdk.Good:
			tally.Replaced++
		default:
			tally.Added++
		}
	}
	for _, b := range offered {
		if b.value != cells[b.at].value {
			tally.Differing++
		}
	}
	tally.Kept += len(offered) - changed
	if changed == 0 {
		return nil
	}
	// The times are those of the first values, for as long as one of them stands.
	next.CollectedAt = last.CollectedAt
	next.DeviceTime = last.DeviceTime
	next.Flags = last.Flags
	if survivors {
		next.CollectedAt = standing.CollectedAt
		next.DeviceTime = standing.DeviceTime
		next.Flags = standing.Flags | last.Flags
	}
	return next
}
