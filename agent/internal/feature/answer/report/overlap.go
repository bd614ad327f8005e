package report

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/dustin/go-humanize/english"
)

// shares says by what factor a sum takes each meter's own figure.
type shares map[*realMeter]*big.Rat

func (s shares) add(weights ...weight) {
	for _, w := range weights {
		if before := s[w.meter]; before != nil {
			w.factor = new(big.Rat).Add(before, w.factor)
		}
		s[w.meter] = w.factor
	}
}

// shareOf returns how much of a meter's consumption is taken, as its own figure and within those of its ancestors.
func (s *segment) shareOf(m *realMeter, taken shares) *big.Rat {
	share := taken[m]
	if share == nil {
		share = new(big.Rat)
	}
	for _, above := range s.ancestorsOf(m) {
		if taken[above] != nil {
			share = new(big.Rat).Add(share, taken[above])
		}
	}
	return share
}

// countedTwice returns the meters whose consumption is taken more than once.
func (s *segment) countedTwice(taken shares) (meters []*realMeter) {
	for m := range taken {
		if share := s.shareOf(m, taken); share != one && share.Cmp(one) > 0 {
			meters = append(meters, m)
		}
	}
	return meters
}

// findOverlaps notes each meter whose consumption the groups count more than once, with the groups that do.
func (p *planner) findOverlaps(groups map[string]shares) {
	untaggedGroup := untagged(p.scope.GroupBy)
	rest := groups[untaggedGroup]
	delete(groups, untaggedGroup)
	all := shares{}
	for _, taken := range groups {
		for m, share := range taken {
			all.add(weight{meter: m, factor: share})
		}
	}

	// A main meter with no tag is expected to hold the groups below it. So a meter
	// with no tag matters only if it lies below a meter that a group has.
	maps.DeleteFunc(rest, func(m *realMeter, _ *big.Rat) bool {
		return all[m] != nil || p.segment.shareOf(m, all).Sign() <= 0
	})
	maps.Copy(all, rest)
	groups[untaggedGroup] = rest

	for _, m := range p.segment.countedTwice(all) {
		if p.plan.overlaps[m.Device] != nil {
			continue
		}
		for group, taken := range groups {
			if p.segment.shareOf(m, taken).Sign() > 0 {
				p.plan.overlaps[m.Device] = append(p.plan.overlaps[m.Device], group)
			}
		}
	}
}

// overlapTexts returns a text for each meter that is counted twice, such as "oven (in paint and press)".
func (p *plan) overlapTexts() (texts []string) {
	for _, device := range slices.Sorted(maps.Keys(p.overlaps)) {
		groups := english.OxfordWordSeries(sortedUnique(p.overlaps[device]), "and")
		texts = append(texts, fmt.Sprintf("%s (in %s)", device, groups))
	}
	return texts
}
