package stream

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestSamplesThatWereRemovedBeforeACrashAreNoHole(t *testing.T) {
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 19}
	s, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: clock.System{}, Log: discardLog})
	must(t, err)
	defer s.Close()
	reader := s.Reader()
	defer reader.Close()

	run := &store.Run{Run: &sdk.Run{Input: "rope", ID: "1", Shape: testShape}, Start: s.Blocks.End()}
	must(t, s.Events.Record([]*store.Run{run}, nil))
	random := rand.NewChaCha8([32]byte{})
	for i := range int64(20) {
		data := make([]byte, 20_000)
		_, _ = random.Read(data)
		must(t, s.Blocks.Append([]*sdk.Block{{Run: run.Run, First: i * 10_000, Data: data}}))
	}
	stored, err := reader.Blocks.Stretches(run)
	if err != nil || stored[0].First == 0 {
		t.Fatalf("the disk limit has left %v, %v", stored, err)
	}

	got := recordRun(t, s, reader, Wiring{Input: &Input{Name: "rope", Plugin: &scriptedPlugin{}}}, EventEnd)
	if !strings.Contains(got[0], "lost_samples:0 ") || !strings.Contains(got[0], " samples:200000") {
		t.Errorf("the run ended with %s", got[0])
	}
}
