package inspection

import (
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// SevereFlaw names the alert that a run's first severe flaw raises.
const SevereFlaw = "severe_flaw"

// AlertEventTypes are the types of event that can raise or resolve that alert.
var AlertEventTypes = []string{findings.TypeFlaw, EventVerdict}

// Alarm is what the alert says.
type Alarm struct {
	Summary string
	Details map[string]sdk.Value
}

// AlarmOf returns the alarm that an event raises, if it does.
func AlarmOf(e *sdk.Event) (Alarm, bool) {
	if e.Type != findings.TypeFlaw {
		return Alarm{}, false
	}
	flaw := findings.ParseFlaw(e.Fields)
	if !isSevere(flaw) {
		return Alarm{}, false
	}
	summary := fmt.Sprintf("%s has a severe flaw at %.0f mm on channel %s, in run %s",
		e.Input, flaw.Position, flaw.Channel, e.Run)
	return Alarm{Summary: summary, Details: map[string]sdk.Value{"position_mm": sdk.FloatValue(flaw.Position)}}, true
}

// Succession lists the alerts of earlier runs that a later run resolves.
type Succession struct {
	// Runs are the ids of the runs that raised them.
	Runs []string
	// TakenOver means that the later run has an alert of its own, which replaces them.
	TakenOver bool
	// Reason is the text with which the alerts are resolved.
	Reason string
}

// Arbiter decides which alerts are resolved by later runs. It caches each run that it reads, since the agent asks about
// many runs in a row when it starts. So use an Arbiter for one batch of questions, and then drop it.
type Arbiter struct {
	reader   *store.Reader
	runs     []*store.Run
	profiles map[*store.Run]*profile
}

// NewArbiter returns an arbiter that has read nothing yet.
func NewArbiter(reader *store.Reader) *Arbiter {
	return &Arbiter{reader: reader, profiles: map[*store.Run]*profile{}}
}

func (a *Arbiter) profileOf(stored *store.Run) (*profile, error) {
	if p, ok := a.profiles[stored]; ok {
		return p, nil
	}
	run, err := Load(a.reader, stored)
	if err != nil {
		return nil, err
	}
	p, err := loadProfile(a.reader, run)
	if err != nil {
		return nil, err
	}
	a.profiles[stored] = p
	return p, nil
}

// Supersede finds the earlier runs whose severe flaws the run with this id has inspected again. It considers only the
// runs whose alert is firing.
func (a *Arbiter) Supersede(input, id string, firing func(id string) bool) (Succession, error) {
	s := Succession{
		Reason: fmt.Sprintf("is superseded by run %s, which searched that rope again and has no severe flaw", id),
	}
	if firing(id) {
		s.TakenOver = true
		s.Reason = fmt.Sprintf("%s still has a severe flaw, and the alert of run %s takes over", input, id)
	}
	if a.runs == nil {
		runs, err := a.reader.Events.Runs()
		if err != nil {
			return s, err
		}
		a.runs = runs
	}

	at := slices.IndexFunc(a.runs, func(r *store.Run) bool { return r.Input == input && r.ID == id })
	if at < 0 {
		return s, nil
	}

	for _, run := range a.runs[:at] {
		if !SameRope(run, a.runs[at]) || !firing(run.ID) {
			continue
		}
		earlier, err := a.profileOf(run)
		if err != nil {
			return s, err
		}
		later, err := a.profileOf(a.runs[at])
		if err != nil {
			return s, err
		}
		alignment := align(earlier, later).withGain(earlier, later)
		if inspectedAgain(earlier.run, later.run, alignment) {
			s.Runs = append(s.Runs, run.ID)
		}
	}
	return s, nil
}

// inspectedAgain reports whether a later run had a live signal over all of an earlier run's severe
// flaws. A flaw does not heal, so a run that stopped short of one, or was blind there, says nothing of it.
func inspectedAgain(earlier, later *Run, alignment Alignment) bool {
	if !later.Searched() {
		return false
	}
	again := newReinspection(later, earlier, alignment)
	// If the store has lost findings, the flaw that raised the alert can be among them, and so can be anywhere.
	if earlier.findingsLost() && !again.whole {
		return false
	}

	// Without one of these signs of motion, the run can be the noise of a rope that never moved.
	moved := later.Summaries.motionChecked() || alignment.measured() || later.Complete()
	for _, change := range Compare(earlier, later, alignment, DefaultTolerance, DefaultGrowth).Changes {
		before := change.Before
		after := change.After
		if before == nil || before.Grade != string(findings.Severe) {
			continue
		}
		// The later run's own alert stands for a flaw that it has found too.
		stillSevere := after != nil && after.Grade == string(findings.Severe)
		if stillSevere && (alignment.measured() || !later.BeganMidPass()) {
			continue
		}
		// Where loss cannot be detected, the frames that held the flaw can be missing.
		if !moved || later.LossUndetectable {
			return false
		}
		// With less gain, a flaw that is still there can pass under a limit.
		if alignment.gain() < 1 {
			return false
		}
		if !later.Summaries.signalChecked(before.Channel) || !again.surelySaw(before) {
			return false
		}
		if after != nil && (after.Partial || after.Clipped || after.maskedByBackground(before)) {
			return false
		}
	}
	return true
}

// maskedByBackground reports whether a flaw's peak is about as high as before while the background has risen. Its grade
// is relative to the background, so a better grade is then no sign of a smaller flaw.
func (f *Flaw) maskedByBackground(before *Flaw) bool {
	return f.Peak*(1+DefaultGrowth) > before.Peak &&
		f.background > before.background*(1+DefaultGrowth/2)
}
