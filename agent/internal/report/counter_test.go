package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// historyOf makes a counter's history as the summaries keep it or, if raw, with every sample.
func historyOf(t *testing.T, interval time.Duration, values []float64, raw bool) *history {
	t.Helper()
	h, k, start := &history{}, Series{Counter: true}, monday.UnixNano()
	for i, v := range values {
		at := start + int64(i)*int64(interval)
		switch {
		case math.IsNaN(v):
		case raw:
			h.cells = append(h.cells, cell{first: at, interval: int64(interval), count: 1, samples: []sample{{at: at, value: v}}})
		default:
			h.cells = extend(h.cells, true, at, int64(interval), v)
		}
	}
	if !raw {
		var err error
		z := newCodec()
		h.cells, err = z.decode(nil, k, start, z.encode(k, start, h.cells))
		must(t, err)
	}
	h.prepare(start+int64(len(values)-1)*int64(interval), 0)
	return h
}

func (h *history) rows(by Grouping) (rows []Row) {
	for _, p := range cut(monday.UnixNano(), h.horizon, time.UTC, by.label) {
		var t tally
		h.add(&t, p)
		row := Row{Series: Series{Counter: true}, From: time.Unix(0, p.from).UTC()}
		t.fill(&row)
		rows = append(rows, row)
	}
	return rows
}

func TestWhatACounterBooks(t *testing.T) {
	for _, c := range []struct {
		name      string
		values    []float64
		books     string
		estimated bool
	}{
		{"decimals", []float64{0.1, 0.2, 0.3, 0.4}, "0.3", false},
		{"a gap inside the row", []float64{10, none, none, 13}, "3", false},
		{"a dip", []float64{5000, 0, 0, 5001}, "1", false},
		{"a long dip", slices.Concat([]float64{5000}, make([]float64, 500), []float64{5001}), "1", false},
		{"a dip that moves", []float64{5000, 0, 1, 2, 5001}, "1", true},
		{"a dip that ends a digit low", []float64{5000, 0, 4999, 5001}, "1", false},
		{"a dip, or a reset before a gap", []float64{30, 0, none, none, 31}, "1", true},
		{"a dip in two steps", []float64{4998, 4999, 5000, 0, 3000, 5001}, "3", true},
		{"a dip near the register's end", []float64{65530, 0, 0, 65531}, "1", false},
		{"a dip at the very start", []float64{0, 0, 50000, 50001, 50002}, "2", true},
		{"a step back", []float64{5000.2, 5000.1, 5000.2}, "0", false},
		{"a step back of a young counter", []float64{9, 10, 9, 10, 11}, "2", true},
		{"a step back at the end", []float64{5000, 5001, 5000}, "1", true},
		{"a step back that wavers for long", slices.Concat([]float64{5000}, slices.Repeat([]float64{4998, 4999}, 200), []float64{5001}), "1", false},
		{"a step back that counts on", slices.Concat([]float64{500_000}, counting(499_700, 400)), "99", true},
		{"a reset", []float64{5000, 0, 1, 2}, "2", true},
		{"a reset whose zero is not seen", []float64{5000, 7, 8, 9}, "9", true},
		{"a reset near a register's end", []float64{64999, 65000, 0, 1, 2}, "3", true},
		{"a reset that counts past the old value", slices.Concat([]float64{49, 50}, counting(0, 61)), "61", true},
		{"a wrap", []float64{65530, 4}, "10", true},
		{"a scaled wrap", []float64{6553.1, 0.4, 0.5}, "1", true},
		{"a wrap at 32 bits", []float64{4294967290, 4}, "10", true},
		{"a signed wrap", []float64{32760, -32766, -32765}, "11", true},
		{"a wrap inside a gap", []float64{50000, 52000, 54000, none, none, none, none, none, none, 2464, 4464}, "20000", true},
		{"a reset inside a gap", []float64{50000, 50020, 50040, none, none, none, none, none, none, 60, 80}, "120", true},
		{"a wrap behind a transformer", []float64{65530 * 40, 65533 * 40, 65535 * 40, 2 * 40, 5 * 40}, "440", true},
		{"a decimal wrap", []float64{99999.8, 0.1}, "0.3", true},
		{"a drop to zero, so far", []float64{4999, 5000, 0, 0}, "1", true},
		{"a drop, so far", []float64{4999, 5000, 3000}, "1", true},
		{"a drop and a wild rise, so far", []float64{4999, 5000, 0, 3000}, "1", true},
		{"another meter, lower", []float64{5000, 5001, 2000, 2001}, "2", true},
		{"another meter, higher", []float64{5000, 5001, 800000, 800001}, "2", true},
		{"a leap by years' worth", []float64{500_000, 500_000.01, 800_000.01, 800_000.02}, "300000.02", true},
		{"a batch", slices.Concat(slices.Repeat([]float64{500}, 300), slices.Repeat([]float64{550}, 300), slices.Repeat([]float64{600}, 300)), "100", false},
		{"a digit too many, so far", []float64{10100, 10200, 10300, 104000}, "93900", true},
		{"a digit too few at the start", []float64{1010, 10200, 10300}, "9290", true},
		{"a machine that starts", []float64{0, 1, 2, 502, 1002}, "1002", false},
		{"a spike", []float64{5000, 65535, 65535, 5001}, "1", true},
		{"a spike from zero", []float64{0, 65535, 0, 0}, "0", true},
		{"a spike, so far", []float64{5000, 5001, 4294967295}, "1", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			row := historyOf(t, 10*time.Second, c.values, false).rows(ByDay)[0]
			if row.Consumption.String() != c.books || row.Estimated != c.estimated {
				t.Errorf("books %s, estimated %t; want %s, %t", row.Consumption, row.Estimated, c.books, c.estimated)
			}
		})
	}
}

// erratic makes a counter with every kind of fault.
func erratic(random *rand.Rand, n int) (values []float64) {
	level, faults := []int{0, 300, 64000, 5_000_000}[random.IntN(4)], 30+random.IntN(1000)
	for len(values) < n {
		level += random.IntN(4)
		value, times := float64(level), 1
		switch random.IntN(faults) {
		case 0:
			value, times = none, 1+random.IntN(60)
		case 1:
			value, times = 0, 1+random.IntN(60)
		case 2:
			value--
		case 3:
			value, times = float64(random.IntN(9_000_000)), 1+random.IntN(3)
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

func TestSummariesGiveTheReportOfRawReadings(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		interval := []time.Duration{7 * time.Second, time.Minute, 200 * time.Second}[seed%3]
		values := erratic(random, 1500)
		kept := historyOf(t, interval, values, false)
		hours := kept.rows(ByHour)
		if diff := cmp.Diff(lines(historyOf(t, interval, values, true).rows(ByHour)), lines(hours)); diff != "" {
			t.Fatalf("seed %d (-raw +summaries):\n%s", seed, diff)
		}
		if a, b := total(hours), total(kept.rows(ByDay)); !a.Equal(b) {
			t.Fatalf("seed %d: hours add up to %s, and days to %s", seed, a, b)
		}
		if slices.ContainsFunc(hours, func(r Row) bool { return r.Consumption != nil && r.Consumption.IsNegative() }) {
			t.Fatalf("seed %d: negative consumption in %q", seed, lines(hours))
		}
	}
}

func TestFaultsThatPassLeaveLastMinusFirst(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		first := 100_000 + random.IntN(1_000_000)
		level, values := first, []float64{float64(first) / 100}
		for range 1000 {
			if fault := random.IntN(60); fault < 4 {
				wrong := []float64{none, 0, float64(level-1) / 100, 42949672.95}[fault]
				values = append(values, slices.Repeat([]float64{wrong}, 1+random.IntN(40))...)
			}
			level += random.IntN(5)
			values = append(values, float64(level)/100)
		}
		got := total(historyOf(t, 70*time.Second, values, false).rows(ByHour))
		if want := exact(float64(level-first) / 100); !got.Equal(want) {
			t.Fatalf("seed %d: hours add up to %s, want %s", seed, got, want)
		}
	}
}

func TestASteadyQuarterHourKeepsTwoSamples(t *testing.T) {
	cells := historyOf(t, 10*time.Second, counting(5000, 90), false).cells
	if len(cells) != 1 || len(cells[0].samples) != 2 {
		t.Errorf("got %+v", cells)
	}
}
