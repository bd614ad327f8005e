package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A check that compares each value with the one before has to trust the first value. If that value is a spike, it
// passes, and the correct values after it fail. A series from the past is known in full, so it is also tried without
// its first values, which are then checked against the value that follows them.

const (
	// OpeningLength is how many values of a series decide whether it starts with a spike.
	OpeningLength = 8
	// maxFalseStart is the most values in such a spike.
	maxFalseStart = 3
	// neighborWeight is the number of failures that a failed stored value counts as, since it is more reliable than an
	// offered value.
	neighborWeight = 2
)

// opening is the first values of one point in a series.
type opening struct {
	point  int
	before []Row // the neighbors that precede them
	rows   []Row
}

// outcome is what the processors made of an opening from which some first values were left out.
type outcome struct {
	// failures counts the values that failed.
	failures int
	// skipped is the verdicts on the values that were left out.
	skipped []sdk.Problem
	// valid says that the skipped values all failed, and that the first value after them passed.
	valid bool
}

// flagFalseStarts flags the first values of a point as suspect, if fewer values then fail in all.
func (c *Chain) flagFalseStarts(all []Series) {
	var openings []opening
	for _, series := range all {
		openings = append(openings, openingsOf(series)...)
	}

	var candidates []opening
	var best []outcome
	for i, whole := range c.trySkipping(openings, 0) {
		// Skipping makes at least one value fail, so it can only improve on two or more.
		if whole.failures > 1 {
			candidates = append(candidates, openings[i])
			best = append(best, whole)
		}
	}

	for skip := 1; skip <= maxFalseStart; skip++ {
		for i, other := range c.trySkipping(candidates, skip) {
			if other.valid && other.failures < best[i].failures {
				best[i] = other
			}
		}
	}

	for i, o := range candidates {
		for row, verdict := range best[i].skipped {
			o.rows[row].SetProblem(o.point, verdict.Quality, verdict.Reason)
		}
	}
}

// openingsOf returns an opening for each point that has values to compare.
func openingsOf(series Series) []opening {
	var openings []opening
	for point := range series[0].Source.Points {
		o := openingOf(series, point)
		if len(o.rows) > 1 {
			openings = append(openings, o)
		}
	}
	return openings
}

func openingOf(series Series, point int) opening {
	o := opening{point: point}
	for _, row := range series {
		if row.Values[point].IsZero() {
			continue
		}
		if row.Neighbor && len(o.rows) == 0 {
			o.before = append(o.before, row)
			continue
		}
		o.rows = append(o.rows, row)
		if len(o.rows) == OpeningLength {
			break
		}
	}
	o.before = o.before[max(0, len(o.before)-OpeningLength):]
	return o
}

// canSkip reports whether the first skip values may be left out. Stored values may not, since their verdict is final.
func (o opening) canSkip(skip int) bool {
	return skip < len(o.rows) && !slices.ContainsFunc(o.rows[:skip], func(row Row) bool { return row.Neighbor })
}

// trial is copies of some openings, in the three parts in which they are checked.
type trial struct {
	skip    int
	lead    rowCopies // the preceding neighbors, and the first value that is not skipped
	skipped rowCopies
	rest    rowCopies
}

// trySkipping checks copies of the openings, with the first skip values of each taken out of the series.
func (c *Chain) trySkipping(openings []opening, skip int) []outcome {
	t := trial{skip: skip}
	for _, o := range openings {
		if o.canSkip(skip) {
			t.lead.add(o.before, o.point)
			t.lead.add(o.rows[skip:skip+1], o.point)
			t.skipped.add(o.rows[:skip], o.point)
			t.rest.add(o.rows[skip+1:], o.point)
		}
	}

	run := c.newScratchRun()
	defer run.close()
	run.check(t.lead.sorted(), true)
	run.check(t.skipped.sorted(), false)
	run.check(t.rest.sorted(), true)

	outcomes := make([]outcome, len(openings))
	for i, o := range openings {
		if !run.failed && o.canSkip(skip) {
			outcomes[i] = t.outcomeOf(o)
		}
	}
	return outcomes
}

// outcomeOf gathers the verdicts on one opening, after the trial has been checked.
func (t *trial) outcomeOf(o opening) outcome {
	result := outcome{valid: true}
	for i, row := range o.rows {
		verdict, failed := t.partOf(i).verdict(row, o.point)
		if failed {
			result.failures += weightOf(row)
		}
		if i < t.skip {
			result.skipped = append(result.skipped, verdict)
		}
		if i < t.skip && !failed || i == t.skip && failed {
			result.valid = false
		}
	}
	return result
}

// partOf returns the part that holds an opening's row with this index.
func (t *trial) partOf(row int) *rowCopies {
	switch {
	case row < t.skip:
		return &t.skipped
	case row == t.skip:
		return &t.lead
	}
	return &t.rest
}

func weightOf(row Row) int {
	if row.Neighbor {
		return neighborWeight
	}
	return 1
}

// rowCopies is readings that each hold some of the values of a row.
type rowCopies struct {
	byOriginal map[*sdk.Reading]*sdk.Reading
	readings   []*sdk.Reading
}

// add copies one point of some rows.
func (c *rowCopies) add(rows []Row, point int) {
	if c.byOriginal == nil {
		c.byOriginal = map[*sdk.Reading]*sdk.Reading{}
	}
	for _, row := range rows {
		reading := c.byOriginal[row.Reading]
		if reading == nil {
			reading = blankCopy(row.Reading)
			c.byOriginal[row.Reading] = reading
			c.readings = append(c.readings, reading)
		}
		reading.Values[point] = row.Values[point]
	}
}

func (c *rowCopies) sorted() []*sdk.Reading {
	slices.SortStableFunc(c.readings, func(a, b *sdk.Reading) int { return a.Slot.Compare(b.Slot) })
	return c.readings
}

// verdict returns the problem that a processor has found with a point in the copy of a row.
func (c *rowCopies) verdict(row Row, point int) (problem sdk.Problem, failed bool) {
	for _, p := range c.byOriginal[row.Reading].Problems {
		if p.Point == point && !IsUnchecked(p) {
			return p, true
		}
	}
	return sdk.Problem{}, false
}

// blankCopy returns a reading of the same source and slot, with no values.
func blankCopy(reading *sdk.Reading) *sdk.Reading {
	return &sdk.Reading{Source: reading.Source, Slot: reading.Slot, Values: make([]sdk.Value, len(reading.Values))}
}
