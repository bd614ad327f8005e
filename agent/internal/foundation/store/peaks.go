package store

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Each block is stored with its lowest and highest values in bins of these
// widths, counted from the run's sample 0. With the samples themselves that
// makes three zoom levels, and none of them loses a one-sample peak.
const (
	fine   = 256
	coarse = 4096
)

// peaks is one block at one zoom level. For each bin that the block touches,
// data has two samples: each channel's lowest word, and then its highest.
type peaks struct {
	run                                     string
	width, first, count, sequence, checksum int64
	data                                    []byte
}

const peaksColumns = "run, width, first, count, sequence, checksum, data"

func (p *peaks) fields() []any {
	return []any{&p.run, &p.width, &p.first, &p.count, &p.sequence, &p.checksum, &p.data}
}

func (p *peaks) sum() int64 {
	return checksum(p.data, checksum([]byte(p.run)), p.width, p.first, p.count, p.sequence)
}

func (p *peaks) reaches(s Stretch) bool { return p.first < s.End && p.first+p.count > s.First }

func peaksOf(b *sdk.Block) [2]peaks {
	finer := peaks{
		width: fine,
		first: b.First,
		count: int64(b.Count()),
		data:  Reduce(b.Run.Shape, b.Data, b.First%fine, fine),
	}
	const pairs = 2 * coarse / fine // the fine level's samples in one coarse bin
	coarser := finer
	coarser.width, coarser.data = coarse, Reduce(b.Run.Shape, finer.data, b.First%coarse/fine*2, pairs)
	return [2]peaks{finer, coarser}
}

// peaks returns rows of peaks. With an error, it returns those that are whole.
func (s *segment) peaks(where string, args ...any) ([]peaks, error) {
	rows, err := sqlite.Collect(s.db, (*peaks).fields, "SELECT "+peaksColumns+" FROM peaks WHERE "+where, args...)
	n := len(rows)
	rows = slices.DeleteFunc(rows, func(p peaks) bool { return p.checksum != p.sum() })
	if len(rows) < n {
		err = errChecksum
	}
	return rows, err
}

// level returns a level's peaks of every block, in order. With an error, it returns those that are whole.
func (s *segment) level(width int64, want entry) ([]peaks, error) {
	rows, err := s.peaks("width = ? ORDER BY sequence", width)
	if n := int64(len(rows)); err == nil && (n < want.Count || n > 0 && rows[n-1].sequence != n-1) {
		err = errMissing
	}
	if !want.Open {
		rows = slices.DeleteFunc(rows, func(p peaks) bool { return p.sequence >= want.Count })
	}
	return rows, err
}

// index lists the blocks: the coarse level is small.
func (s *segment) index(want entry) ([]peaks, error) { return s.level(coarse, want) }

// endsBefore reports whether the segment is complete, and its last block is of the run and lies before a sample.
func (s *segment) endsBefore(run string, sample int64, want entry) bool {
	if want.Open {
		return false
	}
	last, _ := s.peaks("width = ? AND sequence = ?", coarse, want.Count-1) // the index would meet the same error
	return len(last) == 1 && last[0].run == run && last[0].first+last[0].count <= sample
}

// Reduce returns the peaks of bins of samples. The first bin lacks skip of them.
func Reduce(shape sdk.Shape, data []byte, skip, width int64) (out []byte) {
	size := shape.SampleSize()
	for len(data) > 0 {
		bin := data[:min(len(data), int(width-skip)*size)]
		data = data[len(bin):]
		skip = 0
		out = append(out, make([]byte, 2*size)...)
		for at := 0; at < size; at += 2 {
			low, high := extremes(shape.Encoding, bin[at:], size)
			binary.LittleEndian.PutUint16(out[len(out)-2*size+at:], low)
			binary.LittleEndian.PutUint16(out[len(out)-size+at:], high)
		}
	}
	return out
}

// extremes returns the lowest and highest of every stride-th word. A NaN comes
// back only if there is nothing else.
func extremes(encoding sdk.Encoding, data []byte, stride int) (low, high uint16) {
	if encoding == sdk.Float16 {
		return floatExtremes(data, stride)
	}
	var flip uint32 // a word XOR this sorts as an unsigned number
	if encoding == sdk.Int16 {
		flip = signBit
	}
	lowest := uint32(math.MaxUint16)
	highest := uint32(0)
	for at := 0; at < len(data)-1; at += stride {
		key := (uint32(data[at]) | uint32(data[at+1])<<8) ^ flip
		lowest = min(lowest, key)
		highest = max(highest, key)
	}
	return uint16(lowest ^ flip), uint16(highest ^ flip)
}

const signBit = 0x8000

func floatExtremes(data []byte, stride int) (low, high uint16) {
	const infinity, nan = 0x7C00, 0x7E00
	flip := [2]uint16{signBit, 0xFFFF}
	// The order goes above the word, so that the word comes back with it.
	lowest := int64(math.MaxInt64)
	highest := int64(-1)
	for at := 0; at < len(data); at += stride {
		if word := binary.LittleEndian.Uint16(data[at:]); word&^signBit <= infinity {
			key := int64(word^flip[word>>15])<<16 | int64(word)
			lowest = min(lowest, key)
			highest = max(highest, key)
		}
	}
	if highest < 0 {
		return nan, nan
	}
	return uint16(lowest), uint16(highest)
}

// Bucket is a stretch of a run, as one column of a drawing.
type Bucket struct {
	Stretch
	// Stored counts its samples that the store holds. With none, it has no values.
	Stored int64
	// Min and Max are by channel, and NaN where no sample was a number.
	Min, Max []float64
}

// Envelope divides a stretch of a run into at most so many buckets, with the
// lowest and highest value in each. The first and last can reach a little
// beyond the stretch. It reads what has been synced, so it also follows a live run.
func (r *Reader) Envelope(run *Run, want Stretch, most int) ([]Bucket, error) {
	e := newEnvelope(want, int64(most), len(run.Channels))
	if len(e.buckets) == 0 {
		return nil, nil
	}
	want = Stretch{e.buckets[0].First, e.buckets[len(e.buckets)-1].End}
	if e.level == 1 {
		return e.buckets, r.Samples(run, want, func(b *sdk.Block) error {
			e.add(b, b.First, b.End(), 1)
			return nil
		})
	}
	return e.buckets, r.eachSegment(run, want, func(n name, index []peaks) error {
		rows := index
		if e.level != coarse {
			if err := r.inSegment(n, func(s *segment, _ entry) (err error) {
				rows, err = s.peaks("width = ? AND sequence BETWEEN ? AND ? AND run = ?", e.level, index[0].sequence, index[len(index)-1].sequence, index[0].run)
				if err == nil && len(rows) < len(index) {
					err = errMissing
				}
				return err
			}); err != nil {
				return err
			}
		}
		for _, p := range rows {
			e.add(&sdk.Block{Run: run.Run, Data: p.data}, p.first, p.first+p.count, 2)
		}
		return nil
	})
}

type envelope struct {
	level, width int64 // a bucket's width is a whole number of the level's bins
	buckets      []Bucket
	values       []float64
}

func newEnvelope(want Stretch, most int64, channels int) *envelope {
	e := &envelope{level: 1}
	if want.End <= want.First {
		return e
	}
	for _, level := range []int64{fine, coarse} {
		if (want.End-want.First)/most >= level {
			e.level = level
		}
	}
	first := want.First - want.First%e.level
	bins := (want.End - first + e.level - 1) / e.level
	e.width = (bins + most - 1) / most * e.level
	for end := first + bins*e.level; first < end; first += e.width {
		values := slices.Repeat([]float64{math.NaN()}, 2*channels)
		e.buckets = append(e.buckets, Bucket{
			Stretch: Stretch{first, min(first+e.width, end)},
			Min:     values[:channels],
			Max:     values[channels:],
		})
	}
	return e
}

// add takes the samples [first, end), of which b has perBin for each bin.
func (e *envelope) add(b *sdk.Block, first, end int64, perBin int) {
	limit := e.buckets[len(e.buckets)-1].End
	from := first - first%e.level
	skipped := max(0, e.buckets[0].First-from) / e.level
	from += skipped * e.level
	firstBucket := (from - e.buckets[0].First) / e.width
	for channel := range b.Run.Channels {
		e.values = b.Values(channel, e.values[:0])
		for i, bin, at := int(skipped)*perBin, from, firstBucket; i+perBin <= len(e.values) && bin < limit; i, bin = i+perBin, bin+e.level {
			if bin >= e.buckets[at].End {
				at++
			}
			bucket := &e.buckets[at]
			if channel == 0 {
				bucket.Stored += min(end, bin+e.level) - max(first, bin)
			}
			for _, v := range e.values[i : i+perBin] {
				if low := &bucket.Min[channel]; v < *low || math.IsNaN(*low) {
					*low = v
				}
				if high := &bucket.Max[channel]; v > *high || math.IsNaN(*high) {
					*high = v
				}
			}
		}
	}
}
