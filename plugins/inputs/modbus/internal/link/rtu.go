package link

import (
	"io"
	"time"

	"github.com/goburrow/modbus"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// quietAfterTimeout is how long the line is left alone after a request that was not
// answered, so that an answer that is just late does not collide with the next request.
const quietAfterTimeout = 100 * time.Millisecond

// rtuFraming is the framing of a serial line, which a gateway may pass on as it is.
type rtuFraming struct {
	packager modbus.RTUClientHandler
	frames   rtuFrames
	silence  time.Duration // between two frames
	gaveUpAt time.Time
}

// opened keeps the pending requests, because a gateway passes a late answer to whichever client is connected.
func (r *rtuFraming) opened() { r.frames.size = 0 }

func (r *rtuFraming) fence(q request, near register.Span) (request, bool) {
	return r.frames.pending.fence(q, near)
}

func (*rtuFraming) needsNewConnection(*Options) bool { return false }

// quietTime uses at most a quarter of the time that is left for the pause after a timeout, so that the unit
// after a dead one keeps most of its time.
func (r *rtuFraming) quietTime(_ *Options, left time.Duration) time.Duration {
	return max(r.silence, min(quietAfterTimeout-time.Since(r.gaveUpAt), left/4))
}

func (r *rtuFraming) takeForeignFrame() bool {
	foreign := r.frames.foreign
	r.frames.foreign = false
	if foreign {
		r.frames.copies.missed = false // the wait for a copy may have been too short
	}
	return foreign
}

func (r *rtuFraming) drain(in io.Reader) error { return r.frames.drain(in) }

func (r *rtuFraming) begin(_ *Options, q request) ([]byte, error) {
	r.packager.SlaveId = q.unit
	frame, err := r.packager.Encode(&modbus.ProtocolDataUnit{FunctionCode: q.function, Data: q.data})
	if err != nil {
		return nil, err
	}
	r.frames.expect(q, frame)
	return frame, nil
}

func (r *rtuFraming) answer(in io.Reader) ([]byte, error) {
	pdu, err := r.frames.read(in)
	if Answered(err) {
		r.frames.pending.expire(r.frames.unit, pendingLifetime)
	}
	return pdu, err
}

func (r *rtuFraming) giveUp() timeoutOutcome {
	f := &r.frames
	r.gaveUpAt = time.Now()
	f.awaiting = false
	outcome := timeoutOutcome{reason: errSilent, heard: f.heard}
	switch {
	case f.size >= 2 && f.pending.expects(f.buffer[:f.size]):
		outcome.reason = errCutShort
	case f.mismatched:
		outcome.reason = errOtherUnit
	case f.stray >= minAnswerSize:
		outcome.reason = errJunk
	}
	f.pending.expire(f.unit, pendingLifetime)
	return outcome
}
