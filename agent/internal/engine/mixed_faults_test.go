package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestNoMixOfOutagesRestartsReplaysAndImportsLosesOrDoublesASlot(t *testing.T) {
	for seed := range uint64(6) {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 4))
			start := time.Now()
			w := newWorld(t, dir, time.Minute, 3*time.Minute, 0)
			pause := func() time.Duration { return time.Duration(1+random.IntN(400)) * time.Second }
			load := func(s *testAgent) {
				table := "time,device,v\n"
				for range 15 {
					// Some rows are for the 20 minutes before the first start.
					minute := random.IntN(int(time.Since(start)/time.Minute)+20) - 20
					slot := start.Add(time.Duration(minute) * time.Minute)
					table += fmt.Sprintf("%s,d%d,%d\n", slot.Format(time.RFC3339), random.IntN(2), random.IntN(3))
				}
				policy := []revise.Policy{"", "keep_first", "keep_last"}[random.IntN(3)]
				request := tableimport.Request{
					Input:    "env",
					Name:     "t.csv",
					Data:     strings.NewReader(table),
					Revising: api.Revising{Policy: policy},
				}
				for again := range 2 {
					result, err := service.Import(t.Context(), s.Service, request, nil)
					must(t, err)
					if again == 1 && result.Added+result.Replaced > 0 {
						t.Errorf("seed %d: the same import changed something: %+v", seed, result)
					}
				}
			}
			db := database{t: t, slots: map[string]*sdk.Reading{}}
			for range 6 {
				w.collect(func(s *testAgent) {
					time.Sleep(pause())
					w.cutFor(pause())
					time.Sleep(pause())
					load(s)
					db.replayTwice(s, start.Add(time.Duration(random.Int64N(int64(time.Since(start))))))
				})
				time.Sleep(pause())
				if random.IntN(2) == 0 {
					w.runOffline(load)
				}
			}
			w.runOffline(func(s *testAgent) { db.replayTwice(s, always.From) })
			w.checkLedger(start)
			for _, d := range w.gaps().Devices {
				if good := db.good(d.Device); good != d.Good {
					t.Errorf("seed %d: %s has %d Good slots, and %d after the replays", seed, d.Device, d.Good, good)
				}
			}
		})
	}
}

// database is an output that keeps what it was last sent for each slot.
type database struct {
	t     *testing.T
	slots map[string]*sdk.Reading
}

func (database) Open(context.Context, string) (string, map[string]string, error) {
	return "", nil, nil
}
func (database) IsOpen() bool                 { return true }
func (database) Finish(context.Context) error { return nil }

func (db database) Write(_ context.Context, sent *frame.Batch, _ string) (map[int]string, error) {
	records := sent.Records()
	for _, record := range records {
		if r, ok := record.(*sdk.Reading); ok {
			key := fmt.Sprint(r.Source.Device, r.Slot)
			old := db.slots[key]
			if old != nil && (old.Revision > r.Revision || old.Quality() == sdk.Good && r.Quality() != sdk.Good) {
				db.t.Errorf("a replay puts %s over %s", r.AppendJSON(nil), old.AppendJSON(nil))
			}
			db.slots[key] = r
		}
	}
	return nil, nil
}

func (db database) good(device string) (n int64) {
	for _, r := range db.slots {
		if r.Source.Device == device && r.Quality() == sdk.Good {
			n++
		}
	}
	return n
}

// replayTwice replays the readings from a time on, and checks that doing so again changes nothing.
func (db database) replayTwice(s *testAgent, from time.Time) {
	cursor, err := s.agent.Store.Outputs.Cursor("database", store.Readings)
	must(db.t, err)
	d := deliver.New(deliver.Options{Output: db, Store: s.agent.Store, Cursor: cursor, Selects: func(sdk.Record) bool {
		return true
	}, BatchSize: 7, Log: quiet})
	var totals [2][2]int64
	for i := range totals {
		_, err := d.Replay(db.t.Context(), store.Query{From: from, To: always.To, Source: always.Source}, nil,
			func(time.Time) {}, nil)
		must(db.t, err)
		totals[i] = [2]int64{int64(len(db.slots)), db.good("d0") + db.good("d1")}
	}
	if totals[0] != totals[1] {
		db.t.Errorf("the same replay changed the totals: %v", totals)
	}
}

// slotState is what the records so far say of one slot of one device.
type slotState struct {
	revision int
	good     bool
}

// checkLedger compares the records that outputs get with the ledger.
func (w *world) checkLedger(start time.Time) {
	slots := slotStates(w)
	for _, d := range w.gaps().Devices {
		checkDeviceLedger(w.t, d, slots, start)
	}
}

// slotStates goes through every record in the order in which outputs get them, and returns the outcome by device
// and slot. No record may skip a revision or spoil a Good slot, and no outage may cover another record.
func slotStates(w *world) map[string]slotState {
	reader := w.reader()
	defer reader.Close()
	slots := map[string]slotState{}
	var at store.Position
	for {
		next, records, err := reader.Next(store.Readings, at)
		must(w.t, err)
		if len(records) == 0 {
			return slots
		}
		at = next.Add(len(records))
		for _, record := range records {
			switch r := record.(type) {
			case *sdk.Outage:
				for slot := r.From; slot.Before(r.To); slot = slot.Add(r.Source.Interval) {
					key := fmt.Sprint(r.Source.Device, slot)
					if _, taken := slots[key]; taken {
						w.t.Errorf("an outage over a record: %s", r.AppendJSON(nil))
					}
					slots[key] = slotState{}
				}
			case *sdk.Reading:
				key := fmt.Sprint(r.Source.Device, r.Slot)
				good := r.Quality() == sdk.Good
				if old := slots[key]; r.Revision != old.revision+1 || old.good && !good {
					w.t.Errorf("after %+v comes %s", old, r.AppendJSON(nil))
				}
				slots[key] = slotState{revision: r.Revision, good: good}
			}
		}
	}
}

// checkDeviceLedger compares a device's counts and gaps with the states of its slots.
func checkDeviceLedger(t *testing.T, d gaps.Device, slots map[string]slotState, start time.Time) {
	var want completeness.Count
	for key, s := range slots {
		if strings.HasPrefix(key, d.Device) {
			want.Expected++
			if s.good {
				want.Good++
			}
		}
	}

	hasRecord := func(slot time.Time) bool {
		_, found := slots[fmt.Sprint(d.Device, slot.UTC())]
		return found
	}
	notGood := int64(0)
	for _, g := range d.Gaps {
		notGood += g.Slots
		if g.Reason != completeness.MissingRows {
			continue
		}
		// The only slots that are expected and have no record lie between rows imported from before the first start.
		want.Expected += g.Slots
		if g.To.After(start) || !hasRecord(g.To) {
			t.Errorf("%s: rows are said to be missing where none was imported after them: %+v", d.Device, g)
		}
		for slot := g.To.Add(-time.Minute); !slot.Before(g.From); slot = slot.Add(-time.Minute) {
			if hasRecord(slot) {
				t.Errorf("%s: %v has a record, and is said to be missing", d.Device, slot)
			}
		}
	}
	if diff := cmp.Diff(want, d.Count); diff != "" || d.Good+notGood != d.Expected {
		t.Errorf("%s: %d not Good\n%s", d.Device, notGood, diff)
	}

	for slot := start.UTC(); slot.Before(time.Now().Add(-8 * time.Minute)); slot = slot.Add(time.Minute) {
		if !hasRecord(slot) {
			t.Errorf("%s: %v has no record", d.Device, slot)
		}
	}
}
