package store

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)



// deviceSlot names one slot of one device.
type deviceSlot struct {
	device string
	slot   int
}

// reopen starts a stopped store again with these outputs, and returns their cursors.
func (r *rig) reopen(now int, sources []*sdk.Source, outputs ...string) map[string]*Cursor {
	r.t.Helper()
	r.now = at(now)
	var err error
	r.Store, err = Open(r.dir, r.options)
	must(r.t, err)
	cursors := map[string]*Cursor{}
	for _, output := range outputs {
		cursors[output] = r.cursor(output, Readings)
	}
	r.begin(sources)
	r.awaitRepairs()
	return cursors
}

// slotsAhead returns the slots of which an output has yet to get a record.
func (r *rig) slotsAhead(c *Cursor) map[deviceSlot]bool {
	r.t.Helper()
	reader := r.ReaderFor(c)
	defer reader.Close()
	slots := map[deviceSlot]bool{}
	must(r.t, eachRecord(reader, c.At[Readings], func(record sdk.Record) error {
		source := readinglog.SourceOf(record)
		from := startOf(record)
		to := from.Add(source.Interval)
		if o, ok := record.(*sdk.Outage); ok {
			to = o.To
		}
		for slot := from; slot.Before(to); slot = slot.Add(source.Interval) {
			slots[deviceSlot{source.Device, seconds(slot)}] = true
		}
		return nil
	}))
	return slots
}

func TestAnOutputHearsOfADamagedSegmentOnlyFromTheFirstSlotThatItLacks(t *testing.T) {
	const slots = 30
	taken := map[string]int{"down": 0, "down later": 7, "a second behind": slots - 1, "healthy": slots}
	for _, stop := range []string{"crash", "close", "backup"} {
		t.Run(stop, func(t *testing.T) {
			r := newRig(t)
			a := source("a", time.Second)
			outputs := []string{"down", "down later", "a second behind", "healthy"}
			cursors := r.reopen(0, []*sdk.Source{a}, outputs...)
			for slot := range slots {
				r.now = at(slot)
				r.add(reading(a, slot, sdk.Good))
				for output, c := range cursors {
					if slot < taken[output] {
						r.catchUp(c)
					}
				}
			}
			damaged := r.segment().Name
			switch stop {
			case "close":
				must(t, r.Close())
			case "backup":
				must(t, Backup(r.dir, r.dir+" copy"))
				r.dir += " copy"
			}
			r.crash()
			must(t, os.Remove(r.path(damaged.File())))

			for output, c := range r.reopen(slots, []*sdk.Source{a}, outputs...) {
				times, lost := r.heard(c, slots)
				if lost != slots-taken[output] || lost > 0 && times[taken[output]] != 1 {
					t.Errorf("%q has %d slots, and hears of the slots %v times", output, taken[output], times)
				}
			}
			r.checkSlots(a, slots, sdk.BadDataLost)
		})
	}
}

func TestAnOutputThatHasOneDamagedSegmentDoesNotHearOfItForLackingTheNext(t *testing.T) {
	r := newRig(t)
	sources := []*sdk.Source{source("a", time.Second), source("b", time.Second)}
	c := r.reopen(0, sources, "db")["db"]
	for slot := range 10 {
		r.now = at(slot)
		r.add(reading(sources[0], slot, sdk.Good))
		if slot == 5 { // so the two segments share a slot
			r.catchUp(c)
			must(t, r.Readings.Rotate())
		}
		r.add(reading(sources[1], slot, sdk.Good))
	}
	must(t, r.Close())
	for _, e := range r.folder.Catalog.Entries(Readings) {
		must(t, os.Remove(r.path(e.File())))
	}
	told := r.slotsAhead(r.reopen(10, sources, "db")["db"])
	if told[deviceSlot{"a", 4}] || told[deviceSlot{"b", 4}] || !told[deviceSlot{"b", 5}] || !told[deviceSlot{"a", 9}] {
		t.Errorf("the output hears of %v", told)
	}
}

// Devices answer late, old slots are revised, outputs stop anywhere, and the mark can be behind.
func TestNoOutputIsSparedASlotThatItLacks(t *testing.T) {
	const slots = 24
	outputs := []string{"x", "y", "z"}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t)
		sources := []*sdk.Source{source("a", time.Second), source("b", time.Second), source("c", 4*time.Second)}
		cursors := r.reopen(0, sources, outputs...)
		next := make([]int, len(sources))
		staleMark := seed%4 < 2
		var mark []byte
		for now := range slots {
			r.now = at(now)
			var records []sdk.Record
			for i, s := range sources {
				for next[i] <= now && random.IntN(4) > 0 {
					records = append(records, reading(s, next[i], sdk.BadTimeout))
					next[i] += int(s.Interval / time.Second)
				}
			}
			if seed%3 == 0 && now == slots/2 && next[0] > 0 {
				revised := reading(sources[0], random.IntN(next[0]), sdk.Good)
				revised.Revision = 2
				records = append(records, revised)
			}
			before, _ := r.Ends()
			r.add(records...)
			for i, output := range outputs {
				if to := before; len(records) > 0 && random.IntN(1+6*i) == 0 {
					to[Readings] = to[Readings].Add(random.IntN(len(records) + 1))
					must(t, cursors[output].Advance(to, 0, nil))
				}
			}
			if now == slots-4 {
				var err error
				mark, err = os.ReadFile(r.path(datadir.MarkFile))
				must(t, err)
			}
		}
		lacks := map[string]map[deviceSlot]bool{}
		for output, c := range cursors {
			lacks[output] = r.slotsAhead(c)
			for i, s := range sources { // the slots that never had a record
				for slot := next[i]; slot < slots; slot += int(s.Interval / time.Second) {
					lacks[output][deviceSlot{s.Device, slot}] = true
				}
			}
		}
		damaged := r.segment().Path
		if seed%2 == 0 {
			must(t, r.Readings.SaveLedger())
		}
		r.crash()
		must(t, os.Remove(damaged))
		if staleMark {
			must(t, os.WriteFile(r.path(datadir.MarkFile), mark, 0o600))
		}

		for output, c := range r.reopen(2*slots, sources, outputs...) {
			told := r.slotsAhead(c)
			for slot := range lacks[output] {
				if !told[slot] {
					t.Errorf("with seed %d, %s lacks %v and does not hear of it", seed, output, slot)
				}
			}
		}
		r.crash()
	}
}
