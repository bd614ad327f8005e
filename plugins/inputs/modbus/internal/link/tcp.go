package link

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/goburrow/modbus"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// tcpFraming is the framing of Modbus TCP, in which an answer repeats its request's id.
type tcpFraming struct {
	packager modbus.TCPClientHandler // counts the link's transactions
	frames   tcpFrames
	late     map[byte]bool // the units that may still answer something on this socket

	// A gateway that gives up on a unit may pass its late answer on under the next
	// request's id. From then on the unit's requests are tracked, as in RTU.
	pending pendingRequests
	latest  request
}

// gatewayPendingLifetime is how long a gateway may still pass on such a late answer.
const gatewayPendingLifetime = 5 * time.Second

func (t *tcpFraming) opened() {
	t.frames = tcpFrames{}
	t.late = nil
}

func (t *tcpFraming) fence(q request, near register.Span) (request, bool) {
	t.pending.expire(q.unit, gatewayPendingLifetime)
	return t.pending.fence(q, near)
}

// If the id is not checked, only a new socket ensures that a late answer is not mistaken for the next.
func (t *tcpFraming) needsNewConnection(o *Options) bool {
	return o.AnyID && (t.late[o.Unit] || o.AnyUnit && len(t.late) > 0)
}

func (*tcpFraming) takeForeignFrame() bool { return false }

func (*tcpFraming) quietTime(*Options, time.Duration) time.Duration { return minListenTime }

func (t *tcpFraming) drain(r io.Reader) error {
	t.frames.idle = true
	_, err := t.frames.read(r)
	return err
}

func (t *tcpFraming) begin(o *Options, q request) ([]byte, error) {
	t.packager.SlaveId = q.unit
	frame, err := t.packager.Encode(&modbus.ProtocolDataUnit{FunctionCode: q.function, Data: q.data})
	if err != nil {
		return nil, err
	}
	t.latest = q
	t.frames.expect(binary.BigEndian.Uint16(frame))
	t.frames.unit = q.unit
	t.frames.anyID = o.AnyID
	t.frames.anyUnit = o.AnyUnit
	return frame, nil
}

func (t *tcpFraming) answer(r io.Reader) ([]byte, error) {
	frame, err := t.frames.read(r)
	switch {
	case err != nil:
		return nil, err
	case frame[unitAt] != t.frames.unit && !t.frames.anyUnit:
		return nil, errWrongUnit
	}
	pdu := frame[functionAt:]
	unit := t.latest.unit
	switch {
	case len(pdu) == 2 && pdu[0] > exceptionFlag && Exception(pdu[1]) == unitSilentAtGateway:
		t.pending.add(t.latest)
	case len(pdu) >= 2 && len(t.pending[unit]) > 0:
		t.pending.add(t.latest)
		t.pending.markAnswered(unit, pdu)
	}
	return pdu, nil
}

func (t *tcpFraming) giveUp() timeoutOutcome {
	f := &t.frames
	if t.late == nil {
		t.late = map[byte]bool{}
	}
	t.late[f.unit] = true
	// Without the id check, a late answer could be mistaken for that of any later request.
	outcome := timeoutOutcome{reason: errSilent, heard: f.heard, mustClose: f.anyID}
	switch {
	case f.midFrame():
		outcome.reason = errCutShort
		outcome.mustClose = true // if the rest never comes, the next answer would be taken for it
	case f.foreign && f.anyID:
		outcome.reason = errWrongUnit
	case f.foreign:
		outcome.reason = errWrongID
		outcome.mustClose = true
	case f.stray >= minAnswerSize:
		outcome.reason = errJunk
	}
	return outcome
}
