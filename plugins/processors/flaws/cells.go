package flaws

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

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

// cells returns how many cells make a length, and at least 1.
func (g grid) cells(mm float64) int { return max(1, int(math.Round(mm/g.mm))) }

// sample returns the sample at a cell's middle, or between the middles of two.
func (g grid) sample(cell float64) int64 { return int64((cell + 0.5) * float64(g.samples)) }

// place returns a stretch of this channel, by the cell at its centre.
func (g grid) place(centre, widthMM float64) findings.Place {
	sample := g.sample(centre)
	return findings.Place{Channel: g.Name, Sample: sample, Position: g.run.Axis.Position(sample), Width: widthMM}
}

// span returns the stretch of the cells [from, to).
func (g grid) span(from, to int64) findings.Place {
	return g.place(float64(from+to-1)/2, float64(to-from)*g.mm)
}

// cell is the mean of some consecutive samples, before scaling.
type cell struct {
	value   float64         // NaN if too few samples were usable
	samples int64           // how many were
	clipped bool            // one is at an end of the converter's range
	reason  findings.Reason // why its samples were not usable, unless it is a hole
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
}

type total struct {
	sum     float64
	samples int64 // the usable ones
	stored  int64
	faulty  bool
	clipped bool
}

func newTrack(g grid, share float64, f finder) *track {
	return &track{grid: g, finder: f, needed: int64(math.Ceil(share * float64(g.samples)))}
}

// add takes whole samples, from the one numbered first.
func (t *track) add(first int64, data []byte, usable bool) {
	size := t.run.SampleSize()
	for len(data) > 0 {
		t.advance(first)
		count := int(min((t.at+1)*t.samples-first, int64(len(data)/size)))
		if t.open.stored += int64(count); usable {
			t.open.add(data[2*t.channel:count*size], size, t.run.Encoding)
		} else {
			t.open.faulty = true
		}
		first, data = first+int64(count), data[count*size:]
	}
}

// add sums every size'th byte pair. It is the only code that runs for each sample.
func (s *total) add(data []byte, size int, encoding sdk.Encoding) {
	if encoding == sdk.Float16 {
		for at := 0; at < len(data); at += size {
			if v := float16.Frombits(binary.LittleEndian.Uint16(data[at:])); v.IsFinite() {
				s.sum += float64(v.Float32())
				s.samples++
			}
		}
		return
	}
	// With its sign bit flipped, an int16 is a uint16 that is 32768 too high.
	var flip uint16
	if encoding == sdk.Int16 {
		flip = 0x8000
	}
	var sum, count int64
	for at := 0; at < len(data); at += size {
		word := binary.LittleEndian.Uint16(data[at:]) ^ flip
		if word == 0 || word == math.MaxUint16 {
			s.clipped = true
		}
		sum += int64(word)
		count++
	}
	s.sum += float64(sum - count*int64(flip))
	s.samples += count
}

// advance hands on every cell that ends before a sample.
func (t *track) advance(sample int64) {
	for to := sample / t.samples; t.at < to; t.at++ {
		if t.open.stored == 0 && to-t.at > longHoleCells {
			t.finder.restart(to)
			t.at, t.old = to, total{}
			return
		}
		c := cell{value: math.NaN()}
		if t.open.faulty {
			c.reason = findings.SensorFault
		} else if t.open.stored >= t.needed {
			c.reason = findings.NotANumber
		}
		if t.open.samples >= t.needed {
			c = cell{t.open.sum / float64(t.open.samples), t.open.samples, t.open.clipped, ""}
		}
		t.finder.push(c)
		t.old, t.open = t.open, total{}
	}
}

// finish ends the run before a sample. The last cell is seldom full, so it
// borrows the samples of the one before.
func (t *track) finish(end int64) {
	t.advance(end)
	if pooled := t.open.samples + t.old.samples; t.open.samples > 0 && pooled >= t.needed {
		t.finder.push(cell{(t.open.sum + t.old.sum) / float64(pooled), t.open.samples, t.open.clipped, ""})
	}
	t.finder.restart(t.at + 1)
}
