package summary

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// valueKinds make values as devices do, and as none should.
var valueKinds = map[string]func(*rand.Rand) float64{
	"decimals":   func(r *rand.Rand) float64 { return float64(22000+r.IntN(2000)) / 100 },
	"multiplied": func(r *rand.Rand) float64 { return float64(r.IntN(2000)-1000) * 0.1 },
	"float32":    func(r *rand.Rand) float64 { return float64(r.Float32() * 400) },
	"any bits":   func(r *rand.Rand) float64 { return math.Float64frombits(r.Uint64() &^ (1 << 52)) },
	"extremes": func(r *rand.Rand) float64 {
		return []float64{0, math.Copysign(0, -1), math.MaxFloat64, -math.MaxFloat64, 5e-324, 1 << 63, 0.1}[r.IntN(7)]
	},
}

func randomCells(random *rand.Rand, counter bool, value func(*rand.Rand) float64) []Cell {
	maker := CellMaker{Counter: counter}
	interval := int64(10 * time.Second)
	facts := `{"ratio":1}`
	origin := Origin{Revision: 1}
	at := monday.UnixNano()
	for range random.IntN(300) {
		switch random.IntN(40) {
		case 0:
			interval = []int64{7e9, 60e9, Quarter, 4 * Quarter}[random.IntN(4)]
			at += random.Int64N(1e9)
		case 1:
			facts = []string{"", `{"ratio":1}`, `{"ratio":40}`}[random.IntN(3)]
		case 2:
			origin = Origin{Revision: 1 + random.IntN(3), Imported: random.IntN(2) == 0, Collected: random.Int64()}
		case 3, 4:
			at += interval * random.Int64N(5)
		}
		origin.From = at
		maker.Add(at, interval, value(random), facts)
		maker.noteOrigin(origin)
		at += interval
	}
	cells := maker.Finish()
	for i := range cells {
		if random.IntN(10) == 0 {
			cells[i].Grain = Quarters + Grain(random.IntN(3))
			cells[i].Holes = random.Int64N(cells[i].Count)
		}
	}
	return cells
}

func TestABlockGivesBackItsCellsBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	wire := newDayCodec()
	var encoder blockEncoder
	for name, value := range valueKinds {
		for round := range 20 {
			s := Series{Counter: round%2 == 0}
			shared := randomCells(random, s.Counter, value)
			series := [][]Cell{shared, nil, randomCells(random, s.Counter, value), shared}
			encoder.begin(monday.UnixNano(), s.Counter)
			for _, cells := range series {
				encoder.add(cells)
			}
			k := block{start: monday.UnixNano(), data: encoder.finish()}

			for i, want := range append(series, nil) {
				got, err := k.appendCells(nil, i, s.Counter)
				must(t, err)
				// The form that members send has every bit of each float, and so tells 0 from -0.
				if !reflect.DeepEqual(got, want) || !slices.Equal(wire.encode(s, 0, got), wire.encode(s, 0, want)) {
					t.Fatalf("%s, round %d, series %d:\n got %v\nwant %v", name, round, i, got, want)
				}
			}
			k.data = k.data[:len(k.data)-1]
			if _, err := k.appendCells(nil, 3, s.Counter); len(shared) > 0 && !errors.Is(err, errDamaged) {
				t.Fatalf("%s, round %d: cut short, the error is %v", name, round, err)
			}
		}
	}
}
