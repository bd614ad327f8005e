package report

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// virtual is a virtual meter in one unit. A configured virtual meter gives several if its meters' unit has changed.
type virtual struct {
	Series
	tags               map[string]string
	share              *big.Rat
	add, subtract, per side
	isRatio            bool
	// perFamily is what a ratio is divided by.
	perFamily family
	// lifetime is the time in which one of its added meters exists. Outside that time, nothing is subtracted.
	lifetime span
	// dates is the time for which it is configured. Outside that time, it has no terms.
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
		ingredients = append(ingredients, Ingredient{Input: v.Input, Point: v.Point, Devices: config.Select(names...)})
		if len(v.Per) > 0 {
			divisor := Ingredient{Input: v.PerInput, Point: v.PerPoint, Devices: config.Select(v.Per...)}
			ingredients = append(ingredients, divisor)
		}
		for _, name := range names {
			if inner, ok := q.virtualNamed(name, v); ok {
				queue = append(queue, inner)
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
			if i.Input != s.Input || i.Point != s.Point {
				return false
			}
			return i.Devices.Match(s.Device) || slices.ContainsFunc(earlierNames[s.Key()], i.Devices.Match)
		})
	}
	return q
}

// rowSeries is the series as rows show it.
func (v *virtual) rowSeries() Series {
	series := v.Series
	if v.isRatio {
		series.Unit = cmp.Or(v.Unit, v.Point) + "/" + cmp.Or(v.perFamily.unit, v.perFamily.point)
	}
	return series
}
