package completeness

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pollFlakily adds the slots of a period, of which one in ten fails in one of two ways.
func (m meter) pollFlakily(seed uint64, from, to time.Time) {
	random := rand.New(rand.NewPCG(seed, 3))
	for _, slot := range every(m.source.Interval, from, to) {
		r := &sdk.Reading{Source: m.source, Slot: slot, Revision: 1}
		switch random.IntN(20) {
		case 0:
			r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
		case 1:
			r.Problems = []sdk.Problem{{Point: 1, Quality: sdk.Uncertain, Reason: "too high"}}
		}
		must(m.t, m.ledger.Add(r))
	}
}

// plainTrack is the meter's track as release 9ec556b made it.
func (m meter) plainTrack(q Query) Track {
	runs, err := m.ledger.RunsAround(m.key(), q.From, q.To, 1+contextRuns)
	must(m.t, err)
	return q.TrackOf(m.key(), runs)
}

func (m meter) track(q Query) Track {
	track, err := q.Track(m.ledger, m.key())
	must(m.t, err)
	return track
}

func slotsOfTracks(t *testing.T, q Query, tracks ...Track) *Slots {
	all, err := q.All(nil, tracks)
	must(t, err)
	return all[tracks[0].Key]
}

// describeGaps lists each slot that is not Good.
func describeGaps(slots *Slots) []string {
	var gaps []string
	for part := range slots.Parts() {
		if part.Worst == sdk.Good {
			continue
		}
		for _, slot := range every(part.Interval, part.From, part.To) {
			gaps = append(gaps, fmt.Sprint(slot.Unix(), part.Worst, part.Failed, part.Derived, part.Reason))
		}
	}
	return gaps
}

func excluding(m meter, from, to time.Time) Corrections {
	key := m.key()
	return CorrectionsOf(correction.List{{
		Kind: correction.Exclude, Site: key.Site, Input: key.Input, Device: key.Device, Point: "energy", From: from, To: to,
	}})
}

func TestFoldedRunsCountAsPlainOnesDo(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 4))
		m := newMeter(t, quarter)
		reload := m.onDisk()
		at := june(1)
		for range 3 {
			at = randomHistory(random, at, func() meter { return m })
			m.pollFlakily(seed, at, at.Add(20*day))
			at = at.Add(20 * day)
		}
		reload()
		randomTime := func() time.Time { return june(1).Add(time.Duration(random.Int64N(int64(at.Sub(june(1)))))) }
		other := newMeter(t, quarter)
		overlap := randomTime().Truncate(quarter)
		other.pollFlakily(seed+1, overlap, overlap.Add(5*day))

		for i := range 6 {
			times := []time.Time{randomTime(), randomTime(), randomTime(), randomTime()}
			slices.SortFunc(times, time.Time.Compare)
			q := Query{From: times[0], To: times[3], Now: now}
			if i%2 == 0 {
				q.Corrections = excluding(m, times[1], times[1].Add(9*day))
			}
			folded := []Track{m.track(q), other.track(q), m.track(q)}[:1+i%3]
			plain := []Track{m.plainTrack(q), other.plainTrack(q), m.plainTrack(q)}[:1+i%3]
			got := slotsOfTracks(t, q, folded...)
			want := slotsOfTracks(t, q, plain...)

			for _, point := range []string{"", "energy", "power"} {
				for _, p := range []ledger.Period{{From: q.From, To: q.To}, {From: times[1], To: times[2]}} {
					g := got.Count(point, p.From, p.To)
					w := want.Count(point, p.From, p.To)
					if g != w {
						t.Fatalf("seed %d, query %d, point %q: got %+v, want %+v", seed, i, point, g, w)
					}
				}
			}
			if got.Uncounted(q.From, q.To) != want.Uncounted(q.From, q.To) || !slices.Equal(describeGaps(got), describeGaps(want)) {
				t.Fatalf("seed %d, query %d: the gaps or the uncounted slots differ", seed, i)
			}
		}
	}
}

func TestALongPeriodTakesFewParts(t *testing.T) {
	m := newMeter(t, time.Minute)
	reload := m.onDisk()
	m.importRows(every(quarter, date(2025, 1, 1), june(1))...)
	m.pollFlakily(1, june(1), june(31))
	reload()
	slots := m.slots(period(date(2025, 1, 1), june(31)))
	if gaps := len(describeGaps(slots)); gaps < 4000 || len(slots.parts) > 150 {
		t.Errorf("%d gaps and 50,000 rows take %d parts", gaps, len(slots.parts))
	}
}

// countedMeter has 60 days of polls, of which the first half or more are counted.
func countedMeter(t *testing.T) meter {
	m := newMeter(t, 5*time.Minute)
	reload := m.onDisk()
	m.pollFlakily(1, june(1), june(61))
	reload()
	countOldDays(m)
	return m
}

func countOldDays(m meter) {
	c := ledger.Coarsening{Level: aging.Days, Periods: []ledger.Period{{From: minTime, To: now}}}
	for until := now; !until.IsZero(); {
		var err error
		until, err = c.Step(m.ledger)
		must(m.t, err)
	}
}

func TestEqualCountsOfOtherPollsAreNotTakenForTheSame(t *testing.T) {
	var tracks []Track
	q := Query{From: june(2), To: june(3), Now: now}
	for failing := range 2 {
		m := newMeter(t, 5*time.Minute)
		reload := m.onDisk()
		for i, slot := range every(m.source.Interval, june(1), june(61)) {
			r := &sdk.Reading{Source: m.source, Slot: slot, Revision: 1}
			if i%8 == 1+failing {
				r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout}}
			}
			must(t, m.ledger.Add(r))
		}
		reload()
		countOldDays(m)
		tracks = append(tracks, m.track(q))
	}
	// One agent or the other has each slot Good.
	if count := slotsOfTracks(t, q, tracks...).Count("", q.From, q.To); count != (Count{Expected: 288, Unknown: 288}) {
		t.Errorf("the day has %+v", count)
	}
}

func TestCountsOfTheSamePollsAreExactWhereverTheyAreDivided(t *testing.T) {
	q := Query{From: june(2), To: june(20), Now: now}
	var tracks []Track
	var want Count
	for _, hours := range []time.Duration{5, 7} {
		m := newMeter(t, 5*time.Minute)
		reload := m.onDisk()
		m.pollFlakily(1, june(1), june(61))
		reload()
		want = m.slots(q).Count("", q.From, q.To)
		c := ledger.Coarsening{
			Level:   aging.Days,
			Periods: []ledger.Period{{From: minTime, To: now}},
			NextCut: func(_ ledger.Key, t time.Time) time.Time { return t.Truncate(hours * time.Hour).Add(hours * time.Hour) },
		}
		_, err := c.Step(m.ledger)
		must(t, err)
		tracks = append(tracks, m.track(q))
	}
	got := slotsOfTracks(t, q, tracks...).Count("", q.From, q.To)
	if got != want || !slices.ContainsFunc(tracks[0].Stretches, Stretch.IsCounted) {
		t.Errorf("got %+v, want %+v from counted days", got, want)
	}
}

func TestCountedDaysAreExactOrUnknown(t *testing.T) {
	m := countedMeter(t)
	fine := newMeter(t, 5*time.Minute)
	fine.pollFlakily(1, june(1), june(61))
	down := newMeter(t, 5*time.Minute)
	outage := sdk.Outage{Source: m.source, From: june(3).Add(time.Hour), To: june(9), Quality: sdk.BadOutOfService}
	must(t, down.ledger.Add(&outage))

	q := Query{From: june(2), To: june(20), Now: now}
	for name, tracks := range map[string][]Track{
		"alone":                  {m.track(q)},
		"with its copy":          {m.track(q), m.track(q)},
		"with a finer copy":      {fine.track(q), m.track(q)},
		"with a member's outage": {down.track(q), m.track(q)},
	} {
		for _, corrections := range []Corrections{{}, excluding(m, june(4), june(6))} {
			q.Corrections = corrections
			slots := slotsOfTracks(t, q, tracks...)
			for _, point := range []string{"", "energy", "power"} {
				got := slots.Count(point, q.From, q.To)
				want := fine.slots(q).Count(point, q.From, q.To)
				if got != want {
					t.Errorf("%s, point %q: got %+v, want %+v", name, point, got, want)
				}
			}
		}
	}

	q = Query{From: june(2).Add(23 * time.Hour), To: june(4), Now: now}
	count := m.slots(q).Count("", q.From, q.To)
	want := fine.slots(q).Count("", june(3), q.To)
	want.Add(Count{Expected: 12, Unknown: 12})
	if _, known := count.Share(); count != want || known {
		t.Errorf("an hour and a day have %+v, want %+v", count, want)
	}

	// Nothing says whether the other member's Good slot is one that failed here.
	other := newMeter(t, 5*time.Minute)
	other.importRows(june(3).Add(time.Hour))
	q = Query{From: june(3), To: june(4), Now: now}
	count = slotsOfTracks(t, q, m.track(q), other.track(q)).Count("", q.From, q.To)
	if count != (Count{Expected: 288, Good: 1, Unknown: 287}) {
		t.Errorf("a day with another member's reading has %+v", count)
	}
}

func TestCountsAreCutAtTheSitesDaysAndAtCorrections(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	key := newMeter(t, time.Minute).key()
	start := date(2026, 3, 28) // The clocks change on the next day.
	exclusion := correction.Correction{
		Kind: correction.Exclude, Site: key.Site, Input: key.Input, Device: key.Device,
		From: start.Add(10 * time.Hour), To: start.Add(12 * time.Hour),
	}
	cuts := NewCuts(calendar.Calendar{Zone: zone, DayStart: 6 * time.Hour}, correction.List{exclusion})

	var hours []float64
	for at := start; at.Before(start.Add(2 * day)); {
		at = cuts.Next(key, at)
		hours = append(hours, at.Sub(start).Hours())
	}
	if want := []float64{5, 10, 12, 23, 24, 28, 46, 48}; !slices.Equal(hours, want) {
		t.Errorf("the cuts are at the hours %v, want %v", hours, want)
	}
}
