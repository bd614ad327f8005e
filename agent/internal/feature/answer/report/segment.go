package report

import (
	"math"
	"math/big"
	"slices"
)

// segment is a span in which no tag, parent or membership changes.
type segment struct {
	span
	at        int64 // a time in it, and in the report's period
	wiring    wiring
	ancestors map[*realMeter][]*realMeter
	weights   map[*virtual][]weight
}

// segments divides all time at each change of a tag, a parent or a virtual meter within the period.
func (sc *scope) segments() []span {
	changes := sc.tagChanges()
	if sc.addsUp() {
		changes = append(changes, sc.wiring.changes()...)
		for _, v := range sc.allVirtuals() {
			changes = append(changes, v.lifetime.From, v.lifetime.To, v.dates.From, v.dates.To)
		}
	}
	slices.Sort(changes)

	var list []span
	from := int64(math.MinInt64)
	for _, at := range slices.Compact(changes) {
		if at > sc.frame.whole.From && at < sc.frame.whole.To {
			list = append(list, span{From: from, To: at})
			from = at
		}
	}
	return append(list, span{From: from, To: math.MaxInt64})
}

func (s *segment) ancestorsOf(m *realMeter) []*realMeter {
	ancestors, known := s.ancestors[m]
	if !known {
		ancestors = s.wiring.ancestors(m, s.at)
		s.ancestors[m] = ancestors
	}
	return ancestors
}

// outermost returns the meters whose consumption none of the others counts.
func (s *segment) outermost(meters []*realMeter) []*realMeter {
	isAmong := make(map[*realMeter]bool, len(meters))
	for _, m := range meters {
		isAmong[m] = true
	}
	return slices.DeleteFunc(slices.Clone(meters), func(m *realMeter) bool {
		return slices.ContainsFunc(s.ancestorsOf(m), func(above *realMeter) bool { return isAmong[above] })
	})
}

// weightsOf returns what a virtual meter takes of each real one in the segment.
func (s *segment) weightsOf(v *virtual) []weight {
	if !holds(v.dates, s.at) {
		return nil
	}
	if weights, ok := s.weights[v]; ok {
		return weights
	}

	weights := s.sideWeights(v, v.add, one)
	if holds(v.lifetime, s.at) {
		weights = append(weights, s.sideWeights(v, v.subtract, minusOne)...)
	}
	s.weights[v] = combineWeights(weights)
	return s.weights[v]
}

// sideWeights returns what a virtual meter takes through one of its lists. It can have a meter more than once.
func (s *segment) sideWeights(v *virtual, list side, sign *big.Rat) []weight {
	var weights []weight
	factor := new(big.Rat).Mul(sign, v.share)
	for _, m := range s.outermost(list.meters) {
		if m.Unit == v.Unit || holds(v.lifetime, s.at) {
			weights = append(weights, weight{meter: m, factor: factor})
		}
	}
	for _, inner := range list.virtuals {
		for _, w := range s.weightsOf(inner) {
			weights = append(weights, weight{meter: w.meter, factor: new(big.Rat).Mul(factor, w.factor)})
		}
	}
	return weights
}

// combineWeights adds up the weights of each meter, and drops those that cancel out.
func combineWeights(weights []weight) []weight {
	var combined []weight
	indexOf := map[*realMeter]int{}
	for _, w := range weights {
		if i, ok := indexOf[w.meter]; ok {
			combined[i].factor = new(big.Rat).Add(combined[i].factor, w.factor)
			continue
		}
		indexOf[w.meter] = len(combined)
		combined = append(combined, w)
	}
	return slices.DeleteFunc(combined, func(w weight) bool { return w.factor.Sign() == 0 })
}
