package readinglog

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// repacker makes plain batches for a copy, from any position of a segment on. A copy can have reached the middle of a
// stub, and cannot use a stub without all of its stripe. So it gets plain batches, and compacts them itself.
type repacker struct {
	segment *segmentReader
	// sources is nil until the roll is needed.
	sources []*sdk.Source
	indexes map[*sdk.Source]int64
	windows windows
	decoded frame.Frame
}

// batchFrom returns a batch that begins at a sequence number, which the batch b has.
func (p *repacker) batchFrom(b *batch, from int64) (*batch, error) {
	switch {
	case b.kind != kindStub && b.start() == from:
		return b, nil
	case b.kind != kindStub && !b.hasRows(): // Only the batches of readings are ever cut in other places.
		return nil, seglog.ErrMissing
	}
	if err := p.loadRoll(b); err != nil {
		return nil, err
	}
	rows, err := p.rowsFrom(b, from)
	if err != nil {
		return nil, err
	}
	for i := range rows {
		rows[i].source = p.indexes[rows[i].Source]
	}

	var encoder batchEncoder
	encoder.addBatchOfRows(rows[:countForBatch(rows)])
	repacked := &encoder.batches[0]
	repacked.kind = kindRepacked
	repacked.setPosition(p.segment.ID, from)
	return repacked, nil
}

func (p *repacker) loadRoll(b *batch) error {
	if p.sources == nil {
		roll, err := p.segment.readRoll(rollTable)
		if err != nil {
			return err
		}
		p.indexes = make(map[*sdk.Source]int64, len(roll))
		for i, e := range roll {
			p.sources = append(p.sources, e.Source)
			p.indexes[e.Source] = int64(i)
		}
	}
	if b.lastSource >= int64(len(p.sources)) {
		return errUnknownDevice
	}
	return nil
}

// rowsFrom returns at least one of a batch's readings, from a sequence number on.
func (p *repacker) rowsFrom(b *batch, from int64) ([]rowRef, error) {
	var rows []rowRef
	if b.kind != kindStub {
		if err := b.decode(&p.decoded, p.sources, nil); err != nil {
			return nil, err
		}
		for i := from - b.start(); i < b.count; i++ {
			rows = append(rows, rowRef{Row: &p.decoded.Rows[i], frame: &p.decoded})
		}
		return rows, nil
	}

	end := min(b.end, from+maxBatchRecords)
	w, err := p.windows.get(stubRange{segment: p.segment.Segment, stub: b, from: from, end: end, sources: p.sources})
	if err != nil {
		return nil, err
	}
	if w.damage != nil {
		return nil, w.damage
	}
	for sequence := from; sequence < end; sequence++ {
		rows = append(rows, rowRef{Row: w.rowAt(sequence), frame: &w.frame})
	}
	if slices.ContainsFunc(rows, func(row rowRef) bool { return row.Row == nil }) {
		return nil, seglog.ErrMissing
	}
	return rows, nil
}

// NoChecksum stands for the checksum of a batch that is not as it was first stored. That says nothing of its records,
// since two folders with the same records can have cut them into other batches.
const NoChecksum = 0

// firstChecksum returns the checksum with which the batch was first stored, or [NoChecksum].
func (b *batch) firstChecksum() int64 {
	if b.kind == kindStub || b.kind == kindRepacked {
		return NoChecksum
	}
	return b.checksum
}
