package seglog

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// Walk finds the next records of a series, across segments and past what is lost.
type Walk[T any] struct {
	Reader *Reader
	Series catalog.Series
	// Read returns the records that begin at a position. If there are none but the segment may have more further on, it
	// returns a later sequence number as next.
	Read func(catalog.Position) (records []T, next int64, err error)
	// OnSegment, if set, is called with each later segment that the walk enters.
	OnSegment func(id int64)
}

// Next returns a few records at or after from, and the position of the first.
// With no records, that position is the end of the series.
func (w Walk[T]) Next(from catalog.Position) (catalog.Position, []T, error) {
	var later []catalog.Entry
	for {
		records, next, err := w.Read(from)
		if len(records) > 0 || err != nil {
			return from, records, err
		}
		if next > from.Sequence {
			from.Sequence = next
			continue
		}

		if len(later) == 0 {
			later = slices.DeleteFunc(w.Reader.Entries(w.Series), func(e catalog.Entry) bool { return e.ID <= from.Segment })
			if len(later) == 0 {
				return from, nil, nil
			}
			// The writer may have added to this segment just before it began the next, so it is read once more.
			continue
		}
		from = catalog.Position{Segment: later[0].ID}
		later = nil
		if w.OnSegment != nil {
			w.OnSegment(from.Segment)
		}
	}
}
