package report

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// unevenValues makes a counter with glitches, jumps and long gaps, but none near its ends.
func unevenValues(random *rand.Rand, slots int) []float64 {
	values := make([]float64, slots)
	hundredths := 5_000_000
	gapUntil := 0
	for i := range values {
		hundredths += 100 + random.IntN(400)
		values[i] = float64(hundredths) / 100
		event := random.IntN(slots / 2)
		if i < 20 || i > slots-20 {
			continue
		}
		switch {
		case i < gapUntil:
			values[i] = none
		case event == 0:
			values[i] = 0
		case event == 1:
			hundredths += 7_000_001
		case event == 2:
			gapUntil = i + random.IntN(slots/3)
		}
	}
	return values
}

// randomPlant has meters with uneven use, glitches, jumps and long gaps, which move between shops and parents.
// All of them are read from before the first day until after the last.
func randomPlant(t *testing.T, random *rand.Rand, days int) *plant {
	p := newPlant(t)
	for n := range 5 {
		interval := []time.Duration{10 * time.Minute, 15 * time.Minute, 25 * time.Minute, time.Hour}[random.IntN(4)]
		slots := int(time.Duration(days+2) * 24 * time.Hour / interval)
		values := unevenValues(random, slots)

		start := time.Unix(0, ceil(onDay(-1).UnixNano(), int64(interval))).UTC()
		for from := 0; from < slots; {
			to := min(slots, from+1+random.IntN(slots))
			facts := []string{fmt.Sprint("shop=s", random.IntN(2))}
			if n > 0 && random.IntN(2) == 0 {
				facts = append(facts, fmt.Sprint("parent=m", random.IntN(n)))
			}
			s := device(fmt.Sprint("m", n), facts...)
			s.Interval = interval
			p.read(s, start.Add(time.Duration(from)*interval), values[from:to]...)
			from = to
		}
	}
	p.update()
	return p
}

type sums struct{ Consumption, Unbooked decimal.Decimal }

func sumsByName(t testing.TB, rows []Row) map[string]sums {
	t.Helper()
	byName := map[string]sums{}
	for _, r := range rows {
		if r.Consumption == nil {
			t.Fatalf("no figure in %+v", r)
		}
		s := byName[r.Group+r.Device]
		s.Consumption = s.Consumption.Add(*r.Consumption)
		s.Unbooked = s.Unbooked.Add(r.Unbooked)
		byName[r.Group+r.Device] = s
	}
	return byName
}

func TestAnySplitAddsUpToTheWhole(t *testing.T) {
	const days = 6
	nights, err := calendar.NewShiftRule("night", tariff.Spans{{First: 88, Last: 23}}, nil)
	must(t, err)
	third := virtualMeter("third", "m1", "m4")
	loss := virtualMeter("loss", "m0", "m*")
	third.Share = factor(t, "1/3")
	third.Tags = map[string]string{"shop": "s0"}
	loss.Share = factor(t, "0.3")
	splits := []calendar.By{
		{Period: calendar.Quarter}, byHour, byDay, {Period: calendar.Week}, {Period: calendar.Year}, byTariff,
		{Period: calendar.Shift, Shift: true}, {Period: calendar.Day, Shift: true, Tariff: true},
	}

	for seed := range uint64(6) {
		p := randomPlant(t, rand.New(rand.NewPCG(seed, 1)), days)
		for _, groupBy := range []string{"", "shop"} {
			q := Request{
				From:          monday,
				To:            onDay(days),
				GroupBy:       groupBy,
				Zone:          zone(t, "Asia/Kathmandu"),
				Windows:       peakOnly,
				Full:          true,
				Calendar:      calendar.Calendar{DayStart: 8 * time.Hour, Shifts: []calendar.ShiftRule{nights}},
				VirtualMeters: []config.VirtualMeter{third, loss},
			}
			name := fmt.Sprintf("seed %d, grouped by %q", seed, groupBy)
			p.expectSplitsAddUp(name, q, splits)
			p.expectDaysStandAlone(name, q)
		}
	}
}

// expectSplitsAddUp compares the report of a whole period with the sums of its rows in each split.
func (p *plant) expectSplitsAddUp(name string, q Request, splits []calendar.By) {
	p.t.Helper()
	check := func(what string, want, got []Row) {
		p.t.Helper()
		if diff := cmp.Diff(sumsByName(p.t, want), sumsByName(p.t, got)); diff != "" || len(want) == 0 {
			p.t.Fatalf("%s, %s (-whole +parts):\n%s", name, what, diff)
		}
	}

	whole := p.makeReport(q)
	check("costs", whole.Rows, whole.Costs)
	check("totals by tariff", whole.Totals, whole.TotalsByTariff)
	for _, by := range splits {
		q.By = by
		split := p.makeReport(q)
		check(fmt.Sprint("by ", by), whole.Rows, split.Rows)
		check(fmt.Sprint("totals by ", by), whole.Totals, split.TotalsByPeriod)
	}
}

// expectDaysStandAlone compares each day of a longer report with the report of that day alone.
func (p *plant) expectDaysStandAlone(name string, q Request) {
	p.t.Helper()
	q.By = byDay
	long := p.makeReport(q)
	var questions []Question
	for _, period := range long.TotalsByPeriod {
		q.From = period.From
		q.To = period.To
		alone := p.makeReport(q)
		want := slices.DeleteFunc(slices.Clone(long.Rows), func(r Row) bool { return !r.From.Equal(period.From) })
		if diff := cmp.Diff(want, alone.Rows); diff != "" {
			p.t.Fatalf("%s, %v (-in a longer report +alone):\n%s", name, period.From, diff)
		}
		questions = append(questions, alone.Questions...)
	}
	if len(questions) != len(long.Questions) {
		p.t.Fatalf("%s: the days have %d questions, and the whole %d", name, len(questions), len(long.Questions))
	}
}
