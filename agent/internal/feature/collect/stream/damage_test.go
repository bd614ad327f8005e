package stream_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// These tests damage what the real recorder and the real alerts have written,
// so that a start meets every shape of event that they can store.

var (
	quiet     = slog.New(slog.DiscardHandler)
	ropeShape = sdk.Shape{
		Axis:     sdk.Axis{Name: "distance", Unit: "mm", Step: 1},
		Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "lf", Scale: 1}},
	}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sensor is a stream plugin that sends its items once.
type sensor struct {
	items []host.StreamItem
	sent  chan struct{}
}

func (s *sensor) Command(context.Context, *host.StreamStart) error { return nil }

func (s *sensor) Receive(ctx context.Context, _ sdk.Interruption, handle func(host.StreamItem)) error {
	for _, item := range s.items {
		handle(item)
	}
	close(s.sent)
	<-ctx.Done()
	return ctx.Err()
}

// sloppyAnalyzer reports a severe flaw, and findings whose fields are missing or of another type than the core's.
type sloppyAnalyzer struct{}

func (sloppyAnalyzer) Analyze(_ context.Context, a host.RunPart) ([]sdk.Finding, string, error) {
	if a.End == nil {
		return nil, "", nil
	}
	text := sdk.StringValue("many")
	textFields := map[string]sdk.Value{"first_sample": text, "samples": text, "position_mm": text, "coverage": text}
	found := []sdk.Finding{{Type: findings.TypeFlaw, Key: "severe", Fields: map[string]sdk.Value{
		"grade": sdk.StringValue("severe"), "position_mm": sdk.FloatValue(10), "width_mm": sdk.FloatValue(2),
	}}}
	for _, kind := range []string{findings.TypeFlaw, stream.EventHole, findings.TypeRough, findings.TypeSummary, store.EventLost} {
		found = append(found,
			sdk.Finding{Type: kind, Key: "bare"},
			sdk.Finding{Type: kind, Key: "text", Fields: maps.Clone(textFields)})
	}
	return found, "", nil
}

// ropeRuns returns a run that ends by itself, one that is interrupted, and one that is left open. Each has a hole.
func ropeRuns() []host.StreamItem {
	random := rand.NewChaCha8([32]byte{})
	var items []host.StreamItem
	for _, end := range []*host.StreamEnd{{Reason: "done"}, {Reason: "the link broke", Interrupted: true}, nil} {
		items = append(items, host.StreamItem{Begin: &ropeShape})
		for block := range 6 {
			data := make([]byte, 8000)
			_, _ = random.Read(data)
			items = append(items, host.StreamItem{Samples: &host.StreamSamples{Data: data}})
			if block == 2 {
				items = append(items, host.StreamItem{Hole: &host.StreamHole{Samples: 500, Reason: "frames were lost"}})
			}
		}
		if end != nil {
			items = append(items, host.StreamItem{End: end})
		}
	}
	return items
}

// runAgent starts the store, the alerts and the recorder as the agent does, and stops them once the items are sent.
func runAgent(t *testing.T, dir string, items []host.StreamItem) {
	t.Helper()
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}
	s, err := store.Open(dir, store.Options{Limits: limits, Clock: clock.System{}, Log: quiet})
	must(t, err)
	err = s.Begin(nil)
	must(t, err)
	monitor, err := alert.Open(s, alert.Options{Clock: clock.System{}, Guard: &clock.Guard{}, Log: quiet})
	must(t, err)
	monitor.Configure(config.Alerting{}, nil, []string{"rope"})

	plugin := &sensor{items: items, sent: make(chan struct{})}
	lists := make(chan []stream.Wiring, 1)
	lists <- []stream.Wiring{{
		Input:     &stream.Input{Name: "rope", Plugin: plugin},
		Analyzers: []stream.Analyzer{{Name: "sloppy", Plugin: sloppyAnalyzer{}}},
	}}
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		<-plugin.sent
		stop()
	}()
	must(t, new(stream.Collector).Run(ctx, t.Context(), lists, s, clock.System{}, quiet))
	monitor.Run(ctx, 0, nil)

	// Reading everything has the damage repaired that the start did not look for.
	_, err = store.Verify(dir)
	must(t, err)
	reader := s.Reader()
	testserver.Eventually(t, "the repairs", func() bool {
		s.Blocks.Trim()
		return len(reader.Suspects()) == 0
	})
	reader.Close()
	must(t, s.Close())
}

// checkRuns reads the store as the commands do. It fails unless each sample of each run is
// stored, in a hole or reported as lost. It returns how many are reported as lost.
func checkRuns(t *testing.T, dir string) (lost int) {
	t.Helper()
	reader, err := store.OpenReader(dir)
	must(t, err)
	defer reader.Close()
	_, err = alert.Stored(reader)
	must(t, err)
	runs, err := reader.Events.Runs()
	must(t, err)
	for _, run := range runs {
		facts, err := inspection.Load(reader, run)
		must(t, err)
		alignment, err := inspection.Align(reader, facts, facts, nil)
		must(t, err)
		inspection.Compare(facts, facts, alignment, inspection.DefaultTolerance, inspection.DefaultGrowth)
		if facts.Detail()["ended"] == nil {
			t.Errorf("run %s has not ended", run.ID)
		}
		stretches, err := reader.Blocks.Stretches(run)
		must(t, err)
		losses, err := reader.Events.OfRun(run, store.EventLost)
		must(t, err)
		holes, err := reader.Events.OfRun(run, store.EventHole)
		must(t, err)
		for _, e := range slices.Concat(holes, losses) {
			if e.Fields["samples"].Type() != sdk.Int {
				continue
			}
			first := e.Fields["first_sample"].Int()
			samples := e.Fields["samples"].Int()
			stretches = append(stretches, store.Stretch{First: first, End: first + samples})
			if e.Type == store.EventLost {
				lost += int(samples)
			}
		}
		accounts := make([]int, run.Extent)
		for _, s := range stretches {
			for sample := s.First; sample < s.End; sample++ {
				accounts[sample]++
			}
		}
		if at := slices.IndexFunc(accounts, func(n int) bool { return n != 1 }); at >= 0 {
			t.Errorf("sample %d of run %s is accounted for %d times", at, run.ID, accounts[at])
		}
	}
	must(t, reader.Damage())
	return lost
}

func TestAStartSurvivesDamageToWhatTheRecorderAndTheAlertsWrote(t *testing.T) {
	original := t.TempDir()
	runAgent(t, original, ropeRuns())
	reader, err := store.OpenReader(original)
	must(t, err)
	alerts, err := alert.Stored(reader)
	reader.Close()
	if err != nil || len(alerts) == 0 || checkRuns(t, original) != 0 {
		t.Fatalf("the undamaged store has the alerts %v, %v", alerts, err)
	}

	harms := map[string]func(path string, size int64) error{
		"cut to a third": func(path string, size int64) error { return os.Truncate(path, size/3) },
		"cut by a tenth": func(path string, size int64) error { return os.Truncate(path, size-size/10) },
		"deleted":        func(path string, _ int64) error { return os.Remove(path) },
		"partly zeroed": func(path string, size int64) error {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			clear(content[size/2 : size*3/4])
			return os.WriteFile(path, content, 0o600)
		},
	}
	for _, file := range []string{"streams/0000000001.db", "events.db"} {
		for name, harm := range harms {
			t.Run(fmt.Sprint(filepath.Base(file), " ", name), func(t *testing.T) {
				dir := t.TempDir()
				must(t, os.CopyFS(dir, os.DirFS(original)))
				path := filepath.Join(dir, file)
				info, err := os.Stat(path)
				must(t, err)
				must(t, harm(path, info.Size()))

				runAgent(t, dir, nil)
				if file == "events.db" {
					// Its holes can be lost, so samples need not add up. Recording must go on.
					runAgent(t, dir, ropeRuns())
					verdict, err := store.Verify(dir)
					if err != nil || len(verdict.Damage) > 0 || verdict.Records != 36 {
						t.Errorf("the verdict is %+v, %v", verdict, err)
					}
				} else if checkRuns(t, dir) == 0 {
					t.Error("no sample is reported as lost")
				}
			})
		}
	}
}
