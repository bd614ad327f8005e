package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	billInterval = 15 * time.Minute
	workshops    = 20
	firstPort    = 20000
	// Outside the day shift, a workshop uses a third as much.
	shiftStartHour = 8
	shiftEndHour   = 20
	// A register counts hundredths of a kWh in 32 bits, behind a current transformer.
	countsPerKilowattHour = 100
	registerSize          = 1 << 32
	ctRatio               = 40
)

// The bill is for March.
var (
	historyEnd = historyStart.AddDate(0, 4, 0)
	// glitchTime is far from a change of tariff, so that the lost reading moves no consumption across one.
	glitchTime = time.Date(2026, 3, 10, 14, 0, 0, 0, time.UTC)
)

// billTruth is what `fillstore --bill` prints.
type billTruth struct {
	Readings int
	// Devices is the device list of the pipeline that would have collected them.
	Devices string
	// WattHours is what each workshop used in March, in each hour of the day.
	WattHours map[string]*[24]int64
}

type billedMeter struct {
	source   *sdk.Source
	count    int64
	maxCount int64 // in one interval of the day shift
	glitches bool
}

// billedMeters makes every tenth meter a sub-meter of the one before it. In each hundred, one glitches and one wraps.
func billedMeters(count int) []billedMeter {
	points := []sdk.Point{{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}}
	metering := []sdk.Metering{{
		Ratio:    sdk.RatioCTPT,
		Scale:    1.0 / countsPerKilowattHour,
		Rollover: float64(registerSize) / countsPerKilowattHour,
	}}
	meters := make([]billedMeter, count)
	for i := range meters {
		source := &sdk.Source{
			Site:     "default",
			Input:    "meters",
			Device:   fmt.Sprintf("m-%04d", i+1),
			Points:   points,
			Interval: billInterval,
			Tags:     map[string]string{"workshop": fmt.Sprintf("ws-%02d", i/10%workshops+1)},
			Meter:    &sdk.Meter{CT: ctRatio, Points: metering},
		}
		m := billedMeter{source: source, count: 1_000_000 + 1000*int64(i), maxCount: 80, glitches: i%100 == 3}
		if i%10 == 9 {
			source.Meter.Parent = meters[i-1].source.Device
			m.maxCount = 20
		}
		if i%100 == 5 {
			m.count = registerSize - 300_000 // which is reached in the middle of March
		}
		meters[i] = m
	}
	return meters
}

func (m *billedMeter) workshop() string { return m.source.Tags["workshop"] }

func (m *billedMeter) reading(at time.Time) *sdk.Reading {
	shown := m.count % registerSize
	if m.glitches && at.Equal(glitchTime) {
		shown += shown / 300
	}
	value := sdk.FloatValue(float64(shown*ctRatio) / countsPerKilowattHour)
	return &sdk.Reading{Source: m.source, Slot: at, Revision: 1, CollectedAt: at, Values: []sdk.Value{value}}
}

// consume counts one interval, and returns its watt hours.
func (m *billedMeter) consume(at time.Time, random *rand.Rand) int64 {
	counts := m.maxCount/2 + random.Int64N(m.maxCount/2)
	if at.Hour() < shiftStartHour || at.Hour() >= shiftEndHour {
		counts /= 3
	}
	m.count += counts
	return counts * ctRatio * 1000 / countsPerKilowattHour
}

// fillBill writes four months of quarter hours, and prints the truth as JSON.
func fillBill(dir string, count int) error {
	meters := billedMeters(count)
	truth := billTruth{Devices: "name,address,ct_ratio,parent,workshop\n", WattHours: map[string]*[24]int64{}}
	var sources []*sdk.Source
	for i, m := range meters {
		sources = append(sources, m.source)
		truth.WattHours[m.workshop()] = new([24]int64)
		truth.Devices += fmt.Sprintf("%s,127.0.0.1:%d,%d,%s,%s\n",
			m.source.Device, firstPort+i, ctRatio, m.source.Meter.Parent, m.workshop())
	}

	err := fillStore(dir, sources, nil, func(f filler) error { return writeBill(f, meters, &truth) })
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(truth)
}

func writeBill(f filler, meters []billedMeter, truth *billTruth) error {
	random := rand.New(rand.NewPCG(1, 1))
	for slot := historyStart; slot.Before(historyEnd); slot = slot.Add(billInterval) {
		f.clock.now = slot
		records := make([]sdk.Record, len(meters))
		for i := range meters {
			m := &meters[i]
			records[i] = m.reading(slot)
			used := m.consume(slot, random)
			if slot.Month() == time.March && m.source.Meter.Parent == "" {
				truth.WattHours[m.workshop()][slot.Hour()] += used
			}
		}
		truth.Readings += len(records)
		if err := f.store.Readings.Append(records); err != nil {
			return err
		}

		endsDay := slot.Add(billInterval).Day() != slot.Day()
		if endsDay {
			if err := f.summaries.Update(); err != nil {
				return err
			}
		}
	}
	f.clock.now = historyEnd
	return nil
}
