package correction

import (
	"cmp"
	"slices"
)

// List holds corrections, undone ones too, in the order in which they were recorded.
type List []Correction

// With joins two lists, such as those of two members of a fleet. It has each
// correction once, and as undone if either list says so.
func (l List) With(other List) List {
	joined := make(List, 0, len(l)+len(other))
	places := map[string]int{}
	for _, c := range slices.Concat(l, other) {
		place, known := places[c.ID]
		if !known || c.ID == "" {
			places[c.ID] = len(joined)
			joined = append(joined, c)
			continue
		}
		undone := firstUndoing(joined[place].Undone, c.Undone)
		if joined[place].Kind == "" {
			joined[place] = c
		}
		joined[place].Undone = undone
	}
	slices.SortStableFunc(joined, func(a, b Correction) int {
		return cmp.Or(a.Recorded.Compare(b.Recorded), cmp.Compare(a.ID, b.ID))
	})
	return joined
}

func firstUndoing(a, b *Undoing) *Undoing {
	if a == nil || b != nil && b.Recorded.Before(a.Recorded) {
		return b
	}
	return a
}

// Standing returns the corrections that are not undone.
func (l List) Standing() List {
	return slices.DeleteFunc(l.With(nil), func(c Correction) bool { return c.Undone != nil })
}

// Find returns the correction with an id.
func (l List) Find(id string) (Correction, bool) {
	i := slices.IndexFunc(l, func(c Correction) bool { return c.ID == id })
	if i < 0 {
		return Correction{}, false
	}
	return l[i], true
}
