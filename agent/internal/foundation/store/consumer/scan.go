package consumer

import (
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// NoLimit is a limit that lets a [Scan] go on for as long as there are records.
var NoLimit = store.Position{Segment: math.MaxInt64}

// Visitor is given records that follow each other, the first of which is at a position.
// It returns how many of them it has taken. Taking fewer than all ends the scan, as an error does.
type Visitor func(at store.Position, records []sdk.Record) (taken int, err error)

// Scan visits the records of a series in the order in which they were stored, a batch at a time, and passes over
// those that are gone. It begins no batch at or after the limit. It returns the position after the last record taken.
//
// It needs only a reader, so it also serves a command that reads the store of another process.
func Scan(r *store.Reader, series store.Series, from, limit store.Position, visit Visitor) (store.Position, error) {
	next := from
	for next.Compare(limit) < 0 {
		at, records, err := r.Next(series, next)
		if err != nil {
			return next, err
		}
		if len(records) == 0 {
			return at, nil
		}

		taken, err := visit(at, records)
		next = at.Add(taken)
		if err != nil || taken < len(records) {
			return next, err
		}
	}
	return next, nil
}

// FrameVisitor is a [Visitor] of readings and outages. The frame has only one of the two, and is valid during the call.
type FrameVisitor func(at store.Position, f *frame.Frame) (taken int, err error)

// ScanFrames is [Scan] for the readings. It reads each batch into the same frame, which the caller may keep for the next.
func ScanFrames(r *store.Reader, from, limit store.Position, f *frame.Frame, visit FrameVisitor) (store.Position, error) {
	next := from
	for next.Before(limit) {
		at, err := r.Readings.NextFrame(next, f)
		if err != nil {
			return next, err
		}
		count := f.Len()
		if count == 0 {
			return at, nil
		}

		taken, err := visit(at, f)
		next = at.Add(taken)
		if err != nil || taken < count {
			return next, err
		}
	}
	return next, nil
}
