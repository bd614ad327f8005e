package deliver

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAReplayGivesTheTimeFromWhichItsRecordsAreWhole(t *testing.T) {
	r := newRig(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	r.add(10)
	for _, retention := range []time.Duration{time.Hour + 1, 1, time.Hour} { // each change begins a segment
		check(r.store.SetLimits(store.Limits{Retention: retention, MaxDisk: 1 << 30, StreamDisk: 1 << 19}))
	}
	r.add(5)

	began := time.Unix(1000, 0)
	shape := sdk.Shape{Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "lf", Scale: 1}}}
	run := &store.Run{Run: &sdk.Run{Input: "rope", ID: "1", Shape: shape}, Started: began, Start: r.store.Streams.End()}
	check(r.store.Streams.Record([]*store.Run{run}, nil))
	noise := rand.NewChaCha8([32]byte{})
	for i := range int64(20) {
		b := &sdk.Block{Run: run.Run, First: i * 10_000, Time: time.Unix(1000+i, 0), Data: make([]byte, 20_000)}
		_, _ = noise.Read(b.Data)
		check(r.store.Streams.Append([]*sdk.Block{b}))
	}
	reader := r.store.Reader()
	defer reader.Close()
	kept, err := reader.Stretches(run)
	check(err)
	firstBlock := time.Unix(1000+kept[0].First/10_000, 0)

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
		cursor, err := r.store.Cursor("db", c.series)
		check(err)
		d := &Delivery{Output: &sink{}, Store: r.store, Cursor: cursor, BatchSize: 100, Selects: func(record sdk.Record) bool { return record.Kind() == c.takes }}
		q := store.Query{From: c.from, To: time.Unix(2000, 0), Source: func(*sdk.Source) bool { return true }}
		result, err := d.Replay(t.Context(), q, func(string) bool { return true }, func(time.Time) {})
		if err != nil || !result.WholeFrom.Equal(c.want) {
			t.Errorf("%s: %+v, %v; want whole from %v", name, result, err, c.want)
		}
	}
}

// sink stores any record.
type sink struct{ output }

func (*sink) Write(context.Context, []sdk.Record, string) (map[int]string, error) {
	return nil, nil
}
