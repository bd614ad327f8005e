// Package guess works out what raw registers may mean. It does no I/O.
package guess

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Run is consecutive registers, and their bytes.
type Run struct {
	register.Span
	Data []byte
}

// Reading is one way to understand the registers from an address on.
type Reading struct {
	register.Span
	Type, Order string
	Scale       float64
	Value       sdk.Value
	number      float64
	doubt       int // how unusual such a point is
}

// The types and orders, each with how unusual it is. Signed comes before unsigned,
// since the wrong one of those reads right until the value goes negative.
var (
	types = []choice{
		{"int16", 0}, {"uint16", 0}, {"float32", 0}, {"int32", 1}, {"uint32", 1},
		{"float64", 2}, {"int64", 3}, {"uint64", 3}, {"bcd16", 4}, {"bcd32", 4}, {"float16", 5},
	}
	orders = []choice{{"ABCD", 0}, {"CDAB", 0}, {"BADC", 3}, {"DCBA", 3}}
	// A float is in the display's unit, or a thousand times off, as W is from kW.
	floatScales   = []float64{1, 0.001, 1000}
	integerScales = []float64{1, 0.1, 0.01, 0.001, 0.0001, 10, 100, 1000}
)

type choice struct {
	name  string
	doubt int
}

func typeOf(name string) codec.Type { return cmp.Or(codec.Types[name], codec.OtherTypes[name]) }

// At returns the plausible readings that start at an address of the run, unscaled.
func (r Run) At(address int) []Reading {
	var out []Reading
	for _, t := range types {
		for _, o := range orders {
			words := typeOf(t.name).Words
			if address+words > r.End() || words == 1 && codec.Orders[o.name].LowWordFirst {
				continue
			}
			reading := Reading{
				Span:  register.Span{Table: r.Table, Start: address, Count: words},
				Type:  t.name,
				Order: o.name,
				doubt: t.doubt + o.doubt,
			}
			if reading, ok := r.scaled(reading, 1); ok && reading.plausible() {
				out = append(out, reading)
			}
		}
	}
	return out
}

func (r Run) scaled(reading Reading, scale float64) (Reading, bool) {
	c := codec.Codec{Type: typeOf(reading.Type), Order: codec.Orders[reading.Order], Scale: codec.NewScale(scale, 0)}
	v, err := c.Decode(r.Data[2*(reading.Start-r.Start):])
	if err != nil {
		return reading, false
	}
	reading.Scale = scale
	reading.Value = v
	reading.number = v.Float()
	return reading, true
}

// IsFloat reports whether the type is a float.
func (r Reading) IsFloat() bool { return typeOf(r.Type).Kind == codec.Float }

// plausible leaves out the sizes that no plant measures, which is what most bits
// give when they are read as a float or as 64 bits.
func (r Reading) plausible() bool {
	size := math.Abs(r.number)
	if r.IsFloat() {
		return size == 0 || size >= 1e-4 && size < 1e10
	}
	return size < 1e15
}

// Find returns the readings that lie within the tolerance of a value, the most
// likely first. That is the most usual kind of point before the nearest value: a
// live value drifts, and a float that is read one register off is nearly right too.
func Find(runs []Run, value, tolerance float64) []Reading {
	var found []Reading
	for _, run := range runs {
		for address := run.Start; address < run.End(); address++ {
			for _, reading := range run.At(address) {
				found = append(found, run.near(reading, value, tolerance)...)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Reading) int {
		return cmp.Or(cmp.Compare(a.doubt, b.doubt), cmp.Compare(math.Abs(a.number-value), math.Abs(b.number-value)))
	})
	return found
}

func (r Run) near(reading Reading, value, tolerance float64) []Reading {
	scales := integerScales
	if reading.IsFloat() {
		scales = floatScales
	}
	// Wide values mostly lie in pairs from the start of their block.
	if reading.Count > 1 && (reading.Start-r.Start)%2 != 0 {
		reading.doubt += 2
	}
	var found []Reading
	for _, scale := range scales {
		if s, ok := r.scaled(reading, scale); ok && math.Abs(s.number-value) <= tolerance {
			if scale > 1 || scale != 1 && s.IsFloat() {
				s.doubt++
			}
			found = append(found, s)
		}
	}
	return found
}
