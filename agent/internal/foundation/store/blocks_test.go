package store

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestBlocksComeBackWholeAndNoZoomLevelLosesAPeak(t *testing.T) {
	for _, encoding := range []sdk.Encoding{sdk.Int16, sdk.Uint16, sdk.Float16} {
		t.Run(fmt.Sprint(encoding), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(encoding), 0))
			r := newRig(t)
			r.options.Limits.StreamDisk = 1 << 20 // so that the run spans segments
			r.start(0)
			run := r.beginRun("1", encoding)
			other := r.beginRun("2", encoding)
			blocks := noisyBlocks(random, run, 24)
			for chunk := range slices.Chunk(blocks, 5) {
				must(t, r.Blocks.Append(append(noisyBlocks(random, other, 1), chunk...)))
			}
			if segments, _ := r.folder.Dir.SegmentIDs(datadir.StreamsDir); len(segments) < 2 {
				t.Fatalf("the blocks are in %d segments", len(segments))
			}

			reader := r.Reader()
			defer reader.Close()
			outside, err := OpenReader(r.dir) // It has no cache, and unpacks each block.
			must(t, err)
			defer outside.Close()
			checkBlocks(t, reader, run, blocks)
			checkBlocks(t, outside, run, blocks)
			checkBoundaries(t, reader, run, blocks)

			extent, err := reader.Blocks.Extent(&Run{Run: run.Run, Start: run.Start})
			if err != nil || extent != run.Extent {
				t.Fatalf("a live run's extent is %d, %v", extent, err)
			}
			checkEnvelopes(t, reader, run, blocks, random)
		})
	}
}

func checkBlocks(t *testing.T, reader *Reader, run *Run, want []*sdk.Block) {
	t.Helper()
	err := reader.Blocks.Samples(run, Stretch{End: run.Extent}, func(b *sdk.Block) error {
		if b.First != want[0].First || b.Status != want[0].Status || !bytes.Equal(b.Data, want[0].Data) {
			t.Fatalf("the block at %d came back changed", want[0].First)
		}
		want = want[1:]
		return nil
	})
	must(t, err)
	if len(want) > 0 {
		t.Fatalf("%d blocks are missing", len(want))
	}
}

// checkBoundaries reads across each place where two blocks meet. Where segments meet too, that decides which are read.
func checkBoundaries(t *testing.T, reader *Reader, run *Run, blocks []*sdk.Block) {
	t.Helper()
	for i := 1; i < len(blocks); i++ {
		across := Stretch{First: blocks[i-1].End() - 1, End: blocks[i].First + 1}
		count := 0
		err := reader.Blocks.Samples(run, across, func(*sdk.Block) error {
			count++
			return nil
		})
		must(t, err)
		if count != 2 {
			t.Fatalf("%v is in %d blocks", across, count)
		}
	}
}

func checkEnvelopes(t *testing.T, reader *Reader, run *Run, blocks []*sdk.Block, random *rand.Rand) {
	t.Helper()
	for _, maxBuckets := range []int{1, 7, 150, 3000, 4000} {
		within := Stretch{First: random.Int64N(run.Extent / 4), End: run.Extent - random.Int64N(run.Extent/4)}
		if maxBuckets == 4000 { // Segments are then read two at a time.
			within.End += blocklog.LongStretch
		}
		buckets, err := reader.Blocks.Envelope(run, within, maxBuckets)
		must(t, err)
		if len(buckets) > maxBuckets || buckets[0].First > within.First || buckets[len(buckets)-1].End < within.End {
			t.Fatalf("%d buckets for %d over %v", len(buckets), maxBuckets, within)
		}
		for channel := range run.Channels {
			checkBuckets(t, buckets, blocks, channel)
		}
	}
}

func checkBuckets(t *testing.T, buckets []Bucket, blocks []*sdk.Block, channel int) {
	t.Helper()
	values := make([][]float64, len(blocks))
	for i, b := range blocks {
		values[i] = b.Values(channel, nil)
	}
	for _, bucket := range buckets {
		var inside []float64
		for i, b := range blocks {
			from := max(b.First, bucket.First)
			to := min(b.End(), bucket.End)
			if from < to {
				inside = append(inside, values[i][from-b.First:to-b.First]...)
			}
		}
		stored := len(inside)
		inside = slices.DeleteFunc(inside, math.IsNaN)
		if len(inside) == 0 && math.IsNaN(bucket.Min[channel]) && bucket.Stored == int64(stored) {
			continue
		}
		if bucket.Stored != int64(stored) || bucket.Min[channel] != slices.Min(inside) ||
			bucket.Max[channel] != slices.Max(inside) {
			t.Fatalf("%+v, where %d samples lie from %v to %v", bucket, stored, slices.Min(inside), slices.Max(inside))
		}
	}
}

func TestStreamsKeepToTheirShareAndRecordWhatAnOutputLoses(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.StreamDisk = 1 << 20
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good))
	_, err := r.Outputs.Cursor("down", Blocks)
	must(t, err)
	run := r.beginRun("1", sdk.Int16)
	sent := int64(0)
	for _, b := range noisyBlocks(random, run, 150) {
		_, _ = rand.NewChaCha8([32]byte{}).Read(b.Data) // which does not compress
		must(t, r.Blocks.Append([]*sdk.Block{b}))
		sent += int64(b.Count())
	}
	r.crash()
	reader := r.Reader()
	defer reader.Close()
	stored, err := reader.Blocks.Stretches(run)
	must(t, err)
	losses, err := reader.Events.OfRun(run, "data_lost")
	must(t, err)
	for _, s := range stored {
		sent -= s.End - s.First
	}
	for _, e := range losses {
		sent -= e.Fields["samples"].Int()
	}
	used := r.folder.Dir.Measure().Streams
	if sent != 0 || len(losses) == 0 || used > r.options.Limits.StreamDisk || stored[len(stored)-1].End != run.Extent {
		t.Errorf("%d samples are unaccounted for, with %d losses and %d bytes", sent, len(losses), used)
	}
	r.expect("a 0 r1 Good")
}
