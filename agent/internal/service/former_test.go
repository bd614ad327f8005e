package service

import (
	"math"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

func at(segment, sequence int64) store.Position {
	return store.Position{Segment: segment, Sequence: sequence}
}

func keeperOf(oldest, end store.Position) KeeperState {
	return KeeperState{Copy: &copies.Info{End: end}, Oldest: oldest, Outputs: []string{"db"}}
}

func TestTheKeeperWithTheBestCopySendsABacklog(t *testing.T) {
	whole := keeperOf(at(1, 0), at(5, 9))
	damaged := keeperOf(at(1, 0), at(6, 0))
	damaged.Copy.Damaged = true
	busy := whole
	busy.Sending = true
	withoutOutput := whole
	withoutOutput.Outputs = nil

	tests := []struct {
		name string
		a, b KeeperState
		want string
	}{
		{name: "equal copies", a: whole, b: whole, want: "a"},
		{name: "one reaches further", a: whole, b: keeperOf(at(1, 0), at(5, 10)), want: "b"},
		{name: "one lacks the start of the backlog", a: keeperOf(at(4, 0), at(5, 9)), b: whole, want: "b"},
		{name: "one lacks only what was delivered", a: keeperOf(at(3, 0), at(5, 9)), b: whole, want: "a"},
		{name: "one is damaged", a: damaged, b: whole, want: "b"},
		{name: "one is no keeper", a: KeeperState{Outputs: []string{"db"}}, b: whole, want: "b"},
		{name: "one lacks the output", a: withoutOutput, b: whole, want: "b"},
		{name: "one is sending", a: whole, b: busy, want: ""},
	}
	for _, test := range tests {
		if got := chooseSender(map[string]KeeperState{"a": test.a, "b": test.b}, "db", at(3, 7)); got != test.want {
			t.Errorf("%s: the sender is %q, want %q", test.name, got, test.want)
		}
	}
}

func TestABacklogGoesOnWhereItWasLeft(t *testing.T) {
	cursors := []store.Backlog{{Output: "db", Series: store.Readings, From: at(3, 7), End: at(math.MaxInt64, 0)}}
	sent := func(from, to store.Position) map[string]SentRange {
		return map[string]SentRange{"db": {From: from, To: store.Positions{store.Readings: to}}}
	}
	tests := []struct {
		name   string
		oldest store.Position
		sent   map[string]SentRange
		want   store.Position
	}{
		{name: "nothing was sent", oldest: at(1, 0), want: at(3, 7)},
		{name: "some was sent", oldest: at(1, 0), sent: sent(at(3, 7), at(4, 2)), want: at(4, 2)},
		{name: "all was sent", oldest: at(1, 0), sent: sent(at(3, 7), at(5, 9)), want: at(5, 9)},
		{name: "all of a short copy was sent", oldest: at(5, 0), sent: sent(at(5, 0), at(5, 9)), want: at(5, 9)},
		{name: "a merge has completed that copy", oldest: at(1, 0), sent: sent(at(5, 0), at(5, 9)), want: at(3, 7)},
	}
	for _, test := range tests {
		own := keeperOf(test.oldest, at(5, 9))
		own.Sent = test.sent
		backlog := planBacklog(own, "db", cursors)
		if got := backlog.sent.To[store.Readings]; got != test.want || backlog.isSent() != (test.want == at(5, 9)) {
			t.Errorf("%s: it goes on at %v, want %v; isSent is %v", test.name, got, test.want, backlog.isSent())
		}
	}
	if !planBacklog(keeperOf(at(1, 0), at(5, 9)), "db", nil).isSent() {
		t.Error("an output that the store never had has a backlog")
	}
}

func TestWhatWasSentIsKeptOverARestart(t *testing.T) {
	dir := t.TempDir()
	further := SentRange{From: at(3, 7), To: store.Positions{store.Readings: at(5, 0)}}
	nearer := SentRange{From: at(3, 7), To: store.Positions{store.Readings: at(4, 0)}}
	for _, sent := range []SentRange{nearer, further, nearer} {
		if err := new(formerProgress).advance(dir, "id", "db", sent); err != nil {
			t.Fatal(err)
		}
	}
	got, _, err := new(formerProgress).of(dir, "id")
	if err != nil || got["db"] != further {
		t.Errorf("it has %v (%v), want %v", got, err, further)
	}
}
