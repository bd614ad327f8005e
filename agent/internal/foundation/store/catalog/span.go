package catalog

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Span is a closed range of slots, in Unix nanoseconds.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// NoSlots is the empty span. Joining it to another span changes nothing.
var NoSlots = Span{First: math.MaxInt64, Last: math.MinInt64}

// Empty reports whether the span has no slots.
func (s Span) Empty() bool { return s.First > s.Last }

// Join returns the smallest span that covers both.
func (s Span) Join(other Span) Span {
	return Span{First: min(s.First, other.First), Last: max(s.Last, other.Last)}
}

// Overlaps reports whether the spans have a slot in common.
func (s Span) Overlaps(other Span) bool { return max(s.First, other.First) <= min(s.Last, other.Last) }

// Reaches reports whether the span reaches into [from, to).
func (s Span) Reaches(from, to time.Time) bool {
	return s.Last >= from.UnixNano() && s.First < to.UnixNano()
}

// Period returns the span as a half-open period.
func (s Span) Period() (from, to time.Time) {
	return time.Unix(0, s.First).UTC(), time.Unix(0, s.Last+1).UTC()
}

func sortSpans(spans []Span) {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
}
