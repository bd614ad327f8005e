package inspection

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func openTestStore(t *testing.T) (*store.Store, *store.Reader) {
	t.Helper()
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}
	s, err := store.Open(t.TempDir(),
		store.Options{Limits: limits, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	reader := s.Reader()
	t.Cleanup(func() {
		reader.Close()
		s.Close()
	})
	return s, reader
}

func TestTheVerdictAndTheSummarySayWhetherTheRunIsComplete(t *testing.T) {
	s, reader := openTestStore(t)
	for extent, complete := range map[int64]bool{20_000: true, 10_000: false} {
		p := wholePass()
		p.endAt(extent)
		p.report(p.summary.Finding())
		if err := s.Events.Record([]*store.Run{p.Run}, nil); err != nil {
			t.Fatal(err)
		}
		verdicts, err := Reviewer{}.Conclude(reader, p.Run, p.Events, p.Ended)
		if err != nil || len(verdicts) != 1 {
			t.Fatalf("the verdicts are %v, %v", verdicts, err)
		}
		for _, e := range []*sdk.Event{p.Events[0], verdicts[0]} {
			if got := e.Fields["complete"]; got != sdk.BoolValue(complete) {
				t.Errorf("after %d samples the %s has complete = %v", extent, e.Type, got)
			}
		}
	}
}

func TestARunIsGivenTheLatestBaselineOfItsOwnRope(t *testing.T) {
	s, reader := openTestStore(t)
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
		if err := s.Events.Record([]*store.Run{run}, nil); err != nil {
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
			events = append(events, eventlog.NewEvent(run.Run, sdk.TypeBaseline, "lf", at, nil))
		}
		if err := s.Events.FinishAnalysis(run, events); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACleanRunNamesTheRunThatHadASevereFlaw(t *testing.T) {
	for rope, want := range map[string]string{"": "0", "another": ""} {
		flawed := wholePass()
		flawed.addFlaw(4000, 20, 9000, findings.Severe)
		reader := storePasses(t, flawed, wholePass())

		clean := wholePass()
		clean.Tags = map[string]string{ropeTag: rope}
		clean.report(clean.summary.Finding())
		verdicts, err := Reviewer{}.Conclude(reader, clean.Run, clean.Events, clean.Ended)
		if err != nil {
			t.Fatal(err)
		}
		clean.Events = append(clean.Events, verdicts...)
		r := Evaluate(clean.Record)
		if r.SevereIn != want || !r.Complete() || slices.Contains(r.doubtKinds(), "severe_before") != (want != "") {
			t.Errorf("a run of rope %q names run %q, want %q; its notes are %q", rope, r.SevereIn, want, r.Notes())
		}
	}
}

func TestARunKnowsOfTheRunThatGoesOnFromIt(t *testing.T) {
	for lacking, complete := range map[int64]bool{19_850: false, 500: true} {
		first := wholePass()
		next := wholePass()
		first.endAt(19_850)
		next.addHole(0, lacking)
		next.addFlaw(19_900, 20, 9000, findings.Severe)
		r, err := Load(storePasses(t, first, next), first.Run)
		if err != nil {
			t.Fatal(err)
		}
		if r.Complete() != complete {
			t.Errorf("before a run that lacks its first %d samples, complete is %v: %q", lacking, r.Complete(), r.Notes())
		}
	}
}
