package flaws

import "slices"

// span is the cells [from, to) of a view.
type span struct{ from, to int }

func (s span) length() int { return s.to - s.from }

func (s span) contains(i int) bool { return i >= s.from && i < s.to }

func (s span) overlaps(other span) bool { return s.within(other).length() > 0 }

// within returns the part of s that lies in another span. Its length is not positive if there is none.
func (s span) within(other span) span {
	return span{from: max(s.from, other.from), to: min(s.to, other.to)}
}

// widened returns s with count more cells on each side.
func (s span) widened(count int) span { return span{from: s.from - count, to: s.to + count} }

// middleHalf returns s without a quarter at each end.
func (s span) middleHalf() span { return s.widened(-s.length() / 4) }

// findSpans returns the longest stretches of s in which every cell passes a test.
func findSpans(s span, passes func(i int) bool) []span {
	var found []span
	for i := s.from; i < s.to; i++ {
		from := i
		for i < s.to && passes(i) {
			i++
		}
		if i > from {
			found = append(found, span{from: from, to: i})
		}
	}
	return found
}

// joinSpans sorts spans, and joins those that have at most maxGap cells between them.
func joinSpans(spans []span, maxGap int) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	joined := spans[:0]
	for _, s := range spans {
		last := len(joined) - 1
		if last >= 0 && s.from <= joined[last].to+maxGap {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}
