package view

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestMembersPartsMakeOneTrendWithItsGapsLeftOpen(t *testing.T) {
	source := &sdk.Source{Input: "env", Device: "d", Interval: time.Second, Points: []sdk.Point{{Name: "v", Type: sdk.Float}}}
	from := time.Unix(0, 0)
	to := time.Unix(60, 0)
	// In each second that it is given, a member reads that number, after as many milliseconds.
	part := func(seconds ...int64) (sent DevicePart) {
		d := newDevice(source, from, to)
		var last *sdk.Reading
		for _, n := range seconds {
			r := &sdk.Reading{Source: source, Slot: time.Unix(n, 0), CollectedAt: time.Unix(n, n*1e6), Revision: 1, Values: []sdk.Value{sdk.FloatValue(float64(n))}}
			d.Polls.add(r)
			d.draw(last, r, d.columnWidth())
			last = r
			d.Quality = sdk.Good
			d.LastSlot = r.Slot
		}
		text, err := json.Marshal(DevicePart{Device: d, Answers: d.Polls.answers})
		if err == nil {
			err = json.Unmarshal(text, &sent)
		}
		if err != nil {
			t.Fatal(err)
		}
		return sent
	}
	d := newDevice(source, from, to)
	d.join(map[string]DevicePart{"a": part(1, 2, 5, 7), "b": part(3, 4, 5), "c": part(10, 11), "idle": {}}, source.Interval)
	got := fmt.Sprint(d.Times, d.Trends[0].Min, d.Trends[0].Suspect[0], d.Polls.Count, *d.Polls.MedianMS, *d.Polls.P99MS, " ", d.Member)
	if want := "[1000 2000 3000 4000 5000 6000 7000 8000 10000 11000] [1 2 3 4 5 NaN 7 NaN 10 11] NaN 9 5 11 c"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPollsCountOnlyWhatTheDeviceWasAskedAndTimeEveryAnswer(t *testing.T) {
	polls := Polls{answers: map[int64]int{}}
	for ms, quality := range map[int64]sdk.Quality{10: sdk.Good, 20: sdk.BadSensorFailure, 30: sdk.BadSensorFailure, 900: sdk.BadTimeout, 1000: sdk.BadResourceUnavailable} {
		r := &sdk.Reading{Slot: time.UnixMilli(0), CollectedAt: time.UnixMilli(ms), Revision: 1, Values: []sdk.Value{sdk.FloatValue(1)}}
		if quality != sdk.Good {
			r.SetProblem(0, quality, "why")
		}
		polls.add(r)
	}
	polls.rank()
	if got := fmt.Sprint(polls.Count, polls.Failed, *polls.MedianMS, *polls.P99MS); got != "4 3 20 30" {
		t.Errorf("the count, the failures, the median and the 99th percentile are %s", got)
	}
}
