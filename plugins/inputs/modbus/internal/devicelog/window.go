package devicelog

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The functions that write.
const (
	WriteOne     = 0x06
	WriteSeveral = 0x10
)

// Window is a log that shows a few records at a time, chosen by a write.
type Window struct {
	Span     register.Span // whole records
	Select   int           // the holding register that is written
	Function byte
	// Index is what is written. If it is nil, a time is, and the window shows
	// the records from that time on.
	Index *Counter
	// Ready, unless nil, holds ReadyValue when the window can be read.
	Ready      *register.Span
	ReadyValue uint16
	Timeout    time.Duration
	// Advances says that each read moves the window on to the next records.
	Advances bool
}

var errWriteAnswer = sdk.Errorf(sdk.BadCommunicationError, "the answer does not confirm the write")

func (win *Window) batch(l *Log) int { return win.Span.Count / l.Length }

func (win *Window) fetch(ctx context.Context, w *walk, entry, count int) ([]byte, error) {
	data, err := win.show(ctx, w, win.Index.encode(entry))
	if data == nil {
		return nil, err
	}
	if win.Advances {
		w.Shown = nil
		// Not every device goes on from the last entry to the first.
		if next := entry + win.batch(w.Log); next < w.Records {
			w.Shown = win.Index.encode(next)
		}
	}
	return data[:2*count*w.Length], nil
}

// show returns the window's content for the given index or time. If that has to be written to the device
// first, show writes it and returns nil.
func (win *Window) show(ctx context.Context, w *walk, choice []byte) ([]byte, error) {
	if !bytes.Equal(w.Shown, choice) {
		if err := win.write(ctx, w.port, choice); err != nil {
			return nil, fmt.Errorf("writing holding:%d: %w", win.Select, err)
		}
		// Until the device notices the write, it still reports ready for the previous one, so the walk pauses.
		w.Shown = choice
		w.step.Wait = w.Settle
		return nil, nil
	}
	if win.Ready != nil {
		data, err := w.port.Read(ctx, *win.Ready)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", *win.Ready, err)
		}
		if binary.BigEndian.Uint16(data) != win.ReadyValue {
			return nil, errNotReady
		}
	}
	if !win.Advances {
		return w.port.Read(ctx, win.Span)
	}

	// A read moves the window even if its answer is lost. A retry would skip records, so the error ends the
	// walk, and the next walk sets the window again.
	answer, err := w.port.Exchange(ctx, byte(win.Span.Table), twoWords(win.Span.Start, win.Span.Count))
	switch {
	case err != nil:
		return nil, err
	case len(answer) != 1+win.Span.Size():
		return nil, sdk.Errorf(sdk.BadCommunicationError, "the answer does not have the size of the window")
	}
	return answer[1:], nil
}

// write is the only place at which Rollcall writes to a device.
func (win *Window) write(ctx context.Context, port Port, data []byte) error {
	request := slices.Concat(twoWords(win.Select, len(data)/2), []byte{byte(len(data))}, data)
	if win.Function == WriteOne {
		request = twoWords(win.Select, int(binary.BigEndian.Uint16(data)))
	}
	answer, err := port.Exchange(ctx, win.Function, request)
	if err != nil {
		return err
	}
	if !bytes.Equal(answer, request[:4]) {
		return errWriteAnswer
	}
	return nil
}

func twoWords(a, b int) []byte { return []byte{byte(a >> 8), byte(a), byte(b >> 8), byte(b)} }

// follow reads the next records from a window that is chosen by time. Low counts the records, so that the walk
// ends even if the device never signals the end of its log.
func (w *walk) follow(ctx context.Context) error {
	// start enters this phase only for a *Window.
	win := w.Source.(*Window)
	data, err := win.show(ctx, w, w.Stamp.Encode(w.Aim))
	if err != nil {
		return fmt.Errorf("reading the log: %w", err)
	}
	if data == nil {
		return nil
	}

	records := w.parse(data)
	// Some devices show their last record again when there is no later one.
	unseen := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.wall.Before(w.Aim) })
	accepted := w.accept(data, unseen)
	if !accepted {
		return nil
	}

	w.Low += len(records)
	last := records[len(records)-1]
	if last.empty || last.since(w.step.To) || w.Low >= w.High {
		w.Phase = finished
	}
	if !win.Advances {
		latest := slices.MaxFunc(records, func(a, b record) int { return a.wall.Compare(b.wall) }).wall
		if latest.Before(w.Aim) {
			w.Phase = finished
		}
		w.Aim = latest.Add(w.Stamp.Resolution())
	}
	return nil
}
