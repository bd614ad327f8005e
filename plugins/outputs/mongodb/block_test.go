package mongodb

import (
	"bytes"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestRowsAreTheBytesThatTheDriverWouldWrite(t *testing.T) {
	var e blockEncoder
	for _, c := range []struct{ channels, samples int }{{2, sdk.MaxBlockSamples}, {12, 101}, {1, 1}} {
		run := newRun(-0.006)
		run.Channels = nil
		for i := range c.channels {
			run.Channels = append(run.Channels, sdk.Channel{Name: "c", Scale: 0.1, Offset: float64(i)})
		}
		blk := block(run, 1<<33, c.samples)
		rows := make([][]float64, c.samples)
		for channel := range c.channels {
			for i, v := range blk.Values(channel, nil) {
				rows[i] = append(rows[i], v)
			}
		}
		for i := range rows {
			rows[i] = append(rows[i], run.Axis.Position(blk.First+int64(i)))
		}
		want, err := bson.Marshal(with(blockFields(blk, false), "data", rows))
		must(t, err)
		if got, err := e.encode(blk, false); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%+v: the bytes differ, with the error %v", c, err)
		}
	}
}

// secondOfRope is 500,000 samples.
func secondOfRope() (records []sdk.Record) {
	run := newRun(0.006)
	for i := range int64(50) {
		records = append(records, block(run, i*sdk.MaxBlockSamples, sdk.MaxBlockSamples))
	}
	return records
}

// BenchmarkEncodeRows takes one second of rope for each operation.
func BenchmarkEncodeRows(b *testing.B) {
	var e blockEncoder
	records := secondOfRope()
	b.ReportAllocs()
	for b.Loop() {
		for _, r := range records {
			e.reset()
			_, err := e.encode(r.(*sdk.Block), false)
			must(b, err)
		}
	}
}

// BenchmarkWrite stores one second of rope for each operation. Its time includes the server's.
func BenchmarkWrite(b *testing.B) {
	s := testserver.Mongo(b)
	for _, layout := range []string{layoutRows, layoutPacked} {
		b.Run(layout, func(b *testing.B) {
			r := open(b, s, keys{"block_layout": layout})
			records := secondOfRope()
			b.ReportAllocs()
			for b.Loop() {
				r.Store(records...)
				for _, blk := range records {
					blk.(*sdk.Block).First += 500_000
				}
			}
		})
	}
}
