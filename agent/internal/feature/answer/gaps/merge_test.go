package gaps

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const slots = 120

var start = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func slot(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }

func tracksOf(t *testing.T, q Query, records ...sdk.Record) []completeness.Track {
	t.Helper()
	l := ledger.New()
	for _, r := range records {
		// These readings are polled, so the time between them is no missing row.
		if reading, ok := r.(*sdk.Reading); ok {
			l.SetRoll(nil)
			l.SetRoll([]ledger.Enrollment{{Source: reading.Source, First: reading.Slot}})
		}
		if err := l.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	l.SetRoll(nil)
	tracks, err := WithOutlooks(q.Query, &backfill.Progress{Window: time.Minute}).Tracks(l)
	if err != nil {
		t.Fatal(err)
	}
	return tracks
}

func everything() Query {
	return Query{Query: completeness.Query{From: slot(0), To: slot(slots), Now: slot(slots)}}
}

func deviceOf(t *testing.T, tracks []completeness.Track, q Query) Device {
	t.Helper()
	report, err := Compute(nil, tracks, q)
	if err != nil || len(report.Devices) != 1 {
		t.Fatalf("%+v, %v", report, err)
	}
	return report.Devices[0]
}

func oneSlot(quality sdk.Quality) completeness.Count {
	if quality == sdk.Good {
		return completeness.Count{Expected: 1, Good: 1}
	}
	return completeness.Count{Expected: 1}
}

// randomRecords has stretches of readings, outages and nothing, and notes each point's best quality by slot.
func randomRecords(r *rand.Rand, source *sdk.Source, best *[slots][2]sdk.Quality) (records []sdk.Record) {
	for from, to := 0, 0; from < slots; from = to {
		to = min(slots, from+1+r.IntN(20))
		qualities := [2]sdk.Quality{sdk.BadOutOfService, sdk.BadOutOfService}
		kind := r.IntN(5)
		switch kind {
		case 0, 1:
			continue
		case 2:
			records = append(records, &sdk.Outage{Source: source, From: slot(from), To: slot(to), Quality: sdk.BadOutOfService})
		default:
			choices := []sdk.Quality{sdk.Good, sdk.Good, sdk.UncertainSensorNotAccurate, sdk.BadTimeout}
			qualities = [2]sdk.Quality{choices[r.IntN(4)], choices[r.IntN(4)]}
		}
		for n := from; n < to; n++ {
			reading := &sdk.Reading{Source: source, Slot: slot(n), Revision: 1, Values: make([]sdk.Value, 2)}
			for p, q := range qualities {
				if best[n][p] == 0 || q < best[n][p] {
					best[n][p] = q
				}
				if q != sdk.Good {
					reading.SetProblem(p, q, "")
				}
			}
			if kind > 2 {
				records = append(records, reading)
			}
		}
	}
	return records
}

func TestEachSlotCountsOnceWithItsBestQuality(t *testing.T) {
	source := &sdk.Source{Site: "s", Input: "env", Device: "d", Interval: time.Second, Points: []sdk.Point{{Name: "a"}, {Name: "b"}}}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		q := everything()
		var best [slots][2]sdk.Quality
		var tracks []completeness.Track
		for range 2 + r.IntN(3) {
			tracks = append(tracks, tracksOf(t, q, randomRecords(r, source, &best)...)...)
		}
		want := Device{Points: []Point{{Point: "a"}, {Point: "b"}}}
		var wantWorst, gotWorst [slots]sdk.Quality
		for n, qualities := range best {
			worst := max(qualities[0], qualities[1])
			if worst == 0 {
				want.Uncounted++
				continue
			}
			want.Add(oneSlot(worst))
			if worst != sdk.Good {
				wantWorst[n] = worst
			}
			for p, quality := range qualities {
				want.Points[p].Add(oneSlot(quality))
			}
		}
		r.Shuffle(len(tracks), func(i, j int) {
			tracks[i], tracks[j] = tracks[j], tracks[i]
		})
		got := deviceOf(t, tracks, q)
		for _, gap := range got.Gaps {
			for n := range gap.Slots {
				gotWorst[int64(gap.From.Sub(start)/time.Second)+n] = gap.Quality
			}
		}
		if got.Count != want.Count || got.Uncounted != want.Uncounted || !reflect.DeepEqual(got.Points, want.Points) || gotWorst != wantWorst {
			t.Fatalf("seed %d:\n got %+v %v\nwant %+v %v", seed, got, gotWorst, want, wantWorst)
		}
	}
}

func TestTimeThatTwoSchedulesCoverCountsOnce(t *testing.T) {
	every := func(seconds int) *sdk.Source {
		return &sdk.Source{Device: "d", Interval: time.Duration(seconds) * time.Second, Points: []sdk.Point{{Name: "a"}}}
	}
	q := everything()
	polled := every(10)
	var readings []sdk.Record
	for n := 30; n < 60; n += 10 {
		readings = append(readings, &sdk.Reading{Source: polled, Slot: slot(n), Revision: 1, Values: make([]sdk.Value, 1)})
	}
	outage := &sdk.Outage{Source: every(1), From: slot(0), To: slot(40), Quality: sdk.BadOutOfService}
	got := deviceOf(t, slices.Concat(tracksOf(t, q, outage), tracksOf(t, q, readings...)), q)
	if got.Count != (completeness.Count{Expected: 33, Good: 3}) || len(got.Gaps) != 1 || !got.Gaps[0].To.Equal(slot(30)) {
		t.Fatalf("%+v", got)
	}
}
