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



// heard returns how often an output that goes on from its cursor hears of each of the first slots, and how many of them as lost.
func (r *rig) heard(c *Cursor, slots int) (times []int, lost int) {
	r.t.Helper()
	reader := r.ReaderFor(c)
	defer reader.Close()
	times = make([]int, slots)
	must(r.t, eachRecord(reader, c.At[Readings], func(record sdk.Record) error {
		from := seconds(startOf(record))
		to := from + 1
		if o, ok := record.(*sdk.Outage); ok {
			to = min(seconds(o.To), slots)
			if o.Quality == sdk.BadDataLost {
				lost += to - from
			}
		}
		for slot := from; slot < to; slot++ {
			times[slot]++
		}
		return nil
	}))
	return times, lost
}

func (r *rig) cursor(output string, series ...Series) *Cursor {
	r.t.Helper()
	c, err := r.Outputs.Cursor(output, series...)
	must(r.t, err)
	return c
}

func (r *rig) catchUp(c *Cursor) {
	r.t.Helper()
	ends, _ := r.Ends()
	must(r.t, c.Advance(ends, 0, nil))
}

func TestAnOutputLosesNothingThatItDoesNotTake(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 1 << 20
	r.options.Limits.StreamDisk = 1 << 19
	r.start(0, a)
	r.cursor("down", Readings, Blocks).Select(func(sdk.Record) bool { return false })
	run := r.beginRun("1", sdk.Int16)
	for slot, b := range noise(rand.New(rand.NewPCG(1, 1)), run, 50) {
		_, _ = rand.NewChaCha8([32]byte{}).Read(b.Data)
		must(t, r.Blocks.Append([]*sdk.Block{b}))
		r.add(bulky(a, slot))
	}
	r.awaitRepairs()
	if r.folder.Catalog.Entries(Readings)[0].ID == 1 || r.folder.Catalog.Entries(Blocks)[0].ID == 1 {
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
	down := r.cursor("down", Readings)
	later := r.cursor("later", Readings)
	r.add(reading(a, 0, sdk.BadTimeout))
	r.catchUp(later)
	revised := bulky(a, 0)
	revised.Revision = 2
	r.add(revised)
	const slots = 50
	for slot := 1; slot < slots; slot++ {
		r.add(bulky(a, slot))
	}
	for _, c := range []*Cursor{down, later} {
		if times, lost := r.heard(c, slots); lost == 0 || slices.Min(times) != 1 || slices.Max(times) != 1 {
			t.Errorf("%s hears of the slots %v times, and of %d as lost", c.Output(), times, lost)
		}
	}
}

func TestABacklogThatIsDamagedIsRepairedBeforeItIsForcedOut(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 1 << 20
	r.start(0, a)
	down := r.cursor("down", Readings)
	r.add(bulky(a, 0))
	file := r.segment().File()
	data := r.lastBatch()
	must(t, r.Readings.Rotate())
	r.spoil(file, data[9000:9100])
	const slots = 60
	for slot := 1; slot < slots; slot++ {
		r.add(bulky(a, slot))
		r.awaitRepairs()
	}
	if times, _ := r.heard(down, slots); datadir.Exists(r.path(file)) || slices.Min(times) != 1 || slices.Max(times) != 1 {
		t.Errorf("the output hears of the slots %v times", times)
	}
}

func TestAfterACrashAndDamageAnOutputHearsOnlyOfTheLastSlotsThatItHas(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	b := source("b", time.Second)
	r.start(0, a, b)
	healthy := r.cursor("healthy", Readings)
	r.cursor("down", Readings)
	const slots = 100
	var records []sdk.Record
	for slot := range slots {
		records = append(records, reading(a, slot, sdk.Good), reading(b, slot, sdk.Good))
	}
	r.add(records[:len(records)-1]...) // the crash comes before b has answered
	r.catchUp(healthy)
	path := r.segment().Path
	r.crash()
	must(t, os.Remove(path))

	r.now = at(slots)
	var err error
	r.Store, err = Open(r.dir, r.options)
	must(t, err)
	healthy = r.cursor("healthy", Readings)
	down := r.cursor("down", Readings)
	r.begin([]*sdk.Source{a, b})
	if times, lost := r.heard(down, slots); lost != 2*slots {
		t.Errorf("the output that has nothing hears of the slots %v times", times)
	}
	if times, _ := r.heard(healthy, slots); slices.Max(times[:80]) != 0 || times[slots-1] != 2 {
		t.Errorf("the output that has all that was stored hears of the slots %v times", times)
	}
	for _, record := range r.query(0, slots, "") {
		if !strings.Contains(record, " out ") {
			t.Errorf("a query gives %s", record)
		}
	}
}
