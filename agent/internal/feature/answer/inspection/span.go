package inspection

// span is an interval of travel or of positions. Its end can be infinite.
type span struct{ from, to float64 }

// spanBetween returns the span between two ends, whichever is the lower.
func spanBetween(a, b float64) span { return span{from: min(a, b), to: max(a, b)} }

// within returns the part of s that lies in another span. Its length is not positive if there is none.
func (s span) within(other span) span {
	return span{from: max(s.from, other.from), to: min(s.to, other.to)}
}

func (s span) length() float64 { return s.to - s.from }

func (s span) middle() float64 { return (s.from + s.to) / 2 }

func totalLength(spans []span) float64 {
	var total float64
	for _, s := range spans {
		total += s.to - s.from
	}
	return total
}

// subtractSpans returns the parts of whole that lie outside gaps, which is sorted.
func subtractSpans(whole span, gaps []span) []span {
	var pieces []span
	for _, gap := range gaps {
		if end := min(gap.from, whole.to); end > whole.from {
			pieces = append(pieces, span{from: whole.from, to: end})
		}
		whole.from = max(whole.from, gap.to)
	}
	if whole.to > whole.from {
		pieces = append(pieces, whole)
	}
	return pieces
}
