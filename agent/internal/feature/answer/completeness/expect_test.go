package completeness

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestImportedRowsAreExpectedAtTheirOwnSpacing(t *testing.T) {
	quarters := func(from, to int) []time.Time { return every(quarter, june(from), june(to)) }
	daily := func(from, to int) []time.Time { return every(day, june(from), june(to)) }
	lessADay := slices.Concat(quarters(1, 10), quarters(11, 31))
	for name, c := range map[string]struct {
		interval time.Duration
		rows     []time.Time
		want     figures
	}{
		"quarter hours":                          {time.Minute, quarters(1, 31), figures{2880, 2880, 0}},
		"less a day":                             {time.Minute, lessADay, figures{2880, 2784, 0}},
		"less a day, at the input's interval":    {quarter, lessADay, figures{2880, 2784, 0}},
		"less a day, in slots of 2 minutes":      {2 * time.Minute, lessADay, figures{2880, 2784, 0}},
		"less a day, in slots of 10 minutes":     {10 * time.Minute, lessADay, figures{2880, 2784, 0}},
		"less the second row":                    {time.Minute, slices.Delete(quarters(1, 31), 1, 2), figures{2880, 2879, 0}},
		"less the last row but one":              {time.Minute, slices.Delete(quarters(1, 31), 2878, 2879), figures{2880, 2879, 0}},
		"two lone rows in three missing days":    {time.Minute, slices.Concat(quarters(1, 10), daily(11, 12), []time.Time{june(12).Add(12 * time.Hour)}, quarters(13, 31)), figures{2880, 2594, 0}},
		"days":                                   {time.Minute, daily(1, 31), figures{30, 30, 0}},
		"days, less two":                         {time.Minute, slices.Concat(daily(1, 10), daily(12, 31)), figures{30, 28, 0}},
		"days, then quarter hours":               {time.Minute, slices.Concat(daily(1, 21), quarters(21, 31)), figures{980, 980, 0}},
		"quarter hours, then days":               {quarter, slices.Concat(quarters(1, 11), daily(11, 31)), figures{980, 980, 0}},
		"a few days among quarter hours":         {time.Minute, slices.Concat(quarters(1, 11), daily(11, 14), quarters(14, 31)), figures{2595, 2595, 0}},
		"a row is missing on each side of that":  {time.Minute, slices.Concat(daily(1, 15), daily(16, 21), slices.Delete(quarters(21, 31), 5, 6)), figures{980, 978, 0}},
		"days, a pause, and then quarter hours":  {time.Minute, slices.Concat(daily(1, 11), quarters(21, 31)), figures{970, 970, 14400}},
		"quarter hours that begin in the period": {time.Minute, quarters(21, 31), figures{960, 960, 28800}},
		"two rows":                               {time.Hour, []time.Time{june(1), june(20)}, figures{2, 2, 718}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMeter(t, c.interval)
			m.importRows(c.rows...)
			m.expect(period(june(1), june(31)), c.want)
		})
	}
}

func TestAMissingDayIsMissingWhenItAloneIsAskedAbout(t *testing.T) {
	m := newMeter(t, time.Minute)
	m.importRows(slices.Concat(every(quarter, june(1), june(10)), every(quarter, june(11), june(31)))...)
	m.expect(period(june(9), june(10)), figures{96, 96, 0})
	m.expect(period(june(10), june(11)), figures{96, 0, 0})
	parts := slices.Collect(m.slots(period(june(1), june(31))).Parts())
	if len(parts) > 5 {
		t.Errorf("rows at a steady spacing take up %d parts", len(parts))
	}

	parts = slices.DeleteFunc(parts, func(p Part) bool { return p.Worst == sdk.Good })
	if len(parts) != 1 || !parts[0].From.Equal(june(10)) || !parts[0].To.Equal(june(11)) ||
		parts[0].Reason != MissingRows {
		t.Errorf("what is missing is %+v", parts)
	}
}

func TestAMissingMonthIsDatedByTheCalendar(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	for name, rowOf := range map[string]func(time.Month) time.Time{
		"first days": func(month time.Month) time.Time { return time.Date(2026, month, 1, 0, 0, 0, 0, berlin) },
		"last days":  func(month time.Month) time.Time { return time.Date(2026, month+1, 0, 23, 0, 0, 0, berlin) },
		"by hand":    func(month time.Month) time.Time { return time.Date(2026, month, 1, 7+int(month)%5, 0, 0, 0, berlin) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMeter(t, time.Minute)
			missing := []time.Month{2, 10, 11, 14}
			for month := time.January; month <= 24; month++ {
				if !slices.Contains(missing, month) {
					m.importRows(rowOf(month))
				}
			}
			for month := time.February; month < 24; month++ {
				from := time.Date(2026, month, 1, 0, 0, 0, 0, berlin)
				want := figures{1, 1, 0}
				if slices.Contains(missing, month) {
					want.good = 0
				}
				m.expect(Query{From: from, To: from.AddDate(0, 1, 0), Zone: berlin}, want)
			}
		})
	}
}

func TestDailyRowsAcrossDaylightSaving(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	midnight := func(day int) time.Time { return time.Date(2026, 1, day, 0, 0, 0, 0, berlin) }
	const spring, autumn = 88, 298 // the days of the year on which the clocks change
	for _, interval := range []time.Duration{time.Minute, day} {
		for _, missing := range [][]int{nil, {spring, spring + 1, autumn - 1, autumn, autumn + 1}} {
			m := newMeter(t, interval)
			for d := 1; d <= 365; d++ {
				if !slices.Contains(missing, d) {
					m.with(func(s *sdk.Source) {
						s.Offset = time.Duration(midnight(d).UnixNano()) % interval
					}).importRows(midnight(d))
				}
			}
			for d := 1; d <= 365; d++ {
				want := figures{1, 1, 0}
				if slices.Contains(missing, d) {
					want.good = 0
				}
				m.expect(Query{From: midnight(d), To: midnight(d + 1), Zone: berlin}, want)
			}
		}
	}
}

func TestIrregularReadingsLeaveTheTimeBetweenThemUncounted(t *testing.T) {
	m := newMeter(t, time.Hour)
	at := date(2026, 1, 1)
	for _, hours := range []int{75, 260, 141, 480, 99, 215, 30, 340, 170, 0} {
		m.importRows(at)
		at = at.Add(time.Duration(hours) * time.Hour)
	}
	m.expect(period(date(2026, 1, 1), date(2026, 4, 1)), figures{10, 10, 90*24 - 10})

	m.importRows(every(time.Hour, date(2026, 4, 1), date(2026, 5, 1))...)
	m.expect(period(date(2026, 1, 1), date(2026, 4, 1)), figures{10, 10, 90*24 - 10})
}

func TestRowsThatAreLostAtRandomAreFound(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		m := newMeter(t, []time.Duration{time.Minute, quarter}[seed%2])
		rows := every(quarter, june(1), june(11))
		rows = slices.DeleteFunc(rows, func(row time.Time) bool { return row.Hour()%23 != 0 && random.IntN(5) == 0 })
		m.importRows(rows...)
		m.expect(period(june(1), june(11)), figures{960, int64(len(rows)), 0})
	}
}

func TestTheYearBetweenTwoImportsIsMissing(t *testing.T) {
	m := newMeter(t, time.Minute)
	m.importRows(slices.Concat(every(time.Hour, date(2025, 6, 1), date(2025, 7, 1)), every(time.Hour, june(1), june(31)))...)
	m.expect(period(date(2025, 6, 1), date(2025, 7, 1)), figures{720, 720, 0})
	m.expect(period(date(2026, 1, 1), date(2026, 1, 2)), figures{24, 0, 0})
	m.expect(period(date(2025, 6, 1), june(31)), figures{395 * 24, 1440, 0})
}

func TestTimeOutOfThePipelineIsNotMissing(t *testing.T) {
	m := newMeter(t, time.Hour)
	reload := m.onDisk()
	m.importRows(every(time.Hour, june(1), june(3))...)
	for _, first := range []int{5, 10, 15} {
		m.poll(june(first), june(first+2), sdk.Good)
		reload()
	}
	m.importRows(every(time.Hour, june(19), june(21))...)
	m.with(func(s *sdk.Source) { s.Interval = 2 * time.Hour }).poll(june(25), june(27), sdk.Good)
	m.add(june(10), sdk.Backfilled, sdk.Good) // a revision of the first slot
	reload()
	m.expect(period(june(1), june(25)), figures{240, 240, 10*24 + 4*12})
}

// Even without join flags, a ledger shows that a device was polled by its failures, its outages and the last time that
// it joined the roll.
func TestTimeOutOfThePipelineInALedgerWithoutJoinFlags(t *testing.T) {
	m := newMeter(t, time.Hour)
	layout := &ledger.Layout{Names: []string{"energy", "power"}}
	for _, run := range []ledger.Run{
		{From: june(1), To: june(2), Quality: sdk.Good},
		{From: june(2), To: june(3), Quality: sdk.BadOutOfService, Outage: true},
		{From: june(3), To: june(4), Quality: sdk.Good},
		{From: june(6), To: june(7), Quality: sdk.Good},
		{From: june(9), To: june(10), Quality: sdk.Good},
	} {
		run.Interval = time.Hour
		run.Layout = layout
		must(t, m.ledger.Put(m.key(), run))
	}
	m.ledger.SetRoll([]ledger.Enrollment{{Source: m.source, First: june(9)}})
	m.expect(period(june(1), june(31)), figures{120, 96, 96})
}

func TestCoarserRowsFillOnlyTheirOwnSlotsOfAnOutage(t *testing.T) {
	m := newMeter(t, time.Minute)
	must(t, m.ledger.Add(&sdk.Outage{Source: m.source, From: june(1), To: june(2), Quality: sdk.BadOutOfService}))
	m.importRows(every(quarter, june(1), june(2))...)
	m.expect(period(june(1), june(2)), figures{1440, 96, 0})
}

func TestSlotsWhoseNamesWereLostCountForEveryPoint(t *testing.T) {
	m := newMeter(t, time.Hour)
	m.poll(june(1), june(2), sdk.Good)
	lost := ledger.Run{
		From:     june(2),
		To:       june(3),
		Interval: time.Hour,
		Quality:  sdk.BadDataLost,
		Outage:   true,
		Layout:   &ledger.Layout{Names: []string{""}},
	}
	must(t, m.ledger.Put(m.key(), lost))
	if got := m.figures(period(june(1), june(3)), "energy"); got != (figures{48, 24, 0}) {
		t.Errorf("got %+v", got)
	}
}
