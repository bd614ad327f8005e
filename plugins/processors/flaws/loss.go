package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// At a halt, the last 1/undamagedEndParts of the shortest window decides whether the rope under the sensor is
// undamaged.
const undamagedEndParts = 8

// loss is a stretch of window centres at which a limit is nearly reached.
type loss struct {
	from, bins       int64
	weight, moment   float64 // the sums that give its centre
	peak             float64
	exceeded         *limit  // the limit that decides the grade; nil while none is reached
	exceededBy       float64 // the mean loss of the window that reached that limit
	lastExceeded     int64   // the last centre at which a limit is reached
	clipped, partial bool
}

func (l *loss) end() int64 { return l.from + l.bins }

func (l *loss) centre() float64 { return l.moment / l.weight }

func (l *limit) rank() int { return findings.Grade(l.Grade).Rank() }

// isLessSevereThan reports whether the loss so far is less severe than a
// window that reaches another limit with this mean.
func (l *loss) isLessSevereThan(other *limit, mean float64) bool {
	if l.exceeded == nil {
		return true
	}
	if other.Grade != l.exceeded.Grade {
		return other.rank() > l.exceeded.rank()
	}
	return mean/other.Percent > l.exceededBy/l.exceeded.Percent
}

// extend adds the windows around the bin centre to the open loss, and reports whether the loss has ended. If
// the rope has halted, bins that have not yet passed the sensor do not make the loss partial.
func (w *windows) extend(open *loss, centre int64, halted bool) (ended bool) {
	var peak, weight float64
	for i, width := range w.widths {
		l := &w.settings.Limits[i]
		start := centre - width/2
		from := w.sumsBefore(start)
		to := w.sumsBefore(start + width)
		// Unseen rope counts as undamaged here, so that a hole cannot cause a flaw.
		mean := (to.percent - from.percent) / float64(width)
		peak = max(peak, mean)
		if mean <= releaseShare*l.Percent {
			continue
		}
		weight += mean - releaseShare*l.Percent
		expected := width
		if halted {
			expected = min(width, w.next-start)
		}
		open.partial = open.partial || to.seen-from.seen < expected
		open.clipped = open.clipped || to.clipped > from.clipped
		if roundToFiveDigits(mean) < l.Percent {
			continue
		}
		open.lastExceeded = centre
		if open.isLessSevereThan(l, mean) {
			open.exceeded = l
			open.exceededBy = mean
		}
	}

	if weight == 0 {
		return true
	}
	if open.bins == 0 {
		open.from = centre
	}

	open.bins++
	open.peak = max(open.peak, peak)
	open.weight += weight
	open.moment += weight * float64(centre)
	return open.bins > 2*w.reach && float64(open.bins)*w.cellMM >= maxLossMM
}

func (w *windows) closeLoss() {
	if w.open.bins == 0 {
		return
	}
	w.reportLoss(w.open)
	passed := w.open.end()
	w.early = slices.DeleteFunc(w.early, func(early loss) bool { return early.end() < passed-2*w.reach })
	w.open = loss{}
}

// halt reports the losses that have passed the sensor, assuming that undamaged rope follows them. The windows
// are checked again when the rope moves on.
func (w *windows) halt() {
	shortest := slices.Min(w.widths)
	end := w.next - shortest
	if w.endsUndamaged(max(1, shortest/undamagedEndParts)) {
		end = w.next + w.reach + 1
	}
	open := w.open
	for centre := w.firstUnchecked(); centre < end; centre++ {
		ended := w.extend(&open, centre, true)
		if !ended {
			continue
		}
		reported := w.reportLoss(open)
		if reported {
			w.early = append(w.early, open)
		}
		open = loss{}
	}
}

// endsUndamaged reports whether the last bins are seen, and far from every limit.
func (w *windows) endsUndamaged(bins int64) bool {
	lowest := math.Inf(1)
	for _, l := range w.settings.Limits {
		lowest = min(lowest, l.Percent)
	}
	from := w.sumsBefore(w.next - bins)
	to := w.sumsBefore(w.next)
	return to.seen-from.seen == bins && (to.percent-from.percent)/float64(bins) < lowest/2
}

// reportLoss reports a loss if it reaches a limit. A loss that was already reported at a halt is reported
// again only if the rope after the halt raised its grade, or reaches a limit itself.
func (w *windows) reportLoss(found loss) (reported bool) {
	if found.exceeded == nil {
		return false
	}
	centre := found.centre()
	for _, early := range w.early {
		if found.from >= early.end() || early.from >= found.end() {
			continue
		}
		if found.exceeded.rank() <= early.exceeded.rank() && found.lastExceeded < early.end()+slices.Min(w.widths)/2 {
			return false
		}
		// Flaws are identified by their centres, so the second report needs a different centre.
		if w.sample(centre) == w.sample(early.centre()) {
			centre++
		}
	}

	w.report.addFlaw(findings.Flaw{
		Place:         w.place(centre, float64(found.bins)*w.cellMM),
		Kind:          findings.LossOfArea,
		Grade:         findings.Grade(found.exceeded.Grade),
		Peak:          roundToFiveDigits(found.peak),
		Clipped:       found.clipped,
		Partial:       found.partial,
		LimitWindow:   found.exceeded.Window,
		LimitPercent:  found.exceeded.Percent,
		WindowPercent: roundToFiveDigits(found.exceededBy),
	})
	return true
}
