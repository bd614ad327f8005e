package poll

import (
	"maps"
	"time"
)

// This file finds the inputs that cannot keep up with their slots. Dead devices, a poller that is itself held up and a
// single hitch are no sign of that.

const (
	// lateAnswerDelay is how long past its timeout a poll is late. A plugin reports a timeout much sooner.
	lateAnswerDelay = time.Second
	// minSlowTime is how long an input's trouble must last before it counts, or two intervals if that is longer.
	minSlowTime = 3 * time.Second
	// slowHoldTime is how long it counts after its last sign, or two intervals if that is longer.
	slowHoldTime = 10 * time.Second
	// minHoldUp is how long Emit must block for the poller to count as held up.
	minHoldUp = 100 * time.Millisecond
)

// Slowness is how an input fails to keep up.
type Slowness int

// The kinds of Slowness. Of several, the last counts.
const (
	// MissesSlots says that devices which answer could not be polled within their slots.
	MissesSlots Slowness = iota + 1
	// AnswersLate says that the plugin leaves polls unanswered past their timeouts.
	AnswersLate
)

// pace keeps the recent signs of slow inputs.
type pace struct {
	spells map[spellKey]spell
	// heldUpUntil is when the poller was last held up. What had begun by then says nothing about an input.
	heldUpUntil time.Time
}

type spellKey struct {
	input    string
	slowness Slowness
}

// spell is a time in which signs of one kind have followed each other closely.
type spell struct {
	first, last time.Time
	interval    time.Duration
}

func (s spell) isOver(now time.Time) bool {
	return now.Sub(s.last).Abs() > max(slowHoldTime, 2*s.interval)
}

// noteUnpolled is told of a due poll that is given up. It counts once the device has shown that it answers.
func (p *pace) noteUnpolled(now time.Time, d *device) {
	j := d.due
	hasOtherCause := j.gated || j.refusal != nil || d.failures > 0 || !j.slot.After(p.heldUpUntil)
	clockJumped := now.Before(j.slot) || now.Sub(j.slot) > 2*d.Source.Interval
	d.missedSlot = d.missedSlot || !hasOtherCause && !clockJumped
}

// noteAnswer is told of a scheduled poll's answer, after the device's health has been updated.
func (p *pace) noteAnswer(now time.Time, j *job) {
	d := j.device
	if d.missedSlot && d.failures == 0 {
		p.addSign(now, d, MissesSlots)
	}
	d.missedSlot = false
	if p.overdue(now, j) > lateAnswerDelay {
		p.addSign(now, d, AnswersLate)
	}
}

// overdue returns how far past its timeout a poll in flight is.
func (p *pace) overdue(now time.Time, j *job) time.Duration {
	if !j.started.After(p.heldUpUntil) {
		return 0
	}
	return now.Sub(j.started) - j.timeout
}

func (p *pace) addSign(now time.Time, d *device, slowness Slowness) {
	if p.spells == nil {
		p.spells = map[spellKey]spell{}
	}
	key := spellKey{input: d.Source.Input, slowness: slowness}
	s, ok := p.spells[key]
	if !ok || s.isOver(now) {
		s = spell{first: now, interval: d.Source.Interval}
	}
	s.last = now
	p.spells[key] = s
}

// slowInputs returns the inputs that cannot keep up now, by name.
func (p *pace) slowInputs(now time.Time, devices map[int]*device) map[string]Slowness {
	maps.DeleteFunc(p.spells, func(_ spellKey, s spell) bool { return s.isOver(now) })
	slow := map[string]Slowness{}
	for key, s := range p.spells {
		if s.last.Sub(s.first) >= max(minSlowTime, 2*s.interval) {
			slow[key.input] = max(slow[key.input], key.slowness)
		}
	}
	for _, d := range devices {
		if d.running != nil && p.overdue(now, d.running) > minSlowTime {
			slow[d.Source.Input] = AnswersLate
		}
	}
	return slow
}
