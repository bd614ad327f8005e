package readinglog

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// windowOf returns a window for the positions [from, end) of a stub. A reader that cannot repair notes any damage, and
// goes on with the chunks that are whole.
func windowOf(r *Reader, p packedBatch, from, end int64) (*window, error) {
	if p.batch.lastSource >= int64(len(p.sources)) {
		return nil, errUnknownDevice
	}
	segment := r.current.Segment
	w, err := r.windows.get(stubRange{
		segment: segment, stub: p.batch, from: from, end: end, sources: p.sources, wanted: p.wanted, slotsOnly: p.slotsOnly,
	})
	switch {
	case err != nil:
		return nil, err
	case w.damage == nil:
		return w, nil
	case r.files.CanRepair():
		r.windows = windows{}
		return nil, w.damage
	}
	r.files.Damage.Add(segment.File(), w.damage)
	return w, nil
}

// readStub adds to a frame the readings of a stub from a position on, up to any that damage has taken. It returns the
// sequence number to continue from.
func readStub(r *Reader, p packedBatch, from int64, into *frame.Frame) (next int64, err error) {
	w, err := windowOf(r, p, from, p.batch.end)
	if err != nil {
		return 0, err
	}
	isLost := w.rowAt(from) == nil
	if isLost && w.damage == nil {
		r.windows = windows{}
		return 0, seglog.ErrMissing
	}
	for next = from; next < p.batch.end && (w.rowAt(next) == nil) == isLost; next++ {
		if !isLost {
			into.AddClone(&w.frame, w.rowAt(next))
		}
	}
	return next, nil
}

// readHit replaces a frame's records with those of a hit. A compaction or a repair since the query was planned can have
// made the hit a part of a stub, or several.
func readHit(r *Reader, h hit, into *frame.Frame) error {
	into.Reset()
	for at := h.at; at.Sequence < h.end; {
		next, err := r.readPacked(at, h.wanted, func(p packedBatch) error {
			if p.batch.kind == kindStub {
				return addWanted(r, p, at.Sequence, min(h.end, p.batch.end), into)
			}
			if at != h.at { // Any other batch stays as it is, so this one belongs to another hit.
				return nil
			}
			return p.decode(into)
		})
		if err != nil || next <= at.Sequence {
			return err
		}
		at.Sequence = next
	}
	return nil
}

// addWanted adds to a frame the wanted readings at the positions [from, end) of a stub.
func addWanted(r *Reader, p packedBatch, from, end int64, into *frame.Frame) error {
	w, err := windowOf(r, p, from, end)
	if err != nil {
		return err
	}
	for sequence := from; sequence < end; sequence++ {
		if row := w.rowAt(sequence); row != nil {
			into.AddClone(&w.frame, row)
		}
	}
	return nil
}
