package report

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

var coarseSeeds = flag.Uint64("coarse-seeds", 8, "how many made-up meters are compared before and after coarsening")

var (
	energy      = Series{Site: "s", Input: "meters", Device: "m1", Point: "energy", Unit: "kWh", Counter: true}
	temperature = Series{Site: "s", Input: "meters", Device: "m1", Point: "temperature"}
	// springWeekend has the night in which Berlin's clocks go forward, and the end of a month.
	springWeekend = time.Date(2026, 3, 28, 0, 0, 0, 0, time.UTC)
	levels        = []aging.Level{aging.Hours, aging.Days, aging.Counters}
)

// cellsByDay is what a store has of one series.
type cellsByDay map[int64][]summary.Cell

func byUTCDay(cells []summary.Cell) cellsByDay {
	days := cellsByDay{}
	for _, c := range cells {
		start := summary.Floor(c.First, day)
		days[start] = append(days[start], c)
	}
	return days
}

func (days cellsByDay) coarsen(co *summary.Coarsener, s Series, level aging.Level) cellsByDay {
	coarse := cellsByDay{}
	for start, cells := range days {
		coarse[start] = co.Coarsen(s, cells, level)
	}
	return coarse
}

// reportOn makes a report from the first store's cells, with the others as those of other members.
func reportOn(t *testing.T, s Series, q Request, stores ...cellsByDay) Report {
	t.Helper()
	b := summary.NewBook()
	e := b.Entry(s)
	for i, days := range stores {
		for start, cells := range days {
			e.First = min(e.First, cells[0].First)
			e.Last = max(e.Last, cells[len(cells)-1].Last())
			if i == 0 {
				b.SetDay(e, start, cells)
			} else {
				q.Others = append(q.Others, Excerpt{Series: s, First: e.First, Last: e.Last, Cells: b.Pack(s, cells)})
			}
		}
	}
	q.Now = longAfter
	q.Select = func(Series) bool { return true }
	made, err := makeFromBook(t.Context(), b, q)
	must(t, err)
	return made
}

// faultyMeter makes up the values of a counter and a thermometer.
type faultyMeter struct {
	random   *rand.Rand
	interval int64
	facts    summary.Facts
	// spacing is in slots, and is more than 1 for rows that were imported.
	spacing           int64
	failing, perHour  float64
	faultsPerDay      float64
	total             float64
	wrongFor, deadFor int
	wrong             float64
	// faults has the times of the faults.
	faults []int64
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newFaultyMeter(seed uint64) *faultyMeter {
	random := rand.New(rand.NewPCG(seed, 0))
	m := &faultyMeter{
		random:       random,
		interval:     int64(pick[time.Duration](random, 7, 10, 10, 10, 60, 300) * time.Second),
		facts:        summary.Facts{Ratio: 1},
		spacing:      pick[int64](random, 1, 1, 1, 1, 1, 6),
		failing:      pick(random, 0, 0.01, 0.01, 0.1),
		perHour:      pick(random, 0.02, 1, 40, 900),
		faultsPerDay: pick(random, 0.5, 3),
		total:        5000 + 4000*random.Float64(),
	}
	switch random.IntN(6) {
	case 0:
		m.facts.Rollover = 10000
	case 1:
		m.facts.Resets = true
	case 2:
		m.facts.MaxPerHour = 3 * m.perHour
	case 3:
		m.facts.Sum.Summed = m.spacing > 1
	}
	return m
}

// next returns the counter's value at the next slot, or false if the poll fails.
func (m *faultyMeter) next(at int64) (float64, bool) {
	step := float64(m.interval * m.spacing)
	load := []float64{0, 0.1, 1, 0.7}[at/(5*int64(time.Hour))%4]
	m.total += load * m.perHour * (0.8 + 0.4*m.random.Float64()) * step / float64(time.Hour)
	if m.random.Float64() < m.faultsPerDay*step/float64(day) {
		m.faults = append(m.faults, at)
		m.beginFault()
	}
	if m.facts.Rollover > 0 {
		m.total = math.Mod(m.total, m.facts.Rollover)
	}

	value := m.total
	if m.wrongFor > 0 {
		m.wrongFor--
		value = m.wrong
	}
	m.deadFor--
	return math.Round(value*100) / 100, m.deadFor < 0 && m.random.Float64() >= m.failing
}

func (m *faultyMeter) beginFault() {
	switch m.random.IntN(7) {
	case 0:
		m.total = 0
	case 1:
		m.total += pick(m.random, 0.2*m.perHour, 3000)
	case 2:
		m.total = max(0, m.total-pick(m.random, 0.02, 500))
	case 3:
		m.deadFor = pick(m.random, 3, 20, 400)
	case 4:
		m.deadFor = 30
		m.total = 360
	default:
		m.wrong = pick(m.random, 0, m.total, m.total+100, m.total/2, 65535)
		m.wrongFor = pick(m.random, 1, 2, 50)
	}
}

func (m *faultyMeter) cells(days int) (counted, measured cellsByDay) {
	counter := summary.CellMaker{Counter: true}
	var other summary.CellMaker
	facts := m.facts.Encode()
	start := ceil(springWeekend.UnixNano(), m.interval)
	for at := start; at < start+int64(days)*day; at += m.interval * m.spacing {
		if value, ok := m.next(at); ok {
			counter.Add(at, m.interval, value, facts)
			other.Add(at, m.interval, float64(m.random.IntN(400))/4, facts)
		}
	}
	return byUTCDay(counter.Finish()), byUTCDay(other.Finish())
}

func siteCalendar(t *testing.T, random *rand.Rand) calendar.Calendar {
	t.Helper()
	early, err := calendar.NewShiftRule("early", tariff.Spans{{First: 26, Last: 57}}, nil)
	must(t, err)
	return calendar.Calendar{
		Zone:     zone(t, pick(random, "UTC", "Asia/Shanghai", "Asia/Kolkata", "Europe/Berlin")),
		DayStart: pick(random, 0, 0, 6*time.Hour+30*time.Minute),
		Shifts:   []calendar.ShiftRule{early},
	}
}

// describe lists what a report says, leaving out the peak if asked to.
func describe(made Report, withPeak bool) (list []string) {
	for i, line := range lines(made.Rows) {
		r := &made.Rows[i]
		line += fmt.Sprint(" ", r.Shift, r.Partial, r.TooCoarse, r.Opening, r.Closing, r.Unbooked)
		if withPeak {
			line += fmt.Sprint(" ", r.PeakDemand, r.PeakAt)
		}
		list = append(list, line)
		for _, note := range r.Notes {
			list = append(list, fmt.Sprint(note))
		}
	}
	for _, q := range made.Questions {
		list = append(list, fmt.Sprint(q))
	}
	return list
}

func TestCoarseningChangesNoReportThatItStillAnswers(t *testing.T) {
	byShift := calendar.By{Period: calendar.Shift, Shift: true}
	days := []calendar.By{byDay, byMonth}
	hours := append([]calendar.By{byHour, byShift}, days...)
	quarters := append([]calendar.By{{Period: calendar.Quarter}, {Period: calendar.Day, Tariff: true}}, hours...)
	answered := map[Series][][]calendar.By{energy: {quarters, days, days}, temperature: {hours, days, days}}

	for seed := range *coarseSeeds {
		m := newFaultyMeter(seed)
		counted, measured := m.cells(4)
		site := siteCalendar(t, m.random)
		q := Request{Calendar: site, Zone: site.Zone, Windows: peakOnly}
		co := &summary.Coarsener{Calendar: site}
		if seed%4 == 0 && len(m.faults) > 0 {
			from := m.faults[0] - int64(time.Minute)
			marks := []int64{from, from + int64(time.Hour)}
			q.Corrections = []correction.Correction{{
				ID: "c", Kind: correction.Exclude, Site: "s", Input: "meters", Device: "m1",
				From: time.Unix(0, marks[0]), To: time.Unix(0, marks[1]),
			}}
			co.Marks = func(Series) []int64 { return marks }
		}

		for s, fine := range map[Series]cellsByDay{energy: counted, temperature: measured} {
			before := map[calendar.By]Report{}
			for _, q.By = range answered[s][0] {
				before[q.By] = reportOn(t, s, q, fine)
			}
			coarse := fine
			for i, level := range levels {
				coarse = coarse.coarsen(co, s, level)
				for _, q.By = range answered[s][i] {
					want := describe(before[q.By], level < aging.Counters)
					got := describe(reportOn(t, s, q, coarse), level < aging.Counters)
					if diff := gocmp.Diff(want, got); diff != "" {
						t.Errorf("seed %d, %s at level %d by %v (-before +after):\n%s", seed, s.Point, level, q.By, diff)
						break
					}
				}
			}
		}
	}
}
