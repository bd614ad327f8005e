package deliver

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAReplayGivesTheTimeFromWhichItsRecordsAreWhole(t *testing.T) {
	// The blocks are incompressible and nearly fill the streams' share, so the store removes the oldest.
	const (
		streamDisk      = 512 << 10
		blocks          = 20
		samplesPerBlock = 10_000
		bytesPerSample  = 2
	)
	r := newRig(t)
	r.add(10)

	// Remove those ten readings: close their segment, and let a tiny retention expire it.
	limits := store.Limits{Retention: time.Nanosecond, MaxDisk: 1 << 30, StreamDisk: streamDisk}
	must(t, r.store.Readings.Rotate())
	must(t, r.store.SetLimits(limits))
	limits.Retention = time.Hour
	must(t, r.store.SetLimits(limits))
	r.add(5)

	began := time.Unix(1000, 0)
	shape := sdk.Shape{Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "lf", Scale: 1}}}
	run := &store.Run{Run: &sdk.Run{Input: "rope", ID: "1", Shape: shape}, Started: began, Start: r.store.Blocks.End()}
	must(t, r.store.Events.Record([]*store.Run{run}, nil))
	noise := rand.NewChaCha8([32]byte{})
	for i := range int64(blocks) {
		b := &sdk.Block{
			Run:   run.Run,
			First: i * samplesPerBlock,
			Time:  time.Unix(began.Unix()+i, 0),
			Data:  make([]byte, samplesPerBlock*bytesPerSample),
		}
		_, _ = noise.Read(b.Data)
		must(t, r.store.Blocks.Append([]*sdk.Block{b}))
	}
	reader := r.store.Reader()
	defer reader.Close()
	kept, err := reader.Blocks.Stretches(run)
	must(t, err)
	firstBlock := time.Unix(began.Unix()+kept[0].First/samplesPerBlock, 0)

	for name, c := range map[string]struct {
		series     store.Series
		takes      sdk.Kind
		from, want time.Time
	}{
		"removed readings":      {store.Readings, sdk.KindReading, time.Unix(5, 0), time.Unix(11, 0)},
		"kept readings":         {store.Readings, sdk.KindReading, time.Unix(11, 0), time.Time{}},
		"readings not selected": {store.Readings, sdk.KindEvent, time.Unix(5, 0), time.Time{}},
		"removed blocks":        {store.Blocks, sdk.KindBlock, began, firstBlock},
		"kept blocks":           {store.Blocks, sdk.KindBlock, firstBlock, time.Time{}},
	} {
		cursor, err := r.store.Outputs.Cursor("db", c.series)
		must(t, err)
		selects := func(record sdk.Record) bool { return record.Kind() == c.takes }
		d := New(Options{Output: &sink{}, Store: r.store, Cursor: cursor, BatchSize: 100, Selects: selects})
		q := store.Query{From: c.from, To: time.Unix(2000, 0), Source: everySource}
		result, err := d.Replay(t.Context(), q, func(string) bool { return true }, func(time.Time) {}, nil)
		if err != nil || !result.WholeFrom.Equal(c.want) {
			t.Errorf("%s: %+v, %v; want whole from %v", name, result, err, c.want)
		}
	}
}

// sink stores any record.
type sink struct{ output }

func (*sink) Write(context.Context, *frame.Batch, string) (map[int]string, error) {
	return nil, nil
}

func TestAReplayOverReadingsThatDamageTookGivesTheTimeFromWhichItIsWhole(t *testing.T) {
	p := newPlant(t, "healthy", "down")
	p.collect(2, "healthy")
	whole := p.Now()
	p.stop()
	must(p.t, os.Remove(filepath.Join(p.dir, "readings", "0000000001.db")))
	p.start("healthy", "down")
	p.collect(1)

	// The replay lacks the readings, whether or not the output is sent an outage for them.
	for _, output := range []string{"healthy", "down"} {
		if result := p.replay(output); !result.WholeFrom.Equal(whole) {
			t.Errorf("the replay to %s gives %+v, and is whole from %v", output, result, whole)
		}
	}
}
