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

// hull returns the shortest span that holds both.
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
func (list spans) with(s span) spans {
	if last := len(list) - 1; last >= 0 && list[last].To >= s.From {
		list[last].To = max(list[last].To, s.To)
		return list
	}
	return append(list, s)
}

func (list spans) isAllTime() bool { return len(list) == 1 && list[0] == allTime }

// within returns the parts of the list that lie in s.
func (list spans) within(s span) (parts spans) {
	first := sort.Search(len(list), func(i int) bool { return list[i].To > s.From })
	for _, own := range list[first:] {
		if !overlaps(own, s) {
			break
		}
		parts = append(parts, overlap(own, s))
	}
	return parts
}

// intersect returns the time that both lists have.
func (list spans) intersect(other spans) (parts spans) {
	if other.isAllTime() {
		return list
	}
	for _, s := range other {
		parts = append(parts, list.within(s)...)
	}
	return parts
}

func (list spans) reach(s span) bool {
	first := sort.Search(len(list), func(i int) bool { return list[i].To > s.From })
	return first < len(list) && overlaps(list[first], s)
}

// hull must not be called on an empty list.
func (list spans) hull() span { return span{From: list[0].From, To: list[len(list)-1].To} }
