package encoder

import "math"

// WayBack watches the counts outside a run for the rope's return.
type WayBack struct {
	rules    Rules
	anchored bool
	count    uint32
	backMM   float64 // how far the rope is behind the furthest position that it has reached
}

// NewWayBack returns a watch that begins at the next count.
func NewWayBack(rules Rules) *WayBack { return &WayBack{rules: rules} }

// Push takes the next count, and reports whether the rope is on its way back.
func (w *WayBack) Push(count uint32) bool {
	if w.anchored {
		counts := w.rules.countsBetween(w.count, count, 0)
		travelMM := float64(counts) * w.rules.CountMM * math.Copysign(1, w.rules.SpacingMM)
		w.backMM = max(0, w.backMM-travelMM)
	}
	w.anchored = true
	w.count = count
	return w.backMM > reversalMM
}
