package devicelog

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Source is where records come from: a [Ring], a [File] or a [*Window].
type Source interface {
	// batch is the most records that one fetch can return.
	batch(l *Log) int
	// fetch returns count records from an entry on, or nil if it must be called
	// again in the next step.
	fetch(ctx context.Context, w *walk, entry, count int) ([]byte, error)
}

// Ring is a log in ordinary registers.
type Ring struct {
	Table register.Table
	Start int
}

func (Ring) batch(l *Log) int { return max(1, l.MaxRegisters/l.Length) }

func (r Ring) fetch(ctx context.Context, w *walk, entry, count int) ([]byte, error) {
	return w.readRecords(count, w.MaxRegisters, func(offset, words int) ([]byte, error) {
		return w.port.Read(ctx, register.Span{Table: r.Table, Start: r.Start + entry*w.Length + offset, Count: words})
	})
}

// readRecords asks for count records, or for the next part of a record that is longer than a request. If the
// device refuses several records, the request may be too large, so the batch is halved.
func (w *walk) readRecords(count, maxWords int, readWords func(offset, words int) ([]byte, error)) ([]byte, error) {
	have := len(w.Partial) / 2
	need := count * w.Length
	data, err := readWords(have, min(need-have, maxWords))
	if count > 1 && (errors.Is(err, link.IllegalAddress) || errors.Is(err, link.IllegalValue)) {
		w.Batch = count / 2
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	w.Partial = append(w.Partial, data...)
	if len(w.Partial) < 2*need {
		return nil, nil
	}
	data = w.Partial
	w.Partial = nil
	return data, nil
}

// File is a log that function 20 reads.
type File struct {
	Number int
	First  int // the record number of entry 0
	// ByEntry says that record numbers count entries. In the standard they count registers.
	ByEntry bool
}

const (
	readFileRecord  = 0x14
	referenceType   = 6
	fileRequestSize = 7 // the reference type and three words
	// MaxFileRegisters fills the 0xF5 bytes that the standard allows an answer to function 20.
	MaxFileRegisters = (0xF5 - 2) / 2
)

var (
	errFileAnswer = sdk.Errorf(sdk.BadCommunicationError, "the answer to function 20 is not the one record range that was asked for")
	errNoFiles    = sdk.Errorf(sdk.BadConfigurationError, "exception 01: the device does not have function 20")
)

// batch is 1 if record numbers count entries, since it is unspecified what such a device sends for a read past
// the end of an entry.
func (f File) batch(l *Log) int {
	if f.ByEntry {
		return 1
	}
	return max(1, min(l.MaxRegisters, MaxFileRegisters)/l.Length)
}

func (f File) fetch(ctx context.Context, w *walk, entry, count int) ([]byte, error) {
	number := f.First + entry*w.Length
	if f.ByEntry {
		number = f.First + entry
	}
	data, err := w.readRecords(count, min(w.MaxRegisters, MaxFileRegisters), func(offset, words int) ([]byte, error) {
		return f.readWords(ctx, w.port, number+offset, words)
	})
	// A file that is still growing refuses the entries that are not written yet, so they count as empty.
	if entry > 0 && errors.Is(err, link.IllegalAddress) {
		w.Partial = nil
		return make([]byte, 2*w.Length), nil
	}
	return data, err
}

func (f File) readWords(ctx context.Context, port Port, number, words int) ([]byte, error) {
	request := []byte{fileRequestSize, referenceType}
	for _, n := range []int{f.Number, number, words} {
		request = binary.BigEndian.AppendUint16(request, uint16(n))
	}
	answer, err := port.Exchange(ctx, readFileRecord, request)
	// The device may have closed an idle connection. This read has no side effect, so it is safe to repeat.
	if err != nil && !link.Answered(err) && sdk.QualityOf(err) == sdk.BadNoCommunication {
		answer, err = port.Exchange(ctx, readFileRecord, request)
	}

	switch {
	case errors.Is(err, link.IllegalFunction):
		return nil, errNoFiles
	case err != nil:
		return nil, err
	}

	// The answer starts with its own length, the length of its one range, and the reference type.
	size := 2 * words
	if len(answer) != 3+size || int(answer[0]) != 2+size || int(answer[1]) != 1+size || answer[2] != referenceType {
		return nil, errFileAnswer
	}
	return answer[3:], nil
}
