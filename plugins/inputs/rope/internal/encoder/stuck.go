package encoder

import (
	"encoding/binary"
	"math"
	"slices"
)

const (
	// windowMM holds at least one period of a strand wave.
	windowMM = 100
	// A window is judged by about windowPoints of its samples, and never by fewer than minPoints.
	windowPoints = 256
	minPoints    = 32
	// recentWindows are remembered of moving rope. The quietest counts, so that a flaw does not.
	recentWindows = 3
	// abruptSpeed is a speed from which a hoist does not stop within a frame or two.
	abruptSpeed = 0.25
	// A signal is that of moving rope if its variance is waveToNoise times its
	// noise's, and at least livelyShare of what it was.
	waveToNoise = 2.5
	livelyShare = 0.25
)

// stuckWatch tells a stuck encoder from a standing rope. The count of a stuck one
// freezes at full speed, and the strand wave goes on. A standing rope gives only noise.
type stuckWatch struct {
	rules  Rules
	stride int // one sample in so many is looked at
	skip   int // samples before the next of those

	window  []moments   // for each channel
	points  int         // in the window
	samples float64     // in the window, lost ones included
	recent  [][]float64 // each channel's variance in the last windows of moving rope
	speeds  [2]float64  // of the last segments that moved

	frozen bool    // the window is of samples with an unchanged count
	lively bool    // the last such window showed moving rope
	unseen float64 // the travel that the encoder has missed
}

// moments are the sums that give a channel's variance and its noise.
type moments struct {
	sum, squares float64
	steps        float64 // of the squared differences between neighbouring samples
}

func newStuckWatch(rules Rules) stuckWatch {
	return stuckWatch{
		rules:  rules,
		stride: int(max(1, min(windowMM/math.Abs(rules.SpacingMM)/windowPoints, math.MaxInt32))),
		window: make([]moments, rules.SampleSize/2),
	}
}

// moving takes samples of rope that the encoder shows to move.
func (w *stuckWatch) moving(samples []byte, speed float64) {
	w.speeds = [2]float64{w.speeds[1], speed}
	w.add(samples)
	if !w.full() {
		return
	}
	variances := make([]float64, len(w.window))
	for channel := range w.window {
		variances[channel] = w.variance(channel)
	}
	if len(w.recent) == recentWindows {
		w.recent = slices.Delete(w.recent, 0, 1)
	}
	w.recent = append(w.recent, variances)
	w.clearWindow()
}

// standing takes samples over which the count did not change, and the number lost after them.
func (w *stuckWatch) standing(samples []byte, lost int64) {
	if len(samples) == 0 || w.speed() < abruptSpeed || len(w.recent) == 0 {
		return
	}
	if !w.frozen {
		w.frozen = true
		w.clearWindow()
	}
	w.add(samples)
	w.samples += float64(lost)
	if w.full() {
		w.lively = w.showsMovingRope()
		w.closeFrozenWindow()
	}
}

// reset ends a standstill, and returns how far the rope seems to have moved in it.
func (w *stuckWatch) reset() (unseen float64) {
	if !w.frozen {
		return 0
	}
	w.lively = w.lively || w.points >= minPoints && w.showsMovingRope()
	w.closeFrozenWindow()
	unseen = w.unseen
	w.frozen = false
	w.lively = false
	w.unseen = 0
	w.speeds = [2]float64{}
	return unseen
}

func (w *stuckWatch) closeFrozenWindow() {
	if w.lively {
		w.unseen += w.samples * w.speed()
	}
	w.clearWindow()
}

func (w *stuckWatch) speed() float64 { return max(w.speeds[0], w.speeds[1]) }

func (w *stuckWatch) full() bool {
	return w.points >= 2*minPoints && w.samples*math.Abs(w.rules.SpacingMM) >= windowMM
}

func (w *stuckWatch) add(samples []byte) {
	size := w.rules.SampleSize
	count := len(samples) / size
	w.samples += float64(count)
	i := w.skip
	for ; i+1 < count; i += w.stride {
		for channel := range w.window {
			at := i*size + 2*channel
			value := w.rules.Value(binary.LittleEndian.Uint16(samples[at:]))
			step := w.rules.Value(binary.LittleEndian.Uint16(samples[at+size:])) - value
			m := &w.window[channel]
			m.sum += value
			m.squares += value * value
			m.steps += step * step
		}
		w.points++
	}
	w.skip = max(0, i-count)
}

func (w *stuckWatch) variance(channel int) float64 {
	m, n := w.window[channel], float64(w.points)
	return m.squares/n - (m.sum/n)*(m.sum/n)
}

// showsMovingRope reports whether some channel has a wave, and none has become much quieter.
func (w *stuckWatch) showsMovingRope() bool {
	wave := false
	for channel, m := range w.window {
		quietest := math.Inf(1)
		for _, variances := range w.recent {
			quietest = min(quietest, variances[channel])
		}
		variance := w.variance(channel)
		if variance < livelyShare*quietest {
			return false
		}
		noise := m.steps / 2 / float64(w.points)
		wave = wave || noise > 0 && variance > waveToNoise*noise
	}
	return wave
}

func (w *stuckWatch) clearWindow() {
	clear(w.window)
	w.points = 0
	w.samples = 0
}
