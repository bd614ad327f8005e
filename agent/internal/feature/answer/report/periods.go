package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// Beyond these, nanoseconds overflow when they are widened.
var (
	earliestTime = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)
	latestTime   = time.Date(2190, 1, 1, 0, 0, 0, 0, time.UTC)
)

func (q Request) isOpenFrom() bool { return !q.From.After(earliestTime) }

func (q Request) isOpenTo() bool { return q.To.IsZero() || !q.To.Before(latestTime) }

// Times are Unix nanoseconds, as in the summaries.
const (
	quarter = summary.Quarter
	day     = summary.Day
)

func ceil(t, step int64) int64 { return summary.Floor(t+step-1, step) }

// period returns what was asked for, widened to quarter hours.
func (q Request) period() span {
	period := span{From: earliestTime.UnixNano(), To: latestTime.UnixNano()}
	if !q.isOpenFrom() {
		period.From = summary.Floor(min(q.From.UnixNano(), period.To), quarter)
	}
	if !q.isOpenTo() {
		period.To = ceil(q.To.UnixNano(), quarter)
	}
	return period
}

// frame is the time that a report is about. All its ends are on quarter hours.
type frame struct {
	asked span
	// whole is what was asked for, with the data's own ends where one was left open.
	whole            span
	openFrom, openTo bool
	// values is the part of asked in which the meters have readings.
	values span
	// active is the time in which a sum has rows. It goes on after the readings if that was
	// asked for, so that a group of meters that have all died shows as unknown.
	active span
}

func newFrame(q Request, meters []*realMeter) frame {
	f := frame{asked: q.period(), openFrom: q.isOpenFrom(), openTo: q.isOpenTo()}
	var readings span
	for _, m := range meters {
		if m.hasReadings() {
			readings = hull(readings, span{From: summary.Floor(m.first, quarter), To: ceil(m.last+1, quarter)})
		}
	}
	f.values = overlap(readings, f.asked)
	f.active = readings
	if !f.openTo && !isEmpty(readings) {
		f.active.To = max(readings.To, summary.Floor(q.Now.UnixNano(), quarter))
	}

	now := summary.Floor(q.Now.UnixNano(), quarter)
	f.whole = f.asked
	switch {
	case !isEmpty(f.values) && f.openFrom && f.openTo:
		f.whole = f.values
	case !isEmpty(f.values) && f.openFrom:
		f.whole.From = f.values.From
	case !isEmpty(f.values) && f.openTo:
		f.whole.To = f.values.To
	case f.openFrom && f.openTo:
		f.whole = span{From: now, To: now}
	case f.openFrom:
		f.whole.From = f.whole.To
	case f.openTo:
		f.whole.To = f.whole.From
	}
	return f
}

// fewestRows returns a lower bound on the periods that the readings span, so that a
// report which is far too long can be refused before time is cut.
func (f frame) fewestRows(period calendar.Period) int64 {
	if isEmpty(f.values) {
		return 0
	}
	return f.values.To/longest(period) - f.values.From/longest(period) - 1
}

// longest returns a length that no row of a period exceeds. For the whole period it is a
// year, in which every tariff has its turn.
func longest(period calendar.Period) int64 {
	switch period {
	case calendar.Quarter:
		return quarter
	case calendar.Hour:
		return 8 * quarter
	case calendar.Day:
		return 3 * day
	case calendar.Week:
		return 9 * day
	case calendar.Shift, calendar.Month:
		return 33 * day // the time between two shifts is a row too
	case calendar.Year:
	}
	return 368 * day
}

// toCut returns the time that can have rows of a period.
func (f frame) toCut(period calendar.Period) span {
	if isEmpty(f.active) || !overlaps(f.active, f.asked) {
		return span{}
	}
	near := span{From: f.active.From - longest(period), To: f.active.To + longest(period)}
	if period == "" {
		return overlap(near, f.whole)
	}
	return overlap(near, f.asked)
}

// pricing is the windows that price some series. Series that are priced alike share one.
type pricing struct {
	windows []tariff.Window
}

func (r *reporter) pricingOf(series Series) (*pricing, error) {
	if r.Windows == nil || !r.By.Tariff && !r.Full {
		return nil, nil
	}
	if p := r.pricedAs[series]; p != nil {
		return p, nil
	}
	windows, err := r.Windows(series, r.earlierNames[series.Key()])
	if err != nil {
		return nil, err
	}
	var key strings.Builder
	for _, w := range windows {
		price := priceKey(w.Price)
		w.Price = nil
		fmt.Fprintf(&key, "%#v %d;", w, price)
	}
	p := r.pricings[key.String()]
	if p == nil {
		p = &pricing{windows}
		r.pricings[key.String()] = p
	}
	r.pricedAs[series] = p
	return p, nil
}

// priceKey is equal for equal prices, and differs from every price's if there is none.
func priceKey(price *float64) uint64 {
	if price == nil {
		return math.Float64bits(math.NaN())
	}
	return math.Float64bits(*price)
}

// grid is the frame's time, divided into rows. It is made once for all series.
type grid struct {
	rows []calendar.Row
	// times has the time of each row, which has breaks if it is one shift's or one tariff's.
	times []spans
	// judged is the time in which a counter's lack of values makes a row partial.
	judged span
}

type gridKey struct {
	by      calendar.By
	pricing *pricing
}

func (r *reporter) gridOf(by calendar.By, p *pricing) *grid {
	var windows []tariff.Window
	if !by.Tariff {
		p = nil
	}
	if p != nil {
		windows = p.windows
	}
	if c := r.grids[gridKey{by, p}]; c != nil {
		return c
	}
	c := &grid{judged: allTime}
	r.grids[gridKey{by, p}] = c
	period := r.frame.toCut(by.Period)
	if isEmpty(period) {
		return c
	}
	var parts []calendar.Part
	c.rows, parts = r.Calendar.Cut(period.From, period.To, by, windows)
	c.times = make([]spans, len(c.rows))
	for _, part := range parts {
		c.times[part.Row] = c.times[part.Row].with(span{From: part.From, To: part.To})
	}
	if by.Period == "" {
		c.standForWhole(period, r.frame)
	}
	return c
}

// standForWhole makes the rows stand for all of the report's period, of which only a part was cut.
func (c *grid) standForWhole(period span, f frame) {
	for i := range c.rows {
		if c.rows[i].From == period.From {
			c.rows[i].From = f.whole.From
		}
		if c.rows[i].To == period.To {
			c.rows[i].To = f.whole.To
		}
	}
	// An open end is the values' own, widened to a quarter hour, and so lacks nothing.
	if f.openFrom {
		c.judged.From = f.whole.From + quarter
	}
	if f.openTo {
		c.judged.To = f.whole.To - quarter
	}
}

// rowKey is equal for the rows of different grids that stand for the same period, shift and price.
type rowKey struct {
	period        span
	shift, tariff string
	price         uint64
}

func keyOfRow(row calendar.Row) rowKey {
	return rowKey{span{From: row.From, To: row.To}, row.Shift, row.Tariff, priceKey(row.Price)}
}
