package conform

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sampleName is the site and the input of all that the checks make up.
const sampleName = "conformance"

// sampleSources names the devices 1 and 2, which have a point of each type.
func sampleSources() *wire.Sources {
	m := &wire.Sources{Layouts: []*wire.Layout{{Points: []*wire.Point{
		{Name: "temperature", Type: wire.Type_FLOAT, Unit: "°C"},
		{Name: "level", Type: wire.Type_INT},
		{Name: "pulses", Type: wire.Type_UINT, Counter: true},
		{Name: "running", Type: wire.Type_BOOL},
		{Name: "state", Type: wire.Type_STRING},
	}}}}
	for _, id := range []uint32{1, 2} {
		m.Sources = append(m.Sources, &wire.Sources_Source{
			Id:       id,
			Site:     sampleName,
			Input:    sampleName,
			Device:   fmt.Sprint("device-", id),
			Tags:     map[string]string{"room": "A"},
			Interval: int64(time.Second),
		})
	}
	return m
}

// sampleValues returns a value for each point of sampleSources, derived from x.
func sampleValues(x float64) []sdk.Value {
	return []sdk.Value{
		sdk.FloatValue(x),
		sdk.IntValue(int64(x)),
		sdk.UintValue(uint64(math.Abs(x))),
		sdk.BoolValue(x > 0),
		sdk.StringValue(fmt.Sprint("state ", x)),
	}
}

// sampleBatch has records of these kinds, whose keys come from the time of the call.
func (t *checkRun) sampleBatch(kinds []string) *wire.Batch {
	// A millisecond is the finest time that some databases keep.
	time.Sleep(5 * time.Millisecond)
	now := time.Now().Truncate(time.Millisecond)
	slot := now.UnixNano()
	stamp := now.UTC().Format("2006-01-02T15:04:05.000Z")
	b := &wire.Batch{Mark: fmt.Sprint(slot), NewSources: sampleSources(), Readings: &wire.Readings{}}
	for _, s := range b.NewSources.Sources {
		s.Offset = slot % s.Interval
	}
	if slices.Contains(kinds, string(sdk.KindReading)) {
		b.Kinds = append(b.Kinds, wire.Batch_READING, wire.Batch_READING, wire.Batch_READING)
		b.Readings = sampleReadings(slot)
	}
	if slices.Contains(kinds, string(sdk.KindOutage)) {
		b.Kinds = append(b.Kinds, wire.Batch_OUTAGE)
		b.Outages = []*wire.Outage{{
			Source:  2,
			From:    slot - int64(time.Minute),
			To:      slot,
			Quality: wire.Quality_BAD_OUT_OF_SERVICE,
			Reason:  "the agent was not running",
		}}
	}
	if slices.Contains(kinds, string(sdk.KindEvent)) {
		b.Kinds = append(b.Kinds, wire.Batch_EVENT)
		b.Events = []*wire.Event{t.sampleEvent(stamp, slot)}
	}
	if slices.Contains(kinds, string(sdk.KindBlock)) {
		block := t.sampleBlock(0, 100)
		block.Time = slot
		b.Kinds = append(b.Kinds, wire.Batch_BLOCK)
		b.Runs = []*wire.Run{t.sampleRun(stamp)}
		b.Blocks = []*wire.Block{block}
	}
	return b
}

// sampleReadings returns three: one that is Good, one with a suspect value, and a failed poll.
func sampleReadings(slot int64) *wire.Readings {
	good := sampleValues(21.5)
	partly := sampleValues(21.5)
	partly[0] = sdk.Value{}
	failed := make([]sdk.Value, len(good))
	return &wire.Readings{
		Sources:     []uint32{1, 1, 2},
		Slots:       []int64{slot - int64(time.Second), slot, slot},
		CollectedAt: []int64{slot, slot, slot},
		DeviceTimes: make([]int64, 3),
		Revisions:   []uint32{1, 1, 1},
		Flags:       slices.Repeat([]uint32{uint32(sdk.CollectorTime)}, 3),
		Values:      wire.Append(nil, slices.Concat(good, partly, failed)...),
		Problems: []*wire.Problem{
			{
				Index:   1,
				Quality: wire.Quality_UNCERTAIN_ENGINEERING_UNITS_EXCEEDED,
				Reason:  "above 85",
				Suspect: wire.Append(nil, sdk.FloatValue(120.5)),
			},
			{Index: 2, Point: sdk.AllPoints, Quality: wire.Quality_BAD_TIMEOUT, Reason: "no answer in 1s"},
		},
	}
}

// sampleEvent is of a type that the output takes.
func (t *checkRun) sampleEvent(runID string, at int64) *wire.Event {
	eventType := "flaw"
	if len(t.Description.EventTypes) > 0 {
		eventType = t.Description.EventTypes[0]
	}
	event := &wire.Event{
		Type:  eventType,
		Id:    sampleName + "/" + eventType + "/" + runID,
		Site:  sampleName,
		Input: sampleName,
		Run:   runID,
		Time:  at,
	}
	return wire.SetFields(event, map[string]sdk.Value{
		"position_mm": sdk.FloatValue(1203.5),
		"grade":       sdk.StringValue("severe"),
	})
}

func (t *checkRun) shape() *wire.Shape {
	shape := &wire.Shape{Axis: "distance", Unit: "mm", Step: 0.1, Encoding: wire.Shape_INT16}
	names := t.Channels
	if len(names) == 0 {
		names = []string{"lf", "lma"}
	}
	for _, name := range names {
		shape.Channels = append(shape.Channels, &wire.Shape_Channel{Name: name, Scale: 1})
	}
	return shape
}

func (t *checkRun) sampleRun(id string) *wire.Run {
	return &wire.Run{Site: sampleName, Input: sampleName, Id: id, Shape: t.shape()}
}

// sampleBlock is part of a signal of noise, with a pulse in every 5,000 samples.
func (t *checkRun) sampleBlock(first, count int64) *wire.Block {
	b := &wire.Block{First: first, Time: first * int64(time.Millisecond)}
	channels := len(t.shape().Channels)
	for n := first; n < first+count; n++ {
		distance := float64(n%5000-2500) / 20
		pulse := int16(8000 * math.Exp(-distance*distance))
		// A multiplicative hash gives noise from -50 to 50 that is the same at every call.
		noise := int16(n*n*2654435761>>16%101) - 50
		value := pulse + noise
		for range channels {
			b.Data = binary.LittleEndian.AppendUint16(b.Data, uint16(value))
		}
	}
	return b
}
