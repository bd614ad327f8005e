package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// loss is a stretch of window centres at which a limit is nearly reached.
type loss struct {
	from, bins       int64
	weight, moment   float64
	peak             float64
	broken           *limit // the one that decides the grade; nil while none is reached
	brokenBy         float64
	lastBroken       int64 // the last centre at which a limit is reached
	clipped, partial bool
}

func (o *loss) end() int64 { return o.from + o.bins }

func (o *loss) centre() float64 { return o.moment / o.weight }

func (l *limit) rank() int { return findings.Grade(l.Grade).Rank() }

func (o *loss) outdoneBy(l *limit, mean float64) bool {
	if o.broken == nil {
		return true
	}
	if l.Grade != o.broken.Grade {
		return l.rank() > o.broken.rank()
	}
	return mean/l.Percent > o.brokenBy/o.broken.Percent
}

// extend adds the windows around a bin to a loss, and reports whether the loss is over.
// At a halt, the rope that is still to come does not make it partial.
func (w *windows) extend(o *loss, centre int64, halted bool) (over bool) {
	var peak, weight float64
	for i, width := range w.widths {
		l := &w.settings.Limits[i]
		start := centre - width/2
		from := w.before(start)
		to := w.before(start + width)
		// Unseen rope counts as sound here, so that a hole cannot make a flaw.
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
		o.partial = o.partial || to.seen-from.seen < expected
		o.clipped = o.clipped || to.clipped > from.clipped
		if rounded(mean) < l.Percent {
			continue
		}
		o.lastBroken = centre
		if o.outdoneBy(l, mean) {
			o.broken = l
			o.brokenBy = mean
		}
	}
	if weight == 0 {
		return true
	}
	if o.bins == 0 {
		o.from = centre
	}
	o.bins++
	o.peak = max(o.peak, peak)
	o.weight += weight
	o.moment += weight * float64(centre)
	return o.bins > 2*w.reach && float64(o.bins)*w.mm >= longestLossMM
}

func (w *windows) closeLoss() {
	if w.open.bins == 0 {
		return
	}
	w.reportLoss(w.open)
	passed := w.open.end()
	w.early = slices.DeleteFunc(w.early, func(o loss) bool { return o.end() < passed-2*w.reach })
	w.open = loss{}
}

// halt reports the losses that have passed the sensor, as they will be if sound rope
// follows. The windows are judged again when the rope goes on.
func (w *windows) halt() {
	shortest := slices.Min(w.widths)
	end := w.next - shortest
	if w.endsSound(max(1, shortest/8)) {
		end = w.next + w.reach + 1
	}
	o := w.open
	for centre := w.firstUnjudged(); centre < end; centre++ {
		if !w.extend(&o, centre, true) {
			continue
		}
		if w.reportLoss(o) {
			w.early = append(w.early, o)
		}
		o = loss{}
	}
}

// endsSound reports whether the last bins are seen, and far from every limit.
func (w *windows) endsSound(bins int64) bool {
	lowest := math.Inf(1)
	for _, l := range w.settings.Limits {
		lowest = min(lowest, l.Percent)
	}
	from := w.before(w.next - bins)
	to := w.before(w.next)
	return to.seen-from.seen == bins && (to.percent-from.percent)/float64(bins) < lowest/2
}

// reportLoss reports a loss that reaches a limit. One that was reported at a halt
// is reported again only if the rope after the halt made it worse, or reaches a limit itself.
func (w *windows) reportLoss(o loss) (reported bool) {
	if o.broken == nil {
		return false
	}
	centre := o.centre()
	for _, early := range w.early {
		if o.from >= early.end() || early.from >= o.end() {
			continue
		}
		if o.broken.rank() <= early.broken.rank() && o.lastBroken < early.end()+slices.Min(w.widths)/2 {
			return false
		}
		// Flaws are told apart by their centres.
		if w.sample(centre) == w.sample(early.centre()) {
			centre++
		}
	}
	w.report.flaw(findings.Flaw{
		Place:         w.place(centre, float64(o.bins)*w.mm),
		Kind:          findings.LossOfArea,
		Grade:         findings.Grade(o.broken.Grade),
		Peak:          rounded(o.peak),
		Clipped:       o.clipped,
		Partial:       o.partial,
		LimitWindow:   o.broken.Window,
		LimitPercent:  o.broken.Percent,
		WindowPercent: rounded(o.brokenBy),
	})
	return true
}
