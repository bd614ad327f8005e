package mqtt

import (
	"fmt"

	"github.com/eclipse/paho.golang/packets"
)

// brokerReply is what a broker says in a CONNACK, a PUBACK or a DISCONNECT. A code
// of failure means the same in each.
type brokerReply struct {
	code byte
	// reasonString is the broker's own explanation, which it need not give.
	reasonString string
}

func newBrokerReply(code byte, properties *packets.Properties) brokerReply {
	if properties == nil {
		return brokerReply{code: code}
	}
	return brokerReply{code: code, reasonString: properties.ReasonString}
}

func (r brokerReply) isSuccess() bool { return r.code < packets.PubackUnspecifiedError }

// blamesMessage reports whether the message would never be taken.
func (r brokerReply) blamesMessage() bool {
	switch r.code {
	case packets.PubackTopicNameInvalid, packets.PubackPayloadFormatInvalid, packets.DisconnectPacketTooLarge:
		return true
	}
	return false
}

// asksToSlowDown reports whether the message may be taken a moment later.
func (r brokerReply) asksToSlowDown() bool {
	return r.code == packets.PubackQuotaExceeded || r.code == packets.DisconnectMessageRateTooHigh
}

// reasonNames are the codes of failure that a publisher can meet, from MQTT 5, section 2.4.
var reasonNames = map[byte]string{
	0x80: "unspecified error",
	0x81: "malformed packet",
	0x82: "protocol error",
	0x83: "an error of the broker's own",
	0x84: "unsupported protocol version; check version",
	0x85: "client_id not valid",
	0x86: "bad username or password",
	0x87: "not authorized",
	0x88: "server unavailable",
	0x89: "server busy",
	0x8A: "banned",
	0x8B: "server shutting down",
	0x8D: "keep alive timeout",
	0x8E: "session taken over by another client with this client_id",
	0x90: "topic name invalid",
	0x93: "receive maximum exceeded",
	0x95: "packet too large",
	0x96: "message rate too high",
	0x97: "quota exceeded",
	0x98: "administrative action",
	0x99: "payload format invalid",
	0x9A: "retain not supported, which status_topic needs",
	0x9B: "QoS 1 not supported",
	0x9C: "use another server",
	0x9D: "server moved",
	0x9F: "connection rate exceeded",
	0xA0: "maximum connect time",
}

func (r brokerReply) String() string {
	text := fmt.Sprintf("0x%02X", r.code)
	if reason, ok := reasonNames[r.code]; ok {
		text += " (" + reason + ")"
	}
	if r.reasonString != "" {
		text += fmt.Sprintf(" %.200q", r.reasonString)
	}
	return text
}
