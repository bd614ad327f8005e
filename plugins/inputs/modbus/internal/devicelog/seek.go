package devicelog

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// findHead makes the head's entry place 0, which is also place Records. Makers
// differ on whether it holds the newest record or the oldest, and either way
// the places between are in order.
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

// findNewest notes the time at the last place. A later time at another place is
// one that has overwritten an old record since, and must not mislead the search.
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

// search halves the places in which the period can start.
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

	// The head's entry is both place 0 and place Records. It is read at the start
	// if the period begins there, and otherwise at the end.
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

// beforePeriod reports whether the period lies wholly at places after this record's.
func (w *walk) beforePeriod(r record) bool {
	switch {
	case w.Head != nil:
		return r.empty || w.writtenSinceStart(r) || r.before(w.step.From)
	case w.Sorted == NewestFirst:
		return r.since(w.step.To)
	}
	return r.before(w.step.From)
}

// afterPeriod reports whether the period lies wholly at places before this record's.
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

// scan reads the next places. Only the last of them can end the walk, so that
// one record with a wild time rarely does.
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

func (w *walk) entry(place int) int { return (w.Origin + place) % w.Records }

// read returns count records from a place, or nil if that takes another step.
func (w *walk) read(ctx context.Context, place, count int) ([]byte, error) {
	data, err := w.Source.fetch(ctx, w, w.entry(place), count)
	if err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	return slices.Clone(data), nil
}
