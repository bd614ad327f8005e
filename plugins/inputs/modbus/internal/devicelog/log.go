// Package devicelog walks through the log that a Modbus device keeps.
//
// A walk is cut into steps of one or two requests, between which live polls
// run. All that it knows is in the step's cursor, so a [Log] never changes.
//
// An entry is a place in the log, counted from 0, and a record is what an entry
// holds. A record is believed only for its own time, never for its place, so a
// wrong pointer or a stale window can hide records but cannot misplace them.
package devicelog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Port carries requests to one device. An answer is valid until the next call.
type Port interface {
	// Read may send its request again.
	Read(ctx context.Context, span register.Span) ([]byte, error)
	// Exchange never does. It takes and returns what follows the function code.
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

	// With a Head or an order, a walk seeks. Otherwise it reads every entry.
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

// cursor is what one step leaves for the next.
type cursor struct {
	Phase      phase
	ClockError time.Duration // how far the device's clock is ahead

	// Places count from the entry Origin, and wrap at the end of the log.
	Origin    int
	Low, High int       // the places that are left to search or scan
	Newest    time.Time // in a log with a head, as the walk began
	Batch     int       // the most records to ask for at once

	Partial []byte `json:",omitempty"` // the start of a record that takes several requests
	Unsure  []byte `json:",omitempty"` // records that have been read once
	Pending []byte `json:",omitempty"` // records to add

	Aim    time.Time // the wall time to write to a window
	Shown  []byte    `json:",omitempty"` // the index or time that the window is set to
	Waited time.Duration

	SawTime, SawJunk bool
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
		if err := w.patiently(w.advance(ctx)); err != nil {
			return err
		}
	}
	w.add()
	step.Done = w.Phase == finished && len(w.Pending) == 0
	if step.Done && w.SawJunk && !w.SawTime {
		return sdk.Errorf(sdk.BadConfigurationError, "no record in the log has a valid time; check history.time and history.record_length")
	}
	saved, err := json.Marshal(w.cursor)
	step.Cursor = string(saved)
	return err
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

func (w *walk) start(ctx context.Context) (err error) {
	if w.Clock != nil {
		w.ClockError, err = w.Clock.measure(ctx, w.port, w.zone)
		if err != nil {
			return fmt.Errorf("reading the device's clock: %w", err)
		}
	}
	w.High, w.Batch = w.Records, w.Source.batch(w.Log)
	switch window, _ := w.Source.(*Window); {
	case window != nil && window.Index == nil:
		w.Phase, w.Aim = following, w.Stamp.wall(w.step.From.Add(w.ClockError), w.zone).Truncate(w.Stamp.Resolution())
	case w.Head != nil:
		w.Phase = findingHead
	case w.Sorted != Unsorted:
		w.Phase = searching
	default:
		w.Phase = scanning
	}
	if w.Clock != nil {
		return nil // the clock has had this step's requests
	}
	return w.advance(ctx)
}

const (
	busy link.Exception = 0x06
	// recheck is the pause before a device that is busy or not ready is asked again.
	recheck = 250 * time.Millisecond
	// busyPatience is how long a device other than a window may stay busy.
	busyPatience = 2 * time.Second
)

var errNotReady = sdk.Errorf(sdk.BadTimeout, "the log's window is not ready within history.window.timeout")

// patiently turns a device's "not yet" into a pause. A request that is refused
// as busy has had no effect, so even a write or an advancing read is safe to repeat.
func (w *walk) patiently(err error) error {
	if !errors.Is(err, busy) && !errors.Is(err, errNotReady) {
		w.Waited = 0
		return err
	}
	patience := busyPatience
	if window, ok := w.Source.(*Window); ok {
		patience = window.Timeout
	}
	if w.Waited >= patience {
		return err
	}
	w.Waited = w.Waited + recheck
	w.step.Wait = recheck
	return nil
}

// record is an entry's content, and the true times that it may be from.
type record struct {
	data  []byte
	empty bool
	wall  time.Time
	times []time.Time // none if it has no valid time
}

func (w *walk) parse(data []byte) []record {
	var records []record
	for data := range slices.Chunk(data, 2*w.Length) {
		r := record{data: data, empty: w.Stamp.blank(data[2*w.TimeAt:])}
		if wall, ok := w.Stamp.Decode(data[2*w.TimeAt:]); ok {
			r.wall = wall
			w.SawTime = true
			for _, t := range w.Stamp.Instants(wall, w.zone) {
				r.times = append(r.times, t.Add(-w.ClockError))
			}
		} else if !r.empty {
			w.SawJunk = true
		}
		records = append(records, r)
	}
	return records
}

// before reports whether the record is certainly from before t.
func (r record) before(t time.Time) bool {
	return len(r.times) > 0 && r.times[len(r.times)-1].Before(t)
}

// since reports whether the record is certainly from t or later.
func (r record) since(t time.Time) bool { return len(r.times) > 0 && !r.times[0].Before(t) }

// wanted leaves out a record from the hour that comes twice: a slot that stays
// missing says so, and a value in the wrong slot does not.
func (w *walk) wanted(r record) bool {
	return len(r.times) == 1 && r.since(w.step.From) && r.before(w.step.To)
}

// accept queues the wanted records, or reports false if they must be read again
// first. A record that is overwritten while it is read can have one time and
// another's values, so only what two reads agree on is taken. They need not
// agree on its place, since some logs shift as they grow.
func (w *walk) accept(data []byte, records []record) bool {
	window, _ := w.Source.(*Window)
	once := window != nil && window.Advances
	if !once && w.Unsure == nil && slices.ContainsFunc(records, w.wanted) {
		w.Unsure = slices.Clone(data)
		w.step.Wait = w.Settle
		return false
	}
	seen := map[string]bool{}
	for data := range slices.Chunk(w.Unsure, 2*w.Length) {
		seen[string(data)] = true
	}
	for _, r := range records {
		if w.wanted(r) && (once || seen[string(r.data)]) {
			w.Pending = append(w.Pending, r.data...)
		}
	}
	w.Unsure = nil
	return true
}

// add hands over as many pending records as the step takes.
func (w *walk) add() {
	size := min(len(w.Pending)/(2*w.Length), w.step.Limit) * 2 * w.Length
	for _, r := range w.parse(w.Pending[:size]) {
		if w.wanted(r) {
			w.Decode(r.data, w.step.Add(r.times[0], r.times[0].Add(w.ClockError)))
		}
	}
	w.Pending = w.Pending[size:]
}
