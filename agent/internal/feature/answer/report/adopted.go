package report

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// To replace a value that another store has, a store adopts the whole quarter hour. Its cells of that quarter hour then
// take the place of the other stores'.

// addAdoptions gives a store's excerpts the adoptions of the quarter hours that they reach.
func addAdoptions(reader *store.Reader, excerpts []Excerpt) error {
	var all span
	for _, x := range excerpts {
		all = hull(all, x.reach())
	}
	adoptions, err := revise.LoadAdoptions(reader, all.From, all.To)
	for i := range excerpts {
		excerpts[i].Adopted = adoptions[excerpts[i].Key()]
	}
	return err
}

// withAdoptions adds to a request the adoptions of the reader's store and of the others.
func (q Request) withAdoptions(reader *store.Reader) (Request, error) {
	if len(q.Others) == 0 {
		return q, nil
	}
	var shared span
	for _, x := range q.Others {
		shared = hull(shared, x.reach())
	}
	own, err := revise.LoadAdoptions(reader, shared.From, shared.To)
	if err != nil {
		return Request{}, err
	}
	if len(own) == 0 && !slices.ContainsFunc(q.Others, func(x Excerpt) bool { return len(x.Adopted) > 0 }) {
		return q, nil
	}

	q.adoptions = map[Series][]revise.Adoptions{}
	for _, x := range q.Others {
		if q.adoptions[x.Series] == nil {
			q.adoptions[x.Series] = []revise.Adoptions{own[x.Key()]}
		}
		q.adoptions[x.Series] = append(q.adoptions[x.Series], x.Adopted)
	}
	return q, nil
}

// markAdopted tells a store's cells when their quarter hours were adopted.
func markAdopted(cells []summary.Cell, adoptions revise.Adoptions) {
	for i := range cells {
		cells[i].Adopted = adoptions[summary.Floor(cells[i].First, quarter)]
	}
}

// subtractCells returns the parts of some cells that lie outside all of the others.
func subtractCells(cells, others []summary.Cell) []summary.Cell {
	for _, other := range others {
		var left []summary.Cell
		for _, c := range cells {
			if before, ok := shareWithin(c, math.MinInt64, other.First); ok {
				left = append(left, before)
			}
			if after, ok := shareWithin(c, other.Last()+1, math.MaxInt64); ok {
				left = append(left, after)
			}
		}
		cells = left
	}
	return cells
}

// shareWithin is [partWithin] for any cell. Where the values of the part are not known, it estimates their sum.
func shareWithin(c summary.Cell, from, to int64) (summary.Cell, bool) {
	part, ok := partWithin(c, from, to)
	if ok && part.Count < c.Count && c.Samples == nil && c.Min != c.Max {
		part.Sum = c.Sum * float64(part.Good()) / float64(c.Good())
		part.Apportioned = true
	}
	return part, ok
}
