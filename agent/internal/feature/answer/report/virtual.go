package report

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// virtual is a virtual meter in one unit. It has several if its members' unit has changed.
type virtual struct {
	Series
	tags               map[string]string
	share              *big.Rat
	add, subtract, per side
	isRatio            bool
	// perFamily is what a ratio is divided by.
	perFamily family
	// life is the time in which it has something to add. Outside it, nothing is subtracted.
	life span
	// dates is the time for which it is defined. Outside it, it takes nothing.
	dates span
}

// side is what one of a virtual meter's lists names.
type side struct {
	meters   []*realMeter
	virtuals []*virtual
}

// weight is how much of a meter's consumption a sum takes.
type weight struct {
	meter  *realMeter
	factor *big.Rat
}

var (
	one      = big.NewRat(1, 1)
	minusOne = big.NewRat(-1, 1)
)

func seriesOfVirtual(v config.VirtualMeter) Series {
	return Series{Input: v.Input, Device: v.Name, Point: v.Point, Counter: true}
}

// wantedVirtuals returns the virtual meters that can appear in the report.
func (q Request) wantedVirtuals() (wanted []config.VirtualMeter) {
	for _, v := range q.VirtualMeters {
		inRows := q.GroupBy == "" || v.Tags[q.GroupBy] != "" && len(v.Per) == 0
		if q.Select(seriesOfVirtual(v)) && q.matchesTags(v.Tags) && (inRows || q.Full) {
			wanted = append(wanted, v)
		}
	}
	return wanted
}

// virtualNamed returns the virtual meter that a name in one of v's lists stands for, if it does.
func (q Request) virtualNamed(name string, v config.VirtualMeter) (config.VirtualMeter, bool) {
	for _, other := range q.VirtualMeters {
		if other.Name == name && other.Input == v.Input && other.Point == v.Point {
			return other, true
		}
	}
	return config.VirtualMeter{}, false
}

// Ingredient is some devices whose counter a virtual meter is made of.
type Ingredient struct {
	Input, Point string
	Devices      config.Selector
}

// Ingredients returns what the selected virtual meters are made of, which need not be selected itself.
func (q Request) Ingredients() (ingredients []Ingredient) {
	seen := map[Series]bool{}
	for queue := q.wantedVirtuals(); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if seen[seriesOfVirtual(v)] {
			continue
		}
		seen[seriesOfVirtual(v)] = true
		names := slices.Concat(v.Add, v.Subtract)
		ingredients = append(ingredients, Ingredient{v.Input, v.Point, config.Select(names...)})
		if len(v.Per) > 0 {
			ingredients = append(ingredients, Ingredient{v.PerInput, v.PerPoint, config.Select(v.Per...)})
		}
		for _, name := range names {
			if member, ok := q.virtualNamed(name, v); ok {
				queue = append(queue, member)
			}
		}
	}
	return ingredients
}

// withIngredients returns a request that also selects what the selected virtual meters are made of.
func (q Request) withIngredients() Request {
	ingredients := q.Ingredients()
	selects := q.Select
	earlierNames := correction.List(q.Corrections).Names().Earlier()
	q.Select = func(s Series) bool {
		return selects(s) || slices.ContainsFunc(ingredients, func(i Ingredient) bool {
			return i.Input == s.Input && i.Point == s.Point && (i.Devices.Match(s.Device) || slices.ContainsFunc(earlierNames[s.Key()], i.Devices.Match))
		})
	}
	return q
}

// resolver finds the meters that the names in virtual meters stand for.
type resolver struct {
	Request
	all []*realMeter
	// earlierNames has those of each device that was renamed.
	earlierNames map[ledger.Key][]string
	// resolved spares the work for a virtual meter that several others name.
	resolved map[Series]*virtual
}

func (r *reporter) resolveVirtuals(all []*realMeter) error {
	res := resolver{Request: r.Request, all: all, earlierNames: r.earlierNames, resolved: map[Series]*virtual{}}
	for _, v := range r.wantedVirtuals() {
		for _, m := range res.counters(v.Input, v.Point, v.Name) {
			if m.inPeriod && m.Device == v.Name {
				return WrongRequest(fmt.Sprintf("the virtual meter %q has the name of a device of %q that has records in this period; give it a name of its own", v.Name, v.Input))
			}
		}
		added := res.added(v)
		if len(added) == 0 {
			// It has no figure, but its rows should still have the unit of its other members.
			for _, name := range v.Subtract {
				added = append(added, res.counters(v.Input, v.Point, name)...)
			}
		}
		for _, unit := range unitsOf(added) {
			resolved := res.resolve(v, unit)
			resolved.Site = r.siteOf(added)
			r.virtuals = append(r.virtuals, resolved)
		}
	}
	return nil
}

// siteOf returns the site of a virtual meter that adds these meters: the pipeline's.
func (r *reporter) siteOf(meters []*realMeter) string {
	switch {
	case len(r.Present) > 0:
		return r.Present[0].Site
	case len(meters) > 0:
		return meters[0].Site
	}
	return ""
}

// counters returns the real meters that a name or glob stands for. It also matches their earlier names, so that a
// rename changes no past figure. But a name that has passed to another device stands only for that one.
func (res resolver) counters(input, point, pattern string) []*realMeter {
	selector := config.Select(pattern)
	var found, renamed []*realMeter
	for _, m := range res.all {
		switch {
		case !m.Counter || m.Input != input || m.Point != point:
		case selector.Match(m.Device):
			found = append(found, m)
		case slices.ContainsFunc(res.earlierNames[m.Key()], selector.Match):
			renamed = append(renamed, m)
		}
	}
	if slices.ContainsFunc(found, func(m *realMeter) bool { return m.Device == pattern }) {
		return found
	}
	return append(found, renamed...)
}

// matches is counters for one of a virtual meter's lists. It passes over a meter that the other list has a better claim to.
func (res resolver) matches(input, point, pattern string, otherSide []string) []*realMeter {
	own := config.Select(pattern)
	other := config.Select(otherSide...)
	return slices.DeleteFunc(res.counters(input, point, pattern), func(m *realMeter) bool {
		return len(otherSide) > 0 && res.claimOn(m, other) > res.claimOn(m, own)
	})
}

// claim is how surely a list means a meter.
type claim int

const (
	noClaim claim = iota
	globOfEarlierName
	globOfName
	earlierName
	presentName
)

func (res resolver) claimOn(m *realMeter, list config.Selector) claim {
	patterns := list.Patterns()
	earlier := res.earlierNames[m.Key()]
	switch {
	case slices.Contains(patterns, m.Device):
		return presentName
	case slices.ContainsFunc(earlier, func(name string) bool {
		return slices.Contains(patterns, name) && slices.Contains(res.counters(m.Input, m.Point, name), m)
	}):
		return earlierName
	case list.Match(m.Device):
		return globOfName
	case slices.ContainsFunc(earlier, func(name string) bool { return list.Match(name) && !slices.Contains(patterns, name) }):
		return globOfEarlierName
	}
	return noClaim
}

// added returns the real meters that a virtual meter adds, through other virtual meters too.
func (res resolver) added(v config.VirtualMeter) (meters []*realMeter) {
	seen := map[string]bool{}
	for queue := []config.VirtualMeter{v}; len(queue) > 0; queue = queue[1:] {
		for _, name := range queue[0].Add {
			member, isVirtual := res.virtualNamed(name, v)
			switch {
			case !isVirtual:
				meters = append(meters, res.matches(v.Input, v.Point, name, queue[0].Subtract)...)
			case !seen[name]:
				seen[name] = true
				queue = append(queue, member)
			}
		}
	}
	return meters
}

// unitsOf returns those of the meters that bear on the period. It returns at least one.
func unitsOf(meters []*realMeter) (units []string) {
	for _, m := range meters {
		if m.inPeriod && !m.isPattern && !slices.Contains(units, m.Unit) {
			units = append(units, m.Unit)
		}
	}
	switch {
	case len(units) > 0:
		return units
	case len(meters) > 0:
		return []string{meters[0].Unit}
	}
	return []string{""}
}

func (res resolver) resolve(c config.VirtualMeter, unit string) *virtual {
	series := seriesOfVirtual(c)
	series.Unit = unit
	if v := res.resolved[series]; v != nil {
		return v
	}
	v := &virtual{Series: series, tags: c.Tags, share: c.ExactShare(), isRatio: len(c.Per) > 0, dates: res.datesOf(c)}
	res.resolved[series] = v
	v.add = res.side(c, c.Add, c.Subtract, unit)
	v.subtract = res.side(c, c.Subtract, c.Add, unit)
	for _, m := range v.add.meters {
		if m.Unit == unit {
			v.life = hull(v.life, m.life)
		}
	}
	for _, member := range v.add.virtuals {
		v.life = hull(v.life, member.life)
	}
	if len(res.added(c)) == 0 {
		v.life = allTime // so that its rows say what is missing
	}
	v.life = overlap(v.life, v.dates)
	if v.isRatio {
		for _, pattern := range c.Per {
			v.per.include(res.counters(c.PerInput, c.PerPoint, pattern), pattern)
		}
		v.perFamily = family{point: c.PerPoint, unit: unitsOf(v.per.meters)[0], counter: true}
	}
	return v
}

// datesOf lets a virtual meter begin and end when the site's day does, so that it changes no part of the month before.
func (res resolver) datesOf(c config.VirtualMeter) span {
	startOf := func(date tariff.Date, otherwise int64) int64 {
		if date == 0 {
			return otherwise
		}
		year, month, day := date.UTC().Date()
		start := time.Date(year, month, day, 0, int(res.Calendar.DayStart.Minutes()), 0, 0, res.Calendar.Zone)
		return min(max(start.Unix(), earliestTime.Unix()), latestTime.Unix()) * int64(time.Second)
	}
	return span{From: startOf(c.From, allTime.From), To: startOf(c.To, allTime.To)}
}

func (res resolver) side(c config.VirtualMeter, names, otherSide []string, unit string) (s side) {
	for _, name := range names {
		member, isVirtual := res.virtualNamed(name, c)
		if !isVirtual {
			s.include(res.matches(c.Input, c.Point, name, otherSide), name)
			continue
		}
		if resolved := res.resolve(member, unit); !slices.Contains(s.virtuals, resolved) {
			s.virtuals = append(s.virtuals, resolved)
		}
	}
	return s
}

// include adds the meters that a pattern matches. One that matches none
// is a member with no figure, since a typo must not count as zero.
func (s *side) include(matches []*realMeter, pattern string) {
	if len(matches) == 0 {
		nothing := subjectWithoutReadings(Series{Device: pattern, Counter: true}, nil)
		matches = []*realMeter{{subject: nothing, inPeriod: true, life: allTime, isPattern: true, loaded: true}}
	}
	included := make(map[*realMeter]bool, len(s.meters))
	for _, m := range s.meters {
		included[m] = true
	}
	for _, m := range matches {
		if m.inPeriod && !included[m] {
			s.meters = append(s.meters, m)
		}
	}
}

// eachVirtual visits the report's virtual meters and those that they are made of, each once.
func (r *reporter) eachVirtual(visit func(*virtual)) {
	seen := map[*virtual]bool{}
	for queue := slices.Clone(r.virtuals); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; !seen[v] {
			seen[v] = true
			visit(v)
			queue = slices.Concat(queue, v.add.virtuals, v.subtract.virtuals)
		}
	}
}

// unmatched returns the members that stand for names which match no device.
func (r *reporter) unmatched() (patterns []*realMeter) {
	r.eachVirtual(func(v *virtual) {
		for _, m := range slices.Concat(v.add.meters, v.subtract.meters, v.per.meters) {
			if m.isPattern {
				patterns = append(patterns, m)
			}
		}
	})
	return patterns
}

// rowSeries is the series as rows show it.
func (v *virtual) rowSeries() Series {
	series := v.Series
	if v.isRatio {
		series.Unit = cmp.Or(v.Unit, v.Point) + "/" + cmp.Or(v.perFamily.unit, v.perFamily.point)
	}
	return series
}

// weightsOf returns what a virtual meter takes of each real one in a segment of time.
func (s *segment) weightsOf(v *virtual) []weight {
	if weights, known := s.weights[v]; known || !holds(v.dates, s.at) {
		return weights
	}
	var weights []weight
	places := map[*realMeter]int{}
	take := func(m *realMeter, factor *big.Rat) {
		if place, known := places[m]; known {
			weights[place].factor = new(big.Rat).Add(weights[place].factor, factor)
			return
		}
		places[m] = len(weights)
		weights = append(weights, weight{m, factor})
	}
	takeSide := func(members side, sign *big.Rat) {
		factor := new(big.Rat).Mul(sign, v.share)
		for _, m := range s.outermost(members.meters) {
			if m.Unit == v.Unit || holds(v.life, s.at) {
				take(m, factor)
			}
		}
		for _, member := range members.virtuals {
			for _, w := range s.weightsOf(member) {
				take(w.meter, new(big.Rat).Mul(factor, w.factor))
			}
		}
	}
	takeSide(v.add, one)
	if holds(v.life, s.at) {
		takeSide(v.subtract, minusOne)
	}
	weights = slices.DeleteFunc(weights, func(w weight) bool { return w.factor.Sign() == 0 })
	s.weights[v] = weights
	return weights
}
