package remote

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// keeperOfCopy is a group in which b keeps the copy of c, which has died. The copy has one run of each of two devices.
type keeperOfCopy struct {
	t         *testing.T
	through   time.Time
	copyReads int
}

func (*keeperOfCopy) Roster() peer.Roster {
	return peer.Roster{Self: "a", Peers: []peer.Peer{{Name: "a"}, {Name: "b", Alive: true}, {Name: "c"}}}
}

func (k *keeperOfCopy) Call(_ context.Context, call peer.Call) (json.RawMessage, error) {
	switch {
	case call.Member == "c":
		k.t.Error("a dead member is waited for")
	case call.Name == peer.CallStores:
		return json.Marshal(peer.Holdings{Store: "B", Copies: []copies.Info{{Store: "C", Member: "c", Through: k.through}}})
	case call.Store == "C":
		k.copyReads++
		runs := []ledger.Run{{From: k.through.Add(-time.Minute), To: k.through, Interval: time.Second, Quality: sdk.Good}}
		return json.Marshal([]DeviceRuns{{Key: ledger.Key{Device: "one"}, Runs: runs}, {Key: ledger.Key{Device: "two"}, Runs: runs}})
	}
	return json.Marshal(nil)
}

func TestTheEndOfADeadMembersCopyIsReadOnceForAllDevices(t *testing.T) {
	group := &keeperOfCopy{t: t, through: time.Unix(1e9, 0)}
	stores := Stores{Peers: group, DataDir: t.TempDir(), CopyEnds: &CopyEnds{}}
	tests := []struct {
		device          string
		from            time.Duration
		runs, copyReads int
	}{
		{device: "one", from: time.Second},
		{device: "one", from: -time.Second, runs: 1, copyReads: 1},
		{device: "two", from: -2 * time.Second, runs: 1, copyReads: 1},
		{device: "three", from: -time.Second, copyReads: 1},
		{device: "one", from: -2 * copyEndLength, runs: 1, copyReads: 2},
	}
	for _, test := range tests {
		key := ledger.Key{Device: test.device}
		request := RunsRequest{Keys: []ledger.Key{key}, From: group.through.Add(test.from), To: group.through.Add(time.Minute)}
		runs, err := stores.Runs(t.Context(), request, false)
		if err != nil || len(runs[key]) != test.runs || group.copyReads != test.copyReads {
			t.Errorf("%+v: got %v after %d reads, with the error %v", test, runs, group.copyReads, err)
		}
	}
}
