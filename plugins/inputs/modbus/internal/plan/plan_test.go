package plan

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
	"testing/quick"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// adjacentItems returns adjacent items that are each this wide.
func adjacentItems(table register.Table, start, width, items int) []Item {
	var out []Item
	for i := range items {
		out = append(out, Item{Span: register.Span{Table: table, Start: start + i*width, Count: width}})
	}
	return out
}

func singleRegisters(starts ...int) []Item {
	var out []Item
	for _, start := range starts {
		out = append(out, adjacentItems(register.Holding, start, 1, 1)...)
	}
	return out
}

func TestMerge(t *testing.T) {
	for name, tc := range map[string]struct {
		items  []Item
		limits Limits
		want   string
	}{
		"in any order":         {singleRegisters(2, 0, 1), Limits{Registers: 125, Gap: 0}, "[holding:0..2]"},
		"not over a gap":       {singleRegisters(0, 2), Limits{Registers: 125, Gap: 0}, "[holding:0 holding:2]"},
		"over a small gap":     {singleRegisters(0, 3, 7), Limits{Registers: 125, Gap: 2}, "[holding:0..3 holding:7]"},
		"one word twice":       {singleRegisters(4, 4), Limits{Registers: 1, Gap: 0}, "[holding:4]"},
		"never across tables":  {append(singleRegisters(0), adjacentItems(register.Input, 1, 1, 1)...), Limits{Registers: 125, Gap: 9}, "[holding:0 input:1]"},
		"never inside a point": {adjacentItems(register.Input, 0, 2, 70), Limits{Registers: 125, Gap: 0}, "[input:0..123 input:124..139]"},
		"a word within a long": {append(singleRegisters(1, 4), adjacentItems(register.Holding, 0, 4, 1)...), Limits{Registers: 125, Gap: 0}, "[holding:0..4]"},
		"bits by the 2000":     {adjacentItems(register.Coil, 0, 1, 2001), Limits{Registers: 10, Gap: 0}, "[coil:0..1999 coil:2000]"},
		"the last address":     {singleRegisters(65534, 65535), Limits{Registers: 125, Gap: 0}, "[holding:65534..65535]"},
	} {
		if got := fmt.Sprint(Merge(tc.items, tc.limits)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestSplit(t *testing.T) {
	for name, tc := range map[string]struct {
		items []Item
		hole  bool
		want  string
	}{
		"in the middle":            {singleRegisters(0, 1, 2, 3), true, "[holding:0..1 holding:2..3]"},
		"a hole at the widest gap": {singleRegisters(0, 1, 3, 9), true, "[holding:0..3 holding:9]"},
		"a limit in the middle":    {singleRegisters(0, 1, 3, 9), false, "[holding:0..1 holding:3..9]"},
		"bits of a word together":  {singleRegisters(0, 0, 0, 1), false, "[holding:0 holding:1]"},
		"not one word":             {singleRegisters(5, 5), true, "[]"},
	} {
		if got := fmt.Sprint(Merge(tc.items, Limits{Registers: 125, Gap: 125})[0].Split(tc.hole)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestEachPointIsWholeInOneRequestHoweverOftenItIsSplit(t *testing.T) {
	property := func(seed int64) bool {
		random := rand.New(rand.NewSource(seed))
		limits := Limits{Registers: 4 + random.Intn(122), Gap: random.Intn(12)}
		items := make([]Item, 1+random.Intn(150))
		for i := range items {
			span := register.Span{
				Table: register.Holding + register.Table(random.Intn(2)),
				Start: random.Intn(300),
				Count: 1 << random.Intn(3),
			}
			items[i] = Item{Span: span, Point: i}
		}
		var covered []Item
		for todo := Merge(items, limits); len(todo) > 0; todo = todo[1:] {
			r := todo[0]
			if !withinLimits(r, limits) {
				return false
			}
			if halves := r.Split(seed%2 == 0); halves != nil && random.Intn(3) > 0 {
				todo = append(todo, halves...)
				limits.Gap = MaxBits // a half may lack the wide item that bridged its gap
			} else {
				covered = append(covered, r.Items...)
			}
		}
		slices.SortFunc(covered, func(a, b Item) int { return a.Point - b.Point })
		return slices.Equal(covered, items)
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 500, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func withinLimits(r Request, limits Limits) bool {
	end := r.Start
	for _, item := range r.Items {
		if item.Table != r.Table || item.Start < r.Start || item.Start-end > limits.Gap {
			return false
		}
		end = max(end, item.End())
	}
	return r.Start == r.Items[0].Start && end == r.End() && r.Count <= limits.Registers
}
