package ledger

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestRecordsBecomeRuns(t *testing.T) {
	const good, bad = sdk.Good, sdk.BadTimeout
	m := meterEvery(10)
	slow := meterEvery(60)
	fewerPoints := m.WithPoints(m.Points[:1])
	anomaly := polled(m, 0, bad)
	anomaly.Flags = sdk.ClockSuspect

	for name, c := range map[string]struct {
		records []sdk.Record
		want    []string
	}{
		"equal slots are one run":       {[]sdk.Record{polled(m, 0, good), polled(m, 10, good)}, []string{"0-20/10 good"}},
		"reasons do not divide a run":   {[]sdk.Record{polled(m, 0, bad), polled(m, 10, bad)}, []string{"0-20/10 bad"}},
		"a quality divides":             {[]sdk.Record{polled(m, 0, good), polled(m, 10, bad)}, []string{"0-10/10 good", "10-20/10 bad"}},
		"a slot without record divides": {[]sdk.Record{polled(m, 0, good), polled(m, 20, good)}, []string{"0-10/10 good", "20-30/10 good"}},
		"an interval divides":           {[]sdk.Record{polled(m, 50, good), polled(slow, 60, good)}, []string{"50-60/10 good", "60-120/60 good"}},
		"a change of points divides":    {[]sdk.Record{polled(m, 0, good), polled(fewerPoints, 10, good)}, []string{"0-10/10 good", "10-20/10 good"}},
		"an anomaly takes no slot":      {[]sdk.Record{polled(m, 0, good), anomaly}, []string{"0-10/10 good"}},
		"an event takes no slot":        {[]sdk.Record{&sdk.Event{}}, nil},
		"a revision joins its neighbours": {
			[]sdk.Record{polled(m, 0, good), polled(m, 10, bad), polled(m, 20, good), backfilled(m, 10)},
			[]string{"0-30/10 good"},
		},
		"backfill divides an outage": {
			[]sdk.Record{outage(m, 0, 50), backfilled(m, 20)},
			[]string{"0-20/10 outage", "20-30/10 good", "30-50/10 outage"},
		},
		"a poll takes back the rest of an outage": {
			[]sdk.Record{outage(m, 0, 50), polled(m, 20, good)},
			[]string{"0-20/10 outage", "20-30/10 good"},
		},
		"a shorter interval cuts the last slot short": {
			[]sdk.Record{polled(slow, 0, good), polled(m, 20, good)},
			[]string{"0-20/60 good", "20-30/10 good"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := New()
			addAll(t, l, c.records...)
			expectRuns(t, l, c.want...)
		})
	}
}

func TestARunKnowsEachPointsQualityAndItsFirstReason(t *testing.T) {
	l := New()
	for _, slot := range []int64{0, 10} {
		r := polled(meterEvery(10), slot, sdk.Good)
		r.Problems = []sdk.Problem{{Point: 1, Quality: sdk.BadTimeout, Reason: fmt.Sprint("at ", slot)}}
		addAll(t, l, r)
	}
	runs, err := l.Runs(meter, second(0), second(20))
	must(t, err)
	if len(runs) != 1 || runs[0].Reason != "at 0" {
		t.Fatalf("the runs are %+v", runs)
	}
	if got := runs[0].Problems(); !maps.Equal(got, map[string]sdk.Quality{"b": sdk.BadTimeout}) {
		t.Errorf("the problems are %v", got)
	}
}

func TestWithinKeepsTheSlotsThatStartInThePeriod(t *testing.T) {
	run := Run{From: second(3), To: second(53), Interval: meterEvery(10).Interval, Joined: true}
	for _, c := range []struct {
		from, to, slots int64
		joined          bool
	}{
		{0, 100, 5, true},
		{3, 13, 1, true},
		{3, 14, 2, true},
		{4, 100, 4, false},
		{14, 20, 0, false},
		{60, 70, 0, false},
	} {
		part := run.Within(second(c.from), second(c.to))
		if part.Slots() != c.slots || part.Joined != c.joined {
			t.Errorf("from %d to %d it has %d slots, and Joined is %v", c.from, c.to, part.Slots(), part.Joined)
		}
	}
}

func TestTakenAcrossAChangeOfInterval(t *testing.T) {
	for name, c := range map[string]struct {
		record         sdk.Record
		interval, slot int64
		want           bool
	}{
		"a bad reading":                 {polled(meterEvery(10), 20, sdk.BadTimeout), 10, 20, true},
		"an outage":                     {outage(meterEvery(10), 0, 50), 10, 20, false},
		"a shorter slot within it":      {polled(meterEvery(10), 20, sdk.Good), 60, 0, true},
		"a longer slot that reaches in": {polled(meterEvery(60), 0, sdk.Good), 10, 20, false},
	} {
		l := New()
		addAll(t, l, c.record)
		taken, err := l.Taken(meterEvery(c.interval), second(c.slot))
		if err != nil || taken != c.want {
			t.Errorf("with %s, Taken gives %v and %v", name, taken, err)
		}
	}
}

func TestClipIgnoresALongerSlotThatOnlyReachesIntoTheOutage(t *testing.T) {
	l := New()
	addAll(t, l, polled(meterEvery(60), 0, sdk.Good))
	parts, err := l.Clip(outage(meterEvery(10), 20, 80))
	must(t, err)
	if len(parts) != 1 || parts[0].From.Unix() != 20 || parts[0].To.Unix() != 80 {
		t.Errorf("the parts are %+v", parts)
	}
}

func TestKeysAreInOrder(t *testing.T) {
	want := []Key{{"a", "z", "z"}, {"b", "a", "z"}, {"b", "b", "a"}, {"b", "b", "b"}}
	l := New()
	for _, key := range slices.Backward(want) {
		must(t, l.Put(key, Run{From: hour(0), To: hour(1), Interval: 1, Layout: &Layout{}}))
	}
	if got := l.Keys(); !slices.Equal(got, want) {
		t.Errorf("the keys are %v", got)
	}
}
