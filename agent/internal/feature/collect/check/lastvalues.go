package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lastValues is the last value of each of a device's points, with its slot. A point takes nine bytes, since
// nearly all have the same slot.
type lastValues struct {
	values frame.Values
	slot   int64
	// others has the points whose value is from another slot, in order.
	others []pointSlot
}

type pointSlot struct {
	point int
	slot  int64
}

func newLastValues(points int) lastValues {
	return lastValues{values: frame.Values{Types: make([]sdk.Type, points), Bits: make([]uint64, points)}}
}

// At implements [host.LastGood]. A nil lastValues has no values.
func (l *lastValues) At(point int) host.SlotValue {
	if l == nil || l.values.Types[point] == 0 {
		return host.SlotValue{}
	}
	return host.SlotValue{Slot: wire.Time(l.slotOf(point)), Value: l.values.At(point)}
}

func (l *lastValues) slotOf(point int) int64 {
	if i, found := l.findOther(point); found {
		return l.others[i].slot
	}
	return l.slot
}

func (l *lastValues) findOther(point int) (index int, found bool) {
	return slices.BinarySearchFunc(l.others, point, func(p pointSlot, point int) int { return p.point - point })
}

// set gives a point its first value, unless v is zero.
func (l *lastValues) set(point int, v host.SlotValue) {
	if v.Value.IsZero() {
		return
	}
	slot := v.Slot.UnixNano()
	if slot != l.slot && !hasValue(l.values.Types) {
		l.slot = slot
	}

	l.values.Set(point, v.Value)
	if slot != l.slot {
		i, _ := l.findOther(point)
		l.others = slices.Insert(l.others, i, pointSlot{point: point, slot: slot})
	}
}

// update takes the values of a row. A point that has none there keeps its own.
func (l *lastValues) update(f *frame.Frame, row *frame.Row) {
	types := f.Values.Types[row.Start:row.End]
	if !hasValue(types) {
		return
	}

	const usualOthers = 16 // So many need no allocation.
	others := make([]pointSlot, 0, usualOthers)
	bits := f.Values.Bits[row.Start:row.End]
	for point, t := range types {
		switch t {
		case 0:
			if l.values.Types[point] != 0 {
				others = append(others, pointSlot{point: point, slot: l.slotOf(point)})
			}
		case sdk.String:
			l.setText(point, f.Values.Texts[bits[point]])
		default:
			l.values.Types[point] = t
			l.values.Bits[point] = bits[point]
		}
	}

	l.slot = row.Slot
	if len(others) == 0 {
		l.others = nil
		return
	}
	l.others = append(l.others[:0], others...)
}

// setText puts a text in the place of the point's last one, so that the list of texts does not grow.
func (l *lastValues) setText(point int, text string) {
	if l.values.Types[point] == sdk.String {
		l.values.Texts[l.values.Bits[point]] = text
		return
	}
	l.values.Set(point, sdk.StringValue(text))
}

func hasValue(types []sdk.Type) bool {
	return slices.ContainsFunc(types, func(t sdk.Type) bool { return t != 0 })
}
