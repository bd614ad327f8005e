package host

import (
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// packBatch packs records for an output. The message has a list for each kind of record, and Kinds gives their order.
func packBatch(sources *sourceIDs, p *process, records []sdk.Record) *wire.Batch {
	batch := &wire.Batch{NewSources: sources.beginMessage(p), Readings: &wire.Readings{}}
	var lastRun *sdk.Run
	for _, record := range records {
		switch r := record.(type) {
		case *sdk.Reading:
			if batch.Readings.Values == nil {
				reserveReadings(batch, len(records), r)
			}
			batch.Kinds = append(batch.Kinds, wire.Batch_READING)
			addReading(batch.Readings, sources.id(r.Source), r)
		case *sdk.Outage:
			batch.Kinds = append(batch.Kinds, wire.Batch_OUTAGE)
			batch.Outages = append(batch.Outages, packOutage(sources.id(r.Source), r))
		case *sdk.Event:
			batch.Kinds = append(batch.Kinds, wire.Batch_EVENT)
			batch.Events = append(batch.Events, packEvent(r))
		case *sdk.Block:
			if r.Run != lastRun {
				lastRun = r.Run
				batch.Runs = append(batch.Runs, packRun(r.Run))
			}
			batch.Kinds = append(batch.Kinds, wire.Batch_BLOCK)
			batch.Blocks = append(batch.Blocks, packBlock(len(batch.Runs)-1, r))
		}
	}
	return batch
}

// reserveReadings makes room for n readings like the first, so that the lists need not grow.
func reserveReadings(batch *wire.Batch, n int, first *sdk.Reading) {
	batch.Kinds = slices.Grow(batch.Kinds, n)
	readings := batch.Readings
	readings.Values = wire.Room(n, first.Values)
	readings.Sources = make([]uint32, 0, n)
	readings.Revisions = make([]uint32, 0, n)
	readings.Flags = make([]uint32, 0, n)
	readings.Slots = make([]int64, 0, n)
	readings.CollectedAt = make([]int64, 0, n)
	readings.DeviceTimes = make([]int64, 0, n)
}

func addReading(readings *wire.Readings, source uint32, r *sdk.Reading) {
	for _, problem := range r.Problems {
		packed := wireconv.PackProblem(len(readings.Sources), problem)
		if packed.Suspect == nil {
			// An output in another language may rely on there always being one entry, even for no value.
			packed.Suspect = wire.Append(nil, sdk.Value{})
		}
		readings.Problems = append(readings.Problems, packed)
	}
	readings.Sources = append(readings.Sources, source)
	readings.Slots = append(readings.Slots, r.Slot.UnixNano())
	readings.CollectedAt = append(readings.CollectedAt, wire.Nanos(r.CollectedAt))
	readings.DeviceTimes = append(readings.DeviceTimes, wire.Nanos(r.DeviceTime))
	readings.Revisions = append(readings.Revisions, uint32(r.Revision))
	readings.Flags = append(readings.Flags, uint32(r.Flags))
	readings.Values = wire.Append(readings.Values, r.Values...)
}

func packOutage(source uint32, o *sdk.Outage) *wire.Outage {
	return &wire.Outage{
		Source:  source,
		From:    o.From.UnixNano(),
		To:      o.To.UnixNano(),
		Quality: wire.Quality(o.Quality),
		Reason:  o.Reason,
	}
}

func packEvent(e *sdk.Event) *wire.Event {
	packed := &wire.Event{
		Type:   e.Type,
		Id:     e.ID,
		Site:   e.Site,
		Input:  e.Input,
		Device: e.Device,
		Run:    e.Run,
		Time:   e.Time.UnixNano(),
	}
	return wire.SetFields(packed, e.Fields)
}

func packRun(r *sdk.Run) *wire.Run {
	return &wire.Run{Site: r.Site, Input: r.Input, Id: r.ID, Tags: r.Tags, Shape: wireconv.PackShape(r.Shape)}
}

// packBlock packs a block whose run has this index in its message.
func packBlock(run int, b *sdk.Block) *wire.Block {
	return &wire.Block{Run: uint32(run), First: b.First, Time: b.Time.UnixNano(), Status: b.Status, Data: b.Data}
}
