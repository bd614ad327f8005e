package flaws

const (
	// A rope cannot gain area. Where it seems to, by this share of a limit, the channel's zero is off.
	offZeroShare = 2.0 / 3
	// The zero is shown to be right where onZeroMM of rope read within onZeroShare of every limit.
	onZeroMM    = 1000
	onZeroShare = 1.0 / 3
)

// zeroCheck finds the rope on which the loss-of-area channel's zero is off. If the zero is off, a real loss
// can cancel the error and read as about zero. So each range extends on both sides to where the zero is shown
// to be right.
type zeroCheck struct {
	ranges []cellRange
	open   bool  // the last range has not ended yet
	right  int64 // the cell after the last at which the zero was shown to be right
	steady int64 // how many cells in a row have read about zero
}

// checkZero checks the windows around a bin.
func (w *windows) checkZero(centre int64) {
	gains := false
	nearZero := true
	for i, width := range w.widths {
		start := centre - width/2
		from := w.sumsBefore(start)
		to := w.sumsBefore(start + width)
		bins := min(start+width, w.next) - max(start, w.first)
		share := (to.percent - from.percent) / float64(bins) / w.settings.Limits[i].Percent
		gains = gains || share <= -offZeroShare
		nearZero = nearZero && to.seen > from.seen && max(share, -share) <= onZeroShare
	}

	z := &w.zero
	end := (centre + 1) * w.perBin
	if nearZero {
		z.steady += w.perBin
	} else {
		z.steady = 0
	}
	if gains && !z.open {
		z.ranges = append(z.ranges, cellRange{from: z.right})
		z.open = true
	}
	if z.open {
		z.ranges[len(z.ranges)-1].to = end
	}
	if float64(z.steady)*w.unsearched.cellMM < onZeroMM {
		return
	}
	if z.open {
		z.ranges[len(z.ranges)-1].to = end - z.steady
		z.open = false
	}
	z.right = end
}
