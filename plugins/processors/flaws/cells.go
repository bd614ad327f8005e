package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// grid lays cells of equal length over one channel of a run.
type grid struct {
	sdk.Channel
	run     *sdk.Run
	channel int
	samples int64   // in a cell
	mm      float64 // the length of a cell
}

func newGrid(run *sdk.Run, channel int, aboutMM float64) grid {
	step := math.Abs(run.Axis.Step)
	samples := max(1, math.Round(aboutMM/step))
	return grid{run.Channels[channel], run, channel, int64(samples), samples * step}
}

// count returns how many cells make a length, and at least 1.
func (g grid) count(mm float64) int { return max(1, int(math.Round(mm/g.mm))) }

// sample returns the sample at a cell's middle, or between the middles of two.
func (g grid) sample(cell float64) int64 { return int64((cell + 0.5) * float64(g.samples)) }

// place returns a stretch of this channel, by the cell at its centre.
func (g grid) place(centre, widthMM float64) findings.Place {
	sample := g.sample(centre)
	return findings.Place{Channel: g.Name, Sample: sample, Position: g.run.Axis.Position(sample), Width: widthMM}
}

// stretch returns the place of the cells [from, to).
func (g grid) stretch(from, to int64) findings.Place {
	return g.place(float64(from+to-1)/2, float64(to-from)*g.mm)
}

// quantum returns the converter's smallest step, which for float16 grows with the value.
func (g grid) quantum(x []float64) float64 {
	if g.run.Encoding == sdk.Float16 {
		return max(highest(x)/1024, 0x1p-24)
	}
	return 1
}

// cell sums up some consecutive samples, before scaling.
type cell struct {
	value   float64 // their mean; NaN if too few were usable
	noise   float64 // the standard deviation of one sample's noise; NaN if unknown
	samples int64   // how many were usable
	clipped bool    // one is at an end of the converter's range
	flat    bool    // each equals the sample before it
	// reason says why it has no value. It is empty if the cell lies wholly in a hole.
	reason findings.Reason
}

// finder looks for one kind of flaw in a channel's cells.
type finder interface {
	push(cell)
	// restart reports all that is pending. The next cell has this number.
	restart(next int64)
	// analyzed counts the samples that were searched.
	analyzed() int64
}

// A hole this long is jumped over, so that its length costs no time. No finder looks so far.
const longHoleCells = 1 << 15

// track averages a channel's samples into cells for a finder.
type track struct {
	grid
	finder finder
	needed int64 // the fewest samples that make a cell

	at        int64 // the cell being filled
	open, old total // its samples, and those of the cell before
	trail     trail
	next      int64 // the sample that continues the trail
}

func newTrack(g grid, share float64, f finder) *track {
	return &track{grid: g, finder: f, needed: max(1, int64(math.Ceil(share*float64(g.samples))))}
}

// add takes whole samples, from the one numbered first.
func (t *track) add(first int64, data []byte, usable bool) {
	if first != t.next || !usable {
		t.trail = trail{}
	}
	size := t.run.SampleSize()
	t.next = first + int64(len(data)/size)
	t.advance(first)
	for first < t.next {
		count := int(min((t.at+1)*t.samples, t.next) - first)
		t.open.stored += int64(count)
		if usable {
			t.open.add(data[2*t.channel:count*size], size, t.run.Encoding, &t.trail)
		} else {
			t.open.faulty = true
		}
		first += int64(count)
		data = data[count*size:]
		if first == (t.at+1)*t.samples {
			t.closeCell()
		}
	}
}

// advance hands on every cell that ends before a sample.
func (t *track) advance(sample int64) {
	for to := sample / t.samples; t.at < to; {
		if t.open.stored == 0 && to-t.at > longHoleCells {
			t.finder.restart(to)
			t.at = to
			t.old = total{}
			return
		}
		t.closeCell()
	}
}

func (t *track) closeCell() {
	t.finder.push(t.open.cell(t.needed))
	t.old = t.open
	t.open = total{}
	t.at++
}

// finish ends the run before a sample. The last cell is seldom full, so it
// borrows the samples of the one before.
func (t *track) finish(end int64) {
	t.advance(end)
	if t.open.stored > 0 {
		pooled := t.open
		if pooled.samples > 0 {
			pooled.sum += t.old.sum
			pooled.samples += t.old.samples
		}
		last := pooled.cell(t.needed)
		last.samples = min(last.samples, t.open.samples)
		t.finder.push(last)
	}
	t.finder.restart(t.at + 1)
}
