package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/clock"
)

// measured is a history with its schedules.
type measured struct {
	history
	paces []pace
	// Slots before horizon are due.
	horizon int64
	// A counter's row that reaches beyond its values is short of consumption, if it does so within [from, to).
	from, to int64
}

// pace is a schedule, which holds until the next one's first slot. The earliest also holds for all time before.
type pace struct{ first, interval int64 }

// prepare derives the rest from the cells. The series' last reading is at last.
func (h *measured) prepare(last, now int64) {
	h.paces = h.paces[:0]
	var p pace
	var next int64 // the slot after the last cell, which spares most cells a division
	for i := range h.cells {
		c := &h.cells[i]
		if c.interval != p.interval || c.first != next && (c.first-p.first)%p.interval != 0 {
			p = pace{c.first, c.interval}
			h.paces = append(h.paces, p)
		}
		next = c.last() + c.interval
	}
	h.from, h.to = math.MinInt64, math.MaxInt64
	h.horizon = max(last+1, now-p.interval) // the present slot may still be answered
}

// tally gathers a row from its parts.
type tally struct {
	good, expected int64
	min, max, sum  float64
	consumption    *decimal.Decimal
	estimated      bool
	short          bool // some of its time is before the counter's first value, or after its last
	inGoodSlot     bool
}

func (h *measured) add(t *tally, p part) {
	i, _ := slices.BinarySearchFunc(h.cells, p.from, func(c cell, at int64) int { return cmp.Compare(c.first, at) })
	t.inGoodSlot = t.inGoodSlot || i > 0 && h.cells[i-1].last()+h.cells[i-1].interval > p.from
	for ; i < len(h.cells) && h.cells[i].first < p.to; i++ {
		c := &h.cells[i]
		if t.good == 0 {
			t.min, t.max = c.min, c.max
		}
		t.good, t.min, t.max, t.sum = t.good+c.count, min(t.min, c.min), max(t.max, c.max), t.sum+c.sum
		t.estimated = t.estimated || c.apportioned
	}
	for i, pace := range h.paces {
		from, to := p.from, min(p.to, h.horizon)
		if i > 0 {
			from = max(from, pace.first)
		}
		if i+1 < len(h.paces) {
			to = min(to, h.paces[i+1].first)
		}
		if from < to {
			schedule := clock.Schedule{Interval: time.Duration(pace.interval), Offset: time.Duration(pace.first)}
			t.expected += schedule.Count(time.Unix(0, from), time.Unix(0, to))
		}
	}
	if _, _, ok := h.curve.Span(); ok {
		h.addConsumption(t, p)
	}
}

// addConsumption takes the difference of the totals at the part's ends. A total
// depends only on its time, so rows add up however time is cut.
func (h *measured) addConsumption(t *tally, p part) {
	t.short = t.short || h.reachesBeyond(p)
	use := h.curve.Use(p.from, p.to)
	if use.Consumption != nil {
		t.consumption = new(cmp.Or(t.consumption, &decimal.Zero).Add(*use.Consumption))
	}
	t.estimated = t.estimated || use.Estimated
}

// reachesBeyond reports whether the part has time whose consumption is unknown,
// other than the time since the last slot that is due.
func (h *measured) reachesBeyond(p part) bool {
	from, to, last := max(p.from, h.from), min(p.to, h.to), &h.cells[len(h.cells)-1]
	first, _, _ := h.curve.Span()
	return from < min(to, first) || max(from, last.last()) < min(to, h.horizon) && last.last()+last.interval < h.horizon
}

// fill puts the figures in a row.
func (t *tally) fill(r *Row) {
	r.Good, r.Expected = t.good, max(t.good, t.expected)
	r.Consumption, r.Estimated = t.consumption, t.estimated || t.short && t.consumption != nil
	switch {
	case r.Expected > 0:
		r.Completeness = float64(r.Good) / float64(r.Expected)
	case t.inGoodSlot: // the row is shorter than the interval
		r.Completeness = 1
	}
	if !r.Counter && t.good > 0 {
		// The last digits of a sum of floats are noise.
		mean, _ := strconv.ParseFloat(strconv.FormatFloat(t.sum/float64(t.good), 'g', 10, 64), 64)
		r.Min, r.Mean, r.Max = new(t.min), new(min(t.max, max(t.min, mean))), new(t.max)
	}
	if r.Consumption != nil && r.Price != nil {
		r.Cost = new(r.Consumption.Mul(exact(*r.Price)))
	}
}
