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
		{Name: "temperature", Type: wire.Type_FLOAT, Unit: "°C"}, {Name: "level", Type: wire.Type_INT},
		{Name: "pulses", Type: wire.Type_UINT, Counter: true}, {Name: "running", Type: wire.Type_BOOL}, {Name: "state", Type: wire.Type_STRING},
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

// sampleValues has one for each point, about as large as x.
func sampleValues(x float64) []sdk.Value {
	return []sdk.Value{sdk.FloatValue(x), sdk.IntValue(int64(x)), sdk.UintValue(uint64(math.Abs(x))), sdk.BoolValue(x > 0), sdk.StringValue(fmt.Sprint("state ", x))}
}

// sampleBatch has records of these kinds, whose keys come from the time of the call.
func (t *trial) sampleBatch(kinds []string) *wire.Batch {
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
		partly := sampleValues(21.5)
		partly[0] = sdk.Value{}
		b.Kinds = append(b.Kinds, wire.Batch_READING, wire.Batch_READING, wire.Batch_READING)
		b.Readings = &wire.Readings{
			Sources:     []uint32{1, 1, 2},
			Slots:       []int64{slot - int64(time.Second), slot, slot},
			CollectedAt: []int64{slot, slot, slot},
			DeviceTimes: make([]int64, 3),
			Revisions:   []uint32{1, 1, 1},
			Flags:       slices.Repeat([]uint32{uint32(sdk.CollectorTime)}, 3),
			Values:      wire.Append(nil, slices.Concat(sampleValues(21.5), partly, make([]sdk.Value, len(partly)))...),
			Problems: []*wire.Problem{
				{Index: 1, Quality: wire.Quality_UNCERTAIN_ENGINEERING_UNITS_EXCEEDED, Reason: "above 85", Suspect: wire.Append(nil, sdk.FloatValue(120.5))},
				{Index: 2, Point: sdk.AllPoints, Quality: wire.Quality_BAD_TIMEOUT, Reason: "no answer in 1s"},
			},
		}
	}
	if slices.Contains(kinds, string(sdk.KindOutage)) {
		b.Kinds = append(b.Kinds, wire.Batch_OUTAGE)
		b.Outages = []*wire.Outage{{Source: 2, From: slot - int64(time.Minute), To: slot, Quality: wire.Quality_BAD_OUT_OF_SERVICE, Reason: "the agent was not running"}}
	}
	if slices.Contains(kinds, string(sdk.KindEvent)) {
		b.Kinds = append(b.Kinds, wire.Batch_EVENT)
		typ := append(slices.Clone(t.Description.EventTypes), "flaw")[0]
		b.Events = append(b.Events, wire.SetFields(&wire.Event{
			Type:  typ,
			Id:    sampleName + "/" + typ + "/" + stamp,
			Site:  sampleName,
			Input: sampleName,
			Run:   stamp,
			Time:  slot,
		},
			map[string]sdk.Value{"position_mm": sdk.FloatValue(1203.5), "grade": sdk.StringValue("severe")}))
	}
	if slices.Contains(kinds, string(sdk.KindBlock)) {
		b.Kinds, b.Runs, b.Blocks = append(b.Kinds, wire.Batch_BLOCK), []*wire.Run{t.sampleRun(stamp)}, []*wire.Block{t.sampleBlock(0, 100)}
		b.Blocks[0].Time = slot
	}
	return b
}

func (t *trial) shape() *wire.Shape {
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

func (t *trial) sampleRun(id string) *wire.Run {
	return &wire.Run{Site: sampleName, Input: sampleName, Id: id, Shape: t.shape()}
}

// sampleBlock is part of a signal of noise, with a pulse in every 5,000 samples.
func (t *trial) sampleBlock(first, count int64) *wire.Block {
	b := &wire.Block{First: first, Time: first * int64(time.Millisecond)}
	channels := len(t.shape().Channels)
	for n := first; n < first+count; n++ {
		away := float64(n%5000-2500) / 20
		value := int16(8000*math.Exp(-away*away)) + int16(n*n*2654435761>>16%101) - 50
		for range channels {
			b.Data = binary.LittleEndian.AppendUint16(b.Data, uint16(value))
		}
	}
	return b
}
