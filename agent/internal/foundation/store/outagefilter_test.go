package store

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAnOutputLosesNothingThatItDoesNotTake(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 1 << 20
	r.options.Limits.StreamDisk = 1 << 19
	r.start(0, a)
	r.output("down", Readings, Blocks).Select(func(sdk.Record) bool { return false })
	run := r.beginRun("1", sdk.Int16)
	for slot, b := range noisyBlocks(rand.New(rand.NewPCG(1, 1)), run, 50) {
		_, _ = rand.NewChaCha8([32]byte{}).Read(b.Data)
		must(t, r.Blocks.Append([]*sdk.Block{b}))
		r.add(bulkyReading(a, slot))
	}
	r.awaitRepairs()
	if r.segments(Readings)[0].ID == 1 || r.segments(Blocks)[0].ID == 1 {
		t.Fatal("max_disk has removed nothing")
	}
	events, err := r.eventsOf(EventLost)
	if runs := r.runs(a); err != nil || len(events) > 0 || len(runs) != 1 || runs[0].Quality != sdk.Good {
		t.Errorf("there are %d events of loss, %v, and the ledger has %+v", len(events), err, runs)
	}
}

func TestASlotWhoseTwoRevisionsAreForcedOutIsToldOnce(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 1 << 20
	r.start(0, a)
	down := r.output("down", Readings)
	later := r.output("later", Readings)
	r.add(reading(a, 0, sdk.BadTimeout))
	later.catchUp()
	revised := bulkyReading(a, 0)
	revised.Revision = 2
	r.add(revised)
	const slots = 50
	for slot := 1; slot < slots; slot++ {
		r.add(bulkyReading(a, slot))
	}
	for _, c := range []testOutput{down, later} {
		if times, lost := c.countRecords(slots); lost == 0 || slices.Min(times) != 1 || slices.Max(times) != 1 {
			t.Errorf("%s hears of the slots %v times, and of %d as lost", c.Output(), times, lost)
		}
	}
}

func TestABacklogThatIsDamagedIsRepairedBeforeItIsForcedOut(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 1 << 20
	r.start(0, a)
	down := r.output("down", Readings)
	r.add(bulkyReading(a, 0))
	file := r.segment().File()
	data := lastBatch(r)
	must(t, r.Readings.Rotate())
	r.flipBit(file, data[9000:9100])
	const slots = 60
	for slot := 1; slot < slots; slot++ {
		r.add(bulkyReading(a, slot))
		r.awaitRepairs()
	}
	if times, _ := down.countRecords(slots); datadir.Exists(r.path(file)) || slices.Min(times) != 1 || slices.Max(times) != 1 {
		t.Errorf("the output hears of the slots %v times", times)
	}
}

func TestAfterACrashAndDamageAnOutputHearsOnlyOfTheLastSlotsThatItHas(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	b := source("b", time.Second)
	r.start(0, a, b)
	healthy := r.output("healthy", Readings)
	r.output("down", Readings)
	const slots = 100
	var records []sdk.Record
	for slot := range slots {
		records = append(records, reading(a, slot, sdk.Good), reading(b, slot, sdk.Good))
	}
	r.add(records[:len(records)-1]...) // the crash comes before b has answered
	healthy.catchUp()
	path := r.segment().Path
	r.crash()
	must(t, os.Remove(path))

	r.open(slots)
	healthy = r.output("healthy", Readings)
	down := r.output("down", Readings)
	r.begin([]*sdk.Source{a, b})
	if times, lost := down.countRecords(slots); lost != 2*slots {
		t.Errorf("the output that has nothing hears of the slots %v times", times)
	}
	if times, _ := healthy.countRecords(slots); slices.Max(times[:80]) != 0 || times[slots-1] != 2 {
		t.Errorf("the output that has all that was stored hears of the slots %v times", times)
	}
	for _, record := range r.query(0, slots, "") {
		if !strings.Contains(record, " out ") {
			t.Errorf("a query gives %s", record)
		}
	}
}
