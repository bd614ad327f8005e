package summary

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// counting returns n values that rise by 1.
func counting(from float64, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = from + float64(i)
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
			m := CellMaker{Counter: true}
			for i, v := range c.values {
				m.Add(monday.UnixNano()+int64(i)*int64(10*time.Second), int64(10*time.Second), v, "{}")
			}
			var kept []float64
			for _, s := range m.Finish()[0].Samples {
				kept = append(kept, s.Value)
			}
			if diff := cmp.Diff(c.kept, kept); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
