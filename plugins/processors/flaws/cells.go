package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// grid divides one channel of a run into cells of equal length.
type grid struct {
	sdk.Channel
	run          *sdk.Run
	channelIndex int
	cellSamples  int64   // the number of samples in a cell
	cellMM       float64 // the length of a cell
}

func newGrid(run *sdk.Run, channel int, targetMM float64) grid {
	step := math.Abs(run.Axis.Step)
	samples := max(1, math.Round(targetMM/step))
	return grid{
		Channel:      run.Channels[channel],
		run:          run,
		channelIndex: channel,
		cellSamples:  int64(samples),
		cellMM:       samples * step,
	}
}

// cellsIn returns how many cells make a length, and at least 1.
func (g grid) cellsIn(mm float64) int { return max(1, int(math.Round(mm/g.cellMM))) }

// sample returns the number of the sample at a cell's middle. A fractional cell lies between two middles.
func (g grid) sample(cell float64) int64 { return int64((cell + 0.5) * float64(g.cellSamples)) }

// place returns the location of a finding on this channel, given the cell at its centre and its width.
func (g grid) place(centre, widthMM float64) findings.Place {
	sample := g.sample(centre)
	return findings.Place{Channel: g.Name, Sample: sample, Position: g.run.Axis.Position(sample), Width: widthMM}
}

// stretch returns the place of the cells [from, to).
func (g grid) stretch(from, to int64) findings.Place {
	return g.place(float64(from+to-1)/2, float64(to-from)*g.cellMM)
}

// quantum returns the converter's smallest step, which for float16 grows with the value.
func (g grid) quantum(x []float64) float64 {
	if g.run.Encoding == sdk.Float16 {
		const (
			stepsPerValue = 1024 // a float16 has ten bits of mantissa
			smallestStep  = 0x1p-24
		)
		return max(maxMagnitude(x)/stepsPerValue, smallestStep)
	}
	return 1
}

// cell summarizes some consecutive samples, before scaling.
type cell struct {
	value   float64 // their mean; NaN if too few were usable
	noise   float64 // the standard deviation of one sample's noise; NaN if unknown
	samples int64   // how many were usable
	clipped bool    // a sample is at an end of the converter's range
	flat    bool    // every sample equals the sample before it
	// reason says why the cell has no value. It is empty if the cell lies wholly in a hole.
	reason findings.Reason
}

// finder looks for one kind of flaw in a channel's cells.
type finder interface {
	push(cell)
	// restart reports all pending findings, and continues at the cell numbered next.
	restart(next int64)
}

const (
	// A hole of more cells than this is skipped in one jump, so that its length costs no time. No finder looks
	// at cells that are so far apart.
	longHoleCells = 1 << 15
	// bytesPerValue is the size of one channel in a sample.
	bytesPerValue = 2
)

// cellBuilder averages a channel's samples into cells for a finder.
type cellBuilder struct {
	grid
	finder     finder
	minSamples int64 // the fewest samples that make a cell

	cellNumber     int64    // the cell being filled
	open, previous cellSums // the samples of that cell, and of the cell before it
	trail          trail
	next           int64 // the sample that continues the trail
}

// newCellBuilder returns a builder whose cells have a value only if the given share of their samples is
// usable.
func newCellBuilder(g grid, share float64, f finder) *cellBuilder {
	return &cellBuilder{grid: g, finder: f, minSamples: max(1, int64(math.Ceil(share*float64(g.cellSamples))))}
}

// add adds the whole samples in data, of which the first has the number first.
func (b *cellBuilder) add(first int64, data []byte, usable bool) {
	if first != b.next || !usable {
		b.trail = trail{}
	}
	size := b.run.SampleSize()
	b.next = first + int64(len(data)/size)
	b.advance(first)
	for first < b.next {
		count := int(min((b.cellNumber+1)*b.cellSamples, b.next) - first)
		b.open.stored += int64(count)
		if usable {
			b.open.add(data[bytesPerValue*b.channelIndex:count*size], size, b.run.Encoding, &b.trail)
		} else {
			b.open.faulty = true
		}
		first += int64(count)
		data = data[count*size:]
		if first == (b.cellNumber+1)*b.cellSamples {
			b.closeCell()
		}
	}
}

// advance passes every cell that ends before the given sample to the finder.
func (b *cellBuilder) advance(sample int64) {
	to := sample / b.cellSamples
	for b.cellNumber < to {
		if b.open.stored == 0 && to-b.cellNumber > longHoleCells {
			b.finder.restart(to)
			b.cellNumber = to
			b.previous = cellSums{}
			return
		}
		b.closeCell()
	}
}

func (b *cellBuilder) closeCell() {
	b.finder.push(b.open.cell(b.minSamples))
	b.previous = b.open
	b.open = cellSums{}
	b.cellNumber++
}

// finish ends the run before the sample numbered end. The last cell is seldom full, so it is averaged together
// with the samples of the cell before it.
func (b *cellBuilder) finish(end int64) {
	b.advance(end)
	if b.open.stored > 0 {
		pooled := b.open
		if pooled.samples > 0 {
			pooled.sum += b.previous.sum
			pooled.samples += b.previous.samples
		}
		last := pooled.cell(b.minSamples)
		last.samples = min(last.samples, b.open.samples)
		b.finder.push(last)
	}
	b.finder.restart(b.cellNumber + 1)
}
