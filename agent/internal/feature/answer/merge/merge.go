// Package merge makes one series of records out of those of several stores.
//
// [Sorted] puts the stores' records in one order, [Slot] makes one reading of those that they have for a slot, and
// [Outages] keeps their outages from doubling each other or covering what another store has polled.
package merge

import (
	"cmp"
	"errors"
	"iter"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Key is a record's place in the order of a query: by time, and then by device.
type Key struct {
	Nanos  int64
	Device ledger.Key
}

// KeyOf takes a reading, an outage or an event. Events are ordered by time alone.
func KeyOf(record sdk.Record) Key {
	switch r := record.(type) {
	case *sdk.Reading:
		return Key{Nanos: r.Slot.UnixNano(), Device: ledger.KeyOf(r.Source)}
	case *sdk.Outage:
		return Key{Nanos: r.From.UnixNano(), Device: ledger.KeyOf(r.Source)}
	default:
		return Key{Nanos: record.(*sdk.Event).Time.UnixNano()}
	}
}

// Compare orders keys.
func (k Key) Compare(other Key) int {
	if k.Nanos != other.Nanos {
		return cmp.Compare(k.Nanos, other.Nanos)
	}
	return k.Device.Compare(other.Device)
}

// Stream yields one store's records in the order of their keys, and stops at the first error of yield.
type Stream func(yield func(sdk.Record) error) error

// Sorted calls use with the records of each key, in the order of the streams. use may change the slice, but must not
// keep it. Sorted holds one record of each stream, and stops at the first error.
func Sorted(streams []Stream, use func(records []sdk.Record) error) error {
	heads := make([]*head, len(streams))
	for i, stream := range streams {
		heads[i] = pull(stream)
		defer heads[i].stop()
		if err := heads[i].advance(); err != nil {
			return err
		}
	}

	var group []sdk.Record
	for {
		key, ok := firstKey(heads)
		if !ok {
			return nil
		}
		group = group[:0]
		for _, h := range heads {
			for h.record != nil && h.key == key {
				group = append(group, h.record)
				if err := h.advance(); err != nil {
					return err
				}
			}
		}
		if err := use(group); err != nil {
			return err
		}
	}
}

func firstKey(heads []*head) (first Key, ok bool) {
	for _, h := range heads {
		if h.record != nil && (!ok || h.key.Compare(first) < 0) {
			first = h.key
			ok = true
		}
	}
	return first, ok
}

// head is the next record of a stream, which is nil at its end.
type head struct {
	record sdk.Record
	key    Key

	next func() (sdk.Record, bool)
	stop func()
	err  error
}

var errStopped = errors.New("the merge has ended")

func pull(stream Stream) *head {
	h := &head{}
	h.next, h.stop = iter.Pull(func(yield func(sdk.Record) bool) {
		h.err = stream(func(record sdk.Record) error {
			if !yield(record) {
				return errStopped
			}
			return nil
		})
	})
	return h
}

func (h *head) advance() error {
	record, ok := h.next()
	h.record = record
	if !ok {
		return h.err
	}
	h.key = KeyOf(record)
	return nil
}
