package report

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

var meterSeeds = flag.Uint64("meters", 36, "how many simulated meters the property tests try under each load")

// eachSimulatedMeter tries meters under each load, with up to so many events.
func eachSimulatedMeter(t *testing.T, maxEvents int, check func(t *testing.T, m *simulatedMeter, random *rand.Rand)) {
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		for seed := range *meterSeeds {
			random := rand.New(rand.NewPCG(seed, uint64(name[1])))
			interval := []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}[seed%4]
			slots := 1500 + random.IntN(3000)
			if seed%12 == 3 {
				slots = 8000 // most of a year, so that a period's report does not read it all
			}
			events := min(maxEvents, 1+random.IntN(max(1, maxEvents)))
			m := newSimulatedMeter(random, loads[name](random, interval, slots), interval, events)
			t.Run(fmt.Sprint(name, "-", seed), func(t *testing.T) { check(t, m, random) })
		}
	}
}

// useOf asks for one period alone, as a report does.
func useOf(t *testing.T, b *summary.Book, s *subject, from, to int64) counter.Use {
	t.Helper()
	var h history
	must(t, h.load(b, s, from, to))
	use := h.curve.Use(from, to)
	if use.Consumption == nil {
		use.Consumption = &decimal.Decimal{}
	}
	return use
}

func wholeUse(t *testing.T, m *simulatedMeter, declared bool) counter.Use {
	t.Helper()
	b, s := m.summarize(declared)
	return useOf(t, b, s, s.first, s.last)
}

func hasOpenQuestion(use counter.Use) bool {
	return slices.ContainsFunc(use.Steps, func(s counter.Step) bool { return s.Kind == counter.Unexplained })
}

func describeSteps(m *simulatedMeter, steps []counter.Step) (lines []string) {
	for _, s := range steps {
		lines = append(lines, fmt.Sprintf("%s@%d %v→%v %s: %s\n",
			s.Kind, (s.To-monday.UnixNano())/int64(m.interval), s.Before, s.After, s.Amount, s.Text))
	}
	return lines
}

func TestWithNoEventNothingIsWithheld(t *testing.T) {
	eachSimulatedMeter(t, 0, func(t *testing.T, m *simulatedMeter, _ *rand.Rand) {
		if use := wholeUse(t, m, false); !use.Consumption.Equal(m.truth) || hasOpenQuestion(use) {
			t.Errorf("booked %s of %s:\n%s", use.Consumption, m.truth, describeSteps(m, use.Steps))
		}
	})
}

func TestUndeclaredEventsCostAnIntervalEachOrAreOpenQuestions(t *testing.T) {
	eachSimulatedMeter(t, 6, func(t *testing.T, m *simulatedMeter, _ *rand.Rand) {
		use := wholeUse(t, m, false)
		allowed := m.intervalUse.Mul(decimal.NewFromInt(int64(len(m.events)))).Add(m.hidden)
		// An unexplained step is subtracted only if it brings the total closer to the truth, that is, if it was real
		// use.
		difference := m.truth.Sub(*use.Consumption)
		for _, step := range use.Steps {
			rest := difference.Sub(step.Amount)
			if step.Kind == counter.Unexplained && rest.Abs().LessThan(difference.Abs()) {
				difference = rest
			}
		}
		if difference.Abs().GreaterThan(allowed) {
			t.Errorf("after %v it booked %s of %s, where an interval holds up to %s:\n%s",
				m.events, use.Consumption, m.truth, m.intervalUse, describeSteps(m, use.Steps))
		}
	})
}

func TestDeclaredEventsAreExact(t *testing.T) {
	eachSimulatedMeter(t, 6, func(t *testing.T, m *simulatedMeter, _ *rand.Rand) {
		if use := wholeUse(t, m, true); !use.Consumption.Equal(m.truth) || hasOpenQuestion(use) {
			t.Errorf("after %v it booked %s of %s, where an interval holds up to %s:\n%s",
				m.events, use.Consumption, m.truth, m.intervalUse, describeSteps(m, use.Steps))
		}
	})
}

func TestAScaleCorrectionOfCleanValuesRaisesNoQuestion(t *testing.T) {
	eachSimulatedMeter(t, 0, func(t *testing.T, m *simulatedMeter, random *rand.Rand) {
		b, s := m.summarize(true)
		from := summary.Floor(s.first+random.Int64N((s.last-s.first)/2), int64(time.Hour))
		to := summary.Floor(from+int64(time.Hour)+random.Int64N((s.last-s.first)/2), int64(time.Hour))
		factor := decimal.RequireFromString([]string{"0.025", "0.5", "1.25", "2", "40", "12000"}[random.IntN(6)])
		inside := *useOf(t, b, s, from, to).Consumption
		want := m.truth.Sub(inside).Add(inside.Mul(factor))

		s.corrections = []correction.Correction{{
			Kind:   correction.Scale,
			From:   time.Unix(0, from),
			To:     time.Unix(0, to),
			Factor: ratio.Fraction{Numerator: factor, Denominator: decimal.NewFromInt(1)},
		}}
		if use := useOf(t, b, s, s.first, s.last); !use.Consumption.Equal(want) || hasOpenQuestion(use) {
			t.Errorf("with a factor of %s it booked %s of %s:\n%s",
				factor, use.Consumption, want, describeSteps(m, use.Steps))
		}
	})
}

func TestPeriodsThatAreAskedForAloneAddUpToTheWhole(t *testing.T) {
	eachSimulatedMeter(t, 6, func(t *testing.T, m *simulatedMeter, random *rand.Rand) {
		b, s := m.summarize(random.IntN(2) == 0)
		whole := useOf(t, b, s, s.first, s.last)
		cuts := []int64{s.first, s.last}
		for range 6 {
			cuts = append(cuts, summary.Floor(s.first+random.Int64N(s.last-s.first), quarter))
		}
		for _, step := range whole.Steps[:min(3, len(whole.Steps))] {
			cuts = append(cuts, summary.Floor(step.To, quarter))
		}
		slices.Sort(cuts)
		var sum decimal.Decimal
		var steps []counter.Step
		for i := 1; i < len(cuts); i++ {
			part := useOf(t, b, s, cuts[i-1], cuts[i])
			sum = sum.Add(*part.Consumption)
			steps = append(steps, part.Steps...)
		}
		if !sum.Equal(*whole.Consumption) {
			t.Errorf("after %v the parts add up to %s, and the whole is %s", m.events, sum, whole.Consumption)
		}
		if diff := cmp.Diff(describeSteps(m, whole.Steps), describeSteps(m, steps)); diff != "" {
			t.Errorf("the steps differ (-whole +parts):\n%s", diff)
		}
	})
}

func TestAPeriodThatEndsInAGapHasItsOpenQuestion(t *testing.T) {
	p := newPlant(t)
	p.read(device("a"), monday,
		slices.Concat(counting(1000, 48), slices.Repeat([]float64{none}, 96), counting(90000, 48))...)
	made := p.makeReport(Request{By: byDay, To: onDay(1)})
	if len(made.Questions) != 1 || made.Questions[0].After != 90000 {
		t.Errorf("half of the day's use is missing, and the questions are %+v", made.Questions)
	}
}
