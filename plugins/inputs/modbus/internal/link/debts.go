package link

import (
	"bytes"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// An RTU answer names neither its request nor its registers, so no wait is long
// enough to tell a late answer from the next. But a unit answers in order. So
// while it owes an answer, it is not asked for another of the same shape. It is
// first asked a fence: a read of another size. Once that is answered, all before
// it has come or never will.

// debtLife is how long an answer is still feared from a unit that stays silent.
// Without a limit, a device that ignores fences would never be read again.
// A debt is forgiven only when yet another request has failed.
const debtLife = 30 * time.Second

type debt struct {
	shape
	data  []byte // of the request
	since time.Time
}

// debts holds each unit's unanswered requests, oldest first.
type debts map[byte][]debt

func (d *debts) add(q request) {
	if *d == nil {
		*d = debts{}
	}
	(*d)[q.unit] = append((*d)[q.unit], debt{q.shape(), q.data, time.Now()})
}

func (d debts) first(unit byte, pdu []byte) int {
	return slices.IndexFunc(d[unit], func(owed debt) bool { return owed.fits(pdu) })
}

// owed reports whether the start of a frame may be that of an answer that is due.
func (d debts) owed(frame []byte) bool {
	return len(frame) >= rtuOverhead && d.first(frame[0], frame[1:]) >= 0
}

// asked reports whether a request is one of those that are unanswered.
func (d debts) asked(unit byte, pdu []byte) bool {
	return slices.ContainsFunc(d[unit], func(owed debt) bool {
		return owed.function == pdu[0] && bytes.Equal(owed.data, pdu[1:])
	})
}

// settle books an answer against the oldest request that it fits, which is the
// least that it proves. It reports whether there is one.
func (d debts) settle(unit byte, pdu []byte) bool {
	i := d.first(unit, pdu)
	if i >= 0 {
		d[unit] = slices.Delete(d[unit], 0, i+1)
	}
	return i >= 0
}

// forgive forgets the debts that are older than life.
func (d debts) forgive(unit byte, life time.Duration) {
	if len(d[unit]) > 0 {
		d[unit] = slices.DeleteFunc(d[unit], func(owed debt) bool { return time.Since(owed.since) > life })
	}
}

// fence returns a read from the start of near, if the unit owes an answer that looks like that to q.
func (d debts) fence(q request, near register.Span) (request, bool) {
	owed, wanted := d[q.unit], q.shape()
	for len(owed) > 0 && owed[len(owed)-1].shape != wanted {
		owed = owed[:len(owed)-1]
	}
	if len(owed) == 0 {
		return request{}, false
	}
	// Two registers come first, since some meters refuse to split a float.
	counts := []int{2, 1, 4, 3}
	if near.Table.Bits() {
		counts = []int{1, 9, 17, 25}
	}
	var fallback request
	for _, near.Count = range counts {
		fence := readRequest(q.unit, near)
		if !slices.ContainsFunc(owed, func(o debt) bool { return o.shape == fence.shape() }) {
			return fence, true
		}
		if fence.shape() != wanted {
			fallback = fence // each of its answers still settles a debt
		}
	}
	return fallback, true
}
