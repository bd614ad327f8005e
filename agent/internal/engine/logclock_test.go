package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestALogIsUsedOnlyIfItsClockIsRight(t *testing.T) {
	noise := func(t time.Time) int64 { return rand.New(rand.NewPCG(1, uint64(t.Unix()))).Int64N(50) }
	constant := func(time.Time) int64 { return 20 }
	for _, c := range []struct {
		name    string
		ahead   time.Duration
		counter bool
		measure func(time.Time) int64
		outlook string
	}{
		{"fast, with a value that stands still", 90 * time.Second, false, constant, "check history.clock"},
		{"slow, with a counter", -90 * time.Second, true, nil, "check history.clock"},
		{"slow, with noise", -90 * time.Second, false, noise, "check history.clock"},
		{"a little fast", 4 * time.Second, true, nil, ""},
		{"a little slow", -4 * time.Second, false, noise, ""},
	} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, dir, 10*time.Second, 10*time.Second)
			w.logAhead = c.ahead
			w.measure = c.measure
			w.sources[0].Points[0].Counter = c.counter
			start := time.Now()
			w.collect(func(*testAgent) { time.Sleep(5*time.Minute + time.Second) })
			time.Sleep(5 * time.Minute)
			w.collect(func(s *testAgent) {
				time.Sleep(time.Minute)
				// The first stretches of this period are hours from any polled value.
				request := api.BackfillRequest{
					Period:   api.Period{From: start.Add(-3 * time.Hour), To: time.Now()},
					Revising: api.Revising{DryRun: c.outlook == ""},
				}
				result, err := service.Backfill.Call(t.Context(), s.Service, request, nil)
				must(t, err)
				if fetched := result.Devices[0]; strings.Contains(fetched.Error, "history.clock") != (c.outlook != "") {
					t.Errorf("%s: the command gives %+v", c.name, fetched)
				}
			})
			var want []string
			if c.outlook != "" {
				want = []string{"29 BadOutOfService " + c.outlook}
			}
			if got := outlooks(w.gaps().Devices[0]); !slices.Equal(got, want) {
				t.Errorf("%s: the gaps are %q", c.name, got)
			}
			for _, record := range w.records() {
				if r, ok := record.(*sdk.Reading); ok && r.Values[0] != w.valueAt(r.Slot) {
					t.Fatalf("%s: stored %s", c.name, r.AppendJSON(nil))
				}
			}
		})
	}
}

// A counter that rests at 1,234,000 looks like one that counts in thousands.
func TestACounterThatRestsAtARoundValueHidesNoClockError(t *testing.T) {
	const round = 1_234_000
	// The agent is stopped from the 5th minute to the 10th.
	for name, valueAfter := range map[string]func(seconds int64) int64{
		"the polls around the gap rest": func(seconds int64) int64 { return round + max(0, seconds-15*60) },
		"the log around the gap rests":  func(seconds int64) int64 { return round + min(0, seconds-11*60) },
	} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, dir, 10*time.Second, 10*time.Second)
			start := time.Now()
			w.logAhead = -8 * time.Minute
			w.measure = func(at time.Time) int64 { return valueAfter(int64(at.Sub(start).Seconds())) }
			w.sources[0].Points[0].Counter = true
			w.collect(func(*testAgent) { time.Sleep(5*time.Minute + time.Second) })
			time.Sleep(5 * time.Minute)
			w.collect(func(s *testAgent) {
				time.Sleep(12 * time.Minute)
				request := api.BackfillRequest{
					Period: api.Period{From: start.Add(5 * time.Minute), To: start.Add(10 * time.Minute)},
				}
				_, err := service.Backfill.Call(t.Context(), s.Service, request, nil)
				must(t, err)
			})
			for _, record := range w.records() {
				r, ok := record.(*sdk.Reading)
				if ok && r.Values[0] != w.valueAt(r.Slot) {
					t.Errorf("%s: stored %s", name, r.AppendJSON(nil))
					return
				}
			}
		})
	}
}

func TestARefusedLogIsTriedAfreshAfterARestart(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, time.Minute, time.Minute)
		w.logAhead = time.Hour
		w.collect(func(*testAgent) { time.Sleep(time.Second) })
		time.Sleep(10 * time.Minute)
		w.collect(func(*testAgent) { time.Sleep(10 * time.Minute) }) // long enough for max_attempts
		w.logAhead = 0
		w.collect(func(*testAgent) { time.Sleep(10 * time.Second) })
		if got := outlooks(w.gaps().Devices[0]); len(got) > 0 {
			t.Errorf("the gaps are %q", got)
		}
	})
}

func TestAFilledGapIsCheckedAsOneSeriesWithThePolls(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, 10*time.Second, 10*time.Second)
		w.check = &seventhChecker{last: map[*sdk.Source]int64{}}
		// The processor flags a multiple of seven only if it has seen the value before it. So a check that lacks its
		// stored neighbor shows as a missing flag.
		start := time.Now()
		w.measure = func(at time.Time) int64 {
			slot := int64(at.Sub(start) / (10 * time.Second))
			if slot >= 500 {
				slot++ // so that the second walk, too, starts with a multiple of seven
			}
			return slot + 7*1000
		}
		w.collect(func(*testAgent) { time.Sleep(65 * time.Second) })
		time.Sleep(1100 * 10 * time.Second)
		w.collect(func(*testAgent) { time.Sleep(time.Minute) })
		filled := 0
		for _, record := range w.records() {
			r, ok := record.(*sdk.Reading)
			if !ok || r.Flags&sdk.Backfilled == 0 {
				continue
			}
			filled++
			if seventh := w.measure(r.Slot)%7 == 0; seventh == (r.Quality() == sdk.Good) {
				t.Fatalf("stored %s", r.AppendJSON(nil))
			}
		}
		if filled != 1100 {
			t.Errorf("%d slots were filled", filled)
		}
	})
}
