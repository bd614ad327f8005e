package link

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/goburrow/modbus"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// tcp is the framing of Modbus TCP, in which an answer repeats its request's id.
type tcp struct {
	packager modbus.TCPClientHandler // counts the link's transactions
	frames   frames
	late     map[byte]bool // the units that may still answer something on this socket

	// A gateway that gives up on a unit may pass its late answer on under the next
	// request's id. From then on the unit has debts, as in RTU.
	debts debts
	asked request // the latest
}

// gatewayDebtLife is how long such an answer is feared.
const gatewayDebtLife = 5 * time.Second

func (t *tcp) opened() {
	t.frames = frames{}
	t.late = nil
}

func (t *tcp) fence(q request, near register.Span) (request, bool) {
	t.debts.forgive(q.unit, gatewayDebtLife)
	return t.debts.fence(q, near)
}

// Where the id is not checked, only a new socket is rid of a late answer.
func (t *tcp) unfit(o *Options) bool {
	return o.AnyID && (t.late[o.Unit] || o.AnyUnit && len(t.late) > 0)
}

func (*tcp) foreignFrame() bool { return false }

func (*tcp) quiet(*Options, time.Duration) time.Duration { return glance }

func (t *tcp) drain(r io.Reader) error {
	t.frames.idle = true
	_, err := t.frames.read(r)
	return err
}

func (t *tcp) begin(o *Options, q request) ([]byte, error) {
	t.packager.SlaveId = q.unit
	frame, err := t.packager.Encode(&modbus.ProtocolDataUnit{FunctionCode: q.function, Data: q.data})
	if err != nil {
		return nil, err
	}
	t.asked = q
	t.frames.expect(binary.BigEndian.Uint16(frame))
	t.frames.unit = q.unit
	t.frames.anyID = o.AnyID
	t.frames.anyUnit = o.AnyUnit
	return frame, nil
}

func (t *tcp) answer(r io.Reader) ([]byte, error) {
	frame, err := t.frames.read(r)
	switch {
	case err != nil:
		return nil, err
	case frame[unitAt] != t.frames.unit && !t.frames.anyUnit:
		return nil, errWrongUnit
	}
	pdu := frame[functionAt:]
	switch unit := t.asked.unit; {
	case len(pdu) == 2 && pdu[0] > exceptionFlag && Exception(pdu[1]) == unitSilentAtGateway:
		t.debts.add(t.asked)
	case len(pdu) >= 2 && len(t.debts[unit]) > 0:
		t.debts.add(t.asked)
		t.debts.settle(unit, pdu)
	}
	return pdu, nil
}

func (t *tcp) giveUp() verdict {
	f := &t.frames
	if t.late == nil {
		t.late = map[byte]bool{}
	}
	t.late[f.unit] = true
	// A late answer with a wrong id could pass for that of any later request.
	v := verdict{reason: errSilent, heard: f.heard, spoilt: f.anyID}
	switch {
	case f.midFrame():
		v.reason, v.spoilt = errCutShort, true // if the rest never comes, the next answer would be taken for it
	case f.foreign && f.anyID:
		v.reason = errWrongUnit
	case f.foreign:
		v.reason = errWrongID
		v.spoilt = true
	case f.stray >= leastAnswer:
		v.reason = errJunk
	}
	return v
}
