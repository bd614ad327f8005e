package link

import (
	"io"
	"time"

	"github.com/goburrow/modbus"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// settling is how long the line is left alone after a request that was not
// answered, so that an answer that is just late does not collide with the next request.
const settling = 100 * time.Millisecond

// rtu is the framing of a serial line, which a gateway may pass on as it is.
type rtu struct {
	packager modbus.RTUClientHandler
	frames   rtuFrames
	silence  time.Duration // between two frames
	gaveUpAt time.Time
}

// A gateway hands a late answer to whoever is connected, so debts outlive a socket.
func (r *rtu) opened() { r.frames.size = 0 }

func (r *rtu) fence(q request, near register.Span) (request, bool) {
	return r.frames.debts.fence(q, near)
}

func (*rtu) unfit(*Options) bool { return false }

// A dead unit's neighbor keeps most of its time, however short that is.
func (r *rtu) quiet(_ *Options, left time.Duration) time.Duration {
	return max(r.silence, min(settling-time.Since(r.gaveUpAt), left/4))
}

func (r *rtu) foreignFrame() bool {
	foreign := r.frames.foreign
	r.frames.foreign = false
	if foreign {
		r.frames.copies.missed = false // the wait for a copy may have been too short
	}
	return foreign
}

func (r *rtu) drain(in io.Reader) error { return r.frames.drain(in) }

func (r *rtu) begin(_ *Options, q request) ([]byte, error) {
	r.packager.SlaveId = q.unit
	frame, err := r.packager.Encode(&modbus.ProtocolDataUnit{FunctionCode: q.function, Data: q.data})
	if err == nil {
		r.frames.expect(q, frame)
	}
	return frame, err
}

func (r *rtu) answer(in io.Reader) ([]byte, error) {
	pdu, err := r.frames.read(in)
	if Answered(err) {
		r.frames.debts.forgive(r.frames.unit, debtLife)
	}
	return pdu, err
}

func (r *rtu) giveUp() verdict {
	f := &r.frames
	r.gaveUpAt = time.Now()
	f.awaiting = false
	v := verdict{reason: errSilent, heard: f.heard}
	switch {
	case f.size >= 2 && f.debts.owed(f.buffer[:f.size]):
		v.reason = errCutShort
	case f.standIn:
		v.reason = errOtherUnit
	case f.stray >= leastAnswer:
		v.reason = errJunk
	}
	f.debts.forgive(f.unit, debtLife)
	return v
}
