package encoder

import (
	"math"
	"slices"
)

const (
	// windowMM holds at least one period of a strand wave.
	windowMM = 100
	// recentWindows of moving rope are remembered.
	recentWindows = 3
	// A dip of at most shortDipSteps is short however long its frames are.
	shortDipSteps = 3
	// creepShare is the share of the margin by which rope can move and leave its signal as it is.
	creepShare = 0.25
)

// stuckWatch finds travel that the encoder has missed. It has two signs to go by:
//
//   - The count stands, and the signal goes on like that of moving rope.
//     A standing rope gives only noise.
//   - The speed dips and is back sooner than a hoist can brake and start again.
//     This finds what is too short for the signal to show.
//
// It works in steps, each of which ends when the count has moved by more than
// jitter, so the size of the frames does not matter.
type stuckWatch struct {
	margin  float64 // travel that may be no more than jitter
	window  float64 // windowMM in slots
	sampler sampler

	cruise     float64     // the mean speed over the last window of moving rope
	moving     stretch     // the next such window, so far
	recent     [][]float64 // each channel's variance in the last ones
	cruises    []float64   // the mean speed in each of those
	lastSpeeds [2]float64  // of the last steps

	step       stretch // so far, less the windows that it has filled
	standstill standstill
	dip        dip

	// signalTells is whether a lively signal is known to mean moving rope. With no
	// strand wave and filtered noise, a standing rope can look just the same.
	signalTells bool
}

// stretch is some neighbouring segments.
type stretch struct {
	travel, duration float64
	signal           signal
}

func (s *stretch) reset() {
	s.travel = 0
	s.duration = 0
	s.signal.reset()
}

// standstill is what is known of a step while the count stays within its jitter.
type standstill struct {
	judged bool    // it has lasted for a window
	lively bool    // its last window was that of moving rope
	missed float64 // the travel in such windows
	crept  float64 // the furthest that the count has been from the step's start
}

// dip is the steps since the speed fell at once to a fraction of what it was.
type dip struct {
	from             float64 // that speed, or 0 outside a dip
	travel, duration float64
	steps, backwards int
	excused          bool // the rope did stand or roll back, or the signal has judged it
}

func newStuckWatch(rules Rules, margin float64) stuckWatch {
	return stuckWatch{
		margin:  margin,
		window:  windowMM / math.Abs(rules.SpacingMM),
		sampler: newSampler(rules),
		cruise:  1,
		moving:  stretch{signal: newSignal(rules)},
		step:    stretch{signal: newSignal(rules)},
	}
}

// add takes the next segment, and returns the travel that was missed before it.
func (w *stuckWatch) add(s *segment) (missed float64) {
	if w.moved(w.step.travel+s.travel) && w.stands() {
		missed = w.endStep()
	}
	w.step.travel += s.travel
	w.step.duration += s.duration()
	w.sampler.addTo(&w.step.signal, s.samples)
	w.setCreepAside()

	if w.moved(w.step.travel) {
		missed += w.endStep()
	} else if w.step.duration*w.cruise >= w.window && w.step.signal.points >= minPoints {
		w.judgeWindow()
	}
	if s.paused {
		w.signalTells = true // a sensor that falls silent in a halt sends only for moving rope
		w.dip.excused = true
		w.lastSpeeds = [2]float64{}
	}
	return missed
}

// interrupt tells of a segment whose travel is in doubt, and returns what was missed before it.
func (w *stuckWatch) interrupt() (missed float64) {
	w.dip = dip{}
	missed = w.endStandstill()
	w.step.reset()
	return missed
}

func (w *stuckWatch) moved(travel float64) bool { return math.Abs(travel) > w.margin }

// stands reports whether the count has been within its jitter for too long to be that of moving rope.
func (w *stuckWatch) stands() bool {
	return w.standstill.judged || w.moved(stillShare*w.cruise*w.step.duration)
}

// setCreepAside keeps the signal of rope that creeps out of a standstill's. On the
// flank of a flaw, a fraction of a millimetre would look like moving rope.
func (w *stuckWatch) setCreepAside() {
	crept := math.Abs(w.step.travel)
	if w.moved(crept) || crept < w.standstill.crept+creepShare*w.margin {
		return
	}
	w.standstill.crept = crept
	if !w.stands() {
		return
	}
	if !w.standstill.judged {
		w.moving.signal.merge(w.step.signal) // slow rope has no other signal to learn from
	}
	w.step.signal.reset()
}

// isNear reports whether a speed is not much less than another.
func isNear(speed, full float64) bool { return speed*maxSpeedChange >= full }

// judgeWindow asks whether the rope has moved during a window in which the count has not.
func (w *stuckWatch) judgeWindow() {
	w.standstill.judged = true
	if len(w.recent) > 0 {
		still := w.step.signal.quieterThan(w.recent) || !w.step.signal.hasWave()
		abrupt := isNear(max(math.Abs(w.lastSpeeds[0]), math.Abs(w.lastSpeeds[1])), w.cruise)
		w.signalTells = w.signalTells || still
		w.standstill.lively = !still && (abrupt || w.signalTells)
	}
	if w.standstill.lively {
		w.standstill.missed += w.step.duration * w.cruise
	}
	w.step.duration = 0
	w.step.signal.reset()
}

func (w *stuckWatch) endStandstill() (missed float64) {
	missed = w.standstill.missed
	if w.standstill.lively {
		missed += w.step.duration * w.cruise
	}
	w.standstill = standstill{}
	return missed
}

func (w *stuckWatch) endStep() (missed float64) {
	defer w.step.reset()
	w.standstill.crept = 0
	if w.standstill.judged {
		w.dip.excused = true
		w.lastSpeeds = [2]float64{}
		return w.endStandstill()
	}
	speed := w.step.travel / max(w.step.duration, 1)
	missed = w.followDip(speed)
	w.lastSpeeds = [2]float64{w.lastSpeeds[1], speed}
	w.learn()
	return missed
}

// followDip returns the travel that is missing from a short dip, at the step that ends it.
func (w *stuckWatch) followDip(speed float64) (missed float64) {
	d := &w.dip
	if d.from == 0 {
		// Rope that has been braking for some windows may well stop now.
		full := w.cruise
		for _, cruise := range w.cruises {
			full = max(full, cruise)
		}
		if speed >= stillShare*w.cruise || !isNear(max(w.lastSpeeds[0], w.lastSpeeds[1]), full) {
			return 0
		}
		*d = dip{from: w.cruise}
	}
	if isNear(speed, d.from) {
		if !d.excused {
			missed = d.from*d.duration - d.travel
		}
		*d = dip{}
		return missed
	}

	d.travel += w.step.travel
	d.duration += w.step.duration
	d.steps++
	if w.step.travel < -w.margin {
		d.backwards++
	}
	// One step back is a jump of the count, and more are rope that rolls back.
	d.excused = d.excused || d.backwards > 1
	if d.steps > shortDipSteps && d.from*d.duration > w.window {
		*d = dip{}
	}
	return 0
}

// learn adds the step to what is known of moving rope.
func (w *stuckWatch) learn() {
	w.moving.travel += math.Abs(w.step.travel)
	w.moving.duration += w.step.duration
	w.moving.signal.merge(w.step.signal)
	if w.moving.travel < w.window || w.moving.signal.points < minPoints {
		return
	}
	w.cruise = w.moving.travel / w.moving.duration
	if len(w.recent) == recentWindows {
		w.recent = slices.Delete(w.recent, 0, 1)
		w.cruises = slices.Delete(w.cruises, 0, 1)
	}
	w.cruises = append(w.cruises, w.cruise)
	w.recent = append(w.recent, w.moving.signal.variances())
	w.moving.reset()
}
