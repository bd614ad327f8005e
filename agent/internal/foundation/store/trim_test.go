package store

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestASegmentThatIsInUseGoesLaterAndCostsNoOther(t *testing.T) {
	var inUse []string
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	r.folder.Trimmer.RemoveFile = func(path string) error {
		inUse = append(inUse, path)
		return syscall.EBUSY
	}
	slot := 0
	collect := func(done func() bool) {
		for ; !done(); slot++ {
			if slot > 200 {
				t.Fatalf("the segments in use are %v", inUse)
			}
			r.now = at(slot)
			r.add(bulkyReading(a, slot))
			r.awaitRepairs()
		}
	}
	collect(func() bool { return len(inUse) > 0 })
	if kept := len(r.segments(Readings)); kept < 2*len(inUse) {
		t.Fatalf("%d segments were given up, and %d are kept", len(inUse), kept)
	}
	r.folder.Trimmer.RemoveFile = sqlite.Remove
	collect(func() bool {
		return !slices.ContainsFunc(inUse, func(path string) bool {
			_, err := os.Stat(path)
			return err == nil
		})
	})
}

func TestRetentionSparesWhatAnOutputNeedsAndTheLedger(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Hour)
	r.options.Limits.Retention = 4 * time.Hour
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	hour := 0
	collectUntil := func(end int) {
		for ; hour < end; hour++ {
			r.now = at(hour * 3600)
			r.add(reading(a, hour*3600, sdk.Good))
		}
	}
	collectUntil(10)
	if len(r.query(0, 1e6, "")) != 10 {
		t.Fatal("records that the output needs were removed")
	}
	end, _ := r.Ends()
	must(t, cursor.Advance(end, 10, nil))
	collectUntil(11)
	if got := r.query(0, 1e6, ""); len(got) != 5 || got[0] != "a 21600 r1 Good" {
		t.Errorf("kept %v", got)
	}
	if runs := r.runs(a); len(runs) != 1 || runs[0].Slots() != 11 {
		t.Errorf("the ledger has %+v", runs)
	}
}

func TestMaxDiskRemovesTheOldest(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.MaxDisk = 1 << 20
	a.Points[0].Type = sdk.String
	r.start(0, a)
	random := rand.NewChaCha8([32]byte{})
	noise := make([]byte, 40_000)
	for slot := range 60 {
		_, _ = random.Read(noise)
		record := reading(a, slot, sdk.Good)
		record.SetString(0, fmt.Sprintf("%x", noise))
		r.add(record)
	}
	must(t, r.Close())
	got := r.query(0, 60, "")
	size := r.Reader().Size()
	if size > r.options.Limits.MaxDisk || len(got) < 5 || got[len(got)-1] != "a 59 r1 Good" {
		t.Errorf("%d bytes hold %v", size, got)
	}
}

func TestMaxDiskTakesWhatEveryoneHasAndThenTheBacklogAsAnOutage(t *testing.T) {
	const slots, delivered = 250, 31
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	for slot := range slots {
		r.now = at(slot)
		r.add(bulkyReading(a, slot))
		if slot == delivered-1 {
			ends, _ := r.Ends()
			must(t, cursor.Advance(ends, delivered, nil))
		}
		r.awaitRepairs()
		if r.Health().Bytes > r.options.Limits.MaxDisk {
			t.Fatalf("at slot %d the store takes %d bytes", slot, r.Health().Bytes)
		}
		if len(r.Losses()) > 0 && len(r.query(0, delivered, "")) > 0 {
			t.Fatalf("at slot %d a backlog is lost, and what the output has is kept", slot)
		}
	}
	// The output comes back, and must learn of every slot once.
	reader := r.Reader()
	defer reader.Close()
	told := make([]int, slots)
	lost := 0
	err = eachRecord(reader, cursor.At[Readings], func(record sdk.Record) error {
		from, to := slotsOf(record)
		if o, ok := record.(*sdk.Outage); ok {
			if o.Quality != sdk.BadDataLost || !strings.Contains(o.Reason, "db") {
				t.Errorf("%s is %v: %s", describe(o), o.Quality, o.Reason)
			}
			lost += to - from
		}
		for slot := from; slot < to; slot++ {
			told[slot]++
		}
		return nil
	})
	must(t, err)
	for slot, n := range told {
		if n != min(1, slot/delivered) {
			t.Fatalf("the output hears of slot %d %d times", slot, n)
		}
	}
	events, err := r.eventsOf(EventLost)
	runs := r.runs(a)
	if err != nil || len(events) == 0 || lost < slots/2 || len(runs) != 3 || runs[1].Quality != sdk.BadDataLost ||
		runs[1].Slots() != int64(lost) {
		t.Errorf("%d slots are lost, with %d events, and the ledger has %+v", lost, len(events), runs)
	}
}

func TestAWrongClockNeitherWipesTheArchiveNorBlocksRetention(t *testing.T) {
	const hour, year = 3600, 365 * 24 * 3600
	for name, wrong := range map[string]int{"ahead": 70 * year, "back": -55 * year} {
		r := newRig(t)
		a := source("a", time.Hour)
		r.options.Limits.Retention = 20 * time.Hour
		r.start(0, a)
		collect := func(from, to int) {
			for h := from; h < to; h++ {
				r.now = at(h * hour)
				r.add(reading(a, h*hour, sdk.Good))
			}
		}
		collect(0, 8)
		for range 3 { // as a computer without a real-time clock does at each boot
			must(t, r.Close())
			r.start(wrong)
			must(t, r.Close())
			r.start(8*hour, a)
		}
		if got := r.query(0, 8*hour, ""); len(got) != 8 {
			t.Errorf("%s: kept %v", name, got)
		}
		collect(8, 40)
		if r.segments(Readings)[0].ID < 8 || len(r.query(20*hour, 40*hour, "")) != 20 {
			t.Errorf("%s: the segments are %+v", name, r.segments(Readings))
		}
	}
}

func TestWhatARemovedStreamHasLeftCountsAgainstMaxDisk(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.options.Limits.NoStreams = true
	r.start(0, a)
	must(t, os.WriteFile(r.path(datadir.StreamsDir, "left"), make([]byte, 1<<20), 0o600))
	for slot := range 70 {
		r.add(bulkyReading(a, slot))
	}
	if h := r.Health(); h.Bytes > h.Limit || h.Limit != 2<<20 {
		t.Errorf("the store has %+v", h)
	}
}
