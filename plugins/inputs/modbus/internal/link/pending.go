package link

import (
	"bytes"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// pendingLifetime is how long an answer may still come from a unit that stays silent.
// Without a limit, a device that ignores fences would never be read again.
// A request expires only when yet another request has failed.
const pendingLifetime = 30 * time.Second

type pendingRequest struct {
	shape
	data  []byte // of the request
	since time.Time
}

// pendingRequests holds each unit's unanswered requests, oldest first.
//
// An RTU answer names neither its request nor its registers, so no wait is long enough to tell a late answer
// from the next. But a unit answers in order. So while an answer is pending, the unit is not sent another
// request of the same shape. It is first sent a fence: a read of a different size. Once the fence is answered,
// every earlier answer has either arrived or never will.
type pendingRequests map[byte][]pendingRequest

func (p *pendingRequests) add(q request) {
	if *p == nil {
		*p = pendingRequests{}
	}
	(*p)[q.unit] = append((*p)[q.unit], pendingRequest{shape: q.shape(), data: q.data, since: time.Now()})
}

func (p pendingRequests) isEmpty() bool {
	for _, requests := range p {
		if len(requests) > 0 {
			return false
		}
	}
	return true
}

// first returns the index of the oldest request that a PDU may answer, or -1.
func (p pendingRequests) first(unit byte, pdu []byte) int {
	return slices.IndexFunc(p[unit], func(earlier pendingRequest) bool { return earlier.fits(pdu) })
}

// expects reports whether the start of a frame may be that of an answer that is due.
func (p pendingRequests) expects(frame []byte) bool {
	return len(frame) >= rtuOverhead && p.first(frame[0], frame[1:]) >= 0
}

// contains reports whether a request is one of those that are unanswered.
func (p pendingRequests) contains(unit byte, pdu []byte) bool {
	return slices.ContainsFunc(p[unit], func(earlier pendingRequest) bool {
		return earlier.function == pdu[0] && bytes.Equal(earlier.data, pdu[1:])
	})
}

// markAnswered matches an answer with the oldest request that it fits, since it may not belong to any later
// one, and forgets that request and those before it. It reports whether a request matched.
func (p pendingRequests) markAnswered(unit byte, pdu []byte) bool {
	i := p.first(unit, pdu)
	if i >= 0 {
		p[unit] = slices.Delete(p[unit], 0, i+1)
	}
	return i >= 0
}

// expire forgets the requests that are older than lifetime.
func (p pendingRequests) expire(unit byte, lifetime time.Duration) {
	if len(p[unit]) > 0 {
		p[unit] = slices.DeleteFunc(p[unit], func(earlier pendingRequest) bool {
			return time.Since(earlier.since) > lifetime
		})
	}
}

// fence returns a read from the start of near, if a pending request of the unit
// would have an answer that looks like the answer to q.
func (p pendingRequests) fence(q request, near register.Span) (request, bool) {
	earlier := p[q.unit]
	wanted := q.shape()
	for len(earlier) > 0 && earlier[len(earlier)-1].shape != wanted {
		earlier = earlier[:len(earlier)-1]
	}
	if len(earlier) == 0 {
		return request{}, false
	}

	// Two registers come first, since some meters refuse to split a float.
	counts := []int{2, 1, 4, 3}
	if near.Table.Bits() {
		counts = []int{1, 9, 17, 25}
	}
	var fallback request
	for _, count := range counts {
		near.Count = count
		fence := readRequest(q.unit, near)
		if !slices.ContainsFunc(earlier, func(o pendingRequest) bool { return o.shape == fence.shape() }) {
			return fence, true
		}
		if fence.shape() != wanted {
			fallback = fence // its shape is pending too, but each answer to it clears a pending request
		}
	}
	return fallback, true
}
