package devicelog

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// findHead reads the head, and makes its entry position 0, which is also position Records. On some devices
// that entry holds the newest record and on others the oldest. Either way, the positions in between are in
// order.
func (w *walk) findHead(ctx context.Context) error {
	data, err := w.port.Read(ctx, w.Head.Span)
	if err != nil {
		return fmt.Errorf("reading the log's head at %v: %w", w.Head.Span, err)
	}
	n := int64(w.Records)
	w.Origin = int((w.Head.decode(data)%n + n) % n)
	w.Phase = findingNewest
	return nil
}

// findNewest notes the time of the record at the last position. Any record with a later time has overwritten
// an old record since the walk began, and must not mislead the search.
func (w *walk) findNewest(ctx context.Context) error {
	data, err := w.read(ctx, w.Records-1, 1)
	if data == nil {
		return err
	}
	times := w.parse(data)[0].times
	if len(times) == 0 {
		w.Phase = scanning // with nothing to go by, every entry is read
		return nil
	}
	w.Phase = searching
	w.Low = 1
	w.Newest = times[len(times)-1]
	return nil
}

// search takes one step of a binary search for the position at which the period starts.
func (w *walk) search(ctx context.Context) error {
	if w.High-w.Low > w.Batch {
		middle := (w.Low + w.High) / 2
		data, err := w.read(ctx, middle, 1)
		if data == nil {
			return err
		}
		records := w.parse(data)
		if w.beforePeriod(records[0]) {
			w.Low = middle + 1
		} else {
			w.High = middle
		}
		return nil
	}

	// The head's entry is both position 0 and position Records. It is read first if the period begins there,
	// and otherwise last.
	w.Phase = scanning
	w.High = w.Records
	switch {
	case w.Head == nil:
		w.Low = min(w.Low, w.High-1)
	case w.Low == 1:
		w.Low = 0
	default:
		w.High++
	}
	return w.scan(ctx)
}

// beforePeriod reports whether the period lies wholly at positions after this record's.
func (w *walk) beforePeriod(r record) bool {
	switch {
	case w.Head != nil:
		return r.empty || w.writtenSinceStart(r) || r.before(w.step.From)
	case w.Sorted == NewestFirst:
		return r.since(w.step.To)
	}
	return r.before(w.step.From)
}

// afterPeriod reports whether the period lies wholly at positions before this record's.
func (w *walk) afterPeriod(r record) bool {
	switch {
	case w.Head != nil:
		return !w.writtenSinceStart(r) && r.since(w.step.To)
	case w.Sorted == NewestFirst:
		return r.empty || r.before(w.step.From)
	case w.Sorted == OldestFirst:
		return r.empty || r.since(w.step.To)
	}
	return false
}

func (w *walk) writtenSinceStart(r record) bool { return r.since(w.Newest.Add(time.Nanosecond)) }

// scan reads the next batch of records. Only the last record of a batch can end the walk, so that a single
// record with a corrupt time rarely ends it early.
func (w *walk) scan(ctx context.Context) error {
	count := min(w.Batch, w.High-w.Low, w.Records-w.entry(w.Low))
	data, err := w.read(ctx, w.Low, count)
	if data == nil {
		return err
	}
	records := w.parse(data)
	accepted := w.accept(data, records)
	if !accepted {
		return nil
	}
	w.Low += count
	if w.Low == w.High || w.afterPeriod(records[count-1]) {
		w.Phase = finished
	}
	return nil
}

func (w *walk) entry(position int) int { return (w.Origin + position) % w.Records }

// read returns count records from a position, or nil if that takes another step.
func (w *walk) read(ctx context.Context, position, count int) ([]byte, error) {
	data, err := w.Source.fetch(ctx, w, w.entry(position), count)
	if err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	return slices.Clone(data), nil
}
