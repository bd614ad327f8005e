package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// resolver finds the meters that the names in virtual meters stand for.
type resolver struct {
	Request
	all []*realMeter
	// earlierNames has the earlier names of each device that was renamed.
	earlierNames map[ledger.Key][]string
	// resolved caches the results, since several virtual meters can name the same one.
	resolved map[Series]*virtual
}

func newResolver(q Request, all []*realMeter, earlierNames map[ledger.Key][]string) resolver {
	return resolver{Request: q, all: all, earlierNames: earlierNames, resolved: map[Series]*virtual{}}
}

// resolveWanted returns the virtual meters that can appear in the report, once for each of their units.
func (r resolver) resolveWanted() ([]*virtual, error) {
	var virtuals []*virtual
	for _, v := range r.wantedVirtuals() {
		if err := r.checkName(v); err != nil {
			return nil, err
		}

		meters := r.added(v)
		if len(meters) == 0 {
			// It has no figure, but its rows should still have the unit of its other meters.
			for _, name := range v.Subtract {
				meters = append(meters, r.counters(v.Input, v.Point, name)...)
			}
		}
		for _, unit := range unitsOf(meters) {
			resolved := r.resolve(v, unit)
			resolved.Site = r.siteOf(meters)
			virtuals = append(virtuals, resolved)
		}
	}
	return virtuals, nil
}

func (r resolver) checkName(v config.VirtualMeter) error {
	for _, m := range r.counters(v.Input, v.Point, v.Name) {
		if m.inPeriod && m.Device == v.Name {
			return WrongRequest(fmt.Sprintf("the virtual meter %q has the name of a device of %q that has records in this period; give it a name of its own",
				v.Name, v.Input))
		}
	}
	return nil
}

// siteOf returns the site of a virtual meter that adds these meters: the pipeline's.
func (r resolver) siteOf(meters []*realMeter) string {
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
func (r resolver) counters(input, point, pattern string) []*realMeter {
	selector := config.Select(pattern)
	var found, renamed []*realMeter
	for _, m := range r.all {
		if !m.Counter || m.Input != input || m.Point != point {
			continue
		}
		switch {
		case selector.Match(m.Device):
			found = append(found, m)
		case slices.ContainsFunc(r.earlierNames[m.Key()], selector.Match):
			renamed = append(renamed, m)
		}
	}
	if slices.ContainsFunc(found, func(m *realMeter) bool { return m.Device == pattern }) {
		return found
	}
	return append(found, renamed...)
}

// matches is like counters, for a pattern in a virtual meter's add or subtract list. It skips a meter that the other
// list names more exactly.
func (r resolver) matches(input, point, pattern string, otherSide []string) []*realMeter {
	thisSide := config.Select(pattern)
	other := config.Select(otherSide...)
	return slices.DeleteFunc(r.counters(input, point, pattern), func(m *realMeter) bool {
		return len(otherSide) > 0 && r.rankOf(m, other) > r.rankOf(m, thisSide)
	})
}

// matchRank is how exactly a list names a meter, from least to most.
type matchRank int

const (
	noMatch matchRank = iota
	globOfEarlierName
	globOfName
	earlierName
	presentName
)

func (r resolver) rankOf(m *realMeter, list config.Selector) matchRank {
	patterns := list.Patterns()
	earlier := r.earlierNames[m.Key()]
	isListed := func(name string) bool {
		return slices.Contains(patterns, name) && slices.Contains(r.counters(m.Input, m.Point, name), m)
	}
	matchesGlob := func(name string) bool { return list.Match(name) && !slices.Contains(patterns, name) }

	switch {
	case slices.Contains(patterns, m.Device):
		return presentName
	case slices.ContainsFunc(earlier, isListed):
		return earlierName
	case list.Match(m.Device):
		return globOfName
	case slices.ContainsFunc(earlier, matchesGlob):
		return globOfEarlierName
	}
	return noMatch
}

// added returns the real meters that a virtual meter adds, through other virtual meters too.
func (r resolver) added(v config.VirtualMeter) (meters []*realMeter) {
	seen := map[string]bool{}
	for queue := []config.VirtualMeter{v}; len(queue) > 0; queue = queue[1:] {
		for _, name := range queue[0].Add {
			inner, isVirtual := r.virtualNamed(name, v)
			switch {
			case !isVirtual:
				meters = append(meters, r.matches(v.Input, v.Point, name, queue[0].Subtract)...)
			case !seen[name]:
				seen[name] = true
				queue = append(queue, inner)
			}
		}
	}
	return meters
}

// unitsOf returns the units of the meters that affect the period. It returns at least one.
func unitsOf(meters []*realMeter) (units []string) {
	for _, m := range meters {
		if m.inPeriod && !m.isUnmatched && !slices.Contains(units, m.Unit) {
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

// resolve returns a virtual meter in one unit, with the meters that its lists name.
func (r resolver) resolve(c config.VirtualMeter, unit string) *virtual {
	series := seriesOfVirtual(c)
	series.Unit = unit
	if v := r.resolved[series]; v != nil {
		return v
	}
	v := &virtual{Series: series, tags: c.Tags, share: c.ExactShare(), isRatio: len(c.Per) > 0, dates: r.datesOf(c)}
	r.resolved[series] = v
	v.add = r.side(c, c.Add, c.Subtract, unit)
	v.subtract = r.side(c, c.Subtract, c.Add, unit)

	for _, m := range v.add.meters {
		if m.Unit == unit {
			v.lifetime = hull(v.lifetime, m.lifetime)
		}
	}
	for _, inner := range v.add.virtuals {
		v.lifetime = hull(v.lifetime, inner.lifetime)
	}
	if len(r.added(c)) == 0 {
		v.lifetime = allTime // Its rows then say what is missing.
	}
	v.lifetime = overlap(v.lifetime, v.dates)

	if v.isRatio {
		for _, pattern := range c.Per {
			v.per.include(r.counters(c.PerInput, c.PerPoint, pattern), pattern)
		}
		v.perFamily = family{point: c.PerPoint, unit: unitsOf(v.per.meters)[0], counter: true}
	}
	return v
}

// datesOf returns the time in which a virtual meter applies. It begins and ends at the start of the site's day, and not
// at midnight, so that a meter that begins on the 1st changes nothing in the month before.
func (r resolver) datesOf(c config.VirtualMeter) span {
	startOf := func(date tariff.Date, otherwise int64) int64 {
		if date == 0 {
			return otherwise
		}
		year, month, day := date.UTC().Date()
		start := time.Date(year, month, day, 0, int(r.Calendar.DayStart.Minutes()), 0, 0, r.Calendar.Zone)
		return min(max(start.Unix(), earliestTime.Unix()), latestTime.Unix()) * int64(time.Second)
	}
	return span{From: startOf(c.From, allTime.From), To: startOf(c.To, allTime.To)}
}

func (r resolver) side(c config.VirtualMeter, names, otherSide []string, unit string) (s side) {
	for _, name := range names {
		inner, isVirtual := r.virtualNamed(name, c)
		if !isVirtual {
			s.include(r.matches(c.Input, c.Point, name, otherSide), name)
			continue
		}
		if resolved := r.resolve(inner, unit); !slices.Contains(s.virtuals, resolved) {
			s.virtuals = append(s.virtuals, resolved)
		}
	}
	return s
}

// include adds the meters that a pattern matches. One that matches none
// counts as a meter with no figure, since a typo must not count as zero.
func (s *side) include(matches []*realMeter, pattern string) {
	if len(matches) == 0 {
		nothing := subjectWithoutReadings(Series{Device: pattern, Counter: true}, nil)
		matches = []*realMeter{{subject: nothing, inPeriod: true, lifetime: allTime, isUnmatched: true, loaded: true}}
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
