package backfill

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// signal is a quantity by the second.
type signal func(second int) float64

func roundedTo(step float64, s signal) signal {
	return func(t int) float64 { return math.Round(math.Floor(s(t)/step)*step*1e6) / 1e6 }
}

func shifted(seconds int, s signal) signal { return func(t int) float64 { return s(t + seconds) } }

// noisy returns a slow wave with noise that depends only on the seed and the second.
func noisy(seed uint64, swing, noise float64) signal {
	return roundedTo(0.1, func(t int) float64 {
		random := rand.New(rand.NewPCG(seed, uint64(t+1e6)))
		return 22 + swing*math.Sin(float64(t)/2000+float64(seed)) + noise*random.NormFloat64()
	})
}

func averaged(seconds int, s signal) signal {
	return func(t int) float64 {
		sum := 0.0
		for i := range seconds {
			sum += s(t - i)
		}
		return sum / float64(seconds)
	}
}

// The polls are 10 s apart, up to pollsEnd, and miss the gap.
const gapStart, gapEnd, pollsEnd = 2400, 3000, 3100

type logCase struct {
	name         string
	counter      bool
	polled       signal
	logged       signal // by the time that a record bears
	every, phase int    // of the records
}

// compare compares the log with polls that each take pollTime.
func (c logCase) compare(pollTime time.Duration) agreement {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	both := comparison{
		point:     sdk.Point{Name: "v", Counter: c.counter},
		interval:  10 * time.Second,
		slack:     5 * time.Second,
		fullyRead: ledger.Period{From: at(gapStart - 25), To: at(gapEnd + 25)},
	}
	for t := 0; t < pollsEnd; t += 10 {
		if t < gapStart || t >= gapEnd {
			both.polled = append(both.polled, timedValue{at: at(t).Add(pollTime), value: c.polled(t), earliest: at(t)})
		}
	}
	for t := c.phase; t < pollsEnd; t += c.every {
		both.logged = append(both.logged, timedValue{at: at(t), value: c.logged(t)})
	}
	return both.compare()
}

var energy = roundedTo(0.001, func(t int) float64 { return 52_000 + 0.0137*float64(t) })

// batch is the counter of a machine that runs only during the gap.
func batch(t int) float64 { return 1000 + 5*float64(min(max(t-gapStart, 0), gapEnd-gapStart-50)) }

func TestASoundLogAgreesWithThePolls(t *testing.T) {
	wrapping := func(t int) float64 { return float64((64_000 + 7*t) % 65_536) }
	// This one is reset in the gap, and has passed its old value by the end of it.
	resetting := func(t int) float64 {
		if t < 2700 {
			return float64(max(0, t-2300))
		}
		return float64(t - 2700)
	}
	sleeping := func(t int) float64 {
		if t > 2000 {
			return 0
		}
		return energy(t)
	}
	sawtooth := func(t int) float64 { return float64(t % 70) }
	constant := func(v float64) signal { return func(int) float64 { return v } }
	cases := []logCase{
		{"a counter", true, energy, energy, 10, 0},
		{"a counter between slots", true, energy, energy, 60, 7},
		{"a drift of 4 s", true, energy, shifted(4, energy), 10, 0},
		{"a drift of -4 s", true, energy, shifted(-4, energy), 10, 0},
		{"a log in whole units", true, energy, roundedTo(1, energy), 10, 0},
		{"polls in whole units", true, roundedTo(1, energy), energy, 10, 0},
		{"a log of float32", true, shifted(5e8, energy), func(t int) float64 { return float64(float32(energy(t + 5e8))) }, 10, 0},
		{"a register refreshed each minute", true, func(t int) float64 { return energy(t - t%60) }, energy, 10, 0},
		{"a counter that moves only in the gap", true, batch, batch, 10, 3},
		{"a wrap among the polls", true, wrapping, wrapping, 10, 3},
		{"a wrap in the gap", true, shifted(-2500, wrapping), shifted(-2500, wrapping), 10, 3},
		{"a reset in the gap", true, resetting, resetting, 60, 0},
		{"a total that reads 0 at night", true, sleeping, energy, 10, 0},
		{"an idle counter, rounded", true, constant(5432.7), constant(5432), 10, 0},
		{"a steady level, rounded", false, constant(20.6), constant(21), 10, 0},
		{"a signal that repeats", false, sawtooth, sawtooth, 10, 3},
	}
	for seed := range uint64(8) {
		calm := noisy(seed, 3, 0.04)
		rough := noisy(seed, 1, 2)
		cases = append(cases,
			logCase{"a calm level between slots", false, calm, calm, 10, 4},
			logCase{"a rough level between slots", false, rough, rough, 10, 4},
			logCase{"a rough level with drift", false, rough, shifted(3, rough), 10, 0},
			logCase{"a level in whole units", false, calm, roundedTo(1, calm), 10, 0},
			logCase{"averages of five minutes", false, calm, averaged(300, calm), 300, 0},
		)
	}
	for _, c := range cases {
		if result := c.compare(30 * time.Millisecond); result.contradiction != "" {
			t.Errorf("%s: %s", c.name, result.contradiction)
		}
	}

	slowlyPolled := logCase{counter: true, polled: energy, logged: energy, every: 10, phase: 2}
	if result := slowlyPolled.compare(8 * time.Second); result.contradiction != "" {
		t.Errorf("with slow polls: %s", result.contradiction)
	}
}

func TestALogOfAnotherTimeContradictsThePolls(t *testing.T) {
	cases := []logCase{
		{"a counter 90 s slow", true, energy, shifted(90, energy), 10, 0},
		{"a counter 90 s fast", true, energy, shifted(-90, energy), 10, 0},
		{"a counter that moves only in the gap, 90 s slow", true, batch, shifted(90, batch), 10, 0},
		{"a counter 20 s slow", true, energy, shifted(20, energy), 10, 0},
		{"a coarse log 90 s slow", true, energy, shifted(90, energy), 900, 0},
		{"one record, in the gap, an hour off", true, energy, shifted(3600, energy), 9000, 2700},
		{"a counter in another unit", true, energy, func(t int) float64 { return 1000 * energy(t) }, 10, 0},
		{"a level in another zone", false, noisy(0, 9, 0.04), shifted(-2*3600, noisy(0, 9, 0.04)), 60, 0},
	}
	for seed := range uint64(8) {
		rough := noisy(seed, 1, 2)
		cases = append(cases,
			logCase{"a rough level 90 s slow", false, rough, shifted(90, rough), 10, 0},
			logCase{"a rough level 90 s fast", false, rough, shifted(-90, rough), 60, 0},
		)
	}
	for _, c := range cases {
		if c.compare(30*time.Millisecond).contradiction == "" {
			t.Errorf("%s passes", c.name)
		}
	}
}
