package counter

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

var (
	start = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	none  = math.NaN() // a slot with no value
)

func atHour(n float64) time.Time { return start.Add(time.Duration(n * float64(time.Hour))) }

// hourly makes a sample of each value.
func hourly(facts Facts, values []float64) (samples []Sample) {
	for i, v := range values {
		if !math.IsNaN(v) {
			samples = append(samples, Sample{At: atHour(float64(i)).UnixNano(), Value: v, Facts: &facts, Interval: hour, Gap: i > 0 && math.IsNaN(values[i-1])})
		}
	}
	return samples
}

// by returns n values that count in equal steps.
func by(step, from float64, n int) (values []float64) {
	for i := range n {
		values = append(values, math.Round((from+step*float64(i))*1000)/1000)
	}
	return values
}

func join(parts ...[]float64) []float64 { return slices.Concat(parts...) }

func of(values ...float64) []float64 { return values }

func times(n int, values ...float64) []float64 { return slices.Repeat(values, n) }

// describe gives the consumption, then "~" if it is estimated, then each kind of step with its sum.
func describe(use Use) string {
	text := "unknown"
	if use.Consumption != nil {
		text = use.Consumption.String()
	}
	if use.Estimated {
		text += "~"
	}
	for _, kind := range []Kind{Declared, Glitch, Inferred, Unexplained} {
		var sum decimal.Decimal
		count := 0
		for _, step := range use.Steps {
			if step.Kind == kind {
				sum = sum.Add(step.Amount)
				count++
			}
		}
		if count > 0 {
			text += fmt.Sprintf(" %d×%s=%s", count, kind, sum)
		}
	}
	return text
}

func traceAll(samples []Sample, corrections ...correction.Correction) Use {
	var c Curve
	c.Trace(samples, corrections)
	return c.Use(start.UnixNano(), start.AddDate(1, 0, 0).UnixNano())
}

func TestWhatEachStepIsTakenFor(t *testing.T) {
	lead := by(1, 4991, 10) // up to 5000
	wraps16 := Facts{Rollovers: []float64{65536}}
	batchDay := join(times(10, 0), times(14, 100))
	session := join(times(6, 0), by(2, 2, 10), times(8, 20))
	for _, c := range []struct {
		name   string
		facts  Facts
		values []float64
		want   string
	}{
		{"decimals", Facts{}, of(0.1, 0.2, 0.3, 0.4), "0.3"},
		{"a gap inside", Facts{}, join(lead, of(none, none, 5003)), "12"},
		{"two values", Facts{}, of(100, 104), "4~ 1×inferred=4"},
		{"two values within max_per_hour", Facts{MaxPerHour: 5}, of(100, 104), "4"},
		{"one sunny day among a few", Facts{}, of(1000, 1003, 1028, 1031, 1034, 1036), "36~ 1×inferred=25"},
		{"a working day after two idle ones", Facts{}, of(1000, 1002, 1004, 1104), "104~ 3×inferred=104"},
		{"a digit too many, so far", Facts{}, of(10100, 10200, 10300, 104000), "200~ 2×inferred=200 1×unexplained=93700"},
		{"a higher rate that lasts", Facts{}, join(lead, by(500, 5500, 4), by(1, 7001, 5)), "2014"},
		{"a higher rate for two intervals", Facts{}, join(lead, of(5500, 6000), by(1, 6001, 5)), "1014~ 2×inferred=1000"},
		{"idle for weeks, and one batch", Facts{}, join(times(500, 70), times(500, 570)), "500~ 1×inferred=500"},
		{"batches weeks apart", Facts{}, join(times(400, 70), times(400, 570), times(400, 900), times(9, 1700)), "1630"},
		{"weekly batches over a standby load", Facts{}, join(by(1, 0, 168), by(1, 400, 168), by(1, 800, 168), by(1, 1200, 9)), "1208~ 3×inferred=699"},

		{"a dip", Facts{}, join(lead, of(0, 0, 5003)), "12 1×glitch=-5001"},
		{"a dip with no history", Facts{}, of(5000, 0, 0, 5001), "1~ 1×glitch=-5000.333 1×inferred=1"},
		{"a dip of an idle counter", Facts{}, of(5000, 5000, 0, 5000), "0 1×glitch=-5000"},
		{"a long dip", Facts{}, join(lead, times(2000, 0), of(7001)), "2010 1×glitch=-5001"},
		{"a dip that moves", Facts{}, join(lead, of(0, 1, 2, 5004)), "13 1×glitch=-5001"},
		{"a dip that ends a digit low", Facts{}, join(lead, of(0, 4999, 5001)), "10 2×glitch=-5001"},
		{"a dip near the register's end", wraps16, join(by(1, 65525, 10), of(0, 0, 65535)), "10 1×glitch=-65534.333"},
		{"zero every night", Facts{}, join(by(1, 900, 10), times(14, 0), by(1, 909, 10), times(14, 0), by(1, 918, 10), times(14, 0), by(1, 927, 10)), "36 3×glitch=-2754"},
		{"jitter", Facts{}, join(lead, of(4999.9, 5000, 5001)), "10 1×glitch=-0.1"},
		{"jitter at the end", Facts{}, join(lead, of(4999.9)), "9~ 1×glitch=-0.1"},
		{"a typing error in the last value", Facts{}, of(51000, 52000, 53100, 54000, 55050, 56000, 55100), "5000~ 1×unexplained=-900"},
		{"jitter for long", Facts{}, join(lead, times(200, 4999.8, 4999.9), of(5001)), "10 1×glitch=-0.2"},
		{"a spike", Facts{}, join(lead, of(65535, 65535, 5003)), "12 1×glitch=60534"},
		{"a spike of a few intervals' use", Facts{}, join(lead, of(5004), by(1, 5002, 9)), "19 1×glitch=3"},
		{"a spike that counts on briefly", Facts{}, join(lead, by(1, 9001, 3), by(1, 5004, 9)), "21 1×glitch=4000"},
		{"a spike among three values", Facts{}, of(10100, 10200, 103000, 10400), "300~ 1×glitch=92700 2×inferred=300"},
		{"a spike and a dip", Facts{}, join(lead, of(65535, 0, 5003)), "12 1×glitch=60534"},
		{"frozen, and then caught up", Facts{}, join(lead, times(30, 5000), by(1, 5031, 9)), "48~ 1×inferred=31"},

		{"a declared wrap", wraps16, join(by(2, 65516, 10), by(2, 0, 3)), "24 1×declared=2"},
		{"a declared wrap with no history", wraps16, of(65530, 4), "10 1×declared=10"},
		{"a signed wrap", wraps16, join(by(2, 32748, 10), by(2, -32768, 3)), "24 1×declared=2"},
		{"a wrap inside a gap", wraps16, join(by(2000, 46000, 5), times(6, none), of(2464, 4464)), "24000 1×declared=14000"},
		{"a wrap in nearly every step", wraps16, of(0, 20000, 40000, 60000, 14464, 34464, 54464, 8928, 28928), "160000 2×declared=40000"},
		{"a gap that hides a wrap", wraps16, join(by(2000, 0, 24), times(35, none), by(2000, 52464, 6)), "62464~ 1×unexplained=65536"},
		{"a reset near the register's end", wraps16, join(by(1, 64991, 10), by(1, 0, 6)), "14~ 1×inferred=0"},
		{"an undeclared wrap", Facts{}, join(by(0.2, 6551.7, 10), by(0.2, 0.1, 3)), "2.4~ 1×inferred=0.2"},
		{"an undeclared wrap of a display", Facts{Rollovers: []float64{1 << 32}}, join(by(3, 99971, 10), by(3, 1, 3)), "36~ 1×inferred=3"},
		{"a reset", Facts{}, join(lead, by(1, 0, 6)), "14~ 1×inferred=0"},
		{"a reset whose zero is not seen", Facts{}, join(lead, by(1, 1, 6)), "15~ 1×inferred=1"},
		{"a reset that counts past the old value", Facts{}, join(by(1, 41, 10), by(1, 0, 61)), "69~ 1×inferred=0"},
		{"a small session before a larger one", Facts{}, join(of(0, 0.45), times(9, 0.9), by(0.92, 0, 6)), "5.5~ 1×inferred=0"},
		{"zero, so far", Facts{}, join(lead, of(0, 0)), "9~ 1×inferred=0"},
		{"a daily counter with a spike at the clear", Facts{}, join(session, of(429496728.6), session, of(429496728.6), session), "60~ 2×glitch=858993417.2 2×inferred=0"},
		{"a declared daily counter", Facts{Resets: true}, times(3, session...), "60 2×declared=0"},
		{"a declared daily counter that never rests", Facts{Resets: true}, times(3, by(1, 0, 24)...), "69~ 2×declared=0"},
		{"a dip of a daily counter", Facts{Resets: true}, join(by(1, 0, 12), of(0), by(1, 13, 5)), "17 1×glitch=-12"},
		{"one batch a day, declared", Facts{Resets: true}, times(10, batchDay...), "1000 9×declared=0"},
		{"one batch that is cleared at once, declared", Facts{Resets: true}, times(10, 0, 0, 100), "1000 9×declared=0"},
		{"one batch a day", Facts{}, times(10, batchDay...), "0~ 9×inferred=0 10×unexplained=1000"},

		{"another meter, a little higher", Facts{}, join(by(40, 1e7, 10), by(40, 1e7+30400, 10)), "720~ 1×unexplained=30040"},
		{"another meter, a little lower", Facts{}, join(by(40, 1e7, 10), by(40, 1e7-90000, 10)), "720~ 1×unexplained=-90360"},
		{"a low value after a gap", Facts{}, join(lead, times(3, none), by(1, 2, 6)), "14~ 1×unexplained=-4998"},
		{"a step back that counts on", Facts{}, join(lead, by(1, 4950, 100)), "108~ 1×unexplained=-50"},
		{"a lower level for a while", Facts{}, join(lead, by(1, 3001, 7), by(1, 5008, 5)), "19~ 2×unexplained=2"},
		{"a lower level again and again", Facts{}, join(by(1, 5000, 9), by(1, 3009, 9), by(1, 5018, 9), by(1, 3027, 9), by(1, 5036, 9), by(1, 3045, 9), by(1, 5054, 9)), "56~ 6×unexplained=6"},
		{"a jump, so far", Facts{}, of(5000, 5001, 4294967295), "1~ 1×inferred=1 1×unexplained=4294962294"},
		{"a first value that is wrong", Facts{}, of(1010, 102000, 102100), "100~ 1×inferred=100 1×unexplained=100990"},
		{"more than max_per_hour", Facts{MaxPerHour: 2}, join(lead, by(1, 5003, 5)), "13~ 1×unexplained=3"},
		{"a lone hour within max_per_hour", Facts{MaxPerHour: 900}, join(lead, by(1, 5800, 5)), "813"},
		{"a jump that a gap could hide at four times the peak", Facts{}, join(lead, times(5, 5000), times(30, none), times(3, 5100), by(1, 5101, 5)), "14~ 1×unexplained=100"},
		{"a gap at three times the usual rate", Facts{}, join(lead, times(9, none), by(1, 5030, 5)), "43~ 1×inferred=30"},
		{"a spike after a gap", Facts{}, join(lead, times(9, none), of(5030), by(1, 5011, 5)), "24 1×glitch=20"},
		{"zero after a gap", Facts{}, join(lead, times(30, none), by(1, 0, 6)), "14~ 1×unexplained=-5000"},
		{"zero before a gap", Facts{}, join(by(1, 11, 10), of(0), times(48, none), by(1, 70, 6)), "64 1×glitch=-21"},
		{"a high step does not vouch for a higher one", Facts{}, join(lead, by(1, 5004, 9), by(1, 5027, 9)), "29~ 1×unexplained=15"},
		{"a gap that may hide a clear", Facts{Resets: true}, join(session, session[:9], times(48, none), session[9:]), "40~ 1×declared=0 1×inferred=2"},
		{"a short gap of a daily counter", Facts{Resets: true}, join(session, session[:12], of(none), session[13:]), "40 1×declared=0"},
		{"a small step back of a daily counter", Facts{Resets: true}, of(5, 10, 15, 20, 18, 23, 28), "23 1×glitch=-2"},
		{"a spike at a declared clear", Facts{Resets: true}, join(session, of(429496728.6), session), "40 1×declared=0 1×glitch=429496708.6"},
		{"a spike long after a clear", Facts{Resets: true}, join(session, times(200, 0), of(500), session), "40~ 2×declared=0 1×unexplained=500"},
		{"a last value like the glitches before it", Facts{}, of(500, 500, 65535, 500, 500, 65535), "0~ 1×glitch=65035 1×unexplained=65035"},
		{"it counts down by little of its reading", Facts{}, by(-1, 1e7, 49), "unknown~ 48×unexplained=-48"},
		{"it counts down", Facts{}, by(-1, -5000, 49), "unknown~ 48×unexplained=-48"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := describe(traceAll(hourly(c.facts, c.values))); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func number(text string) *decimal.Decimal { return new(decimal.RequireFromString(text)) }

func exchange(hour float64, oldReading, newReading string) correction.Correction {
	return correction.Correction{Kind: correction.Exchange, At: atHour(hour), Old: number(oldReading), New: number(newReading)}
}

func scale(from, to float64, factor string) correction.Correction {
	numerator, denominator, _ := strings.Cut(factor, "/")
	return correction.Correction{Kind: correction.Scale, From: atHour(from), To: atHour(to),
		Factor: ratio.Fraction{Numerator: *number(numerator), Denominator: *number(denominator)}}
}

func decide(kind correction.Kind, hour float64) correction.Correction {
	return correction.Correction{Kind: kind, At: atHour(hour)}
}

func TestCorrections(t *testing.T) {
	exchanged := join(by(40, 1e7, 10), by(40, 500, 10))
	tooLow := join(by(640, 200000, 15), by(480, 157200, 7), by(640, 214080, 9))
	for _, c := range []struct {
		name       string
		values     []float64
		correction correction.Correction
		want       string
	}{
		{"an exchange", exchanged, exchange(9.5, "10000370", "470"), "760 1×declared=40"},
		{"an exchange noted hours late", exchanged, exchange(15, "10000370", "470"), "760 1×declared=40"},
		{"an exchange at the last value", exchanged, exchange(9, "10000360", "460"), "760 1×declared=40"},
		{"an exchange with zeros in it", join(by(40, 1e7, 10), of(0, 0), by(40, 580, 8)), exchange(10.5, "10000370", "470"), "760 1×declared=120 1×glitch=-500"},
		{"an exchange of a meter that had died", join(by(10, 50000, 100), times(480, none), by(10, 37, 100)), exchange(580, "50990", "37"), "1980~ 1×declared=0"},
		{"an exchange that no value has followed", by(40, 1e7, 10), exchange(9, "10000360", "0"), "360"},
		{"an exchange with a digit too many", exchanged, exchange(9.5, "100003700", "470"), "720~ 1×unexplained=90003370"},
		{"a wrong ratio for a while", tooLow, scale(15, 22, "4/3"), "19200 2×declared=1280"},
		{"the same, named by the values before the jumps", tooLow, scale(14, 21, "4/3"), "19200 4×declared=2560"},
		{"a factor that does not explain the jumps", tooLow, scale(15, 22, "2/1"), "19840~ 2×unexplained=4480"},
		{"a transformer that was swapped unnoticed", join(by(40, 1000, 11), by(20, 1420, 10)), scale(10, 99, "2/1"), "800 1×declared=40"},
		{"a factor from the middle of an interval", by(40, 1000, 21), scale(10.25, 99, "2/1"), "1190 1×declared=70"},
		{"a transformer that was forgotten", by(1, 1000, 31), scale(10, 20, "40/1"), "420 2×declared=41"},
		{"a transformer that was not there", by(40, 1000, 31), scale(10, 20, "1/40"), "810 2×declared=41"},
		{"a factor that ends with a gap", join(by(1, 1000, 13), times(7, none), by(1, 1020, 11)), scale(5, 20, "2/1"), "45 2×declared=17"},
		{"a third of every step", by(1, 1000, 31), scale(-5, 99, "1/3"), "10"},
		{"a counter that counts down", by(-1, -5000, 49), scale(-5, 99, "-1/1"), "48"},
		{"an accepted jump", join(by(1, 0, 10), by(1, 500, 10)), decide(correction.Accept, 10), "509 1×declared=491"},
		{"a dismissed jump", join(by(1, 0, 10), by(1, 500, 10)), decide(correction.Dismiss, 10), "18~ 1×declared=0"},
		{"a dismissed step that later history would allow", by(1, 0, 20), decide(correction.Dismiss, 10), "18~ 1×declared=0"},
		{"a dismissed jump that turns out a spike", join(by(1, 0, 10), of(500), by(1, 11, 9)), decide(correction.Dismiss, 10), "19 1×glitch=490"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := describe(traceAll(hourly(Facts{}, c.values), c.correction)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAnExchangeInAGapDividesItsUse(t *testing.T) {
	var curve Curve
	values := join(by(10, 50000, 100), times(480, none), by(10, 3000, 100))
	curve.Trace(hourly(Facts{}, values), []correction.Correction{exchange(280, "51500", "0")})
	before := describe(curve.Use(start.UnixNano(), atHour(280).UnixNano()))
	after := describe(curve.Use(atHour(280).UnixNano(), atHour(1000).UnixNano()))
	if before != "1500" || after != "3990 1×declared=3510" {
		t.Errorf("the old meter has %s, and the new one %s", before, after)
	}
}

func TestAChangeInThePipelineIsNoConsumption(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after Facts
		later         []float64
		want          string
	}{
		{"a ratio", Facts{Ratio: 30}, Facts{Ratio: 40}, by(40, 280400, 10), "670 1×declared=40"},
		{"a first ratio, after a release that kept no scale", Facts{}, Facts{Scale: 0.01, Ratio: 100}, by(3000, 21030000, 10), "30270 1×declared=3000"},
		{"a scale", Facts{Scale: 1}, Facts{Scale: 0.1}, by(3, 21030, 10), "300 1×declared=3"},
		{"an offset", Facts{Scale: 1}, Facts{Scale: 1, Offset: 5000}, by(30, 215300, 10), "570 1×declared=30"},
		{"a scale that became a ratio", Facts{Scale: 1}, Facts{Scale: 0.01, Ratio: 100}, by(30, 210300, 10), "570"},
		{"a scale that was not kept before", Facts{}, Facts{Scale: 0.01}, by(30, 210300, 10), "570"},
		{"values that were imported in stored units", Facts{Ratio: 30}, Facts{Ratio: 40}, by(30, 210300, 10), "570"},
	} {
		t.Run(c.name, func(t *testing.T) {
			samples := hourly(c.before, join(by(30, 210000, 10), c.later))
			for i := 10; i < len(samples); i++ {
				samples[i].Facts = &c.after
			}
			if got := describe(traceAll(samples)); got != c.want {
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
	if got, want := daily(times(4, 100)), "0~ 3×inferred=0"; got != want {
		t.Errorf("equal values give %s, want %s", got, want)
	}
	monthly := join(by(10, 0, 30), times(1, 290), by(10, 0, 30))
	if got, want := daily(monthly), "580 1×declared=0"; got != want {
		t.Errorf("a counter that is cleared each month gives %s, want %s", got, want)
	}
}

func TestTheEndsOfAPeriod(t *testing.T) {
	var curve Curve
	curve.Trace(hourly(Facts{}, join(by(12, 1000, 6), times(3, 1060), of(none, none), by(12, 1096, 3))), nil)
	for _, c := range []struct {
		name     string
		from, to float64
		want     string
	}{
		{"on values", 1, 4, "1012 1048 36"},
		{"minutes from values", 1.05, 4.05, "1012.6 1048.6 36"},
		{"far from values", 1.5, 4, "1018 1048 30~"},
		{"far from values that are equal", 4, 6.5, "1048 1060 12"},
		{"minutes from values, in a short period", 1.05, 1.3, "1012.6 1015.6 3~"},
		{"in a gap", 8, 9, "1060 1072 12~"},
		{"around a gap", 8, 12, "1060 1108 48"},
	} {
		use := curve.Use(atHour(c.from).UnixNano(), atHour(c.to).UnixNano())
		if got := fmt.Sprint(use.Opening, " ", use.Closing, " ", describe(use)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestWrongValuesThatComeOftenAreNoHabit(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		values := by(1, 5000, 3001)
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
	samples := hourly(Facts{}, join(by(1, 4991, 10), by(1, 1, 6)))
	for i := range samples {
		samples[i].Interval = int64(time.Minute)
		samples[i].Gap = i > 0
	}
	if got, want := describe(traceAll(samples)), "15~ 1×inferred=1"; got != want {
		t.Errorf("a reset gives %s, want %s", got, want)
	}
}

func TestALowValueAmongReadingsByHandIsAnOpenQuestion(t *testing.T) {
	values := join(of(70000), times(200, none), of(76000, none, 9), times(300, none), of(9009), times(20, none), of(9609))
	if got, want := describe(traceAll(hourly(Facts{}, values))), "15600~ 1×unexplained=-75991"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPeriodThatIsShorterThanAFewIntervalsIsEstimated(t *testing.T) {
	samples := hourly(Facts{}, by(1, 0, 13))
	for i := range samples {
		samples[i].At = start.Add(time.Duration(i) * 10 * time.Minute).UnixNano()
		samples[i].Interval = int64(10 * time.Minute)
	}
	var curve Curve
	curve.Trace(samples, nil)
	for to, want := range map[float64]string{0.25: "1.5~", 1.75: "10.5"} {
		if got := describe(curve.Use(start.UnixNano(), atHour(to).UnixNano())); got != want {
			t.Errorf("the first %v hours have %s, want %s", to, got, want)
		}
	}
}

func TestAGapWithAnOpenQuestionHasNoFigure(t *testing.T) {
	var curve Curve
	curve.Trace(hourly(Facts{}, join(by(1, 5000, 10), times(60, none), by(1, 90000, 10))), nil)
	if got := describe(curve.Use(atHour(24).UnixNano(), atHour(48).UnixNano())); got != "unknown~" {
		t.Errorf("a day in the gap has %s", got)
	}
	for at, want := range map[float64]bool{-1: false, 9: false, 24: true, 70: false, 99: false} {
		if _, got := curve.QuestionAcross(atHour(at).UnixNano()); got != want {
			t.Errorf("a question across hour %v: got %v, want %v", at, got, want)
		}
	}
}

func TestAQuarterHourWithAnUnbookedStepShowsNoPeak(t *testing.T) {
	samples := hourly(Facts{}, join(by(1, 0, 5), by(1, 900, 4)))
	for i := range samples {
		samples[i].At = start.UnixNano() + int64(i)*quarter
		samples[i].Interval = quarter
	}
	var curve Curve
	curve.Trace(samples, nil)
	sharedOut := make([]bool, 8)
	curve.Quarters(start.UnixNano(), make([]float64, 8), sharedOut)
	if want := []bool{4: true, 7: false}; !slices.Equal(sharedOut, want) {
		t.Errorf("got %v, want %v", sharedOut, want)
	}
}
