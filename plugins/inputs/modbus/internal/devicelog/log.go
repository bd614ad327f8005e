// Package devicelog walks through the log that a Modbus device keeps.
//
// A walk is one pass through the log, for one period. It is divided into steps of one or two requests, between
// which live polls run. All of a walk's state is in the step's cursor, so a [Log] never changes.
//
// An entry is a storage location in the log, counted from 0, and a record is what an entry holds. A record's
// time is always read from the record, and never derived from its entry. So a wrong pointer or a stale window
// can hide records, but cannot put them in the wrong slot.
//
// Start with [Log.Step]. seek.go finds the wanted records, source.go and window.go
// fetch them, and record.go decides which are kept.
package devicelog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Port carries requests to one device. An answer is valid until the next call.
type Port interface {
	// Read may send its request again.
	Read(ctx context.Context, span register.Span) ([]byte, error)
	// Exchange never sends its request twice. It takes and returns the bytes that follow the function code.
	Exchange(ctx context.Context, function byte, data []byte) ([]byte, error)
}

// Log describes one device's log.
type Log struct {
	Source       Source
	Records      int // how many entries there are
	Length       int // of a record, in registers
	MaxRegisters int
	// Settle is longer than the device takes to write a record or to notice a write.
	Settle time.Duration

	// With a Head or a sort order, a walk uses a binary search. Otherwise it reads every entry.
	Head   *Head
	Sorted Sorted

	TimeAt int // the first register of the time in a record
	Stamp  Stamp
	Zone   *time.Location // nil is the site's
	Clock  *Clock         // nil takes the device's clock to be right

	// Decode sets a record's values or problems.
	Decode func(record []byte, r *sdk.Reading)
}

// Head is the pointer to a circular log's newest record, or to the entry after it.
type Head struct {
	Span register.Span
	Counter
}

// Sorted says which record entry 0 holds, in a log that is in order.
type Sorted uint8

// The orders.
const (
	Unsorted Sorted = iota
	OldestFirst
	NewestFirst
)

type phase uint8

const (
	starting phase = iota
	findingHead
	findingNewest
	searching
	scanning
	following
	finished
)

// cursor is what one step leaves for the next, as JSON.
type cursor struct {
	Phase      phase
	ClockError time.Duration // how far the device's clock is ahead

	// A position counts entries from the entry Origin, and wraps at the end of the log.
	Origin    int
	Low, High int       // the positions that are left to search or scan
	Newest    time.Time // the newest record's time when the walk began, in a log with a head
	Batch     int       // the most records to ask for at once

	Partial []byte `json:",omitempty"` // the start of a record that takes several requests
	Unsure  []byte `json:",omitempty"` // records that have been read once, and await a second read
	Pending []byte `json:",omitempty"` // confirmed records that are yet to be added to a step

	Aim    time.Time     // the wall time to write to a window
	Shown  []byte        `json:",omitempty"` // the index or time that the window is set to
	Waited time.Duration // for a device that is busy or not ready

	SawTime bool // a record had a valid time
	SawJunk bool // a record that is not empty had no valid time
}

// walk is one step under way.
type walk struct {
	*Log
	cursor
	port Port
	step *sdk.HistoryStep
	zone *time.Location
}

// Step takes the next step of a walk.
func (l *Log) Step(ctx context.Context, port Port, step *sdk.HistoryStep) error {
	w := &walk{Log: l, port: port, step: step, zone: l.Zone}
	if w.zone == nil {
		w.zone = step.Zone
	}
	if step.Cursor != "" {
		if err := json.Unmarshal([]byte(step.Cursor), &w.cursor); err != nil {
			return fmt.Errorf("reading the place in the log: %w", err)
		}
	}

	step.Wait = 0
	if len(w.Pending) == 0 {
		err := w.advance(ctx)
		if err := w.retryIfBusy(err); err != nil {
			return err
		}
	}

	w.deliverPending()
	step.Done = w.Phase == finished && len(w.Pending) == 0
	if step.Done && w.SawJunk && !w.SawTime {
		return sdk.Errorf(sdk.BadConfigurationError, "no record in the log has a valid time; check history.time and history.record_length")
	}
	saved, err := json.Marshal(w.cursor)
	if err != nil {
		return err
	}
	step.Cursor = string(saved)
	return nil
}

func (w *walk) advance(ctx context.Context) error {
	switch w.Phase {
	case starting:
		return w.start(ctx)
	case findingHead:
		return w.findHead(ctx)
	case findingNewest:
		return w.findNewest(ctx)
	case searching:
		return w.search(ctx)
	case scanning:
		return w.scan(ctx)
	case following:
		return w.follow(ctx)
	}
	return nil
}

func (w *walk) start(ctx context.Context) error {
	if w.Clock != nil {
		clockError, err := w.Clock.measure(ctx, w.port, w.zone)
		if err != nil {
			return fmt.Errorf("reading the device's clock: %w", err)
		}
		w.ClockError = clockError
	}

	w.High = w.Records
	w.Batch = w.Source.batch(w.Log)
	window, _ := w.Source.(*Window)
	switch {
	case window != nil && window.Index == nil:
		w.Phase = following
		from := w.Stamp.wall(w.step.From.Add(w.ClockError), w.zone)
		w.Aim = from.Truncate(w.Stamp.Resolution())
	case w.Head != nil:
		w.Phase = findingHead
	case w.Sorted != Unsorted:
		w.Phase = searching
	default:
		w.Phase = scanning
	}
	if w.Clock != nil {
		return nil // reading the clock has used up this step's requests
	}
	return w.advance(ctx)
}

const (
	// busyRetryPause is the pause before a device that is busy or not ready is asked again.
	busyRetryPause = 250 * time.Millisecond
	// busyTimeout is how long a device other than a window may stay busy.
	busyTimeout = 2 * time.Second
)

var errNotReady = sdk.Errorf(sdk.BadTimeout, "the log's window is not ready within history.window.timeout")

// retryIfBusy turns a "busy" or "not ready" error into a pause before the next step. A request that is refused
// as busy has had no effect, so even a write, or a read that advances a window, is safe to repeat.
func (w *walk) retryIfBusy(err error) error {
	if !errors.Is(err, link.DeviceBusy) && !errors.Is(err, errNotReady) {
		w.Waited = 0
		return err
	}
	timeout := busyTimeout
	if window, ok := w.Source.(*Window); ok {
		timeout = window.Timeout
	}
	if w.Waited >= timeout {
		return err
	}
	w.Waited += busyRetryPause
	w.step.Wait = busyRetryPause
	return nil
}
