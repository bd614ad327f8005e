package sdk

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// sources holds the sources that the agent has named, by id. What the agent
// sends is trusted: a message that does not add up panics, and the agent
// starts the plugin again.
type sources map[uint32]*Source

// add remembers the sources that a message names for the first time.
func (s sources) add(m *wire.Sources) {
	points := make([][]Point, len(m.GetLayouts()))
	metering := make([][]Metering, len(m.GetLayouts()))
	for i, layout := range m.GetLayouts() {
		points[i] = unpackPoints(layout)
		metering[i] = unpackMetering(layout)
	}

	// Devices that are alike share a meter and their tags, which saves memory.
	var sharedMeter *Meter
	sharedTags := map[string]map[string]string{}
	for _, source := range m.GetSources() {
		tagsKey := fmt.Sprintf("%q", source.Tags) // The keys are printed in order.
		if sharedTags[tagsKey] == nil {
			sharedTags[tagsKey] = source.Tags
		}
		if meter := unpackMeter(source.Meter, metering[source.Layout]); !meter.Equal(sharedMeter) {
			sharedMeter = meter
		}
		s[source.Id] = &Source{
			Site:     source.Site,
			Input:    source.Input,
			Device:   source.Device,
			Tags:     sharedTags[tagsKey],
			Points:   points[source.Layout],
			Interval: time.Duration(source.Interval),
			Offset:   time.Duration(source.Offset),
			Meter:    sharedMeter,
		}
	}
}

// batchMemory holds the readings of a batch. With a new one, each batch gets memory of its own.
type batchMemory struct {
	readings []Reading
	values   []Value
}

func (s sources) readings(m *wire.Readings, memory *batchMemory) ([]Reading, error) {
	values, err := unpackValuesInto(memory.values, m.GetValues())
	if err != nil {
		return nil, err
	}
	readings := resize(memory.readings, len(m.GetSources()))
	*memory = batchMemory{readings: readings, values: values}

	for i, id := range m.GetSources() {
		source := s[id]
		n := len(source.Points)
		readings[i] = Reading{
			Source:      source,
			Slot:        wire.Time(m.Slots[i]),
			CollectedAt: wire.OptionalTime(m.CollectedAt[i]),
			DeviceTime:  wire.OptionalTime(m.DeviceTimes[i]),
			Revision:    int(m.Revisions[i]),
			Flags:       Flags(m.Flags[i]),
			Values:      values[:n:n],
		}
		values = values[n:]
	}

	for _, packed := range m.GetProblems() {
		problem, err := unpackProblem(packed)
		if err != nil {
			return nil, err
		}
		reading := &readings[packed.Index]
		reading.Problems = append(reading.Problems, problem)
	}
	return readings, nil
}

func (s sources) outage(m *wire.Outage) *Outage {
	return &Outage{
		Source:  s[m.Source],
		From:    wire.Time(m.From),
		To:      wire.Time(m.To),
		Quality: Quality(m.Quality),
		Reason:  m.Reason,
	}
}

// records returns a batch's records in their order. The message has a list for each kind of record.
func (s sources) records(m *wire.Batch, memory *batchMemory) ([]Record, error) {
	s.add(m.NewSources)
	readings, err := s.readings(m.Readings, memory)
	if err != nil {
		return nil, err
	}
	runs := make([]*Run, len(m.Runs))
	for i, run := range m.Runs {
		runs[i] = unpackRun(run)
	}

	outages := m.Outages
	events := m.Events
	blocks := m.Blocks
	records := make([]Record, len(m.Kinds))
	for i, kind := range m.Kinds {
		switch kind {
		case wire.Batch_READING:
			records[i] = &readings[0]
			readings = readings[1:]
		case wire.Batch_OUTAGE:
			records[i] = s.outage(outages[0])
			outages = outages[1:]
		case wire.Batch_EVENT:
			records[i], err = unpackEvent(events[0])
			if err != nil {
				return nil, err
			}
			events = events[1:]
		case wire.Batch_BLOCK:
			records[i] = unpackBlock(runs[blocks[0].Run], blocks[0])
			blocks = blocks[1:]
		default:
			return nil, wire.ErrMalformed
		}
	}
	return records, nil
}
