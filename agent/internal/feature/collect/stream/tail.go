package stream

import (
	"math"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// tailBuckets is how much of a run a tail keeps.
	tailBuckets = 2400
	// bucketLength is in the axis's unit.
	bucketLength = 5
	// mostPerBlock bounds the work for a stream whose samples are far apart.
	mostPerBlock = 200
)

// Tail is the end of a stream's latest run, reduced for drawing, as it arrives and
// before it is stored. Watchers take what is there when they ask, so none can hold up the stream.
type Tail struct {
	mu      sync.Mutex
	run     *sdk.Run // with only its shape
	open    bool
	extent  int64
	buckets []store.Bucket // only appended to, so watchers can share them
	dropped int            // from before those
	changed chan struct{}  // nil while nobody waits
}

// Mark is how far a watcher has come. The zero Mark has seen nothing.
type Mark struct {
	run     *sdk.Run
	buckets int
}

// Update is what has come since a mark.
type Update struct {
	// Shape is set when the watcher must begin afresh: there is a new run, or it has fallen behind.
	Shape *sdk.Shape
	Open  bool
	// Buckets are in order. One with nothing stored is a hole.
	Buckets []store.Bucket
	Mark    Mark
	// Changed is closed when there is more.
	Changed <-chan struct{}
}

// Since returns what has come since a mark.
func (t *Tail) Since(m Mark) Update {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	u := Update{Open: t.open, Mark: Mark{t.run, t.dropped + len(t.buckets)}, Changed: t.changed}
	if m.run == t.run && m.buckets >= t.dropped {
		u.Buckets = t.buckets[m.buckets-t.dropped:]
	} else {
		u.Shape = &t.run.Shape
		u.Buckets = t.buckets
	}
	return u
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
		none := slices.Repeat([]float64{math.NaN()}, len(t.run.Channels))
		t.buckets = append(t.buckets, store.Bucket{
			Stretch: store.Stretch{First: t.extent, End: t.extent + item.Hole.Samples},
			Min:     none,
			Max:     none,
		})
		t.extent += item.Hole.Samples
	case item.End != nil:
		t.open = false
	default:
		return
	}
	if extra := len(t.buckets) - tailBuckets; extra > 0 {
		t.buckets = t.buckets[extra:]
		t.dropped = t.dropped + extra
	}
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *Tail) addSamples(data []byte) {
	count := int64(len(data) / t.run.SampleSize())
	channels := len(t.run.Channels)
	width := max(1, count/mostPerBlock, int64(min(sdk.MaxBlockSamples, bucketLength/math.Abs(t.run.Axis.Step))))
	peaks := &sdk.Block{Run: t.run, Data: store.Reduce(t.run.Shape, data, 0, width)}
	n := peaks.Count() / 2
	end := t.extent + count
	extremes := make([]float64, 2*n*channels)
	var values []float64
	for c := range channels {
		values = peaks.Values(c, values[:0])
		for i := range n { // a negative scale exchanges the two
			extremes[2*i*channels+c], extremes[(2*i+1)*channels+c] = min(values[2*i], values[2*i+1]), max(values[2*i], values[2*i+1])
		}
	}
	for own := range slices.Chunk(extremes, 2*channels) {
		s := store.Stretch{First: t.extent, End: min(t.extent+width, end)}
		t.buckets = append(t.buckets, store.Bucket{
			Stretch: s,
			Stored:  s.End - s.First,
			Min:     own[:channels],
			Max:     own[channels:],
		})
		t.extent = s.End
	}
}
