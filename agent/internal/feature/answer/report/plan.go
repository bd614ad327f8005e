package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

// plan is the sums of a report, and what each takes of which meter at which time.
type plan struct {
	sums  []*sum // in the order of their rows, once the plan is made
	byKey map[sumKey]*sum
	// selected is when each meter has the tags that were asked for. used also has the time in which a virtual meter needs it.
	selected, used map[*realMeter]spans
	// leftOut has the virtual meters that a group or total cannot take without counting something twice.
	leftOut map[leftOut]bool
	// overlaps has, by device, the groups that together count its consumption more than once.
	overlaps map[string][]string
	err      error
}

type leftOut struct {
	virtual string
	kind    sumKind
}

// segment is a span in which no tag, parent or membership changes.
type segment struct {
	span
	at        int64 // a time in it, and in the report's period
	wiring    wiring
	ancestors map[*realMeter][]*realMeter
	weights   map[*virtual][]weight
}

// addsUp reports whether any row is made of several meters.
func (r *reporter) addsUp() bool { return r.GroupBy != "" || r.Full || len(r.virtuals) > 0 }

// segments divides all time.
func (r *reporter) segments() []span {
	changes := r.tagChanges()
	if r.addsUp() {
		changes = append(changes, r.wiring.changes()...)
		r.eachVirtual(func(v *virtual) { changes = append(changes, v.life.From, v.life.To, v.dates.From, v.dates.To) })
	}
	slices.Sort(changes)
	var list []span
	from := int64(math.MinInt64)
	for _, at := range slices.Compact(changes) {
		if at > r.frame.whole.From && at < r.frame.whole.To {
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

func (r *reporter) makePlan() (*plan, error) {
	p := &plan{
		byKey:    map[sumKey]*sum{},
		selected: map[*realMeter]spans{},
		used:     map[*realMeter]spans{},
		leftOut:  map[leftOut]bool{},
		overlaps: map[string][]string{},
	}
	for _, period := range r.segments() {
		s := &segment{
			span:      period,
			at:        max(period.From, r.frame.whole.From),
			wiring:    r.wiring,
			ancestors: map[*realMeter][]*realMeter{},
			weights:   map[*virtual][]weight{},
		}
		planner{r, p, s}.planSegment()
		if p.err != nil {
			return nil, p.err
		}
	}
	slices.SortStableFunc(p.sums, compareSums)
	rows := 0
	for _, s := range p.sums {
		s.prepare(r)
		if r.MaxRows > 0 && s.kind != divisorSum {
			rows += s.countRows()
		}
		if rows > r.MaxRows {
			return nil, ErrTooLong
		}
	}
	for _, s := range p.sums {
		s.maxNotes = limitForEach(maxNotesInReport, len(p.sums)*s.longestGrid(), minNotesInRow, maxNotesInRow)
	}
	return p, nil
}

func compareSums(a, b *sum) int {
	if a.kind == meterSum && b.kind == meterSum {
		return summary.CompareNames(a.series, b.series)
	}
	isLast := func(s *sum) int {
		if s.isUntagged {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(isLast(a), isLast(b)), cmp.Compare(a.group, b.group),
		cmp.Compare(a.series.Point, b.series.Point), cmp.Compare(a.series.Unit, b.series.Unit))
}

// takeOver takes the finished sums of an earlier plan where their terms are the same. It returns the other sums.
func (p *plan) takeOver(earlier *plan) (unfinished []*sum) {
	for i, s := range p.sums {
		finished := earlier.byKey[s.sumKey]
		if finished != nil && slices.EqualFunc(s.terms, finished.terms, (*term).equal) {
			p.sums[i] = finished
			p.byKey[s.sumKey] = finished
		} else {
			unfinished = append(unfinished, s)
		}
	}
	return unfinished
}

// rows returns those of all the sums of one kind.
func (p *plan) rows(kind sumKind, of layout) []Row {
	var lists [][]Row
	for _, s := range p.sums {
		if s.kind != kind {
			continue
		}
		rows := s.tables[of].rows
		if s.virtual != nil && s.virtual.isRatio {
			var produced []Row
			if divisor := p.byKey[sumKey{kind: divisorSum, virtual: s.virtual}]; divisor != nil {
				produced = divisor.tables[of].rows
			}
			rows = divide(rows, produced, s.virtual.rowSeries())
		}
		lists = append(lists, rows)
	}
	return slices.Concat(lists...)
}

// planner adds the terms of one segment to a plan.
type planner struct {
	*reporter
	plan    *plan
	segment *segment
}

// pool is the candidates for a group or a total in one segment.
type pool struct {
	meters   []*realMeter
	virtuals []*virtual
}

func (p planner) planSegment() {
	pools := map[sumKey]*pool{}
	var order []sumKey
	poolsOf := func(of family, tags map[string]string, isVirtual bool) (list []*pool) {
		var keys []sumKey
		if p.GroupBy != "" && (!isVirtual || tags[p.GroupBy] != "") {
			keys = append(keys, sumKey{kind: groupSum, family: of, group: groupIn(tags, p.GroupBy)})
		}
		if p.Full {
			keys = append(keys, sumKey{kind: totalSum, family: of})
		}
		for _, key := range keys {
			if pools[key] == nil {
				pools[key] = &pool{}
				order = append(order, key)
			}
			list = append(list, pools[key])
		}
		return list
	}

	for _, m := range p.meters {
		tags := p.tagsAt(m, p.segment.at)
		if !m.selected || !p.matchesTags(tags) {
			continue
		}
		p.planMeter(m)
		for _, candidates := range poolsOf(familyOf(m.Series), tags, false) {
			candidates.meters = append(candidates.meters, m)
		}
	}
	for _, v := range p.virtuals {
		p.planVirtual(v)
		if v.isRatio {
			continue
		}
		for _, candidates := range poolsOf(familyOf(v.Series), v.tags, true) {
			candidates.virtuals = append(candidates.virtuals, v)
		}
	}

	groups := map[string]shares{}
	for _, key := range order {
		taken := p.planPool(key, pools[key])
		if key.kind != groupSum || !key.family.counter {
			continue
		}
		if groups[key.group] == nil {
			groups[key.group] = shares{}
		}
		maps.Copy(groups[key.group], taken)
	}
	p.findOverlaps(groups)
}

func (p planner) hasMeterRows() bool { return p.GroupBy == "" || p.Full }

func (p planner) planMeter(m *realMeter) {
	p.plan.selected[m] = p.plan.selected[m].with(p.segment.span)
	p.use(m)
	if p.hasMeterRows() && m.hasReadings() {
		s := p.sumOf(sumKey{kind: meterSum, meter: m}, m.Series)
		p.addTerm(s, weight{m, one}, m.Series, false)
	}
}

func (p planner) use(m *realMeter) { p.plan.used[m] = p.plan.used[m].with(p.segment.span) }

func (p planner) planVirtual(v *virtual) {
	for _, w := range p.segment.weightsOf(v) {
		p.use(w.meter)
		if p.hasMeterRows() {
			p.addTerm(p.sumOf(sumKey{kind: meterSum, virtual: v}, v.Series), w, v.Series, false)
		}
	}
	if !holds(v.life, p.segment.at) {
		return
	}
	for _, m := range p.segment.outermost(v.per.meters) {
		p.use(m)
		produced := Series{Point: v.perFamily.point, Unit: v.perFamily.unit, Counter: true}
		p.addTerm(p.sumOf(sumKey{kind: divisorSum, virtual: v}, produced), weight{m, one}, v.Series, false)
	}
}

// planPool adds the terms of a group or a total, and returns what it takes of each meter.
func (p planner) planPool(key sumKey, candidates *pool) shares {
	series, known := p.places[key.family]
	if !known {
		series = candidates.virtuals[0].Series
		series.Device = ""
	}
	taken := shares{}
	for _, m := range p.segment.outermost(candidates.meters) {
		taken[m] = one
		p.addTerm(p.sumOf(key, series), weight{m, one}, m.Series, false)
	}

	// Of two virtual meters that overlap, the one that holds more goes first.
	sizes := map[*virtual]float64{}
	for _, v := range candidates.virtuals {
		sizes[v] = sizeOf(p.segment.weightsOf(v))
	}
	slices.SortStableFunc(candidates.virtuals, func(a, b *virtual) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, v := range candidates.virtuals {
		weights := p.segment.weightsOf(v)
		with := maps.Clone(taken)
		with.add(weights...)
		countsTwice := len(p.segment.countedTwice(with)) > 0
		sharesMeter := key.kind == totalSum && slices.ContainsFunc(weights, func(w weight) bool { return slices.Contains(candidates.meters, w.meter) })
		if countsTwice || sharesMeter {
			// A total that has all the real meters needs no word on the virtual ones.
			if key.kind == groupSum || !p.isCovered(weights, taken) {
				p.plan.leftOut[leftOut{v.Device, key.kind}] = true
			}
			continue
		}
		for _, w := range weights {
			p.addTerm(p.sumOf(key, series), w, v.Series, taken[w.meter] != nil)
		}
		taken = with
	}
	return taken
}

// sizeOf returns how many meters' worth some weights add.
func sizeOf(weights []weight) (size float64) {
	for _, w := range weights {
		factor, _ := w.factor.Float64()
		size += max(0, factor)
	}
	return size
}

// isCovered reports whether a sum already has all the meters that some weights add.
func (p planner) isCovered(weights []weight, taken shares) bool {
	isWhole := func(m *realMeter) bool { return taken[m] != nil && taken[m].Cmp(one) >= 0 }
	return !slices.ContainsFunc(weights, func(w weight) bool {
		return w.factor.Sign() > 0 && !isWhole(w.meter) && !slices.ContainsFunc(p.segment.ancestorsOf(w.meter), isWhole)
	})
}

func (p planner) sumOf(key sumKey, series Series) *sum {
	s := p.plan.byKey[key]
	if s == nil {
		s = &sum{sumKey: key, series: series, isUntagged: key.kind == groupSum && key.group == untagged(p.GroupBy)}
		p.plan.byKey[key] = s
		p.plan.sums = append(p.plan.sums, s)
	}
	return s
}

// addTerm puts a weight in a sum for the time of the segment, at the prices of the series pricedAs.
func (p planner) addTerm(s *sum, w weight, pricedAs Series, isRepeat bool) {
	prices, err := p.pricingOf(pricedAs)
	if err != nil {
		p.plan.err = err
		return
	}
	if s.termsOf == nil {
		s.termsOf = map[termKey][]*term{}
	}
	key := termKey{w.meter, pricedAs, isRepeat}
	for _, t := range s.termsOf[key] {
		if t.factor == w.factor || t.factor.Cmp(w.factor) == 0 {
			t.times = t.times.with(p.segment.span)
			return
		}
	}
	t := &term{sum: s, termKey: key, factor: w.factor, pricing: prices, times: spans{p.segment.span}}
	s.termsOf[key] = append(s.termsOf[key], t)
	s.terms = append(s.terms, t)
}

// layout is one of the ways in which a report cuts time.
type layout int

const (
	askedLayout  layout = iota // as the request says
	periodLayout               // by its period, not split by shift or tariff
	wholeLayout                // one row
	tariffLayout               // the whole period by tariff
	layoutCount
)

// byOf returns how a layout cuts time, and whether a sum needs it.
func (r *reporter) byOf(of layout, s *sum) (by calendar.By, needed bool) {
	switch of {
	case askedLayout:
		return r.By, s.kind != totalSum && (r.GroupBy == "" || s.kind == groupSum)
	case periodLayout:
		return calendar.By{Period: r.By.Period, Shift: r.By.Period == calendar.Shift}, s.kind == totalSum
	case wholeLayout:
		return calendar.By{}, r.Full
	default:
		return calendar.By{Tariff: true}, r.Full && r.Windows != nil && s.isConsumption()
	}
}
