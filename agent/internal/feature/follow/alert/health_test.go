package alert

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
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
	r.expect(
		"resolved output_failing db: output db works again",
		"firing",
		"resolved output_failing db: db has left the pipeline")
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
	cursor, err := r.store.Outputs.Cursor("db", store.Readings)
	must(t, err)
	noise := make([]byte, 100_000)
	random := rand.NewChaCha8([32]byte{})
	for len(r.Firing()) == 0 {
		_, _ = random.Read(noise)
		reading := r.reading(0, good)
		reading.SetString(1, fmt.Sprintf("%x", noise))
		must(t, r.store.Readings.Append([]sdk.Record{reading}))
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
	r.ObserveFrame(frame.Of(r.reading(0, good)))
	r.health.checkClock("", r.devices.isClockTrusted())
	r.expect("resolved clock_suspect")
}
