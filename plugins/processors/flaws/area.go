package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A flaw goes on while a loss is above this share of its limit, so that one
	// that hovers at the limit is reported once.
	releaseShare = 0.8
	// A loss that goes on is reported in lengths of this, or of the longest window.
	longestLossMM = 10_000
)

// cellMM makes the shortest window 20 cells, so a lost frame is seldom a lost cell.
func (s *areaSettings) cellMM() float64 {
	shortest := math.Inf(1)
	for _, l := range s.Limits {
		shortest = min(shortest, l.Window)
	}
	return shortest * s.DiameterMM / 20
}

// areaFinder applies the limits on loss of area. All windows are centred on the
// same cell, so a loss that breaks several limits is one flaw. It follows no
// drift, because slow wear looks just like it.
type areaFinder struct {
	grid
	settings *areaSettings
	report   *report
	widths   []int64 // of each limit's window, in cells
	reach    int64   // the most that a window extends from its centre

	sums        []areaSum // a ring: sums[n % len] covers the cells from first to before n
	first, next int64
	searched    int64
	open        loss
	blind       blind
}

type areaSum struct {
	percent       float64
	seen, clipped int64
}

// loss is a stretch of window centres.
type loss struct {
	cells            int64
	weight, moment   float64
	peak             float64
	broken           *limit // the one that decides the grade; nil while none is reached
	brokenBy         float64
	clipped, partial bool
}

func newAreaFinder(s *areaSettings, g grid, r *report) *areaFinder {
	f := &areaFinder{grid: g, settings: s, report: r, blind: blind{grid: g, report: r}}
	for _, l := range s.Limits {
		f.widths = append(f.widths, int64(g.cells(l.Window*s.DiameterMM)))
	}
	f.reach = slices.Max(f.widths)/2 + 1
	f.sums = make([]areaSum, 2*f.reach+2)
	return f
}

func (f *areaFinder) analyzed() int64 { return f.searched }

func (f *areaFinder) before(cell int64) areaSum {
	if cell = min(cell, f.next); cell <= f.first {
		return areaSum{}
	}
	return f.sums[cell%int64(len(f.sums))]
}

func (f *areaFinder) push(c cell) {
	sum := f.before(f.next)
	if known(c.value) {
		sum.percent += (c.value*f.Scale + f.Offset - f.settings.Zero) / f.settings.PerPercent
		sum.seen++
		if c.clipped {
			sum.clipped++
		}
		f.searched += c.samples
	}
	f.blind.push(f.next, c.reason)
	f.next++
	f.sums[f.next%int64(len(f.sums))] = sum
	if centre := f.next - f.reach; centre >= f.first {
		f.judge(centre)
	}
}

func (f *areaFinder) restart(next int64) {
	for centre := max(f.first, f.next-f.reach+1); centre < f.next; centre++ {
		f.judge(centre)
	}
	f.close()
	f.blind.close()
	f.first, f.next = next, next
}

func (f *areaFinder) judge(centre int64) {
	o := &f.open
	var peak, weight float64
	for i, width := range f.widths {
		l := &f.settings.Limits[i]
		from, to := f.before(centre-width/2), f.before(centre-width/2+width)
		// Unseen rope counts as sound here, so that a hole cannot make a flaw.
		mean := (to.percent - from.percent) / float64(width)
		peak = max(peak, mean)
		if mean <= releaseShare*l.Percent {
			continue
		}
		weight += mean - releaseShare*l.Percent
		o.partial = o.partial || to.seen-from.seen < width
		o.clipped = o.clipped || to.clipped > from.clipped
		if rounded(mean) >= l.Percent && o.outdoneBy(l, mean) {
			o.broken, o.brokenBy = l, mean
		}
	}
	if weight > 0 {
		o.cells, o.peak = o.cells+1, max(o.peak, peak)
		o.weight, o.moment = o.weight+weight, o.moment+weight*float64(centre)
	}
	if weight == 0 || o.cells > 2*f.reach && float64(o.cells)*f.mm >= longestLossMM {
		f.close()
	}
}

func (o *loss) outdoneBy(l *limit, mean float64) bool {
	if o.broken == nil {
		return true
	}
	if l.Grade != o.broken.Grade {
		return findings.Grade(l.Grade).Rank() > findings.Grade(o.broken.Grade).Rank()
	}
	return mean/l.Percent > o.brokenBy/o.broken.Percent
}

func (f *areaFinder) close() {
	o := f.open
	f.open = loss{}
	if o.broken == nil {
		return
	}
	f.report.flaw(findings.Flaw{
		Place:         f.place(o.moment/o.weight, float64(o.cells)*f.mm),
		Kind:          findings.LossOfArea,
		Grade:         findings.Grade(o.broken.Grade),
		Peak:          rounded(o.peak),
		Clipped:       o.clipped,
		Partial:       o.partial,
		LimitWindow:   o.broken.Window,
		LimitPercent:  o.broken.Percent,
		WindowPercent: rounded(o.brokenBy),
	})
}
