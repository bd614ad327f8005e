package counter

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestWhatEachStepIsTakenFor(t *testing.T) {
	lead := counting(1, 4991, 10) // up to 5000
	wraps16 := Facts{Rollovers: []float64{65536}}
	batchDay := join(repeat(10, 0), repeat(14, 100))
	session := join(repeat(6, 0), counting(2, 2, 10), repeat(8, 20))
	for _, c := range []struct {
		name   string
		facts  Facts
		values []float64
		want   string
	}{
		{"decimals", Facts{}, list(0.1, 0.2, 0.3, 0.4), "0.3"},
		{"a gap inside", Facts{}, join(lead, list(none, none, 5003)), "12"},
		{"two values", Facts{}, list(100, 104), "4~ 1×inferred=4"},
		{"two values within max_per_hour", Facts{MaxPerHour: 5}, list(100, 104), "4"},
		{"one sunny day among a few", Facts{}, list(1000, 1003, 1028, 1031, 1034, 1036), "36~ 1×inferred=25"},
		{"a working day after two idle ones", Facts{}, list(1000, 1002, 1004, 1104), "104~ 3×inferred=104"},
		{"a digit too many, so far", Facts{}, list(10100, 10200, 10300, 104000), "200~ 2×inferred=200 1×unexplained=93700"},
		{"a higher rate that lasts", Facts{}, join(lead, counting(500, 5500, 4), counting(1, 7001, 5)), "2014"},
		{"a higher rate for two intervals", Facts{}, join(lead, list(5500, 6000), counting(1, 6001, 5)), "1014~ 2×inferred=1000"},
		{"idle for weeks, and one batch", Facts{}, join(repeat(500, 70), repeat(500, 570)), "500~ 1×inferred=500"},
		{"batches weeks apart", Facts{}, join(repeat(400, 70), repeat(400, 570), repeat(400, 900), repeat(9, 1700)), "1630"},
		{"weekly batches over a standby load", Facts{}, join(counting(1, 0, 168), counting(1, 400, 168), counting(1, 800, 168), counting(1, 1200, 9)), "1208~ 3×inferred=699"},

		{"a dip", Facts{}, join(lead, list(0, 0, 5003)), "12 1×glitch=-5001"},
		{"a dip with no history", Facts{}, list(5000, 0, 0, 5001), "1~ 1×glitch=-5000.333 1×inferred=1"},
		{"a dip of an idle counter", Facts{}, list(5000, 5000, 0, 5000), "0 1×glitch=-5000"},
		{"a long dip", Facts{}, join(lead, repeat(2000, 0), list(7001)), "2010 1×glitch=-5001"},
		{"a dip that moves", Facts{}, join(lead, list(0, 1, 2, 5004)), "13 1×glitch=-5001"},
		{"a dip that ends a digit low", Facts{}, join(lead, list(0, 4999, 5001)), "10 2×glitch=-5001"},
		{"a dip near the register's end", wraps16, join(counting(1, 65525, 10), list(0, 0, 65535)), "10 1×glitch=-65534.333"},
		{"zero every night", Facts{}, join(counting(1, 900, 10), repeat(14, 0), counting(1, 909, 10), repeat(14, 0), counting(1, 918, 10), repeat(14, 0), counting(1, 927, 10)), "36 3×glitch=-2754"},
		{"jitter", Facts{}, join(lead, list(4999.9, 5000, 5001)), "10 1×glitch=-0.1"},
		{"jitter at the end", Facts{}, join(lead, list(4999.9)), "9~ 1×glitch=-0.1"},
		{"a typing error in the last value", Facts{}, list(51000, 52000, 53100, 54000, 55050, 56000, 55100), "5000~ 1×unexplained=-900"},
		{"jitter for long", Facts{}, join(lead, repeat(200, 4999.8, 4999.9), list(5001)), "10 1×glitch=-0.2"},
		{"a spike", Facts{}, join(lead, list(65535, 65535, 5003)), "12 1×glitch=60534"},
		{"a spike of a few intervals' use", Facts{}, join(lead, list(5004), counting(1, 5002, 9)), "19 1×glitch=3"},
		{"a spike that counts on briefly", Facts{}, join(lead, counting(1, 9001, 3), counting(1, 5004, 9)), "21 1×glitch=4000"},
		{"a spike among three values", Facts{}, list(10100, 10200, 103000, 10400), "300~ 1×glitch=92700 2×inferred=300"},
		{"a spike and a dip", Facts{}, join(lead, list(65535, 0, 5003)), "12 1×glitch=60534"},
		{"frozen, and then caught up", Facts{}, join(lead, repeat(30, 5000), counting(1, 5031, 9)), "48~ 1×inferred=31"},

		{"a declared wrap", wraps16, join(counting(2, 65516, 10), counting(2, 0, 3)), "24 1×declared=2"},
		{"a declared wrap with no history", wraps16, list(65530, 4), "10 1×declared=10"},
		{"a signed wrap", wraps16, join(counting(2, 32748, 10), counting(2, -32768, 3)), "24 1×declared=2"},
		{"a wrap inside a gap", wraps16, join(counting(2000, 46000, 5), repeat(6, none), list(2464, 4464)), "24000 1×declared=14000"},
		{"a wrap in nearly every step", wraps16, list(0, 20000, 40000, 60000, 14464, 34464, 54464, 8928, 28928), "160000 2×declared=40000"},
		{"a gap that hides a wrap", wraps16, join(counting(2000, 0, 24), repeat(35, none), counting(2000, 52464, 6)), "62464~ 1×unexplained=65536"},
		{"a reset near the register's end", wraps16, join(counting(1, 64991, 10), counting(1, 0, 6)), "14~ 1×inferred=0"},
		{"an undeclared wrap", Facts{}, join(counting(0.2, 6551.7, 10), counting(0.2, 0.1, 3)), "2.4~ 1×inferred=0.2"},
		{"an undeclared wrap of a display", Facts{Rollovers: []float64{1 << 32}}, join(counting(3, 99971, 10), counting(3, 1, 3)), "36~ 1×inferred=3"},
		{"a reset", Facts{}, join(lead, counting(1, 0, 6)), "14~ 1×inferred=0"},
		{"a reset whose zero is not seen", Facts{}, join(lead, counting(1, 1, 6)), "15~ 1×inferred=1"},
		{"a reset that counts past the old value", Facts{}, join(counting(1, 41, 10), counting(1, 0, 61)), "69~ 1×inferred=0"},
		{"a small session before a larger one", Facts{}, join(list(0, 0.45), repeat(9, 0.9), counting(0.92, 0, 6)), "5.5~ 1×inferred=0"},
		{"zero, so far", Facts{}, join(lead, list(0, 0)), "9~ 1×inferred=0"},
		{"a daily counter with a spike at the clear", Facts{}, join(session, list(429496728.6), session, list(429496728.6), session), "60~ 2×glitch=858993417.2 2×inferred=0"},
		{"a declared daily counter", Facts{Resets: true}, repeat(3, session...), "60 2×declared=0"},
		{"a declared daily counter that never rests", Facts{Resets: true}, repeat(3, counting(1, 0, 24)...), "69~ 2×declared=0"},
		{"a dip of a daily counter", Facts{Resets: true}, join(counting(1, 0, 12), list(0), counting(1, 13, 5)), "17 1×glitch=-12"},
		{"one batch a day, declared", Facts{Resets: true}, repeat(10, batchDay...), "1000 9×declared=0"},
		{"one batch that is cleared at once, declared", Facts{Resets: true}, repeat(10, 0, 0, 100), "1000 9×declared=0"},
		{"one batch a day", Facts{}, repeat(10, batchDay...), "0~ 9×inferred=0 10×unexplained=1000"},

		{"another meter, a little higher", Facts{}, join(counting(40, 1e7, 10), counting(40, 1e7+30400, 10)), "720~ 1×unexplained=30040"},
		{"another meter, a little lower", Facts{}, join(counting(40, 1e7, 10), counting(40, 1e7-90000, 10)), "720~ 1×unexplained=-90360"},
		{"a low value after a gap", Facts{}, join(lead, repeat(3, none), counting(1, 2, 6)), "14~ 1×unexplained=-4998"},
		{"a step back that counts on", Facts{}, join(lead, counting(1, 4950, 100)), "108~ 1×unexplained=-50"},
		{"a lower level for a while", Facts{}, join(lead, counting(1, 3001, 7), counting(1, 5008, 5)), "19~ 2×unexplained=2"},
		{"a lower level again and again", Facts{}, join(counting(1, 5000, 9), counting(1, 3009, 9), counting(1, 5018, 9), counting(1, 3027, 9), counting(1, 5036, 9), counting(1, 3045, 9), counting(1, 5054, 9)), "56~ 6×unexplained=6"},
		{"a jump, so far", Facts{}, list(5000, 5001, 4294967295), "1~ 1×inferred=1 1×unexplained=4294962294"},
		{"a first value that is wrong", Facts{}, list(1010, 102000, 102100), "100~ 1×inferred=100 1×unexplained=100990"},
		{"more than max_per_hour", Facts{MaxPerHour: 2}, join(lead, counting(1, 5003, 5)), "13~ 1×unexplained=3"},
		{"a lone hour within max_per_hour", Facts{MaxPerHour: 900}, join(lead, counting(1, 5800, 5)), "813"},
		{"a jump that a gap could hide at four times the peak", Facts{}, join(lead, repeat(5, 5000), repeat(30, none), repeat(3, 5100), counting(1, 5101, 5)), "14~ 1×unexplained=100"},
		{"a gap at three times the usual rate", Facts{}, join(lead, repeat(9, none), counting(1, 5030, 5)), "43~ 1×inferred=30"},
		{"a spike after a gap", Facts{}, join(lead, repeat(9, none), list(5030), counting(1, 5011, 5)), "24 1×glitch=20"},
		{"zero after a gap", Facts{}, join(lead, repeat(30, none), counting(1, 0, 6)), "14~ 1×unexplained=-5000"},
		{"zero before a gap", Facts{}, join(counting(1, 11, 10), list(0), repeat(48, none), counting(1, 70, 6)), "64 1×glitch=-21"},
		{"a high step does not vouch for a higher one", Facts{}, join(lead, counting(1, 5004, 9), counting(1, 5027, 9)), "29~ 1×unexplained=15"},
		{"a gap that may hide a clear", Facts{Resets: true}, join(session, session[:9], repeat(48, none), session[9:]), "40~ 1×declared=0 1×inferred=2"},
		{"a short gap of a daily counter", Facts{Resets: true}, join(session, session[:12], list(none), session[13:]), "40 1×declared=0"},
		{"a small step back of a daily counter", Facts{Resets: true}, list(5, 10, 15, 20, 18, 23, 28), "23 1×glitch=-2"},
		{"a spike at a declared clear", Facts{Resets: true}, join(session, list(429496728.6), session), "40 1×declared=0 1×glitch=429496708.6"},
		{"a spike long after a clear", Facts{Resets: true}, join(session, repeat(200, 0), list(500), session), "40~ 2×declared=0 1×unexplained=500"},
		{"a last value like the glitches before it", Facts{}, list(500, 500, 65535, 500, 500, 65535), "0~ 1×glitch=65035 1×unexplained=65035"},
		{"it counts down by little of its reading", Facts{}, counting(-1, 1e7, 49), "unknown~ 48×unexplained=-48"},
		{"it counts down", Facts{}, counting(-1, -5000, 49), "unknown~ 48×unexplained=-48"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := describe(traceAll(hourly(c.facts, c.values))); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestDailyValuesCannotShowADailyClear(t *testing.T) {
	daily := func(values []float64) string {
		samples := hourly(Facts{Resets: true}, values)
		for i := range samples {
			samples[i].At = start.AddDate(0, 0, i).UnixNano()
			samples[i].Interval = day
		}
		return describe(traceAll(samples))
	}
	if got := daily(repeat(4, 100)); got != "0~ 3×inferred=0" {
		t.Errorf("equal values give %s, want 0~ 3×inferred=0", got)
	}

	monthly := join(counting(10, 0, 30), repeat(1, 290), counting(10, 0, 30))
	if got := daily(monthly); got != "580 1×declared=0" {
		t.Errorf("a counter that is cleared each month gives %s, want 580 1×declared=0", got)
	}
}

func TestWrongValuesThatComeOftenAreNoHabit(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		values := counting(1, 5000, 3001)
		for i := 20; i < len(values)-20; i += 4 + random.IntN(10) {
			for j := range 1 + random.IntN(2) {
				values[i+j] = float64(random.Uint32())
			}
		}
		use := traceAll(hourly(Facts{}, values))
		if use.Consumption.String() != "3000" || use.Estimated {
			t.Errorf("seed %d: got %s, want 3000", seed, describe(use))
		}
	}
}

func TestRowsAtAWiderSpacingThanTheSlotsHaveNoGaps(t *testing.T) {
	samples := hourly(Facts{}, join(counting(1, 4991, 10), counting(1, 1, 6)))
	for i := range samples {
		samples[i].Interval = int64(time.Minute)
		samples[i].Gap = i > 0
	}
	if got := describe(traceAll(samples)); got != "15~ 1×inferred=1" {
		t.Errorf("a reset gives %s, want 15~ 1×inferred=1", got)
	}
}

func TestALowValueAmongReadingsByHandIsAnOpenQuestion(t *testing.T) {
	values := join(list(70000), repeat(200, none), list(76000, none, 9), repeat(300, none), list(9009),
		repeat(20, none), list(9609))
	if got := describe(traceAll(hourly(Facts{}, values))); got != "15600~ 1×unexplained=-75991" {
		t.Errorf("got %s, want 15600~ 1×unexplained=-75991", got)
	}
}

func TestAGapBesideValuesNearTheLargestFloatIsAnOpenQuestion(t *testing.T) {
	values := join(list(5), repeat(9, none), list(5, 4e307, 8e307, 12e307, 16e307))
	var curve Curve
	curve.Trace(hourly(Facts{Rollovers: []float64{65536}}, values), nil)
	steps := curve.Use(start.UnixNano(), atHour(10).UnixNano()).Steps
	if len(steps) != 1 || steps[0].Kind != Unexplained {
		t.Errorf("the steps of the gap are %+v", steps)
	}
}
