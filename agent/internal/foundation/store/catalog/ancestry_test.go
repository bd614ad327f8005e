package catalog

import (
	"math"
	"testing"
)

func TestEachPositionHasTheGenerationThatStoredIt(t *testing.T) {
	var a Ancestry
	a.Begin(Position{1, 10}, 1000)
	a.Begin(Position{1, 20}, 2000)
	a.Begin(Position{1, 20}, 3000) // nothing was stored in between
	a.Begin(Position{2, 5}, 7)     // the clock was not set

	cases := []struct {
		at, until  Position
		generation int64
	}{
		{Position{1, 9}, Position{1, 10}, 0},
		{Position{1, 10}, Position{1, 20}, 1000},
		{Position{1, 19}, Position{1, 20}, 1000},
		{Position{2, 0}, Position{2, 5}, 3000},
		{Position{2, 5}, Position{Segment: math.MaxInt64}, 3001},
	}
	for _, c := range cases {
		lineage, until := a.LineageAt(c.at)
		if lineage.Generation != c.generation || until != c.until || (lineage.StoreID == "") != (c.generation == 0) {
			t.Errorf("%v has %+v until %v, want %d until %v", c.at, lineage, until, c.generation, c.until)
		}
	}

	id := a.ID
	for segment := range int64(2 * maxGenerations) {
		a.Begin(Position{Segment: 3 + segment}, 0)
	}
	if len(a.Generations) != maxGenerations || a.ID != id {
		t.Errorf("there are %d generations, and the id %s has become %s", len(a.Generations), id, a.ID)
	}
}
