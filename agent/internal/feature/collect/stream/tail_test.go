package stream

import (
	"encoding/binary"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestATailKeepsPeaksAndWaitsForNoWatcher(t *testing.T) {
	var tail Tail
	tail.add(host.StreamItem{
		Begin: &sdk.Shape{Axis: sdk.Axis{Step: 1}, Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "a", Scale: -2}}},
	})
	stalled := tail.Since(Cursor{}).Cursor
	block := make([]byte, 2*100)
	binary.LittleEndian.PutUint16(block[2*97:], 21)
	for range 1000 {
		tail.add(host.StreamItem{Samples: &host.StreamSamples{Data: block}})
	}

	u := tail.Since(stalled)
	last := u.Buckets[len(u.Buckets)-1]
	if u.Shape == nil || len(u.Buckets) != maxTailBuckets || last.End != 100_000 || last.Min[0] != -42 ||
		last.Max[0] != 0 {
		t.Fatalf("a watcher that has fallen behind gets %v and %d buckets, up to %+v", u.Shape, len(u.Buckets), last)
	}

	tail.add(host.StreamItem{Hole: &host.StreamHole{Samples: 7}})
	u = tail.Since(u.Cursor)
	if u.Shape != nil || len(u.Buckets) != 1 || u.Buckets[0].Stored != 0 || u.Buckets[0].End != 100_007 {
		t.Errorf("after a hole, it gets %+v", u)
	}
}
