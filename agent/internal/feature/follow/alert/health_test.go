package alert

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func TestAnOutputMustProveItselfAfterARestart(t *testing.T) {
	r := newRig(t, nil)
	state := func(failure string, proven bool, checks int) {
		r.outputs = []Output{{Name: "db", Failure: failure, Proven: proven}}
		for range checks {
			r.advance(CheckInterval)
		}
	}
	state("refused", true, 2)
	state("", true, 1)
	r.expect()
	state("401", true, 3)
	r.expect("firing output_failing db: output db is failing: 401")
	r.crash()
	state("", false, 3)
	state("401", false, 3)
	r.expect()
	state("", true, 1)
	state("404", true, 3)
	r.outputs = nil
	r.advance(CheckInterval)
	r.expect("resolved output_failing db: output db works again", "firing", "resolved output_failing db: db has left the pipeline")
}

func TestAPluginIsCrashingFromItsThirdRestart(t *testing.T) {
	r := newRig(t, nil)
	restarts := func(n int, then time.Duration) {
		r.plugins = []host.Status{{Kind: "input", Type: "modbus", Running: true, Restarts: n, LastError: "exit status 2"}}
		r.advance(time.Second)
		r.advance(then)
	}
	for n := range 6 {
		restarts(n, time.Hour)
	}
	restarts(6, 2*time.Minute)
	restarts(7, 2*time.Minute)
	r.expect()
	restarts(8, time.Second)
	fired := r.expect("firing plugin_crashing input modbus: the plugin of input modbus keeps crashing: exit status 2")
	if severity := fired[0].Fields["severity"].String(); severity != Critical {
		t.Errorf("it is a %s, and would stay one in the crash loop that follows", severity)
	}
	r.crash()
	restarts(0, steadyAfter/2)
	r.expect()
	r.advance(steadyAfter)
	r.expect("resolved plugin_crashing")
}

func TestTheDiskAndTheStore(t *testing.T) {
	r := newRig(t, nil)
	r.health.settings.DiskFree = 100e6
	for _, free := range []int64{-1, 100e6, 99e6, 120e6, 99e6, -1} {
		r.health.checkDisk("", free)
	}
	r.expect("firing disk_nearly_full disk: the disk of the data folder has only 99 MB free")
	r.health.checkDisk("disk is full", 0)
	r.health.checkDisk("", 125e6)
	r.expect("firing store_failing", "resolved store_failing", "resolved disk_nearly_full")
	r.settings.DiskFree = 1 << 62
	r.reload()
	r.advance(CheckInterval)
	r.expect("firing disk_nearly_full disk")
}

func TestABacklogIsToldOfBeforeItIsLost(t *testing.T) {
	r := newRig(t, nil, "a")
	must(t, r.store.SetLimits(store.Limits{Retention: 1e4 * time.Hour, MaxDisk: 8 << 20}))
	cursor, err := r.store.Cursor("db", store.Readings)
	must(t, err)
	noise := make([]byte, 100_000)
	random := rand.NewChaCha8([32]byte{})
	for len(r.Firing()) == 0 {
		_, _ = random.Read(noise)
		reading := r.reading(0, good)
		reading.SetString(1, fmt.Sprintf("%x", noise))
		must(t, r.store.Append([]sdk.Record{reading}))
		r.advance(backlogCheckInterval)
	}
	r.expect("firing disk_nearly_full max_disk: the backlog of output db takes 7")
	ends, _ := r.store.Ends()
	must(t, cursor.Advance(ends, 0, nil))
	r.advance(backlogCheckInterval)
	r.expect("resolved disk_nearly_full max_disk")
}

func TestASuspectClock(t *testing.T) {
	r := newRig(t, nil, "a")
	r.stores = true
	r.slots(2, good)
	r.now = r.now.Add(-2 * interval)
	r.slots(1, good)
	r.expect("firing clock_suspect clock: readings are being kept as anomalies: the clock stepped back")
	r.crash()
	r.health.checkClock("", r.devices.isClockTrusted())
	r.expect()
	r.Observe([]sdk.Record{r.reading(0, good)})
	r.health.checkClock("", r.devices.isClockTrusted())
	r.expect("resolved clock_suspect")
}

func (r *rig) record(run, eventType string, fields map[string]sdk.Value) {
	r.now = r.now.Add(time.Second)
	must(r.t, r.store.Streams.Record(nil, []*sdk.Event{store.NewEvent(&sdk.Run{Site: "s", Input: "hoist", ID: run}, eventType, r.now.String(), r.now, fields)}))
}

func (r *rig) flaw(run, grade string, mm float64) {
	r.record(run, findings.TypeFlaw, map[string]sdk.Value{"grade": sdk.StringValue(grade), "position_mm": sdk.FloatValue(mm), "width_mm": sdk.FloatValue(10),
		"channel": sdk.StringValue("lf"), "flaw_kind": sdk.StringValue("local_fault")})
}

// analyzed ends a run of so many samples, each a millimetre.
func (r *rig) analyzed(id string, extent, restarts int64) {
	r.searched(id, extent, restarts, "local_fault", "lf")
}

func (r *rig) searched(id string, extent, restarts int64, kind, channels string) {
	run := &store.Run{Started: r.now, Ended: r.now, Extent: extent, Counters: map[string]int64{"restarts": restarts}, Run: &sdk.Run{Site: "s", Input: "hoist", ID: id,
		Shape: sdk.Shape{Axis: sdk.Axis{Unit: "mm", Step: 1}, Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "lf", Scale: 1}}}}}
	must(r.t, r.store.Streams.Record([]*store.Run{run}, nil))
	r.record(id, findings.TypeSummary, map[string]sdk.Value{kind + "_channels": sdk.StringValue(channels),
		"signal_checked": sdk.BoolValue(true), "motion_checked": sdk.BoolValue(true), "samples": sdk.IntValue(extent)})
	must(r.t, r.store.Streams.FinishAnalysis(run, nil))
	r.record(id, inspection.EventVerdict, nil)
}

func TestOnlyARunThatSawTheFlawsPlacesGivesTheAllClear(t *testing.T) {
	r := newRig(t, nil)
	r.flaw("1", "severe", 500)
	r.flaw("1", "severe", 1500)
	r.flaw("1", "minor", 2500)
	r.analyzed("1", 3000, 0)
	r.analyzed("2", 1000, 0)
	r.record("3", stream.EventHole, map[string]sdk.Value{"first_sample": sdk.IntValue(1400), "samples": sdk.IntValue(200)})
	r.analyzed("3", 3000, 0)
	r.record("4", findings.TypeUnsearched, map[string]sdk.Value{"position_mm": sdk.FloatValue(1500), "width_mm": sdk.FloatValue(3000)})
	r.analyzed("4", 3000, 0)
	r.analyzed("5", 3000, 1)
	r.record("6", findings.TypeFlaw, map[string]sdk.Value{"grade": sdk.StringValue("minor"), "position_mm": sdk.FloatValue(1500), "width_mm": sdk.FloatValue(4),
		"channel": sdk.StringValue("lf"), "flaw_kind": sdk.StringValue("local_fault"), "partial": sdk.BoolValue(true)})
	r.analyzed("6", 3000, 0)
	r.analyzed("6r", 2000, 0) // which missed a flaw if it began at the other end
	r.searched("6a", 3000, 0, "local_fault", "lf2,lf3")
	r.searched("6b", 3000, 0, "loss_of_area", "lf")
	r.advance(CheckInterval)
	r.expect("firing severe_flaw hoist/1")
	r.analyzed("7", 3000, 0)
	r.crash() // before it had checked
	r.expect("resolved severe_flaw hoist/1: hoist/1 is superseded by run 7")
}

func TestASevereFlawStandsUntilALaterRun(t *testing.T) {
	r := newRig(t, nil)
	r.flaw("1", "moderate", 5)
	r.flaw("1", "severe", 1200)
	r.flaw("1", "severe", 1300)
	r.analyzed("1", 2000, 0)
	r.now = r.now.Add(100 * time.Hour)
	r.crash() // before it had checked
	r.advance(CheckInterval)
	r.expect("firing severe_flaw hoist/1: hoist has a severe flaw at 1200 mm on channel lf, in run 1")
	r.flaw("2", "severe", 700)
	r.analyzed("2", 2000, 0)
	r.analyzed("3", 2000, 0)
	r.advance(CheckInterval)
	r.expect("firing severe_flaw hoist/2", "resolved severe_flaw hoist/1: hoist still has a severe flaw, and the alert of run 2 takes over",
		"resolved severe_flaw hoist/2: hoist/2 is superseded by run 3, which searched that rope again and has no severe flaw")
	r.crash()
	r.advance(CheckInterval)
	r.expect()
}

func TestLossesCloseTogetherAreOneAlert(t *testing.T) {
	r := newRig(t, nil)
	for range 3 {
		r.record("1", store.EventLost, map[string]sdk.Value{"samples": sdk.IntValue(9), "reason": sdk.StringValue("damage")})
		r.advance(lossResolveAfter / 2)
		r.crash()
	}
	r.advance(CheckInterval)
	r.expect("firing data_lost store: the store has lost at least 9 samples of hoist: damage")
	r.advance(lossResolveAfter)
	r.crash()
	r.advance(CheckInterval)
	r.expect("resolved data_lost")
}

func TestAStopStoresWhatIsLeft(t *testing.T) {
	r := newRig(t, nil)
	r.Raise(Alert{Key: Key{Name: "peer_lost", Subject: "b"}, Summary: "b is silent"})
	r.flaw("1", "severe", 1)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	r.Run(ctx, 0, nil)
	reader := r.store.Reader()
	defer reader.Close()
	if alerts, err := Stored(reader); err != nil || len(alerts) != 2 || alerts[0].Name != "severe_flaw" || alerts[1].Summary != "b is silent" {
		t.Errorf("%v, %v", alerts, err)
	}
}
