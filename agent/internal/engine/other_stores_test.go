package engine_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// retire makes the world's store a former one, of which a new and empty store has a copy. The new one also gets the
// copies that the old one had, and one of each merged folder.
func (w *world) retire(merged ...string) {
	w.t.Helper()
	dirs := append([]string{w.dir}, merged...)
	held, err := copies.List(w.dir)
	must(w.t, err)
	for _, info := range held {
		dir, err := copies.Dir(w.dir, info.Store)
		must(w.t, err)
		dirs = append(dirs, dir)
	}

	w.dir = w.t.TempDir()
	w.runOffline(func(s *testAgent) {
		set, err := copies.Open(s.agent.Store, copies.Options{Member: "next", Summaries: summary.ForCopies})
		must(w.t, err)
		defer set.Close()
		for _, dir := range dirs {
			w.copyFolder(set, dir)
		}
	})
}

func (w *world) copyFolder(set *copies.Set, dir string) {
	folder, err := copies.OpenFolder(dir, summary.ForCopies)
	must(w.t, err)
	defer folder.Close()
	for {
		request, err := set.Next(folder.Info().Store)
		must(w.t, err)
		piece, err := folder.Answer(w.t.Context(), request)
		must(w.t, err)
		result, err := set.Apply(w.t.Context(), request, piece)
		must(w.t, err)
		if result.CaughtUp {
			return
		}
	}
}

func TestAmountsGoOnFromTheReadingsOfAFormerStore(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(0, 12)
		time.Sleep(48 * time.Hour)
		w.retire()
		w.load(w.table(12, 48))
		w.expectDays(0, 48, "240 240")
	})
}

func TestAmountsLeadUpToTheReadingsOfAFormerStore(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(30, 48)
		w.retire()
		w.load(w.table(0, 36))
		w.expectDays(0, 48, "240 240")
	})
}

func TestAmountsThatContradictAFormerStoreAreRefused(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(0, 24)
		w.retire()
		table := fmt.Sprintf("time,v\n%s,10\n%s,5000\n", w.at(1).Format(time.RFC3339), w.at(2).Format(time.RFC3339))
		if _, err := w.tryImport(table); err == nil {
			w.t.Error("the table was taken")
		}
		w.expectDays(0, 24, "240")
	})
}

func TestAValueInAFormerStoreIsKeptOrReplacedByTheConflictRule(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(0, 48)
		w.retire()
		atMidnight := func(more int64, flags ...importFlag) tableimport.Result {
			table := fmt.Sprintf("time,v\n%s,%d\n", w.at(24).Format(time.RFC3339), readingAt(24)+more)
			return w.load(table, append(flags, asReadings)...)
		}

		if result := atMidnight(3); result.Kept != 1 {
			w.t.Errorf("best_quality gives %+v", result.Tally)
		}
		if result := atMidnight(3, keepLast, dryRun); result.Replaced != 1 {
			w.t.Errorf("a dry run gives %+v", result.Tally)
		}
		if result := atMidnight(0, keepLast); result.Kept != 1 || len(w.records()) != 0 {
			w.t.Errorf("the same value gives %+v, and %d records", result.Tally, len(w.records()))
		}
		w.expectDays(0, 48, "240 240")

		// The later value wins whether it is the higher or the lower, and wherever its store is by then.
		for _, more := range []int64{3, -2, 1} {
			if result := atMidnight(more, keepLast); result.Replaced != 1 {
				w.t.Errorf("keep_last gives %+v", result.Tally)
			}
			want := fmt.Sprint(240+more, 240-more)
			w.expectDays(0, 48, want)
			w.expectValue(readingAt(24) + more)
			w.expectGoodSlots(48)
			time.Sleep(time.Second)
			w.retire()
			w.expectDays(0, 48, want)
			w.expectValue(readingAt(24) + more)
		}

		w.runOffline(func(s *testAgent) {
			query := view.DeviceQuery{Device: api.DeviceOf(w.sources[0])}
			query.From = w.at(24).Format(time.RFC3339)
			query.To = w.at(25).Format(time.RFC3339)
			device, err := w.site(s).Device(w.t.Context(), query)
			must(w.t, err)
			want := view.Numbers{float64(readingAt(24) + 1)}
			if trend := device.Trends[0]; !slices.Equal(trend.Min, want) || !slices.Equal(trend.Max, want) {
				w.t.Errorf("the device's page draws from %v to %v, want %v", trend.Min, trend.Max, want)
			}
		})
	})
}

// expectValue checks what a query of all stores gives for the end of the first day.
func (w *meterWorld) expectValue(want int64) {
	const hour = 24
	w.t.Helper()
	var query view.ReadingQuery
	query.From = w.at(hour).Format(time.RFC3339)
	query.To = w.at(hour + 1).Format(time.RFC3339)
	var values []int64
	w.runOffline(func(s *testAgent) {
		readings, err := w.site(s).OpenReadings(w.t.Context(), query, func(string) {})
		must(w.t, err)
		defer readings.Close()
		_, err = readings.Each(func(record sdk.Record) error {
			values = append(values, record.(*sdk.Reading).Values[0].Int())
			return nil
		})
		must(w.t, err)
	})
	if !slices.Equal(values, []int64{want}) {
		w.t.Errorf("the query gives %v, want %d", values, want)
	}
}

// expectGoodSlots checks that the gaps of all stores have each slot of the first hours once, and Good.
func (w *meterWorld) expectGoodSlots(hours int) {
	w.t.Helper()
	var query view.Query
	query.From = w.at(0).Format(time.RFC3339)
	query.To = w.at(hours).Format(time.RFC3339)
	w.runOffline(func(s *testAgent) {
		found, err := w.site(s).Gaps(w.t.Context(), view.GapQuery{Query: query})
		must(w.t, err)
		if site := found.Sites[0]; site.Good != int64(hours) || site.Expected != int64(hours) {
			w.t.Errorf("%d of %d slots are Good, want %d", site.Good, site.Expected, hours)
		}
	})
}

func TestAnOlderBackupDoesNotBringBackAReplacedValue(t *testing.T) {
	for _, more := range []int64{3, -3} {
		inMeterWorld(t, func(w *meterWorld) {
			w.retire() // Now there is another store, as in a fleet.
			w.poll(0, 48)
			backup := filepath.Join(w.t.TempDir(), "backup")
			must(w.t, store.Backup(w.dir, backup, summary.Schema))
			table := fmt.Sprintf("time,v\n%s,%d\n", w.at(24).Format(time.RFC3339), readingAt(24)+more)
			w.load(table, keepLast, asReadings)

			w.retire(backup)
			w.expectDays(0, 48, fmt.Sprint(240+more, 240-more))
			w.expectValue(readingAt(24) + more)
			w.expectGoodSlots(48)
		})
	}
}

func TestABackupOfALoneAgentDoesNotBringBackAReplacedValue(t *testing.T) {
	for _, more := range []int64{3, -3} {
		inMeterWorld(t, func(w *meterWorld) {
			w.poll(0, 48)
			backup := filepath.Join(w.t.TempDir(), "backup")
			must(w.t, store.Backup(w.dir, backup, summary.Schema))
			w.load(w.valueAt(24, readingAt(24)+more), keepLast, asReadings)

			w.retire(backup)
			w.expectDays(0, 48, fmt.Sprint(240+more, 240-more))
			w.expectValue(readingAt(24) + more)
		})
	}
}

func (w *meterWorld) valueAt(hour int, value int64) string {
	return fmt.Sprintf("time,v\n%s,%d\n", w.at(hour).Format(time.RFC3339), value)
}

func TestKeepLastSettlesADisputeForTheValueThatStandsAlready(t *testing.T) {
	inMeterWorld(t, func(w *meterWorld) {
		w.poll(0, 48)
		backup := filepath.Join(w.t.TempDir(), "backup")
		must(w.t, store.Backup(w.dir, backup, summary.Schema))
		right := w.valueAt(24, readingAt(24)+3)
		w.load(right, keepLast, asReadings)
		first := w.dir
		time.Sleep(time.Minute)
		w.dir = backup
		w.load(w.valueAt(24, readingAt(24)-3), keepLast, asReadings)
		w.retire(first)
		w.expectValue(readingAt(24) + 3)

		for _, want := range []int{1, 0} {
			if result := w.load(right, keepLast, asReadings); result.Replaced != want {
				w.t.Errorf("keep_last gives %+v, want %d replaced", result.Tally, want)
			}
			w.expectDays(0, 48, "243 237")
		}
	})
}

func TestABackfillDoesNotFetchWhatAFormerStoreHas(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, time.Minute, time.Minute)
		start := time.Now()
		w.collect(func(*testAgent) { time.Sleep(time.Hour - time.Second) })
		time.Sleep(time.Hour)
		w.retire()
		backfill := func(to time.Time) (added int) {
			w.runOffline(func(s *testAgent) {
				request := api.BackfillRequest{Period: api.Period{From: start, To: to}}
				result, err := service.Backfill.Call(t.Context(), s.Service, request, nil)
				must(t, err)
				added = result.Devices[0].Added
			})
			return added
		}

		if added := backfill(start.Add(time.Hour)); added != 0 || len(w.fetched) != 0 {
			t.Errorf("%d records were fetched, and %d added", len(w.fetched), added)
		}
		if added := backfill(start.Add(90 * time.Minute)); added != 30 {
			t.Errorf("%d values were added", added)
		}
	})
}
