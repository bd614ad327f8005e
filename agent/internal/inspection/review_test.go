package inspection

import (
	"log/slog"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestARunIsGivenTheLatestBaselineOfItsOwnRope(t *testing.T) {
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}
	s, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	reader := s.Reader()
	defer reader.Close()

	tests := []struct {
		id, input, rope string
		leavesBaseline  bool
		want            string // the run whose baseline it is given
	}{
		{"1", "hoist", "A", true, ""},
		{"2", "hoist", "A", true, "1"},
		{"3", "hoist", "B", true, ""},
		{"4", "other", "A", true, ""},
		{"5", "hoist", "A", false, "2"},
		{"6", "hoist", "A", true, "2"},
	}
	for i, test := range tests {
		at := time.Unix(int64(i+1), 0)
		tags := map[string]string{"rope": test.rope, "inspector": test.id}
		run := &store.Run{Run: &sdk.Run{Input: test.input, ID: test.id, Tags: tags}, Started: at, Ended: at}
		if err := s.Streams.Record([]*store.Run{run}, nil); err != nil {
			t.Fatal(err)
		}
		baselines, err := Reviewer{}.Baselines(reader, run)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, e := range baselines {
			got += e.Run
		}
		if got != test.want {
			t.Errorf("run %s is given the baseline of %q, want %q", test.id, got, test.want)
		}
		var events []*sdk.Event
		if test.leavesBaseline {
			events = append(events, store.NewEvent(run.Run, sdk.TypeBaseline, "lf", at, nil))
		}
		if err := s.Streams.FinishAnalysis(run, events); err != nil {
			t.Fatal(err)
		}
	}
}
