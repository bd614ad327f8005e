package view

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sentPart returns the part of a member that, in each of these seconds, has read that number after as many milliseconds.
func sentPart(t *testing.T, source *sdk.Source, from, to time.Time, seconds ...int64) DevicePart {
	t.Helper()
	device := newDevice(source, from, to)
	var previous *sdk.Reading
	for _, second := range seconds {
		reading := &sdk.Reading{
			Source:      source,
			Slot:        time.Unix(second, 0),
			CollectedAt: time.Unix(second, second*1e6),
			Revision:    1,
			Values:      []sdk.Value{sdk.FloatValue(float64(second))},
		}
		device.Polls.add(reading)
		device.draw(previous, reading, device.columnWidthMS())
		previous = reading
		device.Quality = sdk.Good
		device.LastSlot = reading.Slot
	}

	text, err := json.Marshal(DevicePart{Device: device, Answers: device.Polls.answers})
	must(t, err)
	var received DevicePart
	must(t, json.Unmarshal(text, &received))
	return received
}

func TestMembersPartsMakeOneTrendWithItsGapsLeftOpen(t *testing.T) {
	source := secondlySensor()
	from := time.Unix(0, 0)
	to := time.Unix(60, 0)
	latest := sentPart(t, source, from, to, 10, 11)
	latest.member = "c"
	d := joinDeviceParts(source, from, to, []DevicePart{
		sentPart(t, source, from, to, 1, 2, 5, 7),
		sentPart(t, source, from, to, 3, 4, 5),
		latest,
		{},
	})
	trend := d.Trends[0]
	got := fmt.Sprint(d.Times, trend.Min, trend.Suspect[0], d.Polls.Count, *d.Polls.MedianMS, *d.Polls.P99MS, " ", d.Member)
	want := "[1000 2000 3000 4000 5000 6000 7000 8000 10000 11000] [1 2 3 4 5 NaN 7 NaN 10 11] NaN 9 5 11 c"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPollsCountOnlyWhatTheDeviceWasAskedAndTimeEveryAnswer(t *testing.T) {
	polls := Polls{answers: map[int64]int{}}
	for ms, quality := range map[int64]sdk.Quality{
		10:   sdk.Good,
		20:   sdk.BadSensorFailure,
		30:   sdk.BadSensorFailure,
		900:  sdk.BadTimeout,
		1000: sdk.BadResourceUnavailable,
	} {
		r := &sdk.Reading{
			Source:      secondlySensor(),
			Slot:        time.UnixMilli(0),
			CollectedAt: time.UnixMilli(ms),
			Revision:    1,
			Values:      []sdk.Value{sdk.FloatValue(1)},
		}
		if quality != sdk.Good {
			r.SetProblem(0, quality, "why")
		}
		polls.add(r)
	}
	polls.computePercentiles()
	if got := fmt.Sprint(polls.Count, polls.Failed, *polls.MedianMS, *polls.P99MS); got != "4 3 20 30" {
		t.Errorf("the count, the failures, the median and the 99th percentile are %s", got)
	}
}

func TestADeviceSaysFromWhenItsReadingsAreKept(t *testing.T) {
	st := openStore(t, store.Limits{Retention: time.Hour, MaxDisk: 1 << 30})
	must(t, st.Begin(nil))
	source := secondlySensor()
	add := func(second int64) {
		values := []sdk.Value{sdk.FloatValue(1)}
		reading := &sdk.Reading{Source: source, Slot: time.Unix(second, 0), Revision: 1, Values: values}
		must(t, st.Readings.Append([]sdk.Record{reading}))
	}
	add(10)
	for _, retention := range []time.Duration{2 * time.Hour, 1, time.Hour} { // each change begins a segment
		must(t, st.SetLimits(store.Limits{Retention: retention, MaxDisk: 1 << 30}))
	}
	add(11)

	folder := Folder{
		Store:   st,
		Live:    func(context.Context) (api.Status, error) { return api.Status{}, nil },
		Sources: func(context.Context) ([]*sdk.Source, error) { return []*sdk.Source{source}, nil },
	}
	to := time.Unix(60, 0)
	for second, want := range map[int64]time.Time{0: time.Unix(11, 0), 11: {}} {
		from := time.Unix(second, 0)
		request := DevicePartRequest{Device: api.DeviceOf(source), From: from, To: to, Now: to}
		part, err := folder.DevicePart(t.Context(), request)
		must(t, err)
		joined := joinDeviceParts(source, from, to, []DevicePart{part, {}})
		if !part.Device.WholeFrom.Equal(want) || !joined.WholeFrom.Equal(want) {
			t.Errorf("from %d, it is whole from %v, and joined from %v", second, part.Device.WholeFrom, joined.WholeFrom)
		}
	}
}

func secondlySensor() *sdk.Source {
	return &sdk.Source{Input: "env", Device: "d", Interval: time.Second, Points: []sdk.Point{{Name: "v", Type: sdk.Float}}}
}
