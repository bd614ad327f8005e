package inspection

import "slices"

// rankingSize is how many places are kept for each probe.
const rankingSize = 3

// ranking keeps the items with the highest scores, the highest first.
type ranking[T any] struct {
	items  []T
	scores []float64
}

func (r *ranking[T]) offer(item T, score float64) {
	at := len(r.scores)
	for at > 0 && score > r.scores[at-1] {
		at--
	}
	if at == rankingSize {
		return
	}
	size := min(len(r.items)+1, rankingSize)
	r.items = slices.Insert(r.items, at, item)[:size]
	r.scores = slices.Insert(r.scores, at, score)[:size]
}

// pickEvenly returns up to count items, evenly spread from the first to the last.
func pickEvenly[T any](items []T, count int) []T {
	if len(items) <= count {
		return items
	}
	picked := make([]T, count)
	for i := range picked {
		picked[i] = items[i*(len(items)-1)/(count-1)]
	}
	return picked
}
