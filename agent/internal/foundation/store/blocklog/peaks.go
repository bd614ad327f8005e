package blocklog

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Each block is stored with its lowest and highest values in bins of these
// widths, counted from the run's sample 0. With the samples themselves that
// makes three zoom levels, and none of them loses a one-sample peak.
const (
	fineWidth   = 256
	coarseWidth = 4096
)

// samplesPerBin is the size of a bin in a row of peaks: one sample has each channel's lowest word, and one its highest.
const samplesPerBin = 2

// peaks is one block at one zoom level, with each bin that the block touches.
type peaks struct {
	run      string
	width    int64
	first    int64 // the block's first sample
	count    int64 // the block's samples
	sequence int64
	checksum int64
	data     []byte
}

const peaksColumns = "run, width, first, count, sequence, checksum, data"

func (p *peaks) fields() []any {
	return []any{&p.run, &p.width, &p.first, &p.count, &p.sequence, &p.checksum, &p.data}
}

func (p *peaks) sum() int64 {
	return codec.Checksum(p.data, codec.Checksum([]byte(p.run)), p.width, p.first, p.count, p.sequence)
}

// end returns the number after the block's last sample.
func (p *peaks) end() int64 { return p.first + p.count }

func (p *peaks) reaches(s Stretch) bool { return p.first < s.End && p.end() > s.First }

// peaksOf returns a block's fine and coarse peaks. It makes the coarse from the fine.
func peaksOf(b *sdk.Block) [2]peaks {
	fine := peaks{width: fineWidth, first: b.First, count: int64(b.Count())}
	fine.data = Reduce(b.Run.Shape, b.Data, b.First%fineWidth, fineWidth)

	coarse := peaks{width: coarseWidth, first: fine.first, count: fine.count}
	const fineBinsPerCoarse = coarseWidth / fineWidth
	skippedBins := b.First % coarseWidth / fineWidth
	coarse.data = Reduce(b.Run.Shape, fine.data, skippedBins*samplesPerBin, fineBinsPerCoarse*samplesPerBin)
	return [2]peaks{fine, coarse}
}

// readPeaks returns rows of peaks. With an error, it still returns the undamaged rows.
func readPeaks(s *seglog.Segment, where string, args ...any) ([]peaks, error) {
	rows, err := sqlite.Collect(s.DB, (*peaks).fields, "SELECT "+peaksColumns+" FROM peaks WHERE "+where, args...)
	read := len(rows)
	rows = slices.DeleteFunc(rows, func(p peaks) bool { return p.checksum != p.sum() })
	if len(rows) < read {
		return rows, codec.ErrChecksum
	}
	return rows, err
}

// readLevel returns one level's peaks of every block, in order. With an error, it still returns the undamaged rows.
func readLevel(s *seglog.Segment, width int64, want catalog.Entry) ([]peaks, error) {
	rows, err := readPeaks(s, "width = ? ORDER BY sequence", width)
	count := int64(len(rows))
	hasGap := count > 0 && rows[count-1].sequence != count-1
	if err == nil && (count < want.Count || hasGap) {
		err = seglog.ErrMissing
	}
	if !want.Open {
		rows = slices.DeleteFunc(rows, func(p peaks) bool { return p.sequence >= want.Count })
	}
	return rows, err
}

// readIndex lists a segment's blocks, by way of the coarse level, which is small.
func readIndex(s *seglog.Segment, want catalog.Entry) ([]peaks, error) {
	return readLevel(s, coarseWidth, want)
}

// Reduce returns the lowest and highest values in each bin of width samples. The samples begin skip samples into the
// first bin.
func Reduce(shape sdk.Shape, samples []byte, skip, width int64) []byte {
	sampleSize := shape.SampleSize()
	mostBins := len(samples)/sampleSize/int(width) + 2
	out := make([]byte, 0, mostBins*samplesPerBin*sampleSize)
	for len(samples) > 0 {
		bin := samples[:min(len(samples), int(width-skip)*sampleSize)]
		samples = samples[len(bin):]
		skip = 0

		start := len(out)
		out = append(out, make([]byte, samplesPerBin*sampleSize)...)
		for channel := 0; channel < sampleSize; channel += wordBytes {
			low, high := extremes(shape.Encoding, bin[channel:], sampleSize)
			binary.LittleEndian.PutUint16(out[start+channel:], low)
			binary.LittleEndian.PutUint16(out[start+sampleSize+channel:], high)
		}
	}
	return out
}

const (
	signBit         = 0x8000
	float16Infinity = 0x7C00
	float16NaN      = 0x7E00
)

// extremes returns the lowest and highest of the words that lie stride bytes apart.
func extremes(encoding sdk.Encoding, data []byte, stride int) (low, high uint16) {
	if encoding == sdk.Float16 {
		return floatExtremes(data, stride)
	}
	var flip uint32 // A word XOR this sorts as an unsigned number.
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

// floatExtremes returns a NaN only if there is nothing else.
func floatExtremes(data []byte, stride int) (low, high uint16) {
	// A word XOR the entry for its sign sorts as an unsigned number.
	flip := [2]uint16{signBit, math.MaxUint16}
	lowest := int64(math.MaxInt64)
	highest := int64(-1)
	for at := 0; at < len(data); at += stride {
		word := binary.LittleEndian.Uint16(data[at:])
		if word&^signBit > float16Infinity { // It is a NaN.
			continue
		}
		// The key has the order above the word, so that the word comes back with it.
		key := int64(word^flip[word>>15])<<16 | int64(word)
		lowest = min(lowest, key)
		highest = max(highest, key)
	}
	if highest < 0 {
		return float16NaN, float16NaN
	}
	return uint16(lowest), uint16(highest)
}
