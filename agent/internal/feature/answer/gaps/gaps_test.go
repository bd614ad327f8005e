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

// bestQualities has the best quality that any agent has recorded, by slot and point.
type bestQualities [slots][2]sdk.Quality

func (b *bestQualities) add(from, to int, qualities [2]sdk.Quality) {
	for n := from; n < to; n++ {
		for point, quality := range qualities {
			if b[n][point] == 0 || b[n][point].WorseThan(quality) {
				b[n][point] = quality
			}
		}
	}
}

// expected returns the device's counts, and the quality of each slot that is in a gap.
func (b *bestQualities) expected() (Device, [slots]sdk.Quality) {
	device := Device{Points: []Point{{Point: "a"}, {Point: "b"}}}
	var inGaps [slots]sdk.Quality
	for n, qualities := range b {
		worst := sdk.WorseQuality(qualities[0], qualities[1])
		if worst == 0 {
			device.Uncounted++
			continue
		}
		device.Add(oneSlot(worst))
		if worst != sdk.Good {
			inGaps[n] = worst
		}
		for point, quality := range qualities {
			device.Points[point].Add(oneSlot(quality))
		}
	}
	return device, inGaps
}

func readingsOf(source *sdk.Source, from, to int, qualities [2]sdk.Quality) []sdk.Record {
	var records []sdk.Record
	for n := from; n < to; n++ {
		reading := &sdk.Reading{Source: source, Slot: slot(n), Revision: 1, Values: make([]sdk.Value, 2)}
		for point, quality := range qualities {
			if quality != sdk.Good {
				reading.SetProblem(point, quality, "")
			}
		}
		records = append(records, reading)
	}
	return records
}

// randomRecords returns stretches of readings, outages and nothing, and adds their qualities to best.
func randomRecords(random *rand.Rand, source *sdk.Source, best *bestQualities) []sdk.Record {
	choices := []sdk.Quality{sdk.Good, sdk.Good, sdk.UncertainSensorNotAccurate, sdk.BadTimeout}
	var records []sdk.Record
	from := 0
	for from < slots {
		to := min(slots, from+1+random.IntN(20))
		switch random.IntN(5) {
		case 0, 1: // the agent has no record of these slots
		case 2:
			outage := &sdk.Outage{Source: source, From: slot(from), To: slot(to), Quality: sdk.BadOutOfService}
			records = append(records, outage)
			best.add(from, to, [2]sdk.Quality{outage.Quality, outage.Quality})
		default:
			qualities := [2]sdk.Quality{choices[random.IntN(4)], choices[random.IntN(4)]}
			records = append(records, readingsOf(source, from, to, qualities)...)
			best.add(from, to, qualities)
		}
		from = to
	}
	return records
}

func TestEachSlotCountsOnceWithItsBestQuality(t *testing.T) {
	points := []sdk.Point{{Name: "a"}, {Name: "b"}}
	source := &sdk.Source{Site: "s", Input: "env", Device: "d", Interval: time.Second, Points: points}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		query := everything()
		var best bestQualities
		var tracks []completeness.Track
		for range 2 + random.IntN(3) {
			records := randomRecords(random, source, &best)
			tracks = append(tracks, tracksOf(t, query, records...)...)
		}
		random.Shuffle(len(tracks), reflect.Swapper(tracks))

		got := deviceOf(t, tracks, query)
		var gotInGaps [slots]sdk.Quality
		for _, gap := range got.Gaps {
			first := int64(gap.From.Sub(start) / time.Second)
			for n := range gap.Slots {
				gotInGaps[first+n] = gap.Quality
			}
		}

		want, wantInGaps := best.expected()
		sameCounts := got.Count == want.Count && got.Uncounted == want.Uncounted
		if !sameCounts || !reflect.DeepEqual(got.Points, want.Points) || gotInGaps != wantInGaps {
			t.Fatalf("seed %d:\n got %+v %v\nwant %+v %v", seed, got, gotInGaps, want, wantInGaps)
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
