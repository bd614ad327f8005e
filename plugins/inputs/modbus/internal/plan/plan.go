// Package plan decides which requests cover a device's points. It does no I/O.
// [Merge] makes the first plan, and [Request.Split] refines it when a device refuses a request.
package plan

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// The most that the protocol lets one request ask for.
const (
	MaxRegisters = 125
	MaxBits      = 2000
)

// Item is a span that must come whole from one request, so that the words of a
// value are from one instant.
type Item struct {
	register.Span
	Point int
}

// Request is one read. Its items are in the order of their addresses. Requests
// are shared between devices and are never changed.
type Request struct {
	register.Span
	Items []Item
}

// Limits bound what is merged.
type Limits struct {
	Registers int // the most words in one request
	Gap       int // the most unwanted addresses between two items
}

// Merge covers the items with few requests. An item that is wider than the
// limit gets a request of its own.
func Merge(items []Item, limits Limits) []Request {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Count, b.Count))
	})
	var requests []Request
	for len(items) > 0 {
		n := limits.countFitting(items)
		requests = append(requests, cover(items[:n]))
		items = items[n:]
	}
	return requests
}

// countFitting counts the leading items that go into one request.
func (l Limits) countFitting(items []Item) int {
	first := items[0]
	maxCount := l.Registers
	if first.Table.Bits() {
		maxCount = MaxBits
	}
	end := first.End()
	for i, next := range items[1:] {
		if next.Table != first.Table || next.Start-end > l.Gap || max(end, next.End())-first.Start > maxCount {
			return i + 1
		}
		end = max(end, next.End())
	}
	return len(items)
}

// cover returns the smallest request for items of one table, sorted by address.
func cover(items []Item) Request {
	r := Request{Span: items[0].Span, Items: slices.Clip(items)}
	for _, item := range items {
		r.Count = max(r.Count, item.End()-r.Start)
	}
	return r
}

// Split returns two requests that together cover the items of r, or nil if all the items have the same span.
// It cuts near the middle. With seekHole, it cuts at the widest run of addresses that no item uses, since an
// address that the device lacks is most likely there.
func (r Request) Split(seekHole bool) []Request {
	offMiddle := func(i int) int { return max(2*i-len(r.Items), len(r.Items)-2*i) }
	cut := 0
	widest := -1
	end := r.Items[0].End()
	for i := 1; i < len(r.Items); i++ {
		if r.Items[i].Span == r.Items[i-1].Span {
			continue
		}
		gap := 0
		if seekHole {
			gap = max(0, r.Items[i].Start-end)
		}
		if gap > widest || gap == widest && offMiddle(i) < offMiddle(cut) {
			cut = i
			widest = gap
		}
		end = max(end, r.Items[i].End())
	}
	if cut == 0 {
		return nil
	}
	return []Request{cover(r.Items[:cut]), cover(r.Items[cut:])}
}
