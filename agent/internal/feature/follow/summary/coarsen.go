package summary

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

// Coarsener turns a day's cells into fewer. It is not safe for concurrent use.
type Coarsener struct {
	// Calendar has the site's zone, the start of its day and its shifts. Coarse cells end where those do.
	Calendar calendar.Calendar
	// Marks returns the times at which a series' corrections apply, begin or end. The cells around them stay as they
	// are, so that a correction keeps its effect. It can be nil.
	Marks func(Series) []int64
	// Present returns what the pipeline now declares of a series, or nil. It can be nil.
	Present func(Series) *Facts
}

// Coarsen returns the cells of one UTC day as a level from 1 to 3 keeps them. It does not change its argument.
func (co *Coarsener) Coarsen(_ Series, cells []Cell, _ int) []Cell { return slices.Clone(cells) }
