package alert

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// outageCase is an outage of the only output, which lasts until a record is lost.
type outageCase struct {
	limits store.Limits
	series store.Series
	// Each step stores a record of about recordBytes. The output goes down after upSteps.
	step        time.Duration
	recordBytes int
	upSteps     int
	// files are in the folder from the start, with their sizes, and history grows by historyGrowth in each step.
	files         map[string]int64
	historyGrowth int64
	// nearlyFull says that less than a segment is left, for which the forecast promises nothing.
	nearlyFull bool
	// compacts says that closed segments are compacted at once.
	compacts bool
}

func TestTheForecastHoldsAndTheAlertComesBeforeTheFirstLoss(t *testing.T) {
	small := store.Limits{Retention: math.MaxInt64, MaxDisk: 3 << 19, NoStreams: true}
	cases := map[string]outageCase{
		"a small max_disk":                           {limits: small, step: time.Second, recordBytes: 30_000},
		"a store that is full of delivered readings": {limits: small, step: time.Minute, recordBytes: 30_000, upSteps: 30},
		"history that grows":                         {limits: small, step: time.Minute, recordBytes: 15_000, historyGrowth: 10_000},
		"segments that are compacted":                {limits: small, step: time.Minute, recordBytes: 30_000, compacts: true},
		"history that is larger than max_disk": {
			limits: small, step: time.Second, recordBytes: 10_000, files: map[string]int64{"summaries.db.old": 3 << 20},
		},
		// The files have no blocks on the disk. They leave 0.7 MB beside the two segments that are reserved.
		"the default max_disk": {
			limits: store.Limits{Retention: math.MaxInt64, MaxDisk: 10e9, NoStreams: true},
			step:   6 * time.Hour, recordBytes: 40_000, nearlyFull: true,
			files: map[string]int64{"summaries.db.old": 5e9, "other": 5e9 - 2*64<<20 - 8<<20 - 700_000},
		},
		"a stream": {
			limits: store.Limits{Retention: math.MaxInt64, MaxDisk: 1 << 30, StreamDisk: 1 << 20},
			series: store.Blocks, step: time.Second, recordBytes: 20_000,
		},
	}
	for name, c := range cases {
		t.Run(name, c.run)
	}
}

func (c outageCase) run(t *testing.T) {
	r := newRig(t, nil, "a")
	must(t, r.store.SetLimits(c.limits))
	cursor, err := r.store.Outputs.Cursor("db", c.series)
	must(t, err)
	for name, size := range c.files {
		resize(t, r.store, name, size)
	}
	add := c.adder(r)

	down := r.now.Add(time.Duration(c.upSteps) * c.step)
	var promisedUntil, alerted time.Time
	for step := 0; !hasLostBacklog(r.store); step++ {
		if step < c.upSteps {
			ends, _ := r.store.Ends()
			must(t, cursor.Advance(ends, 0, nil))
		}
		must(t, r.disk.check(nil, c.series == store.Blocks, r.now))
		if alerted.IsZero() && r.isFiring(backlogKey) {
			alerted = r.now
		}
		if f := c.forecast(r); step >= c.upSteps && f.Endurance > 0 && r.now.Add(f.Endurance).After(promisedUntil) {
			promisedUntil = r.now.Add(f.Endurance)
		}
		r.now = r.now.Add(c.step)
		resize(t, r.store, "ledger.db.grown", int64(step)*c.historyGrowth)
		add()
		if c.compacts {
			must(t, r.store.Compactor.CompactDue(t.Context()))
		}
	}

	outage := r.now.Sub(down)
	t.Logf("lost after %v; promised %v less, and alerted %v before", outage, r.now.Sub(promisedUntil), r.now.Sub(alerted))
	if !promisedUntil.Before(r.now) || alerted.IsZero() || !alerted.Before(r.now.Add(-CheckInterval)) {
		t.Errorf("lost at %v, promised until %v, alerted at %v", r.now, promisedUntil, alerted)
	}
	if promisedUntil.IsZero() && !c.nearlyFull {
		t.Error("the forecast never promised anything")
	}
	if left := c.forecast(r).Seconds(); left == nil || *left != 0 {
		t.Errorf("at the first loss the forecast is %+v", c.forecast(r))
	}
}

func (c outageCase) forecast(r *rig) store.Forecast {
	forecasts, err := r.store.Forecast()
	must(r.t, err)
	if c.series == store.Blocks {
		return forecasts.Streams
	}
	return forecasts.Readings
}

// adder returns a function that stores a record of noise.
func (c outageCase) adder(r *rig) func() {
	random := rand.NewChaCha8([32]byte{})
	shape := sdk.Shape{Axis: sdk.Axis{Name: "x", Step: 1}, Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "a", Scale: 1}}}
	run := &store.Run{Run: &sdk.Run{Site: "s", Input: "rope", ID: "1", Shape: shape}, Started: r.now, Start: r.store.Blocks.End()}
	must(r.t, r.store.Events.Record([]*store.Run{run}, nil))
	return func() {
		noise := make([]byte, c.recordBytes)
		_, _ = random.Read(noise)
		if c.series == store.Blocks {
			block := &sdk.Block{Run: run.Run, First: run.Extent, Time: r.now, Data: noise}
			run.Extent = block.End()
			must(r.t, r.store.Blocks.Append([]*sdk.Block{block}))
			return
		}
		reading := r.reading(0, good)
		reading.SetString(1, fmt.Sprintf("%x", noise))
		must(r.t, r.store.Readings.Append([]sdk.Record{reading}))
	}
}

func resize(t *testing.T, s *store.Store, name string, size int64) {
	path := filepath.Join(s.Reader().Dir(), name)
	must(t, os.WriteFile(path, nil, 0o600))
	must(t, os.Truncate(path, size))
}

func hasLostBacklog(s *store.Store) bool {
	reader := s.Reader()
	defer reader.Close()
	events, _ := reader.Events.Latest(store.EventLost, 1)
	return len(events) > 0 || slices.ContainsFunc(reader.Losses(), func(loss store.Loss) bool { return loss.Records > 0 })
}

func TestHistoryGivesNoticeOfEachLevel(t *testing.T) {
	r := newRig(t, nil, "a")
	state := store.HistoryState{Bytes: 6e9, Share: 5e9, Reached: aging.Days, Pending: aging.Counters}
	for i := range state.Weeks {
		state.Weeks[i] = r.now
	}
	r.disk.checkHistory(state)
	r.expect("firing " + config.HistoryFull + " level 3: history takes 6.0 GB, and its share of max_disk is 5.0 GB; " +
		"unless max_disk is raised within 30 days, its oldest days give up counters by the quarter hour")
	state.Exhausted = true
	r.disk.checkHistory(state)
	r.expect("resolved history_full level 3", "firing history_full exhausted")
	r.disk.checkHistory(store.HistoryState{Bytes: 6e9, Share: 7e9})
	r.expect("resolved history_full exhausted")
}
