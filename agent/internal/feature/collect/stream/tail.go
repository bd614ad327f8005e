package stream

import (
	"math"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxTailBuckets is how much of a run a tail keeps.
	maxTailBuckets = 2400
	// bucketLength is in the axis's unit.
	bucketLength = 5
	// maxBucketsPerBlock bounds the work for a stream whose samples are far apart.
	maxBucketsPerBlock = 200
)

// Tail is the end of a stream's latest run, reduced for drawing, as it arrives and
// before it is stored. Watchers take what is there when they ask, so none can hold up the stream.
type Tail struct {
	mu      sync.Mutex
	run     *sdk.Run // with only its shape
	open    bool
	extent  int64
	buckets []store.Bucket // only appended to, so watchers can share them
	dropped int            // how many buckets came before those
	changed chan struct{}  // nil while nobody waits
}

// Cursor is how far a watcher has come. The zero Cursor has seen nothing.
type Cursor struct {
	run     *sdk.Run
	buckets int
}

// Update is what has come since a cursor.
type Update struct {
	// Shape is set when the watcher must begin afresh: there is a new run, or it has fallen behind.
	Shape *sdk.Shape
	Open  bool
	// Buckets are in order. One with nothing stored is a hole.
	Buckets []store.Bucket
	Cursor  Cursor
	// Changed is closed when there is more.
	Changed <-chan struct{}
}

// Since returns what has come since a cursor.
func (t *Tail) Since(cursor Cursor) Update {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	update := Update{Open: t.open, Cursor: Cursor{run: t.run, buckets: t.dropped + len(t.buckets)}, Changed: t.changed}
	if cursor.run == t.run && cursor.buckets >= t.dropped {
		update.Buckets = t.buckets[cursor.buckets-t.dropped:]
	} else {
		update.Shape = &t.run.Shape
		update.Buckets = t.buckets
	}
	return update
}

func (t *Tail) add(item host.StreamItem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case item.Begin != nil:
		t.run = &sdk.Run{Shape: *item.Begin}
		t.open = true
		t.extent = 0
		t.buckets = nil
		t.dropped = 0
	case !t.open:
		return
	case item.Samples != nil:
		t.addSamples(item.Samples.Data)
	case item.Hole != nil:
		t.addHole(item.Hole.Samples)
	case item.End != nil:
		t.open = false
	default:
		return
	}

	if extra := len(t.buckets) - maxTailBuckets; extra > 0 {
		t.buckets = t.buckets[extra:]
		t.dropped += extra
	}
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

// addSamples reduces a block's samples to buckets, each with the lowest and highest value of every channel.
func (t *Tail) addSamples(data []byte) {
	count := int64(len(data) / t.run.SampleSize())
	channels := len(t.run.Channels)
	samplesPerLength := int64(min(sdk.MaxBlockSamples, bucketLength/math.Abs(t.run.Axis.Step)))
	width := max(1, count/maxBucketsPerBlock, samplesPerLength)

	// The reduced block has two samples for each bucket, with its extremes.
	peaks := &sdk.Block{Run: t.run, Data: blocklog.Reduce(t.run.Shape, data, 0, width)}
	buckets := peaks.Count() / 2
	extremes := make([]float64, 2*buckets*channels)
	var values []float64
	for channel := range channels {
		values = peaks.Values(channel, values[:0])
		for i := range buckets {
			// A negative scale swaps the minimum and the maximum.
			extremes[2*i*channels+channel] = min(values[2*i], values[2*i+1])
			extremes[(2*i+1)*channels+channel] = max(values[2*i], values[2*i+1])
		}
	}

	end := t.extent + count
	for bucket := range slices.Chunk(extremes, 2*channels) {
		samples := store.Stretch{First: t.extent, End: min(t.extent+width, end)}
		t.buckets = append(t.buckets, store.Bucket{
			Stretch: samples,
			Stored:  samples.End - samples.First,
			Min:     bucket[:channels],
			Max:     bucket[channels:],
		})
		t.extent = samples.End
	}
}

// addHole adds one bucket with no values.
func (t *Tail) addHole(samples int64) {
	none := slices.Repeat([]float64{math.NaN()}, len(t.run.Channels))
	t.buckets = append(t.buckets, store.Bucket{
		Stretch: store.Stretch{First: t.extent, End: t.extent + samples},
		Min:     none,
		Max:     none,
	})
	t.extent += samples
}
