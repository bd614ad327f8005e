package correction

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Names says to which device the readings that were stored under a name belong now.
// It is safe for concurrent use.
type Names struct {
	renames map[ledger.Key][]Correction // by the old name, in the order of their ends
	ends    map[string][]int64          // of an input's renames, in order
}

// Span is the readings that were stored under one name in a half-open period of Unix nanoseconds.
type Span struct {
	Stored, Present ledger.Key
	From, To        int64
}

// Names follows the standing renames.
func (l List) Names() Names {
	n := Names{renames: map[ledger.Key][]Correction{}, ends: map[string][]int64{}}
	renames := slices.DeleteFunc(slices.Clone(l), func(c Correction) bool { return c.Kind != Rename }).Standing()
	slices.SortStableFunc(renames, func(a, b Correction) int { return cmp.Compare(a.end(), b.end()) })
	for _, c := range renames {
		n.renames[c.Key()] = append(n.renames[c.Key()], c)
		n.ends[c.Input] = append(n.ends[c.Input], c.end())
	}
	return n
}

// NameOf returns the present name of the device that first had this name. Use
// [Names.Spans] where the name may have passed on to another device.
func (l List) NameOf(key ledger.Key) ledger.Key { return l.Names().At(key, math.MinInt64) }

// end returns the time from which a rename no longer applies, so that readings keep the old name.
func (c Correction) end() int64 {
	if c.At.IsZero() {
		return math.MaxInt64
	}
	return c.At.UnixNano()
}

// At returns the present name of the device whose reading of a slot was stored under key.
func (n Names) At(key ledger.Key, slot int64) ledger.Key { return n.follow(key, slot, time.Time{}) }

// Of returns the present name of the device that a correction is about. A correction
// names its device as reports did when it was made, so it follows only later renames.
func (n Names) Of(c Correction) ledger.Key {
	switch {
	case c.Kind == Rename:
		return n.At(c.Key(), c.end()-1)
	case c.At.IsZero():
		return n.follow(c.Key(), c.From.UnixNano(), c.Recorded)
	}
	return n.follow(c.Key(), c.At.UnixNano(), c.Recorded)
}

// follow applies renames to the name of a slot's reading until none is left. It
// skips renames that have an end and were recorded before since.
func (n Names) follow(key ledger.Key, slot int64, since time.Time) ledger.Key {
	var passed []ledger.Key // the names seen since slot last changed, to detect a cycle
	for {
		i := slices.IndexFunc(n.renames[key], func(c Correction) bool {
			return slot < c.end() && (c.At.IsZero() || !c.Recorded.Before(since))
		})
		if i < 0 {
			return key
		}
		if first := slices.Index(passed, key); first >= 0 {
			// Renames that were made in two stores, each unaware of the other, can form a cycle. Every name in the
			// cycle then resolves to the smallest of them.
			return slices.MinFunc(passed[first:], ledger.Key.Compare)
		}

		rename := n.renames[key][i]
		passed = append(passed, key)
		if !rename.At.IsZero() {
			// The device took its new name only at the rename's end, so renames of that name that end earlier are about
			// another device.
			slot = rename.end()
			passed = nil
		}
		key.Device = rename.NewName
	}
}

// Spans divides all time by the device to which a name's readings belong. They are in order.
func (n Names) Spans(stored ledger.Key) []Span {
	if len(n.renames[stored]) == 0 {
		return []Span{{Stored: stored, Present: stored, From: math.MinInt64, To: math.MaxInt64}}
	}

	var spans []Span
	from := int64(math.MinInt64)
	for _, to := range slices.Concat(n.ends[stored.Input], []int64{math.MaxInt64}) {
		if to == from {
			continue
		}
		present := n.At(stored, from)
		if last := len(spans) - 1; last >= 0 && spans[last].Present == present {
			spans[last].To = to
		} else {
			spans = append(spans, Span{Stored: stored, Present: present, From: from, To: to})
		}
		from = to
	}
	return spans
}

// Renamed returns, in order, the names that a standing rename has replaced.
func (n Names) Renamed() []ledger.Key {
	return slices.SortedFunc(maps.Keys(n.renames), ledger.Key.Compare)
}

// Earlier returns the names under which each renamed device was stored, by its present name.
func (n Names) Earlier() map[ledger.Key][]string {
	earlier := map[ledger.Key][]string{}
	for _, stored := range n.Renamed() {
		for _, span := range n.Spans(stored) {
			if span.Present != stored {
				earlier[span.Present] = append(earlier[span.Present], stored.Device)
			}
		}
	}
	return earlier
}
