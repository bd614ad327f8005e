package stream

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAnAnalyzerIsToldOfEachHaltOnceAndInTime(t *testing.T) {
	s, reader := openStore(t)
	halt := host.StreamItem{Halted: true}
	items := []host.StreamItem{
		{Begin: &testShape},
		samples(10),
		halt,
		samples(10),
		samples(10),
		halt,
		halt,
		samples(5),
		halt,
		{End: &host.StreamEnd{Reason: "done"}},
	}
	var halts []int64
	var reached int64
	failed := false
	listener := func(_ context.Context, a host.RunPart) ([]sdk.Finding, string, error) {
		if a.Begin {
			halts = nil
			reached = 0
		}
		if len(a.Halts) > 0 && a.Halts[0] < reached {
			t.Errorf("the halt at %d came after the samples up to %d", a.Halts[0], reached)
		}
		halts = append(halts, a.Halts...)
		for _, b := range a.Blocks {
			reached = b.End()
		}
		if a.End != nil && !failed {
			failed = true
			return nil, "", errors.New("the plugin is down, so the run is fed again")
		}
		// A finding of the same type must not pass for a halt.
		return []sdk.Finding{
			{Type: EventHalt, Key: "3", Fields: map[string]sdk.Value{"sample": sdk.IntValue(3)}},
		}, "", nil
	}
	recordRun(t, s, reader, Wiring{
		Input:     &Input{Name: "rope", Plugin: &scriptedPlugin{items: items}},
		Analyzers: []Analyzer{{Name: "listener", Plugin: analyzerFunc(listener)}},
	})
	if want := []int64{10, 30, 35}; !slices.Equal(halts, want) {
		t.Errorf("the halts are at %v, want %v", halts, want)
	}
}

func TestARunKeepsItsLength(t *testing.T) {
	s, reader := openStore(t)
	items := []host.StreamItem{
		{Begin: &testShape, Pass: sdk.Pass{Length: 500, Tolerance: 0.02}},
		samples(10),
		{End: &host.StreamEnd{Reason: "done"}},
	}
	got := recordRun(t, s, reader, Wiring{
		Input: &Input{Name: "rope", Plugin: &scriptedPlugin{items: items}},
	}, EventStart)
	if want := []string{
		"[length_mm:500.0 loss_detectable:true spacing_mm:-0.1 start_mm:100.0]",
	}; !slices.Equal(got, want) {
		t.Errorf("the start is %q, want %q", got, want)
	}
	runs, err := reader.Events.Runs()
	must(t, err)
	if runs[0].Length != 500 || runs[0].Tolerance != 0.02 {
		t.Errorf("the stored length is %v, to within %v", runs[0].Length, runs[0].Tolerance)
	}
}

func TestACommandsLengthHoldsForOneRunOfAnyInput(t *testing.T) {
	in := &Input{}
	in.requestLength(700)
	want := sdk.Pass{Length: 700, Tolerance: 0.01}
	if got := in.passFor(sdk.Pass{}); got != want {
		t.Errorf("an input that knows nothing of lengths has %v, want %v", got, want)
	}
	configured := sdk.Pass{Length: 500, Tolerance: 0.02}
	if got := in.passFor(configured); got != configured {
		t.Errorf("the next run has %v, want %v", got, configured)
	}
	in.requestLength(700)
	want = sdk.Pass{Length: 700, Tolerance: 0.02}
	if got := in.passFor(configured); got != want {
		t.Errorf("an input with a length of its own has %v, want %v", got, want)
	}
}

func TestAnIdleAnalysisWakesOnlyForItsOwnInput(t *testing.T) {
	s, _ := openStore(t)
	state := func() storeState {
		ends, _ := s.Ends()
		return storeState{ends: ends, saves: s.Events.Saves("rope")}
	}
	begin := func(input string) {
		run := &store.Run{Run: &sdk.Run{Input: input, ID: "1", Shape: testShape}}
		must(t, s.Events.Record([]*store.Run{run}, []*sdk.Event{
			eventlog.NewEvent(run.Run, EventStart, "", time.Now(), nil),
		}))
	}
	idle := &progress{}
	busy := &progress{runID: "0"}
	before := state()
	begin("other")
	if idle.mayHaveWork(before, state()) {
		t.Error("another input's run wakes an idle analysis")
	}
	if !busy.mayHaveWork(before, state()) {
		t.Error("an analysis that is under way misses a change")
	}

	begin("rope")
	if !idle.mayHaveWork(before, state()) {
		t.Error("an idle analysis misses its input's run")
	}
}
