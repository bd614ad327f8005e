package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	discardLog = slog.New(slog.DiscardHandler)
	testShape  = sdk.Shape{
		Axis:     sdk.Axis{Name: "distance", Unit: "mm", Start: 100, Step: -0.1},
		Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "a", Scale: 1}},
	}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func samples(n int) host.StreamItem {
	return host.StreamItem{Samples: &host.StreamSamples{Data: make([]byte, 2*n)}}
}

// scriptedPlugin is a plugin that says its items once.
type scriptedPlugin struct{ items []host.StreamItem }

func (s *scriptedPlugin) Command(context.Context, *host.StreamStart) error { return nil }

func (s *scriptedPlugin) Receive(ctx context.Context, _ sdk.Interruption, handle func(host.StreamItem)) error {
	for _, item := range s.items {
		handle(item)
	}
	<-ctx.Done()
	return ctx.Err()
}

type analyzerFunc func(context.Context, host.RunPart) ([]sdk.Finding, string, error)

func (f analyzerFunc) Analyze(ctx context.Context, a host.RunPart) ([]sdk.Finding, string, error) {
	return f(ctx, a)
}

func openStore(t *testing.T) (*store.Store, *store.Reader) {
	s, err := store.Open(t.TempDir(),
		store.Options{
			Limits: store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30},
			Clock:  clock.System{},
			Log:    discardLog,
		})
	must(t, err)
	reader := s.Reader()
	t.Cleanup(func() {
		reader.Close()
		s.Close()
	})
	return s, reader
}

// recordRun runs an input until its first run has been analyzed, and returns that run's events.
func recordRun(t *testing.T, s *store.Store, reader *store.Reader, in Wiring, types ...string) (got []string) {
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error)
	lists := make(chan []Wiring)
	go func() { result <- new(Collector).Run(ctx, t.Context(), lists, s, clock.System{}, discardLog) }()
	lists <- []Wiring{in}
	var runs []*store.Run
	testserver.Eventually(t, "the analysis", func() bool {
		var err error
		runs, err = reader.Events.Runs()
		return err == nil && len(runs) > 0 && runs[0].Analyzed
	})
	stop()
	must(t, <-result)
	for _, eventType := range types {
		events, err := reader.Events.OfRun(runs[0], eventType)
		must(t, err)
		for _, e := range events {
			got = append(got, strings.TrimPrefix(fmt.Sprint(e.Fields), "map"))
		}
	}
	return got
}

func TestAnAnalyzerThatFailsMissesNoBlockAndDoublesNoFinding(t *testing.T) {
	s, reader := openStore(t)
	items := []host.StreamItem{
		{Begin: &testShape},
		samples(10),
		{Hole: &host.StreamHole{Samples: 5, Reason: "lost"}},
		{Counts: map[string]int64{"bad_frames": 1}},
	}
	items = append(items, slices.Repeat([]host.StreamItem{samples(10)}, 20)...)
	items = append(items, host.StreamItem{End: &host.StreamEnd{Reason: "done"}})
	calls := 0
	seen := 0
	counter := func(_ context.Context, a host.RunPart) (found []sdk.Finding, _ string, _ error) {
		calls++
		if calls == 3 {
			return nil, "", errors.New("the plugin is down")
		}
		if a.Begin {
			seen = 0
			found = []sdk.Finding{
				{Type: "flaw", Key: "first", Fields: map[string]sdk.Value{"calls": sdk.IntValue(int64(calls))}},
			}
		}
		for _, b := range a.Blocks {
			seen += b.Count()
		}
		if a.End != nil {
			found = append(found,
				sdk.Finding{
					Type: "summary",
					Fields: map[string]sdk.Value{
						"seen":   sdk.IntValue(int64(seen)),
						"extent": sdk.IntValue(a.End.Extent),
					},
				})
		}
		return found, "", nil
	}
	broken := func(context.Context, host.RunPart) ([]sdk.Finding, string, error) { return nil, "no such channel", nil }
	wiring := Wiring{
		Input: &Input{Name: "rope", Plugin: &scriptedPlugin{items: items}},
		Analyzers: []Analyzer{
			{Name: "broken", Plugin: analyzerFunc(broken)},
			{Name: "counter", Plugin: analyzerFunc(counter)},
		},
	}
	got := recordRun(t, s, reader, wiring, EventHole, EventEnd, EventFailure, "flaw", "summary")
	want := []string{
		"[end_mm:98.6 first_sample:10 reason:lost samples:5 start_mm:99.0]",
		"[bad_frames:1 interrupted:false lost_samples:5 reason:done samples:210]",
		"[processor:broken reason:no such channel]",
		"[calls:1]",
		"[extent:215 seen:210]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func TestARunThatACrashLeftOpenIsEndedWithItsHoles(t *testing.T) {
	s, reader := openStore(t)
	// The blocks were synced, and the crash came before the hole between them was.
	run := &store.Run{Run: &sdk.Run{Input: "rope", ID: "1", Shape: testShape}, Start: s.Blocks.End()}
	must(t, s.Events.Record([]*store.Run{run}, nil))
	must(t,
		s.Blocks.Append([]*sdk.Block{
			{Run: run.Run, Data: make([]byte, 20)},
			{Run: run.Run, First: 30, Data: make([]byte, 20)},
		}))
	wiring := Wiring{Input: &Input{Name: "rope", Plugin: &scriptedPlugin{}}}
	got := strings.Join(recordRun(t, s, reader, wiring, EventHole, EventEnd), "\n")
	for _, want := range []string{
		"first_sample:10 reason:the agent ended before it had recorded why samples:20",
		"[first_sample:40 reason:the agent ended during the run; how much",
		"interrupted:true lost_samples:20 reason:the agent ended during the run samples:20",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
