package readinglog

import (
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file has the simple view of the log, in which each reading is an [sdk.Reading]. It is made from the frames.

// maxHeldBytes is how much may wait for the disk before [Writer.Append] refuses more readings.
const maxHeldBytes = 16 << 20

// ErrNotKept is part of the error of an Append whose records the writer does not hold.
var ErrNotKept = errors.New("too many records wait for the disk already, so these were not kept")

// Append stores records and returns when they are synced. It enters them in the ledger in their order, and gives each
// reading the revision and the flags with which it is stored.
//
// After an error the writer still holds the records, and [Writer.Flush] tries again. But if much is waiting already,
// it takes no readings. The error is then [ErrNotKept] too, and the ledger still lacks their slots.
func (w *Writer) Append(records []sdk.Record) error {
	frames := framesOf(records)
	w.mu.Lock()
	defer w.mu.Unlock()

	hasReadings := slices.ContainsFunc(frames, func(f *frame.Frame) bool { return len(f.Rows) > 0 })
	if hasReadings && w.admitter.waitingBytes()+w.committer.queue.keptBytes >= maxHeldBytes {
		if err := w.store(); err != nil {
			return errors.Join(err, ErrNotKept)
		}
	}
	defer updateReadings(records, frames)
	return w.store(frames...)
}

// framesOf returns records as frames in the same order. A frame's outages come before its rows,
// so an outage that follows a reading begins a new frame.
func framesOf(records []sdk.Record) []*frame.Frame {
	var frames []*frame.Frame
	start := 0
	for i := 1; i <= len(records); i++ {
		if i == len(records) || records[i].Kind() == sdk.KindOutage && records[i-1].Kind() == sdk.KindReading {
			frames = append(frames, frame.Of(records[start:i]...))
			start = i
		}
	}
	return frames
}

// updateReadings changes the readings among records as the writer has changed their rows.
func updateReadings(records []sdk.Record, frames []*frame.Frame) {
	for _, f := range frames {
		records = records[len(f.Outages):]
		for i := range f.Rows {
			row := &f.Rows[i]
			reading := records[i].(*sdk.Reading)
			if row.Revision != reading.Revision || row.Flags != reading.Flags {
				*reading = *f.Reading(row)
			}
		}
		records = records[len(f.Rows):]
	}
}

// Next is [Reader.NextFrame] for a caller that wants records.
func (r *Reader) Next(from catalog.Position) (catalog.Position, []sdk.Record, error) {
	at, err := r.NextFrame(from, &r.scratch)
	if r.scratch.Len() == 0 {
		return at, nil, err
	}
	return at, r.scratch.Records(), err
}

// eachRecord returns a function that yields the records of a frame.
func eachRecord(yield func(sdk.Record) error) func(*frame.Frame) error {
	return func(f *frame.Frame) error {
		for _, record := range f.Records() {
			if err := yield(record); err != nil {
				return err
			}
		}
		return nil
	}
}
