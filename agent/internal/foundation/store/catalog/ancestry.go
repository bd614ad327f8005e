package catalog

import (
	"crypto/rand"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxGenerations bounds the catalog. Readings from before the oldest generation have no lineage.
	maxGenerations = 100
	// ancestryIDLength is short, because a database keeps the id with each value.
	ancestryIDLength = 8
)

// Ancestry lets an output's database tell the readings of a restored store from those that the store sent before the
// restore. A backup copies it with the catalog. Every opening of the store begins a generation, since a store cannot
// detect that it is a restored copy.
type Ancestry struct {
	ID          string       `json:"id"`
	Generations []Generation `json:"generations"` // oldest first
}

// Generation is the readings that were stored from one opening to the next.
type Generation struct {
	// Number is the time of the opening in Unix milliseconds. A counter would
	// repeat itself after a restore, as revisions do.
	Number int64    `json:"number"`
	From   Position `json:"from"`
}

// Begin adds a generation, which is the highest even if the clock has stepped back.
func (a *Ancestry) Begin(from Position, nowMillis int64) {
	if a.ID == "" {
		a.ID = rand.Text()[:ancestryIDLength]
	}
	next := Generation{Number: max(nowMillis, 1), From: from}
	var kept []Generation
	for _, generation := range a.Generations {
		next.Number = max(next.Number, generation.Number+1)
		if generation.From.Before(from) { // A generation that begins at from or later has no readings, and is dropped.
			kept = append(kept, generation)
		}
	}
	kept = append(kept, next)
	a.Generations = kept[max(0, len(kept)-maxGenerations):]
}

// LineageAt returns the lineage of the readings from a position on, and where the next one begins.
func (a *Ancestry) LineageAt(at Position) (lineage sdk.Lineage, until Position) {
	until = Position{Segment: math.MaxInt64}
	for _, generation := range slices.Backward(a.Generations) {
		if !at.Before(generation.From) {
			return sdk.Lineage{StoreID: a.ID, Generation: generation.Number}, until
		}
		until = generation.From
	}
	return sdk.Lineage{}, until
}

// GenerationOf returns the number of the generation that began a segment of readings, or 0 if that is not known.
func (a *Ancestry) GenerationOf(segment int64) int64 {
	for _, generation := range slices.Backward(a.Generations) {
		if generation.From.Segment < segment {
			return generation.Number
		}
	}
	return 0
}
