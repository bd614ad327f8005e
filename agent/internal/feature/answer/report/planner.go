package report

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
)

// planner adds the terms of one segment to a plan.
type planner struct {
	scope   *scope
	grids   *gridCache
	plan    *plan
	segment *segment
	// pools has the candidates for each group and total, and poolOrder their keys in the order of first use.
	pools     map[sumKey]*pool
	poolOrder []sumKey
}

// pool is the candidates for a group or a total in one segment.
type pool struct {
	meters   []*realMeter
	virtuals []*virtual
}

func newPlanner(sc *scope, grids *gridCache, p *plan, period span) *planner {
	s := &segment{
		span:      period,
		at:        max(period.From, sc.frame.whole.From),
		wiring:    sc.wiring,
		ancestors: map[*realMeter][]*realMeter{},
		weights:   map[*virtual][]weight{},
	}
	return &planner{scope: sc, grids: grids, plan: p, segment: s, pools: map[sumKey]*pool{}}
}

// planSegment plans the meters first, since that fills the pools of the groups and totals.
func (p *planner) planSegment() error {
	for _, m := range p.scope.meters {
		if err := p.planMeter(m); err != nil {
			return err
		}
	}
	for _, v := range p.scope.virtuals {
		if err := p.planVirtual(v); err != nil {
			return err
		}
	}

	groups := map[string]shares{}
	for _, key := range p.poolOrder {
		taken, err := p.planPool(key)
		if err != nil {
			return err
		}
		if key.kind != groupSum || !key.family.counter {
			continue
		}
		if groups[key.group] == nil {
			groups[key.group] = shares{}
		}
		maps.Copy(groups[key.group], taken)
	}
	p.findOverlaps(groups)
	return nil
}

// poolsOf returns the pools for which a meter with these tags is a candidate.
// A virtual meter without the tag is in no group.
func (p *planner) poolsOf(f family, tags map[string]string, isVirtual bool) []*pool {
	var keys []sumKey
	groupBy := p.scope.GroupBy
	if groupBy != "" && (!isVirtual || tags[groupBy] != "") {
		keys = append(keys, sumKey{kind: groupSum, family: f, group: groupIn(tags, groupBy)})
	}
	if p.scope.Full {
		keys = append(keys, sumKey{kind: totalSum, family: f})
	}

	var pools []*pool
	for _, key := range keys {
		if p.pools[key] == nil {
			p.pools[key] = &pool{}
			p.poolOrder = append(p.poolOrder, key)
		}
		pools = append(pools, p.pools[key])
	}
	return pools
}

func (p *planner) hasMeterRows() bool { return p.scope.GroupBy == "" || p.scope.Full }

// recordUse notes that the report depends on a meter in this segment.
func (p *planner) recordUse(m *realMeter) { p.plan.used[m] = p.plan.used[m].with(p.segment.span) }

func (p *planner) planMeter(m *realMeter) error {
	tags := p.scope.tagsAt(m, p.segment.at)
	if !m.selected || !p.scope.matchesTags(tags) {
		return nil
	}

	p.plan.selected[m] = p.plan.selected[m].with(p.segment.span)
	p.recordUse(m)
	for _, candidates := range p.poolsOf(familyOf(m.Series), tags, false) {
		candidates.meters = append(candidates.meters, m)
	}

	if !p.hasMeterRows() || !m.hasReadings() {
		return nil
	}
	s := p.sumOf(sumKey{kind: meterSum, meter: m}, m.Series)
	return p.addTerm(s, termKey{meter: m, pricedAs: m.Series}, one)
}

func (p *planner) planVirtual(v *virtual) error {
	for _, w := range p.segment.weightsOf(v) {
		p.recordUse(w.meter)
		if !p.hasMeterRows() {
			continue
		}
		s := p.sumOf(sumKey{kind: meterSum, virtual: v}, v.Series)
		if err := p.addTerm(s, termKey{meter: w.meter, pricedAs: v.Series}, w.factor); err != nil {
			return err
		}
	}

	if v.isRatio {
		return p.planDivisor(v)
	}
	for _, candidates := range p.poolsOf(familyOf(v.Series), v.tags, true) {
		candidates.virtuals = append(candidates.virtuals, v)
	}
	return nil
}

// planDivisor adds the terms of what a virtual meter is divided by.
func (p *planner) planDivisor(v *virtual) error {
	if !holds(v.lifetime, p.segment.at) {
		return nil
	}
	produced := Series{Point: v.perFamily.point, Unit: v.perFamily.unit, Counter: true}
	for _, m := range p.segment.outermost(v.per.meters) {
		p.recordUse(m)
		s := p.sumOf(sumKey{kind: divisorSum, virtual: v}, produced)
		if err := p.addTerm(s, termKey{meter: m, pricedAs: v.Series}, one); err != nil {
			return err
		}
	}
	return nil
}

// planPool adds the terms of a group or a total, and returns what it takes of each meter.
func (p *planner) planPool(key sumKey) (shares, error) {
	candidates := p.pools[key]
	series, ok := p.scope.sharedOrigins[key.family]
	if !ok {
		// No real meter of this family is selected, so the pool was made for a virtual one.
		series = candidates.virtuals[0].Series
		series.Device = ""
	}

	taken := shares{}
	for _, m := range p.segment.outermost(candidates.meters) {
		taken[m] = one
		if err := p.addTerm(p.sumOf(key, series), termKey{meter: m, pricedAs: m.Series}, one); err != nil {
			return nil, err
		}
	}

	p.sortLargestFirst(candidates.virtuals)
	for _, v := range candidates.virtuals {
		weights := p.segment.weightsOf(v)
		if p.wouldCountTwice(key, weights, taken) {
			// A total that has all the real meters needs no notice about the virtual ones.
			if key.kind == groupSum || !p.isCovered(weights, taken) {
				p.plan.leftOut[leftOut{virtual: v.Device, kind: key.kind}] = true
			}
			continue
		}

		for _, w := range weights {
			term := termKey{meter: w.meter, pricedAs: v.Series, isRepeat: taken[w.meter] != nil}
			if err := p.addTerm(p.sumOf(key, series), term, w.factor); err != nil {
				return nil, err
			}
		}
		taken.add(weights...)
	}
	return taken, nil
}

// sortLargestFirst orders virtual meters by how many meters' worth they add,
// so that of two that overlap, the one that holds more is taken.
func (p *planner) sortLargestFirst(virtuals []*virtual) {
	sizes := map[*virtual]float64{}
	for _, v := range virtuals {
		for _, w := range p.segment.weightsOf(v) {
			factor, _ := w.factor.Float64()
			sizes[v] += max(0, factor)
		}
	}
	slices.SortStableFunc(virtuals, func(a, b *virtual) int { return cmp.Compare(sizes[b], sizes[a]) })
}

// wouldCountTwice reports whether a group or a total cannot take some weights on top of what it has taken.
func (p *planner) wouldCountTwice(key sumKey, weights []weight, taken shares) bool {
	isCandidate := func(w weight) bool { return slices.Contains(p.pools[key].meters, w.meter) }
	if key.kind == totalSum && slices.ContainsFunc(weights, isCandidate) {
		return true
	}
	together := maps.Clone(taken)
	together.add(weights...)
	return len(p.segment.countedTwice(together)) > 0
}

// isCovered reports whether a sum already has all the meters that some weights add.
func (p *planner) isCovered(weights []weight, taken shares) bool {
	isWhole := func(m *realMeter) bool { return taken[m] != nil && taken[m].Cmp(one) >= 0 }
	for _, w := range weights {
		if w.factor.Sign() > 0 && !isWhole(w.meter) && !slices.ContainsFunc(p.segment.ancestorsOf(w.meter), isWhole) {
			return false
		}
	}
	return true
}

// sumOf returns the plan's sum with a key, and adds it if it is new.
func (p *planner) sumOf(key sumKey, series Series) *sum {
	if s := p.plan.byKey[key]; s != nil {
		return s
	}
	s := &sum{
		sumKey:     key,
		series:     series,
		isUntagged: key.kind == groupSum && key.group == untagged(p.scope.GroupBy),
		termsOf:    map[termKey][]*term{},
	}
	p.plan.byKey[key] = s
	p.plan.sums = append(p.plan.sums, s)
	return s
}

// addTerm makes a sum take a meter's figures times a factor, for the time of the segment.
func (p *planner) addTerm(s *sum, key termKey, factor *big.Rat) error {
	prices, err := p.grids.pricingOf(key.pricedAs)
	if err != nil {
		return err
	}
	for _, t := range s.termsOf[key] {
		if t.factor == factor || t.factor.Cmp(factor) == 0 {
			t.times = t.times.with(p.segment.span)
			return nil
		}
	}

	t := &term{sum: s, termKey: key, factor: factor, pricing: prices, times: spans{p.segment.span}}
	s.termsOf[key] = append(s.termsOf[key], t)
	s.terms = append(s.terms, t)
	return nil
}
