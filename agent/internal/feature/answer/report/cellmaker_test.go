package report

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// erratic makes a counter with every kind of fault.
func erratic(random *rand.Rand, n int) (values []float64) {
	level := []int{0, 300, 64000, 5_000_000}[random.IntN(4)]
	rarity := 30 + random.IntN(1000)
	for len(values) < n {
		level += random.IntN(4)
		value := float64(level)
		times := 1
		switch random.IntN(rarity) {
		case 0:
			value = none
			times = 1 + random.IntN(60)
		case 1:
			value = 0
			times = 1 + random.IntN(60)
		case 2:
			value--
		case 3:
			value = float64(random.IntN(9_000_000))
			times = 1 + random.IntN(3)
		case 4:
			level = random.IntN(3)
		case 5:
			level = int(float64(level) * (0.97 + 0.06*random.Float64()))
		case 6:
			level %= 1 << 16
		}
		values = append(values, slices.Repeat([]float64{value / 10}, times)...)
	}
	return values
}

func TestWhichSamplesACellKeeps(t *testing.T) {
	for _, c := range []struct {
		name         string
		values, kept []float64
	}{
		{"steady", counting(5000, 90), []float64{5000, 5089}},
		{"a young counter", counting(0, 90), []float64{0, 89}},
		{"idle", slices.Repeat([]float64{7}, 90), []float64{7, 7}},
		{"a small jump", slices.Concat(counting(9_000_000, 40), counting(9_000_050, 40)), []float64{9_000_000, 9_000_039, 9_000_050, 9_000_089}},
		{"a jump at the start", slices.Concat([]float64{100}, counting(150, 40)), []float64{100, 150, 189}},
		{"a fall and the rise after it", slices.Concat(counting(100, 10), []float64{0, 0, 0}, counting(1, 10)), []float64{100, 109, 0, 0, 1, 10}},
		{"a return before other wrong values", []float64{0, 0, 9, 0, 9, 0, 9, 0, 9, 0, 9}, []float64{0, 0, 9, 0, 9, 0, 9, 0, 9, 0, 9}},
		{"one batch", []float64{5, 5, 5, 105, 105, 105}, []float64{5, 5, 105, 105}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := cellMaker{counter: true}
			for i, v := range c.values {
				m.add(monday.UnixNano()+int64(i)*int64(10*time.Second), int64(10*time.Second), v, "{}")
			}
			var kept []float64
			for _, s := range m.finish()[0].samples {
				kept = append(kept, s.value)
			}
			if diff := cmp.Diff(c.kept, kept); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
