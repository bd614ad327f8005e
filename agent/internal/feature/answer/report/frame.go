package report

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

// Times are Unix nanoseconds, as in the summaries.
const (
	quarter = summary.Quarter
	day     = summary.Day
)

func ceil(t, step int64) int64 { return summary.Floor(t+step-1, step) }

// frame is the time that a report is about. All its ends are on quarter hours.
type frame struct {
	asked span
	// whole is what was asked for, with the data's own ends where one was left open.
	whole            span
	openFrom, openTo bool
	// values is the part of asked in which the meters have readings, or had some that are lost.
	values span
	// active is the time in which a sum has rows. It goes on after the readings if that was
	// asked for, so that a group of meters that have all died shows as unknown.
	active span
}

func newFrame(q Request, meters []*realMeter) frame {
	var readings span
	for _, m := range meters {
		if m.hasReadings() {
			readings = hull(readings, span{From: summary.Floor(m.first, quarter), To: ceil(m.last+1, quarter)})
		}
		if !isEmpty(m.lost) {
			readings = hull(readings, span{From: summary.Floor(m.lost.From, quarter), To: ceil(m.lost.To, quarter)})
		}
	}

	now := summary.Floor(q.Now.UnixNano(), quarter)
	f := frame{asked: q.period(), openFrom: q.isOpenFrom(), openTo: q.isOpenTo(), active: readings}
	f.values = overlap(readings, f.asked)
	if !f.openTo && !isEmpty(readings) {
		f.active.To = max(readings.To, now)
	}
	f.whole = f.closeOpenEnds(now)
	return f
}

// closeOpenEnds returns what was asked for, with the ends of the values in place of open ones.
// With no values, a period with an open end is empty.
func (f frame) closeOpenEnds(now int64) span {
	whole := f.asked
	if !isEmpty(f.values) {
		if f.openFrom {
			whole.From = f.values.From
		}
		if f.openTo {
			whole.To = f.values.To
		}
		return whole
	}

	switch {
	case f.openFrom && f.openTo:
		whole = span{From: now, To: now}
	case f.openFrom:
		whole.From = whole.To
	case f.openTo:
		whole.To = whole.From
	}
	return whole
}

// minRows returns a lower bound on the periods that the readings span, so that a
// report which is far too long can be refused before time is cut.
func (f frame) minRows(period calendar.Period) int64 {
	if isEmpty(f.values) {
		return 0
	}
	return f.values.To/maxRowLength(period) - f.values.From/maxRowLength(period) - 1
}

// maxRowLength returns a length that no row of a period exceeds. For the whole period it is a year, within which every
// tariff applies at some time.
func maxRowLength(period calendar.Period) int64 {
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
		return 33 * day // The time between two shifts is a row too.
	default:
		return 368 * day
	}
}

// spanToCut returns the time that can have rows of a period.
func (f frame) spanToCut(period calendar.Period) span {
	if isEmpty(f.active) || !overlaps(f.active, f.asked) {
		return span{}
	}
	near := span{From: f.active.From - maxRowLength(period), To: f.active.To + maxRowLength(period)}
	if period == "" {
		return overlap(near, f.whole)
	}
	return overlap(near, f.asked)
}
