package host

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// batchPacker packs an output's messages. Each reuses the long lists of the last, which gRPC has encoded by the time
// that its call returns.
type batchPacker struct {
	kinds    []wire.Batch_Kind
	readings *wire.Readings
}

// pack packs records for an output. The message has a list for each kind of record, and Kinds gives their order.
func (k *batchPacker) pack(sources *sourceIDs, p *process, records *frame.Batch) *wire.Batch {
	k.readings = emptyLike(k.readings)
	batch := &wire.Batch{NewSources: sources.beginMessage(p), Kinds: k.kinds[:0], Readings: k.readings}
	rows := records.Readings.Rows
	others := records.Others
	var lastRun *sdk.Run
	for _, kind := range records.Kinds {
		if kind == sdk.KindReading {
			batch.Kinds = append(batch.Kinds, wire.Batch_READING)
			addReading(batch.Readings, sources.id(rows[0].Source), &rows[0])
			records.Readings.Values.Pack(batch.Readings.Values, rows[0].Start, rows[0].End)
			rows = rows[1:]
			continue
		}

		switch r := others[0].(type) {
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
		others = others[1:]
	}
	k.kinds = batch.Kinds
	return batch
}

// emptyLike returns a message with no readings, whose lists have the memory of those of the last. That may be nil.
func emptyLike(last *wire.Readings) *wire.Readings {
	values := last.GetValues()
	return &wire.Readings{
		Sources:     last.GetSources()[:0],
		Slots:       last.GetSlots()[:0],
		CollectedAt: last.GetCollectedAt()[:0],
		DeviceTimes: last.GetDeviceTimes()[:0],
		Revisions:   last.GetRevisions()[:0],
		Flags:       last.GetFlags()[:0],
		Values: &wire.Values{
			Types:  values.GetTypes()[:0],
			Floats: values.GetFloats()[:0],
			Ints:   values.GetInts()[:0],
			Uints:  values.GetUints()[:0],
			Bools:  values.GetBools()[:0],
		},
	}
}

// addReading adds all of a reading but its values.
func addReading(readings *wire.Readings, source uint32, r *frame.Row) {
	for _, problem := range r.Problems {
		packed := wireconv.PackProblem(len(readings.Sources), problem)
		if packed.Suspect == nil {
			// An output in another language may rely on there always being one entry, even for no value.
			packed.Suspect = wire.Append(nil, sdk.Value{})
		}
		readings.Problems = append(readings.Problems, packed)
	}
	readings.Sources = append(readings.Sources, source)
	readings.Slots = append(readings.Slots, r.Slot)
	readings.CollectedAt = append(readings.CollectedAt, r.CollectedAt)
	readings.DeviceTimes = append(readings.DeviceTimes, r.DeviceTime)
	readings.Revisions = append(readings.Revisions, uint32(r.Revision))
	readings.Flags = append(readings.Flags, uint32(r.Flags))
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
