package store

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAnOutputHearsOfADamagedSegmentOnlyFromTheFirstSlotThatItLacks(t *testing.T) {
	const slots = 30
	taken := map[string]int{"down": 0, "down later": 7, "a second behind": slots - 1, "healthy": slots}
	for _, stop := range []string{"crash", "close", "backup"} {
		t.Run(stop, func(t *testing.T) {
			r := newRig(t)
			a := source("a", time.Second)
			outputs := []string{"down", "down later", "a second behind", "healthy"}
			cursors := r.startWithOutputs(0, []*sdk.Source{a}, outputs...)
			for slot := range slots {
				r.now = at(slot)
				r.add(reading(a, slot, sdk.Good))
				for output, c := range cursors {
					if slot < taken[output] {
						c.catchUp()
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

			for output, c := range r.startWithOutputs(slots, []*sdk.Source{a}, outputs...) {
				times, lost := c.countRecords(slots)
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
	c := r.startWithOutputs(0, sources, "db")["db"]
	for slot := range 10 {
		r.now = at(slot)
		r.add(reading(sources[0], slot, sdk.Good))
		if slot == 5 { // so the two segments share a slot
			c.catchUp()
			must(t, r.Readings.Rotate())
		}
		r.add(reading(sources[1], slot, sdk.Good))
	}
	must(t, r.Close())
	for _, e := range r.segments(Readings) {
		must(t, os.Remove(r.path(e.File())))
	}
	told := r.startWithOutputs(10, sources, "db")["db"].slotsAhead()
	if told[deviceSlot{"a", 4}] || told[deviceSlot{"b", 4}] || !told[deviceSlot{"b", 5}] || !told[deviceSlot{"a", 9}] {
		t.Errorf("the output hears of %v", told)
	}
}

// unevenSite has devices that answer late, and outputs that stop anywhere.
type unevenSite struct {
	rig     *rig
	random  *rand.Rand
	sources []*sdk.Source
	next    []int // by source, the first slot that has no record
	outputs []testOutput
}

// answers returns the readings that arrive in one second.
func (s *unevenSite) answers(now int) []sdk.Record {
	var records []sdk.Record
	for i, source := range s.sources {
		for s.next[i] <= now && s.random.IntN(4) > 0 {
			records = append(records, reading(source, s.next[i], sdk.BadTimeout))
			s.next[i] += int(source.Interval / time.Second)
		}
	}
	return records
}

// commit stores records, and moves some cursors to a position among them. Later outputs move less often.
func (s *unevenSite) commit(records []sdk.Record) {
	before, _ := s.rig.Ends()
	s.rig.add(records...)
	if len(records) == 0 {
		return
	}
	for i, output := range s.outputs {
		if s.random.IntN(1+6*i) != 0 {
			continue
		}
		to := before
		to[Readings] = to[Readings].Add(s.random.IntN(len(records) + 1))
		must(s.rig.t, output.Advance(to, 0, nil))
	}
}

// lacks returns, by output, the slots before end that it has yet to get or that never had a record.
func (s *unevenSite) lacks(end int) map[string]map[deviceSlot]bool {
	lacks := map[string]map[deviceSlot]bool{}
	for _, output := range s.outputs {
		slots := output.slotsAhead()
		for i, source := range s.sources {
			for slot := s.next[i]; slot < end; slot += int(source.Interval / time.Second) {
				slots[deviceSlot{source.Device, slot}] = true
			}
		}
		lacks[output.Output()] = slots
	}
	return lacks
}

// Devices answer late, old slots are revised, outputs stop anywhere, and mark.json can be behind.
func TestNoOutputIsSparedASlotThatItLacks(t *testing.T) {
	const slots = 24
	names := []string{"x", "y", "z"}
	sources := []*sdk.Source{source("a", time.Second), source("b", time.Second), source("c", 4*time.Second)}
	for seed := range uint64(8) {
		r := newRig(t)
		site := unevenSite{rig: r, random: rand.New(rand.NewPCG(seed, 0)), sources: sources, next: make([]int, len(sources))}
		outputs := r.startWithOutputs(0, sources, names...)
		for _, name := range names {
			site.outputs = append(site.outputs, outputs[name])
		}

		var staleMark []byte
		for now := range slots {
			r.now = at(now)
			records := site.answers(now)
			if seed%3 == 0 && now == slots/2 && site.next[0] > 0 {
				revised := reading(sources[0], site.random.IntN(site.next[0]), sdk.Good)
				revised.Revision = 2
				records = append(records, revised)
			}
			site.commit(records)
			if now == slots-4 {
				var err error
				staleMark, err = os.ReadFile(r.path(datadir.HighWaterFile))
				must(t, err)
			}
		}
		lacks := site.lacks(slots)

		damaged := r.segment().Path
		if seed%2 == 0 {
			must(t, r.Readings.SaveLedger())
		}
		r.crash()
		must(t, os.Remove(damaged))
		if seed%4 < 2 {
			must(t, os.WriteFile(r.path(datadir.HighWaterFile), staleMark, 0o600))
		}

		for name, output := range r.startWithOutputs(2*slots, sources, names...) {
			told := output.slotsAhead()
			for slot := range lacks[name] {
				if !told[slot] {
					t.Errorf("with seed %d, %s lacks %v and does not hear of it", seed, name, slot)
				}
			}
		}
		r.crash()
	}
}
