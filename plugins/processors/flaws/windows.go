package flaws

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A flaw continues while the loss is above this share of its limit, so that a loss that hovers at the
	// limit is reported once.
	releaseShare = 0.8
	// A continuous loss is reported as several flaws of this length, or of the longest window's if that is
	// longer.
	maxLossMM = 10_000
	// The shortest window has this many bins, so that a lost frame is seldom a lost bin.
	minWindowBins = 20
	// A bin is seen if it has at least 1/seenBinParts of its samples.
	seenBinParts = 4
)

// binMM returns the length of a bin.
func (s *areaSettings) binMM() float64 {
	shortest := math.Inf(1)
	for _, l := range s.Limits {
		shortest = min(shortest, l.Window)
	}
	return shortest * s.DiameterMM / minWindowBins
}

// windows applies the limits on loss of area to bins of several cells. All windows are centred on the same
// bin, so a loss that exceeds several limits is one flaw. No drift is removed, because slow wear looks just
// like drift.
type windows struct {
	grid       // of bins
	settings   *areaSettings
	report     *report
	unsearched unsearchedJoiner // on the grid of cells
	perBin     int64            // the number of cells in a bin
	widths     []int64          // of each limit's window, in bins
	reach      int64            // the most that a window extends from its centre

	bins        []bin // a ring: bins[n % len] has bin n−1, and the sums up to it
	first, next int64
	filling     bin
	zero        zeroCheck
	open        loss
	early       []loss // losses reported at a halt, which the windows have not passed yet
}

// bin sums up some consecutive cells.
type bin struct {
	sum     float64 // of its usable samples
	samples int64
	clipped bool
	weak    bool
	// The cells [unsearchedFrom, unsearchedTo) were not searched, if it has a reason.
	reason                       findings.Reason
	unsearchedFrom, unsearchedTo int64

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
	w := windows{grid: cells, settings: s, report: r, unsearched: unsearchedJoiner{grid: cells, report: r}}
	w.perBin = int64(cells.cellsIn(s.binMM()))
	w.cellSamples *= w.perBin
	w.cellMM *= float64(w.perBin)
	for _, l := range s.Limits {
		w.widths = append(w.widths, int64(w.cellsIn(l.Window*s.DiameterMM)))
	}
	w.reach = slices.Max(w.widths)/2 + 1
	w.bins = make([]bin, 2*w.reach+2)
	return w
}

// percent returns the loss that a value stands for.
func (w *windows) percent(value float64) float64 {
	return (value*w.Scale + w.Offset - w.settings.Zero) / w.settings.PerPercent
}

// hidingNoise returns the noise of one sample that is high enough to lower a window's average by half of a
// limit, by chance.
func (w *windows) hidingNoise() float64 {
	lowest := math.Inf(1)
	for i, l := range w.settings.Limits {
		limit := math.Abs(l.Percent * w.settings.PerPercent / w.Scale)
		lowest = min(lowest, limit/2/standardErrors*math.Sqrt(float64(w.widths[i]*w.cellSamples)))
	}
	return lowest
}

// sumsBefore returns the sums over the bins before bin n.
func (w *windows) sumsBefore(n int64) binSums {
	n = min(n, w.next)
	if n <= w.first {
		return binSums{}
	}
	return w.bins[n%int64(len(w.bins))].running
}

// push adds the cell with the given number. A weak cell is searched, but can hide a loss.
func (w *windows) push(number int64, c cell, weak bool) {
	b := &w.filling
	if isKnown(c.value) {
		b.sum += c.value * float64(c.samples)
		b.samples += c.samples
		b.clipped = b.clipped || c.clipped
	}

	b.weak = b.weak || weak
	if c.reason != "" {
		if b.reason == "" {
			b.unsearchedFrom = number
		}
		b.reason = c.reason
		b.unsearchedTo = number + 1
	}
	if number+1 == (w.next+1)*w.perBin {
		w.closeBin(w.cellSamples / seenBinParts)
	}
}

// closeBin ends the bin that is being filled, which is seen if it has at least minSamples.
func (w *windows) closeBin(minSamples int64) {
	b := w.filling
	w.filling = bin{}
	b.running = w.sumsBefore(w.next)
	switch {
	case b.samples > 0 && b.samples >= minSamples:
		percent := w.percent(b.sum / float64(b.samples))
		b.running.percent += percent
		b.running.seen++
		if b.reason == "" && !b.weak {
			b.running.trustedPercent += percent
			b.running.trusted++
		}
	case b.samples > 0 && b.reason == "":
		b.reason = findings.BesideHole
		b.unsearchedFrom = w.next * w.perBin
		b.unsearchedTo = b.unsearchedFrom + w.perBin
	}
	if b.clipped {
		b.running.clipped++
	}

	w.next++
	w.bins[w.next%int64(len(w.bins))] = b
	if centre := w.next - w.reach; centre >= w.first {
		w.checkWindows(centre)
	}
}

// restart reports all pending findings, and continues at the cell numbered nextCell.
func (w *windows) restart(nextCell int64) {
	if w.filling != (bin{}) {
		w.closeBin(1)
	}
	for centre := w.firstUnchecked(); centre < w.next; centre++ {
		w.checkWindows(centre)
	}
	w.closeLoss()
	w.unsearched.close()
	w.first = nextCell / w.perBin
	w.next = w.first
	w.early = nil
}

func (w *windows) firstUnchecked() int64 { return max(w.first, w.next-w.reach+1) }

// checkWindows applies the limits to the windows around a bin, and passes on its unsearched cells.
func (w *windows) checkWindows(centre int64) {
	ended := w.extend(&w.open, centre, false)
	if ended {
		w.closeLoss()
	}
	w.checkZero(centre)
	b := w.bins[(centre+1)%int64(len(w.bins))]
	if !b.weak && w.mightReachLimit(centre) {
		b.reason = cmp.Or(b.reason, findings.BesideHole)
		b.unsearchedFrom = centre * w.perBin
		b.unsearchedTo = b.unsearchedFrom + w.perBin
	}
	for cell := b.unsearchedFrom; cell < b.unsearchedTo; cell++ {
		w.unsearched.push(cell, b.reason)
	}
	w.unsearched.push((centre+1)*w.perBin-1, "")
}

// mightReachLimit reports whether a window around a bin stays below its limit, but
// would reach it if the rope that was not searched were like the rest of the window.
func (w *windows) mightReachLimit(centre int64) bool {
	if w.open.exceeded != nil {
		return false
	}
	for i, width := range w.widths {
		start := centre - width/2
		from := w.sumsBefore(start)
		to := w.sumsBefore(start + width)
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
