package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer/amounts"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// meterWorld is a world with one counter, which is polled each hour. Its times are hours from the bubble's start, which
// is a midnight. The counter uses 10, 14 and 6 in turn, so 240 in a day.
type meterWorld struct {
	*world
	start time.Time
}

// trueOpening is the meter's reading at the hour 0.
const trueOpening = 5000

func inMeterWorld(t *testing.T, body func(*meterWorld)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := &meterWorld{world: newWorld(t, dir, time.Hour, 0), start: time.Now()}
		w.sources[0].Points[0].Counter = true
		w.measure = func(at time.Time) int64 { return readingAt(int(at.Sub(w.start) / time.Hour)) }
		w.runOffline(func(*testAgent) {}) // This creates the store.
		body(w)
	})
}

func readingAt(hour int) int64 {
	third := (hour%3 + 3) % 3
	return int64(trueOpening + 10*(hour-third) + []int{0, 10, 24}[third])
}

func (w *meterWorld) at(hour int) time.Time { return w.start.Add(time.Duration(hour) * time.Hour) }

// poll runs an agent for the slots from one hour to another.
func (w *meterWorld) poll(from, to int) {
	time.Sleep(time.Until(w.at(from)))
	w.collect(func(*testAgent) { time.Sleep(time.Until(w.at(to).Add(time.Minute))) })
}

// table returns the amounts from one hour to another, each at the end of its hour.
func (w *meterWorld) table(from, to int) string {
	text := "time,v\n"
	for hour := from + 1; hour <= to; hour++ {
		text += fmt.Sprintf("%s,%d\n", w.at(hour).Format(time.RFC3339), readingAt(hour)-readingAt(hour-1))
	}
	return text
}

type importFlag func(*tableimport.Request)

func opening(number any) importFlag {
	return func(r *tableimport.Request) { r.Options.Counters.Opening = fmt.Sprint(number) }
}

func keepLast(r *tableimport.Request)   { r.Policy = revise.KeepLast }
func dryRun(r *tableimport.Request)     { r.DryRun = true }
func applyRatio(r *tableimport.Request) { r.Options.Table.ApplyRatio = true }
func atStarts(r *tableimport.Request)   { r.Options.Counters.At = "start" }
func asReadings(r *tableimport.Request) { r.Options.Counters.Amounts = false }

func (w *meterWorld) tryImport(table string, flags ...importFlag) (result tableimport.Result, err error) {
	request := tableimport.Request{Input: "env", Name: "t.csv", Data: strings.NewReader(table)}
	request.Options.Counters = amounts.Options{Amounts: true}
	for _, flag := range flags {
		flag(&request)
	}
	w.runOffline(func(s *testAgent) { result, err = service.Import(w.t.Context(), s.Service, request, nil) })
	return result, err
}

func (w *meterWorld) load(table string, flags ...importFlag) tableimport.Result {
	w.t.Helper()
	result, err := w.tryImport(table, flags...)
	if err != nil || len(result.RefusedRows)+len(result.Refused) > 0 {
		w.t.Fatalf("the import gave %+v, %v", result, err)
	}
	return result
}

func (w *meterWorld) expectRefusal(want, table string, flags ...importFlag) {
	w.t.Helper()
	stored := len(w.records())
	_, err := w.tryImport(table, flags...)
	if err == nil || !strings.Contains(err.Error(), want) || len(w.records()) != stored {
		w.t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func (w *meterWorld) site(s *testAgent) view.Site {
	return view.Site{Peers: s.agent.Devices.Links.Peers(), Folder: view.Folder{
		Settings: s.Settings,
		Billing:  func() (config.Billing, error) { return config.Billing{}, nil },
		Sources:  func(context.Context) ([]*sdk.Source, error) { return w.sources, nil },
		Live:     func(context.Context) (api.Status, error) { return api.Status{}, errors.New("no agent runs") },
	}}
}

// expectDays compares each day's consumption from one hour to another. It has "~" if it is estimated, and is followed by
// what is unbooked.
func (w *meterWorld) expectDays(from, to int, want string) {
	w.t.Helper()
	query := view.ReportQuery{By: []string{"day"}, SkipWholeFrom: true}
	query.From = w.at(from).Format(time.RFC3339)
	query.To = w.at(to).Format(time.RFC3339)
	var report view.Report
	var err error
	w.runOffline(func(s *testAgent) { report, err = w.site(s).Report(w.t.Context(), query) })
	must(w.t, err)

	var days []string
	for _, row := range report.Rows {
		text := "?"
		if row.Consumption != nil {
			text = row.Consumption.String()
			if row.Estimated {
				text = "~" + text
			}
		}
		if !row.Unbooked.IsZero() {
			text += fmt.Sprintf("(%s)", row.Unbooked)
		}
		days = append(days, text)
	}
	if got := strings.Join(days, " "); got != want {
		w.t.Errorf("the days are %q, want %q", got, want)
	}
}

func TestTablesOfAmountsAreSummedOnceHoweverTheyRepeatAndOverlap(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.expectRefusal("--amounts", w.table(-96, -72), asReadings)
		w.expectRefusal("--opening", w.table(-96, -72))
		if result := w.load(w.table(-96, -72), opening(0), dryRun); result.Added != 25 || len(w.records()) > 0 {
			w.t.Errorf("a dry run gave %+v", result)
		}

		w.load(w.table(-96, -90), opening(100)) // as an interrupted import leaves it
		for _, c := range []struct {
			from, to, added int
			flags           []importFlag
		}{
			{from: -96, to: -72, added: 18, flags: []importFlag{opening(100)}},
			{from: -96, to: -72, flags: []importFlag{opening(100), keepLast}},
			{from: -72, to: -48, added: 24},
			{from: -55, to: -24, added: 24},
			{from: -24, to: -1, added: 23, flags: []importFlag{opening(0)}},
			{from: -96, to: -1},
		} {
			result := w.load(w.table(c.from, c.to), c.flags...)
			if result.Added != c.added || result.Replaced+result.Differing > 0 {
				w.t.Errorf("the hours from %d to %d gave %+v", c.from, c.to, result)
			}
		}
		w.expectDays(-96, -24, "240 240 240")
		w.expectRefusal("the store's reading of 340; leave --opening out", w.table(-72, -48), opening(100))
	})
}

func TestARareLargeAmountIsBookedExactly(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		table := strings.Replace(w.table(-72, -24), "T05:00:00Z,14\n", "T05:00:00Z,9014\n", 1)
		w.load(table, opening(0))
		w.expectDays(-72, -24, "9240 240")
	})
}

func TestTheStepFromAGivenOpeningToALaterPollIsNotBilled(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		// The meter's reading is so near that the step would pass for the use in between.
		w.load(w.table(-72, -48), opening(4180))
		w.poll(1, 48)
		w.expectDays(-72, 48, "240 ? ? ~230(590) 240")
	})
}

func TestAmountsBeforeTheFirstPollAreCountedBackFromIt(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(24, 48)
		w.expectRefusal("so the opening was at most 5000", w.table(-24, 0))
		w.expectRefusal("the opening was at most 5000", w.table(-24, 0), opening(5100))
		w.expectRefusal("4760, counted back from the store's 5240", w.table(-24, 24), opening(17))
		w.load(w.table(-24, 30))
		w.load(w.table(-48, -24)) // Tables in reverse order are counted back too.
		w.expectDays(-48, 48, "240 240 240 240")
	})
}

func TestAmountsFillAGapBetweenPollsOnlyIfTheyFit(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(0, 12)
		w.poll(60, 72)
		w.expectRefusal("but the store has 5600", strings.ReplaceAll(w.table(12, 60), ",14\n", ",24\n"))
		w.expectRefusal("the use since then is not known", w.table(24, 48))
		w.expectRefusal("the store has 5120", w.table(24, 48), opening(4000))

		// A portal's rounding is no contradiction, and the meter's own readings decide.
		table := strings.Replace(w.table(3, 72), "03T05:00:00Z,14\n", "03T05:00:00Z,15\n", 1)
		if result := w.load(table, keepLast); result.Added != 47 || result.Replaced > 0 {
			w.t.Errorf("got %+v", result)
		}
		w.expectDays(0, 72, "240 240 240")
	})
}

func TestTheUseAfterAmountsThatGoOnFromAPollIsBooked(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(0, 12)
		w.poll(60, 72)
		w.load(w.table(12, 24))
		w.expectDays(0, 72, "240 ~240 ~240")
	})
}

func TestAnEarlierTableNeedsTheLaterSumsReplaced(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.load(w.table(-48, -24), opening(0))
		w.expectRefusal("--opening 0 --on-conflict keep_last", w.table(-72, -48), opening(0))
		w.load(w.table(-72, -48), opening(0), keepLast)
		w.load(w.table(-48, -24), keepLast)
		w.expectDays(-72, -24, "240 240")
	})
}

func TestTablesWithOpeningsOfTheirOwnAreNotJoined(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.load(w.table(-96, -72), opening(0))
		w.load(w.table(-48, -24), opening(0))
		w.expectDays(-96, -24, "240 ?(-240) 240")
	})
}

func TestChangedAmountsReplaceSumsOnlyOnRequest(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		change := func(table string) string { return strings.Replace(table, ",14\n", ",15\n", 1) }
		w.load(w.table(-72, -24), opening(0))
		w.expectRefusal("--on-conflict keep_last", change(w.table(-72, -48)))
		w.load(change(w.table(-72, -48)), keepLast)
		w.expectDays(-72, -24, "241 ~230(9)")
		w.load(change(w.table(-72, -24)), keepLast)
		w.expectDays(-72, -24, "241 240")
	})
}

func TestTimesThatWereStartsAfterAllDoubleNoAmount(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.load(w.table(-73, -49), opening(0))
		w.expectRefusal("keep_last", w.table(-73, -49), opening(0), atStarts)
		w.load(w.table(-73, -49), opening(0), atStarts, keepLast)
		w.expectDays(-96, -48, "~0 240")
	})
}

func TestAmountsThatMoveToLaterTimesAreNotDoubled(t *testing.T) {
	for _, hours := range []int{1, 2, 8} {
		inMeterWorld(t, func(w *meterWorld) {
			// The same amounts, as a zone that is so many hours further west has them.
			moved := "time,v\n"
			for hour := 25; hour <= 60; hour++ {
				moved += fmt.Sprintf("%s,%d\n", w.at(hour+hours).Format(time.RFC3339), readingAt(hour)-readingAt(hour-1))
			}
			w.poll(0, 24)
			time.Sleep(96 * time.Hour)
			w.load(w.table(24, 60))
			w.expectRefusal("twice; to move them", moved, keepLast)
			w.load(moved, keepLast, opening(readingAt(24)))
			if result := w.load(moved, keepLast, opening(readingAt(24))); result.Added+result.Replaced > 0 {
				w.t.Errorf("a second run gave %+v", result)
			}
			firstDay := readingAt(48-hours) - readingAt(24)
			w.expectDays(24, 72, fmt.Sprintf("%d ~%d", firstDay, 360-firstDay))
		})
	}
}

func TestAmountsThatMoveFromAGivenOpeningAreNotDoubled(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.load(w.table(-74, -50), opening(0))
		moved := w.table(-74, -50)
		for hour := -50; hour > -74; hour-- {
			moved = strings.Replace(moved, w.at(hour).Format(time.RFC3339), w.at(hour+2).Format(time.RFC3339), 1)
		}
		w.load(moved, opening(0), keepLast)
		w.expectDays(-96, -48, "~0 240")
	})
}

func TestSumsThatStayTheSameGetTheNewOpening(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		bursts := map[int]int{-72: 1, -60: 900, -59: 3, -30: 7000}
		table := "time,v\n"
		for hour := -72; hour < -24; hour++ {
			table += fmt.Sprintf("%s,%d\n", w.at(hour).Format(time.RFC3339), bursts[hour])
		}
		w.load(table, opening(0))
		w.load(table, opening(0), atStarts, keepLast)
		w.expectDays(-72, -24, "904 7000")
	})
}

func TestACorrectedTableGoesOnFromTheOneBefore(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.load(w.table(-72, -48), opening(0))
		w.load(w.table(-48, -24))
		// Its first amount becomes the same as the last one before it.
		w.load(strings.Replace(w.table(-48, -24), ",10\n", ",6\n", 1), keepLast)
		w.expectDays(-72, -24, "240 236")
	})
}

func TestAmountsThatWereImportedAsReadingsCanBeReplaced(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		tables := []string{w.table(-72, -48), w.table(-48, -24)}
		for _, table := range tables {
			w.load(table, asReadings, func(r *tableimport.Request) { r.Options.Counters.Readings = true })
		}
		w.expectRefusal("--opening 0 --on-conflict keep_last", tables[0], opening(0))
		for _, table := range tables {
			w.load(table, opening(0), keepLast)
		}
		w.expectDays(-72, -24, "240 240")
	})
}

func TestAmountsAsShownGoOnFromMultipliedReadings(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.sources[0].Meter = &sdk.Meter{CT: 40, Points: []sdk.Metering{{Ratio: sdk.RatioCT, Scale: 1}}}
		w.poll(0, 12)
		w.poll(36, 48)
		w.expectRefusal("check the column's unit", w.table(12, 36))
		w.load(w.table(12, 36), applyRatio, opening(5120))
		w.expectDays(0, 48, "9600 9600")
	})
}

func TestSumsRunOnWhereTheRegisterRunsOver(t *testing.T) {
	for _, to := range []int{30, 36} {
		inMeterWorld(t, func(w *meterWorld) {
			const size = 5200
			w.sources[0].Meter = &sdk.Meter{Points: []sdk.Metering{{Rollover: size}}}
			unwrapped := w.measure
			w.measure = func(at time.Time) int64 { return unwrapped(at) % size }
			w.poll(0, 12)
			w.poll(36, 48)
			w.load(w.table(12, to))
			w.expectDays(0, 48, "240 240")
		})
	}
}

func TestRowsFinerThanTheSlotsLoseNoAmountBetweenTables(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		quarters := func(from, to int) string {
			text := "time,v\n"
			for i := from + 1; i <= to; i++ {
				at := w.at(-72).Add(time.Duration(i) * 15 * time.Minute)
				text += fmt.Sprintf("%s,%d\n", at.Format(time.RFC3339), 2+i%2)
			}
			return text
		}
		w.load(quarters(0, 41), opening(0))
		w.load(quarters(41, 143))
		w.load(quarters(143, 193))
		w.expectDays(-72, 0, "240 240 ~3")
	})
}

func TestMissingRowsAfterStartsAreAGapAndMoveNoAmount(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		table := w.table(-97, -73) + strings.TrimPrefix(w.table(-49, -25), "time,v\n")
		result := w.load(table, opening(0), atStarts)
		w.expectDays(-96, -24, "240 ~0 240")
		if got := w.gaps().Devices[0]; got.Expected-got.Good != 23 {
			w.t.Errorf("%d of %d slots are Good", got.Good, got.Expected)
		}
		if notices := strings.Join(result.Notices, "\n"); !strings.Contains(notices, "24 missing rows") {
			w.t.Errorf("the notices are %q", notices)
		}
	})
}
