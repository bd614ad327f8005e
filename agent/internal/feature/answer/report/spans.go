package report

import (
	"math"
	"sort"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
)

// span is a half-open period.
type span = counter.Period

var allTime = span{From: math.MinInt64, To: math.MaxInt64}

func isEmpty(s span) bool { return s.From >= s.To }

func holds(s span, at int64) bool { return s.From <= at && at < s.To }

// overlap returns the time that two spans share, which may be empty.
func overlap(a, b span) span { return span{From: max(a.From, b.From), To: min(a.To, b.To)} }

func overlaps(a, b span) bool { return !isEmpty(overlap(a, b)) }

// hull returns the shortest span that contains both.
func hull(a, b span) span {
	switch {
	case isEmpty(a):
		return b
	case isEmpty(b):
		return a
	}
	return span{From: min(a.From, b.From), To: max(a.To, b.To)}
}

// spans are in order, and do not touch.
type spans []span

// with adds a span that begins no earlier than the last one.
func (l spans) with(s span) spans {
	if last := len(l) - 1; last >= 0 && l[last].To >= s.From {
		l[last].To = max(l[last].To, s.To)
		return l
	}
	return append(l, s)
}

func (l spans) isAllTime() bool { return len(l) == 1 && l[0] == allTime }

// within returns the parts of the list that lie in s.
func (l spans) within(s span) (parts spans) {
	first := sort.Search(len(l), func(i int) bool { return l[i].To > s.From })
	for _, part := range l[first:] {
		if !overlaps(part, s) {
			break
		}
		parts = append(parts, overlap(part, s))
	}
	return parts
}

// intersect returns the time that both lists have.
func (l spans) intersect(other spans) (parts spans) {
	if other.isAllTime() {
		return l
	}
	for _, s := range other {
		parts = append(parts, l.within(s)...)
	}
	return parts
}

// overlaps reports whether any of the list lies in s.
func (l spans) overlaps(s span) bool {
	first := sort.Search(len(l), func(i int) bool { return l[i].To > s.From })
	return first < len(l) && overlaps(l[first], s)
}

// hull returns the span from the start of the first span to the end of the last. The list must not be empty.
func (l spans) hull() span { return span{From: l[0].From, To: l[len(l)-1].To} }
