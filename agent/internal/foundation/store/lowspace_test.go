package store

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	testDiskBytes = 3 << 20
	testMinFree   = 1 << 20
)

// fakeSmallDisk gives the rig the default limits on a disk that is far smaller than
// max_disk. It returns the bytes that other programs take there.
func (r *rig) fakeSmallDisk() *atomic.Int64 {
	others := new(atomic.Int64)
	before := measureFree
	measureFree = func(dir string) int64 {
		return max(0, testDiskBytes-others.Load()-datadir.Dir(dir).Size())
	}
	r.t.Cleanup(func() { measureFree = before })
	r.options.Limits = Limits{Retention: math.MaxInt64, MaxDisk: 5e9, StreamDisk: 5e9, MinFree: testMinFree}
	return others
}

// collectBulky stores a reading every 10 s, and returns the least free space that it saw.
func (r *rig) collectBulky(s *sdk.Source, from, to int, after func()) (minFree int64) {
	minFree = math.MaxInt64
	for slot := from; slot < to; slot++ {
		r.now = at(10 * slot)
		r.add(bulkyReading(s, slot))
		after()
		minFree = min(minFree, measureFree(r.dir))
	}
	return minFree
}

func TestWithNoRetentionReadingsAndBlocksStayForYears(t *testing.T) {
	const day = 24 * 3600
	r := newRig(t)
	a := source("a", 24*time.Hour)
	r.options.Limits.Retention = math.MaxInt64
	r.start(0, a)
	run := r.beginRun("1", sdk.Int16)
	must(t, r.Blocks.Append(noisyBlocks(rand.New(rand.NewPCG(1, 1)), run, 1)))
	for n := range 5 {
		r.now = at(n * 400 * day)
		r.add(reading(a, n*400*day, sdk.Good))
		r.folder.Catalog.With(func(c *catalog.Contents) { c.Age += 400 * 24 * time.Hour })
		r.Blocks.Trim()
	}
	got := r.query(0, 2000*day, "")
	if len(got) != 5 || len(r.segments(Readings)) != 5 || len(r.segments(Blocks)) != 1 {
		t.Errorf("kept %v in %d segments, and %d segments of blocks", got, len(r.segments(Readings)), len(r.segments(Blocks)))
	}
}

func TestDeliveredHistoryGoesBeforeTheDiskIsNearlyFull(t *testing.T) {
	r := newRig(t)
	a := textSource()
	others := r.fakeSmallDisk()
	r.start(0, a)
	db := r.output("db", Readings)
	deliver := func() {
		db.catchUp()
		bytes := datadir.FileSize(r.segment().Path) + datadir.FileSize(r.segment().Path+"-wal")
		if bytes > testMinFree/2 {
			t.Fatalf("a segment takes %d bytes, which is too coarse to free in time", bytes)
		}
	}
	if free := r.collectBulky(a, 0, 110, deliver); free < testMinFree {
		t.Errorf("the disk had only %d bytes free", free)
	}
	kept := len(r.query(0, 110, ""))
	if kept < 20 || kept == 110 || len(r.Losses()) > 0 {
		t.Fatalf("%d readings are kept, with the losses %+v", kept, r.Losses())
	}

	// If another program uses up all the space that is freed, the store keeps half of its size, however often the agent
	// starts.
	before := r.Reader().Size()
	others.Store(testDiskBytes)
	for slot := 110; slot < 114; slot++ {
		must(t, r.Close())
		r.start(10*slot, a)
		r.output("db", Readings).catchUp()
		r.collectBulky(a, slot, slot+1, func() {})
	}
	if size := r.Reader().Size(); size < before/2 || size > before*3/4 {
		t.Errorf("the store has gone from %d to %d bytes", before, size)
	}
}

func TestLowFreeSpaceTakesNothingThatAnyoneStillNeeds(t *testing.T) {
	cases := map[string]func(*rig){
		"an output":     func(r *rig) { r.output("down", Readings) },
		"the summaries": func(r *rig) { r.Hold(SummariesHold, Position{}) },
	}
	for name, need := range cases {
		r := newRig(t)
		a := textSource()
		r.fakeSmallDisk().Store(1 << 20)
		r.start(0, a)
		need(r)
		free := r.collectBulky(a, 0, 40, func() {})
		if kept := len(r.query(0, 40, "")); kept != 40 || free >= testMinFree {
			t.Errorf("%d readings are kept for %s, with %d bytes free", kept, name, free)
		}
		r.crash()
	}
}

func TestOnASmallDiskAStreamGivesUpItsAnalyzedRunsAndPushesNoReadingOut(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.fakeSmallDisk()
	r.start(0, a)
	r.collectBulky(a, 0, 3, func() { must(t, r.Readings.Rotate()) })
	random := rand.NewChaCha8([32]byte{})
	record := func(id string) *Run {
		run := r.beginRun(id, sdk.Int16)
		for range 45 {
			b := &sdk.Block{Run: run.Run, First: run.Extent, Time: epoch, Data: make([]byte, 40_000)}
			_, _ = random.Read(b.Data)
			run.Extent = b.End()
			r.now = r.now.Add(time.Second)
			must(t, r.Blocks.Append([]*sdk.Block{b}))
		}
		run.Ended = r.now
		run.End = r.Blocks.End()
		must(t, r.Events.Record([]*Run{run}, nil))
		return run
	}
	reader := r.Reader()
	defer reader.Close()
	first := record("1")
	if reader.Blocks.LacksBeginning(first) {
		t.Fatal("a run was removed before its analysis")
	}
	must(t, r.Events.FinishAnalysis(first, nil))
	second := record("2")
	if !reader.Blocks.LacksBeginning(first) || reader.Blocks.LacksBeginning(second) || len(r.query(0, 3, "")) != 3 {
		t.Errorf("the blocks are in %+v, and the readings in %+v", r.segments(Blocks), r.segments(Readings))
	}
}

func TestTheForecastEndsBeforeASmallDiskIsFull(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.fakeSmallDisk()
	r.startWithOutputs(0, []*sdk.Source{a}, "db")
	var promisedUntil time.Time
	var forecasts Forecasts
	for slot := 0; measureFree(r.dir) > 0; slot++ {
		r.now = at(10 * slot)
		r.add(bulkyReading(a, slot))
		var err error
		forecasts, err = r.Forecast()
		must(t, err)
		if until := r.now.Add(forecasts.Readings.Endurance); until.After(r.now) && until.After(promisedUntil) {
			promisedUntil = until
		}
	}
	if promisedUntil.IsZero() || !promisedUntil.Before(r.now) || forecasts.Readings.Endurance != 0 {
		t.Errorf("full at %v, promised until %v, with %v left", r.now, promisedUntil, forecasts.Readings.Endurance)
	}
}
