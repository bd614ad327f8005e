package inspection

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func (p *pass) addFlaw(position, width, peak float64, grade findings.Grade) {
	place := findings.Place{Channel: "lf", Position: position, Width: width}
	p.report(findings.Flaw{Place: place, Kind: findings.LocalFault, Peak: peak, Grade: grade}.Finding())
}

// addFlawOver gives a pass a flaw at 4 m, which stands out from this background.
func (p *pass) addFlawOver(peak, background float64, grade findings.Grade) {
	place := findings.Place{Channel: "lf", Position: 4000, Width: 20}
	p.report(findings.Flaw{
		Place:      place,
		Kind:       findings.LocalFault,
		Peak:       peak,
		Background: background,
		Grade:      grade,
	}.Finding())
}

// addSignature gives a pass an even strand wave of this height.
func (p *pass) addSignature(height float64) {
	p.report(findings.Signature{
		Channel: "lf",
		Start:   200,
		Step:    100,
		Levels:  slices.Repeat([]float64{height}, 196),
	}.Finding())
}

// addMinorFlaws gives a pass those of the rope's five minor flaws that it reaches. They are enough to align it by.
func (p *pass) addMinorFlaws(start, direction float64) {
	for i, place := range []float64{1500, 7300, 11_000, 12_600, 17_900} {
		if position := (place - start) * direction; position > 0 && position < float64(p.Extent) {
			p.addFlaw(position, 10, float64(100*(i+1)), findings.Minor)
		}
	}
}

// storePasses stores passes as the runs "0", "1" and so on.
func storePasses(t *testing.T, passes ...*pass) *store.Reader {
	t.Helper()
	s, reader := openTestStore(t)
	for i, p := range passes {
		p.ID = fmt.Sprint(i)
		p.Started = time.Unix(int64(i), 0)
		p.report(p.summary.Finding())
		var events []*sdk.Event
		for n, e := range p.Events {
			events = append(events, eventlog.NewEvent(p.Run.Run, e.Type, fmt.Sprint(n), p.Started, e.Fields))
		}
		for _, sample := range p.Halts {
			fields := map[string]sdk.Value{"sample": sdk.IntValue(sample)}
			events = append(events, eventlog.NewEvent(p.Run.Run, stream.EventHalt, fmt.Sprint(sample), p.Started, fields))
		}
		if err := s.Events.Record([]*store.Run{p.Run}, nil); err != nil {
			t.Fatal(err)
		}
		if err := s.Events.FinishAnalysis(p.Run, events); err != nil {
			t.Fatal(err)
		}
	}
	return reader
}

func TestOnlyALiveSignalOverASevereFlawResolvesItsAlert(t *testing.T) {
	// The severe flaw is at 4 m of the rope's 20 m.
	tests := []struct {
		name     string
		later    func(*pass)
		resolves bool
	}{
		{"a complete run", func(*pass) {}, true},
		{"another rope", func(p *pass) { p.Tags = map[string]string{"rope": "B"} }, false},
		{"a dead channel", func(p *pass) { p.addUnsearched("lf", findings.Dead, 0, 20_000) }, false},
		{"no check of the signal", func(p *pass) { p.summary.SignalChecked = false }, false},
		{"too short", func(p *pass) { p.endAt(3000) }, false},
		{"too short if it was reversed", func(p *pass) { p.endAt(10_000) }, false},
		{"complete for a shorter length", func(p *pass) {
			p.endAt(10_000)
			p.Length = 10_000
		}, false},
		{"complete for another part of the rope", func(p *pass) { p.Axis.Start = 20_000 }, false},
		{"complete, and backwards from the far end", func(p *pass) {
			p.Axis.Start = 20_000
			p.Axis.Step = -1
		}, true},
		{"complete, where standing goes unnoticed", func(p *pass) { p.summary.MotionChecked = false }, true},
		{"perhaps standing all the time", func(p *pass) {
			p.endAt(80_000)
			p.summary.MotionChecked = false
		}, false},
		{"perhaps turned back", func(p *pass) {
			p.endAt(24_000)
			p.Halts = []int64{12_000}
		}, false},
		{"long enough either way round", func(p *pass) { p.endAt(17_000) }, true},
		{"dead within the margin", func(p *pass) { p.addUnsearched("lf", findings.Dead, 4320, 5000) }, false},
		{"dead beyond the margin", func(p *pass) { p.addUnsearched("lf", findings.Dead, 4400, 5000) }, true},
		{"dead on the other channel", func(p *pass) { p.addUnsearched("lma", findings.Dead, 0, 20_000) }, true},
		{"weak just beyond the margin", func(p *pass) { p.addUnsearched("lf", findings.Weak, 4400, 5000) }, false},
		{"found again and smaller", func(p *pass) { p.addFlawOver(4000, 3000, findings.Minor) }, true},
		{"found again as high, over more noise", func(p *pass) { p.addFlawOver(9000, 3000, findings.Minor) }, false},
		{"with as much gain", func(p *pass) { p.addSignature(950) }, true},
		{"with less gain", func(p *pass) { p.addSignature(600) }, false},
		{"frames with no index", func(p *pass) { p.LossUndetectable = true }, false},
		{"begun in mid-pass", func(p *pass) { p.Counters = map[string]int64{"restarts": 1} }, false},
		{"aligned and short", func(p *pass) {
			p.endAt(13_000)
			p.addMinorFlaws(0, 1)
		}, true},
		{"aligned, reversed and short", func(p *pass) {
			p.endAt(13_000)
			p.addMinorFlaws(20_000, -1)
		}, false},
		{"aligned, and begun after the flaw", func(p *pass) { p.addMinorFlaws(5000, 1) }, false},
		{"aligned, reversed and dead over the flaw", func(p *pass) {
			p.addMinorFlaws(21_000, -1)
			p.addUnsearched("lf", findings.Dead, 16_900, 17_100)
		}, false},
		{"aligned, reversed and dead where the flaw was recorded", func(p *pass) {
			p.addMinorFlaws(21_000, -1)
			p.addUnsearched("lf", findings.Dead, 3900, 4100)
		}, true},
	}
	for _, test := range tests {
		earlier := wholePass()
		later := wholePass()
		earlier.addMinorFlaws(0, 1)
		earlier.addFlawOver(9000, 1000, findings.Severe)
		earlier.addSignature(1000)
		test.later(later)
		arbiter := NewArbiter(storePasses(t, earlier, later))
		succession, err := arbiter.Supersede("hoist", "1", func(id string) bool { return id == "0" })
		if err != nil {
			t.Fatal(err)
		}
		if resolves := len(succession.Runs) > 0; resolves != test.resolves {
			t.Errorf("%s: resolves is %v", test.name, resolves)
		}
	}
}

func TestAFlawThatWasPlacedAfterAStandstillNeedsACompleteRun(t *testing.T) {
	earlier := wholePass()
	earlier.endAt(80_000)
	earlier.addUnsearched("lf", findings.NoSignal, 10_000, 70_000)
	earlier.addFlaw(72_000, 20, 9000, findings.Severe)
	stood := earlier.evaluate()
	for extent, want := range map[int64]bool{20_000: true, 15_000: false} {
		later := wholePass()
		later.endAt(extent)
		if got := inspectedAgain(stood, later.evaluate(), Alignment{Method: NotAligned}); got != want {
			t.Errorf("a run of %d mm resolves it: %v", extent, got)
		}
	}
}

func TestAnAlertWhoseFlawTheStoreHasLostNeedsACompleteRun(t *testing.T) {
	earlier := wholePass()
	earlier.summary.Flaws = 1
	damaged := earlier.evaluate()
	for extent, want := range map[int64]bool{20_000: true, 3000: false} {
		later := wholePass()
		later.endAt(extent)
		if got := inspectedAgain(damaged, later.evaluate(), Alignment{Method: NotAligned}); got != want {
			t.Errorf("a run of %d mm resolves it: %v", extent, got)
		}
	}
}

func TestARunThatMayHaveBegunAfterAFlawResolvesNoAlert(t *testing.T) {
	earlier := wholePass()
	earlier.addFlaw(150, 20, 9000, findings.Severe)
	if inspectedAgain(earlier.evaluate(), wholePass().evaluate(), Alignment{Method: NotAligned}) {
		t.Error("a run that nothing aligns resolves the alert of a flaw at the rope's very end")
	}
}

func TestAnArbiterReadsEachRunOnce(t *testing.T) {
	arbiter := NewArbiter(storePasses(t, wholePass(), wholePass(), wholePass()))
	var first *profile
	for _, id := range []string{"1", "2"} {
		if _, err := arbiter.Supersede("hoist", id, func(run string) bool { return run == "0" }); err != nil {
			t.Fatal(err)
		}
		earliest := arbiter.profiles[arbiter.runs[0]]
		if earliest == nil || first != nil && earliest != first {
			t.Errorf("for run %s, the run whose alert fires was not kept", id)
		}
		first = earliest
	}
}
