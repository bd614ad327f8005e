package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	deviceCount    = 200
	pollInterval   = 10 * time.Second
	commitInterval = 5 * time.Minute
	slotsPerDay    = int(24 * time.Hour / pollInterval)
	maxFailedSlots = 30
	maxDelayMillis = 20
)

var meterPoints = []sdk.Point{
	{Name: "temperature", Type: sdk.Float},
	{Name: "humidity", Type: sdk.Float},
	{Name: "energy", Type: sdk.Float, Counter: true},
}

// fillDays writes days of noisy readings, and prints the space that they take.
func fillDays(dir string, days int, outputs []string) error {
	sources := make([]*sdk.Source, deviceCount)
	for i := range sources {
		sources[i] = &sdk.Source{
			Site:     "default",
			Input:    "meters",
			Device:   fmt.Sprintf("m-%03d", i+1),
			Points:   meterPoints,
			Interval: pollInterval,
		}
	}
	err := fillStore(dir, sources, outputs, func(f filler) error { return writeDays(f, sources, days) })
	if err != nil {
		return err
	}

	count := days * slotsPerDay * deviceCount
	fmt.Printf("%d readings, %.1f bytes each\n", count, float64(datadir.Dir(dir).Size())/float64(count))
	return nil
}

func writeDays(f filler, sources []*sdk.Source, days int) error {
	meters := make([]noisyMeter, len(sources))
	random := rand.New(rand.NewPCG(1, 1))
	end := historyStart.AddDate(0, 0, days)
	var records []sdk.Record
	for slot := historyStart; slot.Before(end); slot = slot.Add(pollInterval) {
		f.clock.now = slot
		for i, source := range sources {
			reading := meters[i].read(random)
			reading.Source = source
			reading.Slot = slot
			reading.Revision = 1
			reading.CollectedAt = slot.Add(time.Duration(random.IntN(maxDelayMillis)) * time.Millisecond)
			records = append(records, reading)
		}

		elapsed := slot.Add(pollInterval).Sub(historyStart)
		if elapsed%commitInterval == 0 {
			if err := f.store.Readings.Append(records); err != nil {
				return err
			}
			records = records[:0]
		}
		if elapsed%time.Hour == 0 {
			if err := f.summaries.Update(); err != nil {
				return err
			}
		}
	}
	f.clock.now = end
	return nil
}

// noisyMeter fails for a few slots about once a day.
type noisyMeter struct {
	wattHours  int
	failingFor int // slots
}

func (m *noisyMeter) read(random *rand.Rand) *sdk.Reading {
	m.wattHours += random.IntN(50)
	if random.IntN(slotsPerDay) == 0 {
		m.failingFor = 1 + random.IntN(maxFailedSlots)
	}
	if m.failingFor > 0 {
		m.failingFor--
		return host.FailedReading(len(meterPoints), sdk.BadTimeout, "no answer in 3s")
	}

	temperature := float64(200+random.IntN(40)) / 10
	humidity := float64(450+random.IntN(100)) / 10
	energy := float64(m.wattHours) / 1000
	return &sdk.Reading{Values: []sdk.Value{sdk.FloatValue(temperature), sdk.FloatValue(humidity), sdk.FloatValue(energy)}}
}
