package link

import (
	"io"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// framing encodes requests, and finds their answers in the bytes of a connection.
type framing interface {
	// opened says that the bytes from now on are those of a new connection.
	opened()
	// fence returns a request that has to be answered before q may be sent, if there is one.
	// See [pendingRequests] for why.
	fence(q request, near register.Span) (request, bool)
	// needsNewConnection reports whether a request with these options needs a new connection.
	needsNewConnection(o *Options) bool
	// quietTime returns how long to listen before such a request, given the time that is left.
	quietTime(o *Options, left time.Duration) time.Duration
	// drain reads and discards frames that no request is waiting for, until r fails.
	drain(r io.Reader) error
	// begin returns the frame of a request that is about to be sent.
	begin(o *Options, q request) ([]byte, error)
	// answer returns the PDU that answers the request from begin. The PDU is valid until the next call.
	answer(r io.Reader) ([]byte, error)
	// giveUp ends the wait for the answer.
	giveUp() timeoutOutcome
	// takeForeignFrame reports whether another master's frame has come since the last call.
	takeForeignFrame() bool
}

// timeoutOutcome is what a framing concludes about a request whose time has run out.
type timeoutOutcome struct {
	reason    error
	heard     bool // a whole frame came, so the connection is alive
	mustClose bool // the connection cannot be trusted with another request
}
