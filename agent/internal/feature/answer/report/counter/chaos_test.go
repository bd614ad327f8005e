package counter

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
)

// chaoticValues makes values in which faults follow each other closely.
func chaoticValues(random *rand.Rand, n int) (values []float64) {
	level := []float64{0, 3, 65500, -40, 1e9}[random.IntN(5)]
	for len(values) < n {
		level += float64(random.IntN(4))
		value := level
		switch random.IntN(30) {
		case 0:
			value = none
		case 1:
			value = 0
		case 2:
			value = []float64{-1, 65535, 1e-30, 3.4e38, -math.MaxFloat64, math.MaxFloat64}[random.IntN(6)]
		case 3:
			level = float64(random.IntN(3))
		case 4:
			level += float64(random.IntN(2001) - 1000)
		case 5:
			value--
		}
		values = append(values, repeat(1+random.IntN(2)*random.IntN(5), value)...)
	}
	return values
}

func TestNoValuesMakeConsumptionNegativeOrDependOnTheCut(t *testing.T) {
	const hours = 80
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 7))
		samples := hourly(Facts{}, chaoticValues(random, hours))
		var facts *Facts
		for i := range samples {
			if facts == nil || random.IntN(40) == 0 {
				facts = &Facts{
					Scale:      1,
					Ratio:      float64(1 + random.IntN(3)),
					Resets:     random.IntN(4) == 0,
					MaxPerHour: float64(random.IntN(2) * 5),
				}
				facts.Rollovers = []float64{65536}[:random.IntN(2)]
			}
			samples[i].Facts = facts
		}

		someHour := func() float64 { return float64(random.IntN(2*hours)) / 2 }
		corrections := []correction.Correction{
			exchange(someHour(), fmt.Sprint(random.IntN(100)), fmt.Sprint(random.IntN(100))),
			scale(someHour(), someHour(), []string{"4/3", "1/1000", "-1/1"}[random.IntN(3)]),
			decide(correction.Dismiss, someHour()),
		}
		var curve Curve
		curve.Trace(samples, corrections[random.IntN(3):])

		var sum decimal.Decimal
		for half := range 2 * (hours + 5) {
			use := curve.Use(atHour(float64(half)/2).UnixNano(), atHour(float64(half+1)/2).UnixNano())
			if use.Consumption == nil {
				continue
			}
			if use.Consumption.IsNegative() {
				t.Fatalf("seed %d: half hour %d has %s", seed, half, describe(use))
			}
			sum = sum.Add(*use.Consumption)
		}

		whole := curve.Use(start.UnixNano(), atHour(2*hours).UnixNano())
		if whole.Consumption != nil && !whole.Consumption.Equal(sum) {
			t.Fatalf("seed %d: the half hours add up to %s, and the whole is %s", seed, sum, describe(whole))
		}
	}
}
