package counter

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
)

func TestCorrections(t *testing.T) {
	exchanged := join(counting(40, 1e7, 10), counting(40, 500, 10))
	tooLow := join(counting(640, 200000, 15), counting(480, 157200, 7), counting(640, 214080, 9))
	for _, c := range []struct {
		name       string
		values     []float64
		correction correction.Correction
		want       string
	}{
		{"an exchange", exchanged, exchange(9.5, "10000370", "470"), "760 1×declared=40"},
		{"an exchange noted hours late", exchanged, exchange(15, "10000370", "470"), "760 1×declared=40"},
		{"an exchange at the last value", exchanged, exchange(9, "10000360", "460"), "760 1×declared=40"},
		{"an exchange with zeros in it", join(counting(40, 1e7, 10), list(0, 0), counting(40, 580, 8)), exchange(10.5, "10000370", "470"), "760 1×declared=120 1×glitch=-500"},
		{"an exchange of a meter that had died", join(counting(10, 50000, 100), repeat(480, none), counting(10, 37, 100)), exchange(580, "50990", "37"), "1980~ 1×declared=0"},
		{"an exchange that no value has followed", counting(40, 1e7, 10), exchange(9, "10000360", "0"), "360"},
		{"an exchange with a digit too many", exchanged, exchange(9.5, "100003700", "470"), "720~ 1×unexplained=90003370"},
		{"a wrong ratio for a while", tooLow, scale(15, 22, "4/3"), "19200 2×declared=1280"},
		{"the same, named by the values before the jumps", tooLow, scale(14, 21, "4/3"), "19200 4×declared=2560"},
		{"a factor that does not explain the jumps", tooLow, scale(15, 22, "2/1"), "19840~ 2×unexplained=4480"},
		{"a transformer that was swapped unnoticed", join(counting(40, 1000, 11), counting(20, 1420, 10)), scale(10, 99, "2/1"), "800 1×declared=40"},
		{"a factor from the middle of an interval", counting(40, 1000, 21), scale(10.25, 99, "2/1"), "1190 1×declared=70"},
		{"a transformer that was forgotten", counting(1, 1000, 31), scale(10, 20, "40/1"), "420 2×declared=41"},
		{"a transformer that was not there", counting(40, 1000, 31), scale(10, 20, "1/40"), "810 2×declared=41"},
		{"a factor that ends with a gap", join(counting(1, 1000, 13), repeat(7, none), counting(1, 1020, 11)), scale(5, 20, "2/1"), "45 2×declared=17"},
		{"a third of every step", counting(1, 1000, 31), scale(-5, 99, "1/3"), "10"},
		{"a counter that counts down", counting(-1, -5000, 49), scale(-5, 99, "-1/1"), "48"},
		{"an accepted jump", join(counting(1, 0, 10), counting(1, 500, 10)), decide(correction.Accept, 10), "509 1×declared=491"},
		{"a dismissed jump", join(counting(1, 0, 10), counting(1, 500, 10)), decide(correction.Dismiss, 10), "18~ 1×declared=0"},
		{"a dismissed step that later history would allow", counting(1, 0, 20), decide(correction.Dismiss, 10), "18~ 1×declared=0"},
		{"a dismissed jump that turns out a spike", join(counting(1, 0, 10), list(500), counting(1, 11, 9)), decide(correction.Dismiss, 10), "19 1×glitch=490"},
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
	values := join(counting(10, 50000, 100), repeat(480, none), counting(10, 3000, 100))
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
		{"a ratio", Facts{Ratio: 30}, Facts{Ratio: 40}, counting(40, 280400, 10), "670 1×declared=40"},
		{"a first ratio, after a release that kept no scale", Facts{}, Facts{Scale: 0.01, Ratio: 100}, counting(3000, 21030000, 10), "30270 1×declared=3000"},
		{"a scale", Facts{Scale: 1}, Facts{Scale: 0.1}, counting(3, 21030, 10), "300 1×declared=3"},
		{"an offset", Facts{Scale: 1}, Facts{Scale: 1, Offset: 5000}, counting(30, 215300, 10), "570 1×declared=30"},
		{"a scale that became a ratio", Facts{Scale: 1}, Facts{Scale: 0.01, Ratio: 100}, counting(30, 210300, 10), "570"},
		{"a scale that was not kept before", Facts{}, Facts{Scale: 0.01}, counting(30, 210300, 10), "570"},
		{"values that were imported in stored units", Facts{Ratio: 30}, Facts{Ratio: 40}, counting(30, 210300, 10), "570"},
	} {
		t.Run(c.name, func(t *testing.T) {
			samples := hourly(c.before, join(counting(30, 210000, 10), c.later))
			for i := 10; i < len(samples); i++ {
				samples[i].Facts = &c.after
			}
			if got := describe(traceAll(samples)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
