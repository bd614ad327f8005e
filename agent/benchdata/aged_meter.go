package main

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	agedPoints   = 10
	agedCounters = 2
	// One poll in failureOdds fails, and a device has an alert in one hour of alertOdds.
	failureOdds = 100
	alertOdds   = 30 * 24
	// A meter takes up to peakWatts during the day shift, and counts in steps of countWattHours.
	peakWatts      = 72_000
	countWattHours = 10
	minLoad        = 0.2
	// A sensor shows tenths, and wanders up to maxDrift of them from its mean.
	maxDrift = 40
)

// agedMeter is a device of the reference plant. It has two counters and eight sensors.
type agedMeter struct {
	source *sdk.Source
	random *rand.Rand
	// counts is what the counters show, and steps what they gained in the last interval.
	counts, steps [agedCounters]int64
	drift         [agedPoints]int64
	// load is the part of peakWatts that the meter takes at most in this quarter hour.
	load   float64
	polled bool
}

func newAgedMeters(count int, interval time.Duration) []*agedMeter {
	points := make([]sdk.Point, agedPoints)
	for i := range points {
		points[i] = sdk.Point{Name: fmt.Sprint("sensor", i), Type: sdk.Float}
	}
	points[0] = sdk.Point{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}
	points[1] = sdk.Point{Name: "reactive", Type: sdk.Float, Unit: "kvarh", Counter: true}

	meters := make([]*agedMeter, count)
	for i := range meters {
		name := fmt.Sprintf("m-%04d", i+1)
		meters[i] = &agedMeter{
			source: &sdk.Source{
				Site:     "default",
				Input:    "meters",
				Device:   name,
				Points:   points,
				Interval: interval,
				Tags:     map[string]string{"workshop": name},
			},
			random: rand.New(rand.NewPCG(uint64(i), 1)),
			counts: [agedCounters]int64{1_000_000, 500_000},
		}
	}
	return meters
}

// poll returns the reading of a slot, and the watt hours that the meter counts from then until the next.
//
// The load stays the same across a failed poll. A bill that shares a gap out by time is then exact, even if the tariff
// changes within the gap.
func (m *agedMeter) poll(slot time.Time) (reading *sdk.Reading, wattHours int64) {
	if m.polled && m.random.IntN(failureOdds) == 0 {
		reading = host.FailedReading(agedPoints, sdk.BadTimeout, "no answer in 3s")
	} else {
		reading = &sdk.Reading{Values: m.values()}
		m.changeLoad(slot)
	}
	m.polled = true
	reading.Source = m.source
	reading.Slot = slot
	reading.Revision = 1
	reading.CollectedAt = slot.Add(time.Duration(m.random.IntN(maxDelayMillis)) * time.Millisecond)

	for i, step := range m.steps {
		m.counts[i] += step
	}
	return reading, m.steps[0] * countWattHours
}

func (m *agedMeter) values() []sdk.Value {
	values := make([]sdk.Value, agedPoints)
	for i := range values {
		if i < agedCounters {
			values[i] = sdk.FloatValue(float64(m.counts[i]) / countsPerKilowattHour)
			continue
		}
		m.drift[i] = min(max(m.drift[i]+m.random.Int64N(3)-1, -maxDrift), maxDrift)
		values[i] = sdk.FloatValue(float64(int64(200*i)+m.drift[i]) / 10)
	}
	return values
}

func (m *agedMeter) changeLoad(slot time.Time) {
	// Noise in each poll alone would average out, and make the quarter hours smaller on disk than real ones are.
	if m.load == 0 || slot.Truncate(billInterval).Equal(slot) {
		m.load = minLoad + (1-minLoad)*m.random.Float64()
	}
	peak := max(2, int64(m.load*peakWatts*m.source.Interval.Hours()/countWattHours))
	for i := range m.steps {
		m.steps[i] = peak/2 + m.random.Int64N(peak/2+1)
		if slot.Hour() < shiftStartHour || slot.Hour() >= shiftEndHour {
			m.steps[i] /= 3
		}
	}
}

// alerts returns the events of an alert that comes and goes within an hour, about once a month.
func (m *agedMeter) alerts(hour time.Time) []*sdk.Event {
	if m.random.IntN(alertOdds) != 0 {
		return nil
	}
	since := hour.Format(time.RFC3339)
	subject := m.source.Input + "/" + m.source.Device
	episode := "default/alert/device_down/" + url.PathEscape(subject) + "/" + since
	var events []*sdk.Event
	for i, state := range []string{"firing", "resolved"} {
		events = append(events, &sdk.Event{
			Type:   "alert",
			ID:     episode + "/" + state,
			Site:   m.source.Site,
			Input:  m.source.Input,
			Device: m.source.Device,
			Time:   hour.Add(time.Duration(i) * time.Minute),
			Fields: map[string]sdk.Value{
				"name":     sdk.StringValue("device_down"),
				"subject":  sdk.StringValue(subject),
				"state":    sdk.StringValue(state),
				"severity": sdk.StringValue("warning"),
				"summary":  sdk.StringValue(subject + " is down: no answer in 3s"),
				"since":    sdk.StringValue(since),
				"episode":  sdk.StringValue(episode),
			},
		})
	}
	return events
}
