package inspection

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// pairingNeighbours is how many flaws on each side can be a flaw's partner, however wide the tolerance.
const pairingNeighbours = 8

// pairFlaws pairs the flaws of two sorted lists, the nearest first. It returns the partner of each that has one.
func pairFlaws(before, after []*Flaw, tolerance float64) map[*Flaw]*Flaw {
	pairs := possiblePairs(before, after, tolerance)
	pairs = append(pairs, possiblePairs(after, before, tolerance)...)
	slices.SortStableFunc(pairs, func(a, b flawPair) int { return cmp.Compare(a.distance, b.distance) })

	partners := map[*Flaw]*Flaw{}
	for _, pair := range pairs {
		if partners[pair.a] == nil && partners[pair.b] == nil {
			partners[pair.a] = pair.b
			partners[pair.b] = pair.a
		}
	}
	return partners
}

// flawPair is two flaws of different runs that can be the same.
type flawPair struct {
	a, b     *Flaw
	distance float64
}

// possiblePairs pairs each of flaws with all the others of its class that lie within tolerance, or within its width.
func possiblePairs(flaws, others []*Flaw, tolerance float64) []flawPair {
	var pairs []flawPair
	groups := groupFlaws(others)
	for _, f := range flaws {
		group := groups[f.class()]
		at := sort.Search(len(group), func(i int) bool { return group[i].Position >= f.Position })
		for _, other := range group[max(at-pairingNeighbours, 0):min(at+pairingNeighbours, len(group))] {
			distance := math.Abs(f.Position - other.Position)
			if distance <= max(tolerance, f.Width/2) {
				pairs = append(pairs, flawPair{a: f, b: other, distance: distance})
			}
		}
	}
	return pairs
}

// flawClass is what two flaws must share to be one.
type flawClass struct{ kind, channel string }

func (f *Flaw) class() flawClass { return flawClass{kind: f.Kind, channel: f.Channel} }

func groupFlaws(flaws []*Flaw) map[flawClass][]*Flaw {
	groups := map[flawClass][]*Flaw{}
	for _, f := range flaws {
		groups[f.class()] = append(groups[f.class()], f)
	}
	return groups
}
