package catalog

import (
	"cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Series is one of the store's sequences of records, each with its own positions.
type Series int

// The series. Their numbers are stored.
const (
	Readings Series = iota // and outages
	Events
	Blocks

	// SeriesCount is the number of series.
	SeriesCount
)

// SeriesOf returns the series that holds a kind of record.
func SeriesOf(kind sdk.Kind) Series {
	switch kind {
	case sdk.KindEvent:
		return Events
	case sdk.KindBlock:
		return Blocks
	default:
		return Readings
	}
}

// Dir returns the subfolder that has the series' segments. Events have no segments.
func (s Series) Dir() string {
	if s == Blocks {
		return datadir.StreamsDir
	}
	return datadir.ReadingsDir
}

// Position is the place of a record in its series. It is never used for another record.
type Position struct {
	Segment  int64 `json:"segment"`
	Sequence int64 `json:"sequence"`
}

// Positions is a position in each series.
type Positions [SeriesCount]Position

// Compare orders positions as their records were stored.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Segment, other.Segment), cmp.Compare(p.Sequence, other.Sequence))
}

// Before reports whether p comes before other.
func (p Position) Before(other Position) bool { return p.Compare(other) < 0 }

// Add returns the position n records later in the same segment.
func (p Position) Add(n int) Position {
	return Position{Segment: p.Segment, Sequence: p.Sequence + int64(n)}
}

// Later returns the later of two positions.
func Later(a, b Position) Position {
	if a.Before(b) {
		return b
	}
	return a
}
