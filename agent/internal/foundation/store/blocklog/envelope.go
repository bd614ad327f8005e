package blocklog

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Bucket is a stretch of a run, as one column of a drawing.
type Bucket struct {
	Stretch
	// Stored counts its samples that the store holds. With none, it has no values.
	Stored int64
	// Min and Max are by channel, and NaN where no sample was a number.
	Min, Max []float64
}

// Envelope divides a stretch of a run into at most maxBuckets, with the lowest and highest value in each. The first
// and last can reach a little beyond the stretch. It reads what has been synced, so it also follows a live run.
func (r *Reader) Envelope(run *eventlog.Run, within Stretch, maxBuckets int) ([]Bucket, error) {
	if within.End <= within.First {
		return nil, nil
	}
	e := newEnvelope(within, int64(maxBuckets), len(run.Channels))
	covered := Stretch{First: e.buckets[0].First, End: e.buckets[len(e.buckets)-1].End}

	if e.binWidth == 1 {
		err := r.Samples(run, covered, func(b *sdk.Block) error {
			e.add(b, Stretch{First: b.First, End: b.End()}, 1)
			return nil
		})
		return e.buckets, err
	}
	err := r.eachIndex(run, covered, func(segment int64, index []peaks) error {
		rows, err := r.peaksAt(e.binWidth, segment, index)
		if err != nil {
			return err
		}
		for _, row := range rows {
			e.add(&sdk.Block{Run: run.Run, Data: row.data}, Stretch{First: row.first, End: row.end()}, samplesPerBin)
		}
		return nil
	})
	return e.buckets, err
}

// peaksAt returns one level's peaks of the blocks in an index.
func (r *Reader) peaksAt(width, segment int64, index []peaks) ([]peaks, error) {
	if width == coarseWidth {
		return index, nil
	}
	first := index[0]
	last := index[len(index)-1]
	var rows []peaks
	err := r.files.ReadSegment(segmentName(segment), func(s *seglog.Segment, _ catalog.Entry) (err error) {
		const where = "width = ? AND sequence BETWEEN ? AND ? AND run = ?"
		rows, err = readPeaks(s, where, width, first.sequence, last.sequence, first.run)
		if err == nil && len(rows) < len(index) {
			return seglog.ErrMissing
		}
		return err
	})
	return rows, err
}

// envelope fills buckets from the bins of one zoom level.
type envelope struct {
	binWidth    int64 // 1 for the samples themselves
	bucketWidth int64 // a whole number of bins
	buckets     []Bucket
	values      []float64 // a buffer that is reused between blocks
}

// newEnvelope chooses the coarsest level that is fine enough. The stretch must not be empty.
func newEnvelope(within Stretch, maxBuckets int64, channels int) *envelope {
	e := &envelope{binWidth: 1}
	for _, width := range []int64{fineWidth, coarseWidth} {
		if (within.End-within.First)/maxBuckets >= width {
			e.binWidth = width
		}
	}
	start := within.First - within.First%e.binWidth
	bins := divideUp(within.End-start, e.binWidth)
	end := start + bins*e.binWidth
	e.bucketWidth = divideUp(bins, maxBuckets) * e.binWidth

	for first := start; first < end; first += e.bucketWidth {
		values := slices.Repeat([]float64{math.NaN()}, 2*channels)
		e.buckets = append(e.buckets, Bucket{
			Stretch: Stretch{First: first, End: min(first+e.bucketWidth, end)},
			Min:     values[:channels],
			Max:     values[channels:],
		})
	}
	return e
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// add merges a stretch of samples into the buckets. b holds valuesPerBin values for each bin of that stretch.
func (e *envelope) add(b *sdk.Block, samples Stretch, valuesPerBin int) {
	start := e.buckets[0].First
	end := e.buckets[len(e.buckets)-1].End
	firstBin := samples.First - samples.First%e.binWidth
	skippedBins := max(0, start-firstBin) / e.binWidth
	firstBin += skippedBins * e.binWidth
	firstBucket := (firstBin - start) / e.bucketWidth

	for channel := range b.Run.Channels {
		e.values = b.Values(channel, e.values[:0])
		bin := firstBin // as the number of its first sample
		bucketIndex := firstBucket
		for i := int(skippedBins) * valuesPerBin; i+valuesPerBin <= len(e.values) && bin < end; i += valuesPerBin {
			if bin >= e.buckets[bucketIndex].End {
				bucketIndex++
			}
			bucket := &e.buckets[bucketIndex]
			if channel == 0 {
				bucket.Stored += min(samples.End, bin+e.binWidth) - max(samples.First, bin)
			}
			for _, value := range e.values[i : i+valuesPerBin] {
				bucket.include(channel, value)
			}
			bin += e.binWidth
		}
	}
}

func (b *Bucket) include(channel int, value float64) {
	if low := &b.Min[channel]; value < *low || math.IsNaN(*low) {
		*low = value
	}
	if high := &b.Max[channel]; value > *high || math.IsNaN(*high) {
		*high = value
	}
}
