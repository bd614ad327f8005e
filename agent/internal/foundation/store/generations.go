package store

import (
	"crypto/rand"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxGenerations bounds the catalog. Readings from before the oldest one have no lineage.
const maxGenerations = 100

// ancestry lets a database tell what a restored store says from what the store
// said before the restore. A backup copies it with the catalog. Each opening
// begins a generation, since a store cannot tell that it is a copy.
type ancestry struct {
	// ID is short, because a database keeps it with each value.
	ID          string       `json:"id"`
	Generations []generation `json:"generations"` // oldest first
}

// generation is the readings that were stored from one opening to the next.
type generation struct {
	// Number is the time of the opening in Unix milliseconds. A counter would
	// repeat itself after a restore, as revisions do.
	Number int64    `json:"number"`
	From   Position `json:"from"`
}

// begin adds a generation, which is the highest even if the clock has stepped back.
func (a *ancestry) begin(from Position, nowMillis int64) {
	if a.ID == "" {
		a.ID = rand.Text()[:8]
	}
	next := generation{Number: max(nowMillis, 1), From: from}
	var kept []generation
	for _, g := range a.Generations {
		next.Number = max(next.Number, g.Number+1)
		if g.From.Compare(from) < 0 { // the others have no readings
			kept = append(kept, g)
		}
	}
	kept = append(kept, next)
	a.Generations = kept[max(0, len(kept)-maxGenerations):]
}

func (a *ancestry) lineageAt(at Position) (lineage sdk.Lineage, until Position) {
	until = Position{Segment: math.MaxInt64}
	for _, g := range slices.Backward(a.Generations) {
		if g.From.Compare(at) <= 0 {
			return sdk.Lineage{StoreID: a.ID, Generation: g.Number}, until
		}
		until = g.From
	}
	return sdk.Lineage{}, until
}

func (s *Store) beginGeneration() error {
	s.inCatalog(func(c *catalog) { c.Ancestry.begin(s.end, s.clock.Now().UnixMilli()) })
	return s.withRoom(func() error { return s.changeCatalog(func(*catalog) {}) })
}

// LineageAt returns the lineage of the readings from a position on, and where the next one begins.
func (s *Store) LineageAt(at Position) (lineage sdk.Lineage, until Position) {
	s.inCatalog(func(c *catalog) { lineage, until = c.Ancestry.lineageAt(at) })
	return lineage, until
}

// Lineage returns the lineage of what the store says today.
func (s *Store) Lineage() sdk.Lineage {
	lineage, _ := s.LineageAt(Position{Segment: math.MaxInt64})
	return lineage
}
