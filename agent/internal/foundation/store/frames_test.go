package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// limitPages keeps the open segment from growing beyond a number of pages, as a full disk would.
func (r *rig) limitPages(pages int) {
	_, err := r.segment().DB.Exec(fmt.Sprint("PRAGMA max_page_count = ", pages))
	must(r.t, err)
}

// noiseReading returns a reading that takes more than a page, however it is compressed.
func noiseReading(source *sdk.Source, slot, repeats int) *sdk.Reading {
	random := rand.New(rand.NewPCG(1, uint64(slot)))
	var text []byte
	for range 1000 {
		text = fmt.Appendf(text, "%x", random.Uint64())
	}
	values := []sdk.Value{sdk.StringValue(strings.Repeat(string(text), repeats))}
	return &sdk.Reading{Source: source, Slot: at(slot), Revision: 1, Values: values}
}

// stored returns the records as JSON, in the order of their positions.
func (r *rig) stored() []string {
	reader := r.Reader()
	defer reader.Close()
	var lines []string
	must(r.t, eachRecord(reader, Position{}, func(record sdk.Record) error {
		lines = append(lines, string(record.AppendJSON(nil)))
		return nil
	}))
	return lines
}

func TestAFrameCanBeReusedWhileItsRecordsWaitForTheDisk(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.start(0, a)
	r.limitPages(1)

	var f frame.Frame
	var want []string
	for slot := range 3 {
		reading := noiseReading(a, slot, 1)
		reading.SetProblem(0, sdk.Uncertain, fmt.Sprint("doubt ", slot))
		want = append(want, string(reading.AppendJSON(nil)))
		row := f.AddReading(reading)
		if err := r.Readings.AppendFrame(&f); err == nil {
			t.Fatal("the full segment took the frame")
		}
		clear(row.Problems)
		f.Reset()
	}
	r.limitPages(1 << 20)
	must(t, r.Readings.Flush())
	if got := r.stored(); !slices.Equal(got, want) {
		t.Errorf("the store has %.200q, want %.200q", got, want)
	}
}

func TestWhatWaitsForTheDiskIsBoundedAndWhatIsRefusedLeavesItsSlotFree(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.start(0, a)
	r.limitPages(1)

	const repeats = 600 // Two such readings are over the bound.
	for slot := range 3 {
		err := r.Readings.Append([]sdk.Record{noiseReading(a, slot, repeats)})
		if err == nil || errors.Is(err, readinglog.ErrNotKept) != (slot == 2) {
			t.Fatalf("slot %d has the error %v", slot, err)
		}
	}
	r.limitPages(1 << 20)
	r.add(noiseReading(a, 2, 1))
	r.checkSlots(a, 3, sdk.BadOutOfService)
}

func TestAnOutageThatFollowsAReadingIsCutAroundIt(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.start(0, a)
	outage := &sdk.Outage{Source: a, From: at(0), To: at(5), Quality: sdk.BadOutOfService}
	again := noiseReading(a, 2, 1)
	r.add(noiseReading(a, 2, 1), outage, again)
	if again.Revision != 0 || again.Flags&sdk.ClockSuspect == 0 || len(again.Problems) != 1 {
		t.Errorf("the second reading of a slot has the revision %d and the flags %v", again.Revision, again.Flags)
	}

	var outages []time.Time
	reader := r.Reader()
	defer reader.Close()
	must(t, reader.Readings.QueryFrames(queryOf(0, 5, ""), func(f *frame.Frame) error {
		for _, o := range f.Outages {
			outages = append(outages, o.From, o.To)
		}
		return nil
	}))
	if want := []time.Time{at(0), at(2), at(3), at(5)}; !slices.EqualFunc(outages, want, time.Time.Equal) {
		t.Errorf("the outages have the edges %v, want %v", outages, want)
	}
}

func TestTheLedgerOfAWideDeviceIsTheSameAfterACrash(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	a.Points = nil
	for i := range 3000 {
		a.Points = append(a.Points, sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Int})
	}
	r.start(0, a)
	for slot := range 4 {
		values := slices.Repeat([]sdk.Value{sdk.IntValue(7)}, len(a.Points))
		reading := &sdk.Reading{Source: a, Slot: at(slot), Revision: 1, Values: values}
		if slot == 2 {
			reading.SetProblem(2999, sdk.BadSensorFailure, "open circuit")
		}
		r.add(reading)
	}
	r.crash()
	r.open(4)
	r.checkSlots(a, 4, sdk.BadOutOfService)
}
