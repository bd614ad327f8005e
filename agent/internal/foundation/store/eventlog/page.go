package eventlog

import (
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Packed is an event on its way to another agent. Unlike its line of JSON, it keeps the types of the fields.
type Packed struct {
	Time int64  `json:"time"`
	Data []byte `json:"data"`
}

// Pack returns an event as it is stored.
func Pack(event *sdk.Event) Packed {
	return Packed{Time: event.Time.UnixNano(), Data: encodeEvent(event)}
}

// Unpack returns the event.
func (p Packed) Unpack() *sdk.Event { return decodeEvent(p.Data, p.Time) }
