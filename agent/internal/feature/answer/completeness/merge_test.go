package completeness

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestPollsAtTwoIntervalsCountEachSlotOnceInAnyOrder(t *testing.T) {
	// polling has its times in seconds.
	type polling struct {
		interval, from, to time.Duration
		quality            sdk.Quality
	}
	good := func(interval, from, to time.Duration) polling {
		return polling{interval: interval, from: from, to: to, quality: sdk.Good}
	}
	tests := []struct {
		name           string
		members        []polling
		good, expected int64
	}{
		{name: "one has every slot of the other", members: []polling{good(2, 0, 30), good(1, 7, 23)}, good: 23, expected: 23},
		{name: "each has slots of its own", members: []polling{good(2, 0, 30), good(3, 0, 30)}, good: 20, expected: 20},
		{name: "three", members: []polling{good(2, 0, 30), good(3, 0, 30), good(5, 0, 30)}, good: 22, expected: 22},
		{
			name:    "the faster one fails",
			members: []polling{good(2, 0, 30), {interval: 1, to: 30, quality: sdk.BadTimeout}}, good: 15, expected: 30,
		},
	}
	start := june(1)
	q := Query{From: start, To: start.Add(30 * time.Second), Now: now}
	q.Fleet = &Fleet{InPipeline: func(ledger.Key) bool { return false }}
	for _, test := range tests {
		var tracks []Track
		for _, p := range test.members {
			m := newMeter(t, p.interval*time.Second)
			m.poll(start.Add(p.from*time.Second), start.Add(p.to*time.Second), p.quality)
			track, err := q.Track(m.ledger, m.key())
			must(t, err)
			tracks = append(tracks, track)
		}
		for range 2 {
			slices.Reverse(tracks)
			all, err := q.All(nil, tracks)
			must(t, err)
			if got := all[tracks[0].Key].Count("", q.From, q.To); got.Good != test.good || got.Expected != test.expected {
				t.Errorf("%s: %d of %d, want %d of %d", test.name, got.Good, got.Expected, test.good, test.expected)
			}
		}
	}
}
