package store

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)



func (r *rig) beginRun(id string, encoding sdk.Encoding) *Run {
	run := &Run{Started: r.now, Start: r.Blocks.End(), Run: &sdk.Run{Site: "s", Input: "rope", ID: id, Shape: sdk.Shape{
		Axis: sdk.Axis{Name: "distance", Unit: "mm", Step: 0.5}, Encoding: encoding, Channels: []sdk.Channel{{Name: "a", Scale: 0.1}, {Name: "b", Scale: -2}},
	}}}
	must(r.t, r.Events.Record([]*Run{run}, nil))
	return run
}

// noise returns blocks of any length with any words, and holes between some.
func noise(random *rand.Rand, run *Run, n int) (blocks []*sdk.Block) {
	for range n {
		run.Extent += int64(random.IntN(5) / 4 * random.IntN(9000))
		b := &sdk.Block{Run: run.Run, First: run.Extent, Time: epoch, Status: uint32(random.IntN(2))}
		for range 2 * (1 + random.IntN(sdk.MaxBlockSamples)) {
			// Mostly small, so that each bucket's extremes are single samples.
			b.Data = binary.LittleEndian.AppendUint16(b.Data, uint16(random.IntN(16+random.IntN(200)/199*65520)))
		}
		blocks = append(blocks, b)
		run.Extent = b.End()
	}
	return blocks
}

func TestBlocksComeBackWholeAndNoZoomLevelLosesAPeak(t *testing.T) {
	for _, encoding := range []sdk.Encoding{sdk.Int16, sdk.Uint16, sdk.Float16} {
		random := rand.New(rand.NewPCG(uint64(encoding), 0))
		r := newRig(t)
		r.options.Limits.StreamDisk = 1 << 20 // so that the run spans segments
		r.start(0)
		run := r.beginRun("1", encoding)
		other := r.beginRun("2", encoding)
		blocks := noise(random, run, 24)
		for chunk := range slices.Chunk(blocks, 5) {
			must(t, r.Blocks.Append(append(noise(random, other, 1), chunk...)))
		}
		reader := r.Reader()
		t.Cleanup(reader.Close)
		outside, err := OpenReader(r.dir) // it has no recent blocks, and unpacks each
		must(t, err)
		t.Cleanup(outside.Close)
		rest := slices.Concat(blocks, blocks)
		for _, reader := range []*Reader{reader, outside} {
			must(t, reader.Blocks.Samples(run, Stretch{End: run.Extent}, func(b *sdk.Block) error {
				if b.First != rest[0].First || b.Status != rest[0].Status || !bytes.Equal(b.Data, rest[0].Data) {
					t.Fatalf("%v: the block at %d came back changed", encoding, rest[0].First)
				}
				rest = rest[1:]
				return nil
			}))
		}
		if ids, _ := r.folder.Dir.SegmentIDs(datadir.StreamsDir); len(rest) > 0 || len(ids) < 2 {
			t.Fatalf("%v: %d blocks are missing, in %d segments", encoding, len(rest), len(ids))
		}
		for i := 1; i < len(blocks); i++ { // also where segments meet, which decides those that are read
			across := Stretch{First: blocks[i-1].End() - 1, End: blocks[i].First + 1}
			n := 0
			must(t, reader.Blocks.Samples(run, across, func(*sdk.Block) error {
				n++
				return nil
			}))
			if n != 2 {
				t.Fatalf("%v: %v is in %d blocks", encoding, across, n)
			}
		}
		if extent, err := reader.Blocks.Extent(&Run{Run: run.Run, Start: run.Start}); err != nil || extent != run.Extent {
			t.Fatalf("%v: a live run's extent is %d, %v", encoding, extent, err)
		}
		for _, most := range []int{1, 7, 150, 3000, 4000} {
			want := Stretch{First: random.Int64N(run.Extent / 4), End: run.Extent - random.Int64N(run.Extent/4)}
			if most == 4000 { // for which segments are read two at a time
				want.End += blocklog.LongStretch
			}
			buckets, err := reader.Blocks.Envelope(run, want, most)
			must(t, err)
			if len(buckets) > most || buckets[0].First > want.First || buckets[len(buckets)-1].End < want.End {
				t.Fatalf("%v: %d buckets for %d over %v", encoding, len(buckets), most, want)
			}
			for channel := range 2 {
				checkBuckets(t, buckets, blocks, channel)
			}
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
			if from, to := max(b.First, bucket.First), min(b.End(), bucket.End); from < to {
				inside = append(inside, values[i][from-b.First:to-b.First]...)
			}
		}
		stored := len(inside)
		inside = slices.DeleteFunc(inside, math.IsNaN)
		if len(inside) == 0 && math.IsNaN(bucket.Min[channel]) && bucket.Stored == int64(stored) {
			continue
		}
		if bucket.Stored != int64(stored) || bucket.Min[channel] != slices.Min(inside) || bucket.Max[channel] != slices.Max(inside) {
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
	for _, b := range noise(random, run, 150) {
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
	if used := r.folder.Dir.SizeOf(datadir.StreamsDir); sent != 0 || len(losses) == 0 || used > r.options.Limits.StreamDisk || stored[len(stored)-1].End != run.Extent {
		t.Errorf("%d samples are unaccounted for, with %d losses and %d bytes", sent, len(losses), used)
	}
	r.expect("a 0 r1 Good")
}

func TestAnEventIsStoredOnceAndHasATimeOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.start(0)
	run := r.beginRun("1", sdk.Int16)
	event := func(key string) *sdk.Event {
		return eventlog.NewEvent(run.Run, "flaw", key, epoch, map[string]sdk.Value{"peak": sdk.FloatValue(3), "grade": sdk.StringValue(key)})
	}
	must(t, r.Events.Record(nil, []*sdk.Event{event("a"), event("b")}))
	r.crash()
	r.start(0)
	must(t, r.Events.Record(nil, []*sdk.Event{event("b"), event("c")}))
	reader := r.Reader()
	defer reader.Close()
	_, records, err := reader.Next(Events, Position{Sequence: 1})
	want := `{"kind":"event","type":"flaw","id":"s/rope/1/flaw/b","site":"s","input":"rope","run":"1","time":"2026-01-05T08:00:00.000000001Z","fields":{"grade":"b","peak":3.0}}`
	must(t, err)
	if len(records) != 2 || string(records[0].AppendJSON(nil)) != want || !records[1].(*sdk.Event).Time.After(records[0].(*sdk.Event).Time) {
		t.Errorf("events %v", records)
	}
}
