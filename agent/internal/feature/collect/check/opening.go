package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A check that compares each value with the one before has to trust the first.
// If that is a spike, it passes and its true successors fail. The past can be
// read ahead, so a series is also tried without its first values, which are
// then checked against the one that follows them.

const (
	// OpeningLength is how many values of a series decide whether it starts with a spike.
	OpeningLength = 8
	// maxFalseStart is the most values in such a spike.
	maxFalseStart = 3
)

// opening is the first values of one point in a series.
type opening struct {
	point  int
	before []Row // neighbors that precede them
	rows   []Row
}

// outcome is what the processors made of an opening.
type outcome struct {
	// flagged counts the values that failed. A neighbor counts twice, since a stored value is the better witness.
	flagged int
	// skipped is the verdicts on the values that were left out.
	skipped []sdk.Problem
	// valid says that those all failed, against a value that passed.
	valid bool
}

// flagFalseStarts flags the first values of a point if fewer values fail that way.
func (c *Chain) flagFalseStarts(all []Series) {
	var openings []opening
	for _, series := range all {
		openings = append(openings, openingsOf(series)...)
	}
	var doubtful []opening
	var best []outcome
	for i, plain := range c.try(openings, 0) {
		// Any other way flags at least one value.
		if plain.flagged > 1 {
			doubtful = append(doubtful, openings[i])
			best = append(best, plain)
		}
	}
	for skip := 1; skip <= maxFalseStart; skip++ {
		for i, other := range c.try(doubtful, skip) {
			if other.valid && other.flagged < best[i].flagged {
				best[i] = other
			}
		}
	}
	for i, o := range doubtful {
		for n, p := range best[i].skipped {
			o.rows[n].SetProblem(o.point, p.Quality, p.Reason)
		}
	}
}

// openingsOf returns an opening for each point that has values to compare.
func openingsOf(series Series) []opening {
	var openings []opening
	for point := range series[0].Source.Points {
		o := opening{point: point}
		for _, row := range series {
			switch {
			case row.Values[point].IsZero():
			case row.Neighbor && len(o.rows) == 0:
				o.before = append(o.before, row)
			default:
				o.rows = append(o.rows, row)
			}
			if len(o.rows) == OpeningLength {
				break
			}
		}
		if len(o.rows) > 1 {
			o.before = o.before[max(0, len(o.before)-OpeningLength):]
			openings = append(openings, o)
		}
	}
	return openings
}

// canSkip reports whether the first values may be left out. Stored ones have had their verdict.
func (o opening) canSkip(skip int) bool {
	return skip < len(o.rows) && !slices.ContainsFunc(o.rows[:skip], func(row Row) bool { return row.Neighbor })
}

// try checks copies of the openings, with the first skip values of each taken out of the series.
func (c *Chain) try(openings []opening, skip int) []outcome {
	var lead, skipped, rest copies
	for _, o := range openings {
		if o.canSkip(skip) {
			lead.add(o.before, o.point)
			lead.add(o.rows[skip:skip+1], o.point)
			skipped.add(o.rows[:skip], o.point)
			rest.add(o.rows[skip+1:], o.point)
		}
	}
	run := c.newScratchRun()
	defer run.close()
	run.check(lead.inOrder(), true)
	run.check(skipped.inOrder(), false)
	run.check(rest.inOrder(), true)

	outcomes := make([]outcome, len(openings))
	for i, o := range openings {
		if run.failed || !o.canSkip(skip) {
			continue
		}
		out := outcome{valid: true}
		for n, row := range o.rows {
			part := &rest
			if n < skip {
				part = &skipped
			} else if n == skip {
				part = &lead
			}
			verdict, failed := part.verdict(row, o.point)
			if failed && row.Neighbor {
				out.flagged += 2
			} else if failed {
				out.flagged++
			}
			if n < skip {
				out.skipped = append(out.skipped, verdict)
			}
			if n < skip && !failed || n == skip && failed {
				out.valid = false
			}
		}
		outcomes[i] = out
	}
	return outcomes
}

// copies is readings that each hold some of the values of a row.
type copies struct {
	byRow map[*sdk.Reading]*sdk.Reading
	list  []*sdk.Reading
}

func (c *copies) add(rows []Row, point int) {
	if c.byRow == nil {
		c.byRow = map[*sdk.Reading]*sdk.Reading{}
	}
	for _, row := range rows {
		r := c.byRow[row.Reading]
		if r == nil {
			r = &sdk.Reading{Source: row.Source, Slot: row.Slot, Values: make([]sdk.Value, len(row.Values))}
			c.byRow[row.Reading] = r
			c.list = append(c.list, r)
		}
		r.Values[point] = row.Values[point]
	}
}

func (c *copies) inOrder() []*sdk.Reading {
	slices.SortStableFunc(c.list, func(a, b *sdk.Reading) int { return a.Slot.Compare(b.Slot) })
	return c.list
}

// verdict returns the problem that a processor has found with a point in the copy of a row.
func (c *copies) verdict(row Row, point int) (problem sdk.Problem, failed bool) {
	for _, p := range c.byRow[row.Reading].Problems {
		if p.Point == point && !IsUnchecked(p) {
			return p, true
		}
	}
	return sdk.Problem{}, false
}
