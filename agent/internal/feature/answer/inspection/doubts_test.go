package inspection

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// pass is a run of a 20 m rope with a sample for each millimetre, as a test builds it up.
type pass struct {
	Record
	summary *findings.Summary
}

// wholePass returns a pass with nothing wrong.
func wholePass() *pass {
	shape := sdk.Shape{Axis: sdk.Axis{Unit: "mm", Step: 1}, Channels: []sdk.Channel{{Name: "lf"}, {Name: "lma"}}}
	p := &pass{
		Record: Record{Run: &store.Run{
			Run:    &sdk.Run{Input: "hoist", ID: "R", Shape: shape},
			Length: 20_000, Tolerance: 0.01, Ended: time.Unix(1, 0), Reason: "silence", Analyzed: true,
		}},
		summary: &findings.Summary{
			LocalFaultChannels: []string{"lf"}, LossOfAreaChannels: []string{"lma"},
			Coverage: 1, SignalChecked: true, MotionChecked: true, Bridged: 2,
		},
	}
	p.endAt(20_000)
	return p
}

func (p *pass) endAt(extent int64) {
	p.Extent = extent
	p.Stored = []store.Stretch{{End: extent}}
	p.summary.Samples = extent
}

func (p *pass) report(f sdk.Finding) {
	p.Events = append(p.Events, &sdk.Event{Type: f.Type, Fields: f.Fields})
}

func (p *pass) place(channel string, from, to float64) findings.Place {
	return findings.Place{Channel: channel, Position: p.Axis.Start + p.Axis.Step*(from+to)/2, Width: to - from}
}

func (p *pass) addUnsearched(channel string, reason findings.Reason, from, to float64) {
	p.report(findings.Unsearched{Place: p.place(channel, from, to), Reason: reason}.Finding())
	p.summary.Stretches++
}

func (p *pass) addHole(first, samples int64) {
	p.report(sdk.Finding{Type: stream.EventHole, Fields: map[string]sdk.Value{
		"first_sample": sdk.IntValue(first), "samples": sdk.IntValue(samples), "reason": sdk.StringValue("lost"),
	}})
	p.Lost += samples
}

func (p *pass) evaluate() *Run {
	if p.summary != nil {
		p.report(p.summary.Finding())
	}
	return Evaluate(p.Record)
}

func describeStretches(stretches []Stretch) string {
	var texts []string
	for _, s := range stretches {
		to := "?"
		if s.To != nil {
			to = fmt.Sprint(*s.To)
		}
		texts = append(texts, fmt.Sprintf("%v..%s %s", s.From, to, s.Cause))
	}
	return strings.Join(texts, ", ")
}

func TestARunIsCompleteOnlyWithEvidence(t *testing.T) {
	tests := []struct {
		name        string
		change      func(*pass)
		complete    bool
		doubts      string
		uninspected string
	}{
		{"whole", func(*pass) {}, true, "", ""},
		{"short by the tolerance", func(p *pass) { p.endAt(19_800) }, true, "", ""},
		{"short by more", func(p *pass) { p.endAt(19_790) }, false, "short", "19790..20000 not_reached"},
		{"no known length", func(p *pass) { p.Length = 0 }, false, "length_unknown", "20000..? not_reached"},
		{"no samples", func(p *pass) { p.endAt(0) }, false, "short", "0..20000 not_reached"},
		{"still open", func(p *pass) {
			p.Ended = time.Time{}
			p.Analyzed = false
			p.summary = nil
		}, false, "not_ended", ""},
		{"interrupted after its length", func(p *pass) {
			p.Interrupted = true
			p.addHole(20_000, 0)
		}, true, "interrupted", ""},
		{"interrupted before it", func(p *pass) {
			p.Interrupted = true
			p.endAt(9000)
		}, false, "short interrupted", "9000..20000 not_reached"},
		{"a hole that is bridged", func(p *pass) { p.addHole(500, 2) }, true, "", ""},
		{"a longer hole", func(p *pass) { p.addHole(500, 3) }, false, "holes", "500..503 hole"},
		{"two short holes that touch", func(p *pass) {
			p.addHole(500, 2)
			p.addHole(502, 2)
		}, false, "holes", "500..504 hole"},
		{"a hole within the tolerance of the end", func(p *pass) { p.addHole(19_900, 20) }, false, "holes", "19900..19920 hole"},
		{"a dead channel, reported in parts", func(p *pass) {
			p.addUnsearched("lf", findings.Dead, 0, 10_000)
			p.addUnsearched("lf", findings.Dead, 10_000, 20_000)
		}, false, "unsearched", "0..20000 dead"},
		{"a stuck loss-of-area channel", func(p *pass) { p.addUnsearched("lma", findings.Stuck, 5000, 6000) }, false, "unsearched", "5000..6000 stuck"},
		{"a channel that sticks near the end, while the other shows rope", func(p *pass) {
			p.addUnsearched("lma", findings.Stuck, 19_850, 20_000)
		}, false, "unsearched", "19850..20000 stuck"},
		{"a rope that stands in mid-pass", func(p *pass) {
			p.endAt(80_000)
			p.addUnsearched("lf", findings.NoSignal, 10_000, 70_000)
		}, false, "unsearched long standing", "10000..70000 no_signal"},
		{"a rope that stands after its pass", func(p *pass) {
			p.endAt(80_000)
			p.addUnsearched("lf", findings.NoSignal, 19_900, 80_000)
		}, true, "after_end", ""},
		{"a rope that stands for good, short of its end", func(p *pass) {
			p.addUnsearched("lf", findings.NoSignal, 19_000, 20_000)
		}, false, "unsearched standing", "19000..20000 no_signal, 19000..20000 stood"},
		{"a rope that stands in a run of just the right length", func(p *pass) {
			p.addUnsearched("lf", findings.NoSignal, 8000, 13_000)
		}, false, "unsearched standing", "8000..13000 no_signal, 15000..20000 stood"},
		{"more rope than expected", func(p *pass) { p.endAt(30_000) }, true, "long", ""},
		{"the same, where standing goes unnoticed", func(p *pass) {
			p.endAt(30_000)
			p.summary.MotionChecked = false
		}, false, "long motion_unchecked", ""},
		{"more rope than expected, with a halt", func(p *pass) {
			p.endAt(21_000)
			p.Halts = []int64{7000}
		}, true, "long", ""},
		{"a halt half way", func(p *pass) { p.Halts = []int64{10_000} }, true, "", ""},
		{"part of the way, and as far back after a halt", func(p *pass) {
			p.endAt(24_100)
			p.Halts = []int64{3000, 12_000}
		}, false, "unsearched", "12000..24100 turned_back"},
		{"all the way, and back after a halt", func(p *pass) {
			p.endAt(40_000)
			p.Halts = []int64{20_000}
		}, true, "long", ""},
		{"rough at the very end", func(p *pass) {
			p.report(findings.Rough{Place: p.place("lf", 19_900, 20_000)}.Finding())
		}, false, "rough", "19900..20000 rough"},
		{"rough with no place", func(p *pass) { p.summary.RoughLength = 900 }, false, "rough", ""},
		{"backwards", func(p *pass) {
			p.Axis.Start = 20_000
			p.Axis.Step = -1
			p.endAt(15_000)
			p.addUnsearched("lf", findings.Weak, 1000, 2000)
		}, false, "short unsearched", "19000..18000 weak, 5000..0 not_reached"},
		{"a channel that is not configured", func(p *pass) { p.summary.LossOfAreaChannels = nil }, true, "channel_unsearched", ""},
		{"an analyzer that does not check the signal", func(p *pass) { p.summary.SignalChecked = false }, false, "signal_unchecked", ""},
		{"beside an analyzer of something else", func(p *pass) { p.report(sdk.Finding{Type: findings.TypeSummary}) }, true, "", ""},
		{"no analyzer", func(p *pass) { p.summary = nil }, false, "not_analyzed", "0..20000 unsearched"},
		{"a failed analysis", func(p *pass) { p.report(sdk.Finding{Type: stream.EventFailure}) }, false, "analysis_failed", "0..20000 unsearched"},
		{"begun at a restart", func(p *pass) { p.Counters = map[string]int64{"restarts": 1} }, false, "restarted", "0..20000 unplaced"},
		{"a summary while another analyzer is at work", func(p *pass) { p.Analyzed = false }, false, "not_analyzed", ""},
		{"gone on in a run with no flaw", func(p *pass) {
			p.endAt(19_850)
			p.Sequel = &Sequel{ID: "S"}
		}, true, "went_on", ""},
		{"gone on in a run with a flaw within the length", func(p *pass) {
			p.endAt(19_850)
			p.Sequel = &Sequel{ID: "S", Flaws: []findings.Flaw{{Place: p.place("lf", 19_900, 19_920)}}}
		}, false, "went_on", "19850..20000 not_reached"},
		{"frames with no index", func(p *pass) { p.LossUndetectable = true }, false, "loss_undetectable", ""},
		{"a flaw that the store has lost", func(p *pass) { p.summary.Flaws = 1 }, false, "findings_lost", ""},
		{"a stretch that the store has lost", func(p *pass) { p.summary.Stretches = 1 }, false, "findings_lost", ""},
		{"a hole that the store has lost", func(p *pass) { p.Lost = 50 }, false, "findings_lost", ""},
		{"samples removed after the search", func(p *pass) { p.Stored = nil }, true, "samples_removed", ""},
		{"samples removed before it", func(p *pass) {
			p.Stored[0].First = 4000
			p.summary.Samples = 16_000
		}, false, "samples_unsearched samples_removed", "0..4000 removed"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := wholePass()
			test.change(p)
			r := p.evaluate()
			if r.Complete() != test.complete {
				t.Errorf("complete is %v; the notes are %q", r.Complete(), r.Notes())
			}
			if got := strings.Join(r.doubtKinds(), " "); got != test.doubts {
				t.Errorf("the doubts are %q, want %q", got, test.doubts)
			}
			if got := describeStretches(r.Uninspected); got != test.uninspected {
				t.Errorf("not inspected: %q, want %q", got, test.uninspected)
			}
		})
	}
}

func TestInspectedRopeCountsNoStretchTwice(t *testing.T) {
	p := wholePass()
	p.endAt(15_000)
	p.addUnsearched("lf", findings.Weak, 1000, 3000)
	p.addUnsearched("lma", findings.Stuck, 2000, 4000)
	if got := p.evaluate().Inspected(); got != 12_000 {
		t.Errorf("%v mm was inspected, want 12000", got)
	}
}

func TestLessThanASampleShortIsTheWholeRope(t *testing.T) {
	p := wholePass()
	p.Length = 20_000.5
	if got := p.evaluate().Inspected(); got != p.Length {
		t.Errorf("%v mm was inspected, want %v", got, p.Length)
	}
}

func TestAPlaceAfterAStandstillIsUncertain(t *testing.T) {
	p := wholePass()
	p.endAt(13_000)
	p.addUnsearched("lf", findings.NoSignal, 5000, 7000)
	r := p.evaluate()
	if standing, position := r.IfStood(12_000); standing != 2000 || position != 10_000 {
		t.Errorf("after %v mm of standing the place is %v, want 2000 and 10000", standing, position)
	}

	// The rope's 12 m is at 14 m of this run if it stood, and the run ends at 13 m.
	saw := func(position float64) bool {
		return newVisibility(r).saw(&Flaw{
			Kind:    string(findings.LocalFault),
			Channel: "lf",
			Width:   20,
		}, position, 0, false)
	}
	if saw(12_000) {
		t.Error("the run vouches for rope that may never have reached the sensor")
	}
	if !saw(8000) || !saw(1000) {
		t.Error("the run does not vouch for rope that it saw in either case")
	}
}

func TestTheKindsThatNobodyLookedForAreNamed(t *testing.T) {
	p := wholePass()
	p.summary.LossOfAreaChannels = nil
	if got := p.evaluate().Summaries.NotSought(); !slices.Equal(got, []findings.Kind{findings.LossOfArea}) {
		t.Errorf("not sought: %v", got)
	}
}

// A run is read before its events, so a summary can be loaded for a run that is not yet marked as analyzed.
func TestARunIsNotCalledAnalyzedWhileItsDoubtsSayOtherwise(t *testing.T) {
	p := wholePass()
	p.Analyzed = false
	if entry := p.evaluate().Entry(); entry["analyzed"] != false {
		t.Errorf("it is analyzed, with the doubts %v", entry["doubts"])
	}
}

func TestTheWorkForARunGrowsNoFasterThanItsFindings(t *testing.T) {
	allocated := func(count int64) uint64 {
		p := wholePass()
		p.endAt(200 * count)
		for i := range count {
			p.addHole(200*i+10, 10)
			p.addFlaw(float64(200*i+80), 10, 100, findings.Minor)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := p.evaluate()
		r.Detail()
		newProfile(r, nil)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	few := allocated(250)
	many := allocated(2000)
	if many > 16*few {
		t.Errorf("eight times the findings take %d bytes, after %d", many, few)
	}
}
