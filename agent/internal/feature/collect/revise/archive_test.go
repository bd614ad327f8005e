package revise

import (
	"runtime"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// flappingArchive has a device that fails in every odd second. Its point "rare" is Good only in one second.
func flappingArchive(t *testing.T, seconds, rareAt int64) (Archive, *sdk.Source) {
	t.Helper()
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}
	s, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: clock.System{}, Log: discardLog})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	must(t, s.Begin(nil))

	source := &sdk.Source{
		Device:   "a",
		Interval: time.Second,
		Points:   []sdk.Point{{Name: "usual", Type: sdk.Int}, {Name: "rare", Type: sdk.Int}},
	}
	var records []sdk.Record
	for second := range seconds {
		values := []sdk.Value{sdk.IntValue(second), sdk.IntValue(second)}
		r := &sdk.Reading{Source: source, Slot: time.Unix(second, 0), Revision: 1, Values: values}
		if second%2 == 1 {
			r.SetProblem(0, sdk.BadSensorFailure, "no value")
		}
		if second != rareAt {
			r.SetProblem(1, sdk.BadSensorFailure, "no value")
		}
		records = append(records, r)
	}
	must(t, s.Readings.Append(records))
	// New limits begin a segment, which saves the ledger and leaves only the last run in memory.
	limits.MaxDisk++
	must(t, s.SetLimits(limits))
	return Archive{Store: s}, source
}

func TestTheLastGoodValuesAreFoundInTheSavedLedger(t *testing.T) {
	archive, source := flappingArchive(t, 1000, 100)
	tests := []struct {
		before int64
		want   [2]int64 // the second in which each point was last Good
	}{
		{before: 2000, want: [2]int64{998, 100}},
		{before: 998, want: [2]int64{996, 100}},
		{before: 101, want: [2]int64{100, 100}},
	}
	for _, test := range tests {
		found, err := archive.LastGood([]check.Lookup{{Source: source, Points: []int{0, 1}, Before: time.Unix(test.before, 0)}})
		if err != nil {
			t.Fatal(err)
		}
		for point, sample := range found[0] {
			want := test.want[point]
			if sample.Value != sdk.IntValue(want) || sample.Slot.Unix() != want {
				t.Errorf("before second %d, point %d was last Good as %v, want %d", test.before, point, sample, want)
			}
		}
	}
}

func TestAPointThatWasNeverGoodCostsNoMoreWithALongerHistory(t *testing.T) {
	bytesFor := func(seconds int64) uint64 {
		archive, source := flappingArchive(t, seconds, -1)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		found, err := archive.LastGood([]check.Lookup{{Source: source, Points: []int{1}, Before: time.Unix(seconds, 0)}})
		runtime.ReadMemStats(&after)
		if err != nil || !found[0][1].Value.IsZero() {
			t.Fatalf("found %v, %v", found, err)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	short := bytesFor(1500)
	long := bytesFor(9000)
	if long > 3*short {
		t.Errorf("the search takes %d bytes with 1,500 runs, and %d with 9,000", short, long)
	}
}
