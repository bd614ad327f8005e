package flaws

import (
	"cmp"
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

// binMM makes the shortest window 20 bins, so a lost frame is seldom a lost bin.
func (s *areaSettings) binMM() float64 {
	shortest := math.Inf(1)
	for _, l := range s.Limits {
		shortest = min(shortest, l.Window)
	}
	return shortest * s.DiameterMM / 20
}

// windows applies the limits on loss of area, to bins of several cells. All windows
// are centred on the same bin, so a loss that breaks several limits is one flaw. It
// follows no drift, because slow wear looks just like it.
type windows struct {
	grid     // of bins
	settings *areaSettings
	report   *report
	blind    blind   // on the grid of cells
	perBin   int64   // cells
	widths   []int64 // of each limit's window, in bins
	reach    int64   // the most that a window extends from its centre

	bins        []bin // a ring: bins[n % len] has bin n−1, and the sums up to it
	first, next int64
	filling     bin
	zero        zeroCheck
	open        loss
	early       []loss // those that were reported at a halt, and are not passed yet
}

type bin struct {
	sum     float64 // of its usable samples
	samples int64
	clipped bool
	weak    bool
	// The cells [blindFrom, blindTo) were not searched, if it has a reason.
	reason             findings.Reason
	blindFrom, blindTo int64

	running binSums
}

// binSums are sums over consecutive bins.
type binSums struct {
	percent       float64
	seen, clipped int64
	// These leave out the bins in which the channel had a fault.
	trustedPercent float64
	trusted        int64
}

func newWindows(s *areaSettings, cells grid, r *report) windows {
	w := windows{grid: cells, settings: s, report: r, blind: blind{grid: cells, report: r}}
	w.perBin = int64(cells.count(s.binMM()))
	w.samples *= w.perBin
	w.mm *= float64(w.perBin)
	for _, l := range s.Limits {
		w.widths = append(w.widths, int64(w.count(l.Window*s.DiameterMM)))
	}
	w.reach = slices.Max(w.widths)/2 + 1
	w.bins = make([]bin, 2*w.reach+2)
	return w
}

// percent returns the loss that a value stands for.
func (w *windows) percent(value float64) float64 {
	return (value*w.Scale + w.Offset - w.settings.Zero) / w.settings.PerPercent
}

// hidingNoise returns the noise of one sample at which chance can take half of a limit off a window's average.
func (w *windows) hidingNoise() float64 {
	lowest := math.Inf(1)
	for i, l := range w.settings.Limits {
		limit := math.Abs(l.Percent * w.settings.PerPercent / w.Scale)
		lowest = min(lowest, limit/2/certainty*math.Sqrt(float64(w.widths[i]*w.samples)))
	}
	return lowest
}

// before returns the sums over the bins before one.
func (w *windows) before(n int64) binSums {
	n = min(n, w.next)
	if n <= w.first {
		return binSums{}
	}
	return w.bins[n%int64(len(w.bins))].running
}

// push takes the cell with this number. A weak one is searched, but can hide a loss.
func (w *windows) push(number int64, c cell, weak bool) {
	b := &w.filling
	if known(c.value) {
		b.sum += c.value * float64(c.samples)
		b.samples += c.samples
		b.clipped = b.clipped || c.clipped
	}
	b.weak = b.weak || weak
	if c.reason != "" {
		if b.reason == "" {
			b.blindFrom = number
		}
		b.reason = c.reason
		b.blindTo = number + 1
	}
	if number+1 == (w.next+1)*w.perBin {
		w.closeBin(w.samples / 4)
	}
}

// closeBin ends the bin that is being filled, which is seen if it has so many samples.
func (w *windows) closeBin(needed int64) {
	b := w.filling
	w.filling = bin{}
	b.running = w.before(w.next)
	if b.samples > 0 && b.samples >= needed {
		percent := w.percent(b.sum / float64(b.samples))
		b.running.percent += percent
		b.running.seen++
		if b.reason == "" && !b.weak {
			b.running.trustedPercent += percent
			b.running.trusted++
		}
	} else if b.samples > 0 && b.reason == "" {
		b.reason = findings.BesideHole
		b.blindFrom = w.next * w.perBin
		b.blindTo = b.blindFrom + w.perBin
	}
	if b.clipped {
		b.running.clipped++
	}
	w.next++
	w.bins[w.next%int64(len(w.bins))] = b
	if centre := w.next - w.reach; centre >= w.first {
		w.judge(centre)
	}
}

// restart reports all that is pending. The next cell has this number.
func (w *windows) restart(nextCell int64) {
	if w.filling != (bin{}) {
		w.closeBin(1)
	}
	for centre := w.firstUnjudged(); centre < w.next; centre++ {
		w.judge(centre)
	}
	w.closeLoss()
	w.blind.close()
	w.first = nextCell / w.perBin
	w.next = w.first
	w.early = nil
}

func (w *windows) firstUnjudged() int64 { return max(w.first, w.next-w.reach+1) }

func (w *windows) judge(centre int64) {
	if w.extend(&w.open, centre, false) {
		w.closeLoss()
	}
	w.checkZero(centre)
	b := w.bins[(centre+1)%int64(len(w.bins))]
	if !b.weak && w.mightReachLimit(centre) {
		b.reason = cmp.Or(b.reason, findings.BesideHole)
		b.blindFrom = centre * w.perBin
		b.blindTo = b.blindFrom + w.perBin
	}
	for cell := b.blindFrom; cell < b.blindTo; cell++ {
		w.blind.push(cell, b.reason)
	}
	w.blind.push((centre+1)*w.perBin-1, "")
}

// mightReachLimit reports whether a window around a bin stays below its limit, but
// would reach it if the rope that was not searched were like the rest of the window.
func (w *windows) mightReachLimit(centre int64) bool {
	if w.open.broken != nil {
		return false
	}
	for i, width := range w.widths {
		start := centre - width/2
		from := w.before(start)
		to := w.before(start + width)
		bins := min(start+width, w.next) - max(start, w.first)
		trusted := to.trusted - from.trusted
		if trusted == 0 || trusted == bins {
			continue
		}
		mean := (to.trustedPercent - from.trustedPercent) / float64(trusted)
		if mean*float64(bins) >= w.settings.Limits[i].Percent*float64(width) {
			return true
		}
	}
	return false
}
