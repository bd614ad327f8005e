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
	// A dip of at most shortDipSteps steps counts as short, however long its frames are.
	shortDipSteps = 3
	// creepShare is the share of the margin by which the rope can move without changing its signal.
	creepShare = 0.25
)

// stuckDetector finds travel that the encoder has missed. It has two signs to go by:
//
//   - The count stands, and the signal goes on like that of moving rope.
//     A standing rope gives only noise.
//   - The speed dips and is back sooner than a hoist can brake and start again.
//     This finds what is too short for the signal to show.
//
// It works in steps, each of which ends when the count has moved by more than
// jitter, so the size of the frames does not matter.
type stuckDetector struct {
	margin  float64 // travel that may be no more than jitter
	window  float64 // windowMM in slots
	sampler sampler

	cruise     float64     // the mean speed over the last window of moving rope
	moving     stretch     // the next such window, so far
	recent     [][]float64 // each channel's variance in the last few windows
	cruises    []float64   // the mean speed in each of those
	lastSpeeds [2]float64  // of the last steps

	step       stretch // so far, less the windows that it has filled
	standstill standstill
	dip        dip

	// signalShowsMotion is whether a varying signal is known to mean moving rope. With no strand wave and with
	// filtered noise, a standing rope can look just the same.
	signalShowsMotion bool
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
	checked     bool    // it has lasted for a window
	looksMoving bool    // the signal of its last window looked like moving rope
	missed      float64 // the travel in such windows
	crept       float64 // the furthest that the count has been from the step's start
}

// dip covers the steps since the speed fell abruptly to a fraction of what it was.
type dip struct {
	from             float64 // that speed, or 0 outside a dip
	travel, duration float64
	steps, backwards int
	explained        bool // the rope did stand or roll back, or the signal has been checked for it
}

func newStuckDetector(rules Rules, margin float64) stuckDetector {
	return stuckDetector{
		margin:  margin,
		window:  windowMM / math.Abs(rules.SpacingMM),
		sampler: newSampler(rules),
		cruise:  1,
		moving:  stretch{signal: newSignal(rules)},
		step:    stretch{signal: newSignal(rules)},
	}
}

// add takes the next segment, and returns the travel that was missed before it.
func (d *stuckDetector) add(s *segment) (missed float64) {
	if d.moved(d.step.travel+s.travel) && d.stands() {
		missed = d.endStep()
	}
	d.step.travel += s.travel
	d.step.duration += s.duration()
	d.sampler.addTo(&d.step.signal, s.samples)
	d.excludeCreep()

	switch {
	case d.moved(d.step.travel):
		missed += d.endStep()
	case d.step.duration*d.cruise >= d.window && d.step.signal.points >= minPoints:
		d.checkWindow()
	}
	if s.paused {
		// A sensor that falls silent in a halt sends only for moving rope.
		d.signalShowsMotion = true
		d.dip.explained = true
		d.lastSpeeds = [2]float64{}
	}
	return missed
}

// interrupt notes a segment whose travel is uncertain, and returns the travel that was missed before it.
func (d *stuckDetector) interrupt() (missed float64) {
	d.dip = dip{}
	missed = d.endStandstill()
	d.step.reset()
	return missed
}

func (d *stuckDetector) moved(travel float64) bool { return math.Abs(travel) > d.margin }

// stands reports whether the count has been within its jitter for too long to be that of moving rope.
func (d *stuckDetector) stands() bool {
	return d.standstill.checked || d.moved(stillShare*d.cruise*d.step.duration)
}

// excludeCreep discards the signal that was measured while nearly standing rope crept. On the flank of a flaw,
// a fraction of a millimetre changes the signal enough to look like moving rope.
func (d *stuckDetector) excludeCreep() {
	crept := math.Abs(d.step.travel)
	if d.moved(crept) || crept < d.standstill.crept+creepShare*d.margin {
		return
	}
	d.standstill.crept = crept
	if !d.stands() {
		return
	}
	if !d.standstill.checked {
		d.moving.signal.merge(d.step.signal) // slow rope has no other signal to learn from
	}
	d.step.signal.reset()
}

// isNear reports whether a speed is not much less than another.
func isNear(speed, full float64) bool { return speed*maxSpeedChange >= full }

// checkWindow decides from the signal whether the rope has moved during a window in which the count has not.
func (d *stuckDetector) checkWindow() {
	d.standstill.checked = true
	if len(d.recent) > 0 {
		still := d.step.signal.quieterThan(d.recent) || !d.step.signal.hasWave()
		abrupt := isNear(max(math.Abs(d.lastSpeeds[0]), math.Abs(d.lastSpeeds[1])), d.cruise)
		d.signalShowsMotion = d.signalShowsMotion || still
		d.standstill.looksMoving = !still && (abrupt || d.signalShowsMotion)
	}
	if d.standstill.looksMoving {
		d.standstill.missed += d.step.duration * d.cruise
	}
	d.step.duration = 0
	d.step.signal.reset()
}

// endStandstill returns the travel that was missed while the count stood.
func (d *stuckDetector) endStandstill() (missed float64) {
	missed = d.standstill.missed
	if d.standstill.looksMoving {
		missed += d.step.duration * d.cruise
	}
	d.standstill = standstill{}
	return missed
}

// endStep returns the travel that was missed in the standstill or dip that the step ends.
func (d *stuckDetector) endStep() (missed float64) {
	defer d.step.reset()
	d.standstill.crept = 0
	if d.standstill.checked {
		d.dip.explained = true
		d.lastSpeeds = [2]float64{}
		return d.endStandstill()
	}
	speed := d.step.travel / max(d.step.duration, 1)
	missed = d.followDip(speed)
	d.lastSpeeds = [2]float64{d.lastSpeeds[1], speed}
	d.learnFromStep()
	return missed
}

// followDip returns the travel that is missing from a short dip, at the step that ends it.
func (d *stuckDetector) followDip(speed float64) (missed float64) {
	current := &d.dip
	if current.from == 0 {
		// Rope that has been braking for some windows may well stop now.
		full := d.cruise
		for _, cruise := range d.cruises {
			full = max(full, cruise)
		}
		if speed >= stillShare*d.cruise || !isNear(max(d.lastSpeeds[0], d.lastSpeeds[1]), full) {
			return 0
		}
		*current = dip{from: d.cruise}
	}
	if isNear(speed, current.from) {
		if !current.explained {
			missed = current.from*current.duration - current.travel
		}
		*current = dip{}
		return missed
	}

	current.travel += d.step.travel
	current.duration += d.step.duration
	current.steps++
	if d.step.travel < -d.margin {
		current.backwards++
	}
	// One step back is a jump of the count. Several steps back mean that the rope rolls back.
	current.explained = current.explained || current.backwards > 1
	if current.steps > shortDipSteps && current.from*current.duration > d.window {
		*current = dip{}
	}
	return 0
}

// learnFromStep adds the step to what is known of moving rope.
func (d *stuckDetector) learnFromStep() {
	d.moving.travel += math.Abs(d.step.travel)
	d.moving.duration += d.step.duration
	d.moving.signal.merge(d.step.signal)
	if d.moving.travel < d.window || d.moving.signal.points < minPoints {
		return
	}
	d.cruise = d.moving.travel / d.moving.duration
	if len(d.recent) == recentWindows {
		d.recent = slices.Delete(d.recent, 0, 1)
		d.cruises = slices.Delete(d.cruises, 0, 1)
	}
	d.cruises = append(d.cruises, d.cruise)
	d.recent = append(d.recent, d.moving.signal.variances())
	d.moving.reset()
}
