package mqtt

import (
	"fmt"

	"github.com/eclipse/paho.golang/packets"
)

// answer is what a broker says in a CONNACK, a PUBACK or a DISCONNECT. A code
// of failure means the same in each.
type answer struct {
	code byte
	// words are the broker's own, which it need not give.
	words string
}

func newAnswer(code byte, properties *packets.Properties) answer {
	if properties == nil {
		return answer{code: code}
	}
	return answer{code: code, words: properties.ReasonString}
}

func (a answer) isSuccess() bool { return a.code < packets.PubackUnspecifiedError }

// blamesMessage reports whether the message would never be taken.
func (a answer) blamesMessage() bool {
	return a.code == packets.PubackTopicNameInvalid || a.code == packets.PubackPayloadFormatInvalid || a.code == packets.DisconnectPacketTooLarge
}

// asksToSlowDown reports whether the message may be taken a moment later.
func (a answer) asksToSlowDown() bool {
	return a.code == packets.PubackQuotaExceeded || a.code == packets.DisconnectMessageRateTooHigh
}

// reasons are the codes of failure that a publisher can meet, from MQTT 5, section 2.4.
var reasons = map[byte]string{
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

func (a answer) String() string {
	text := fmt.Sprintf("0x%02X", a.code)
	if reason, ok := reasons[a.code]; ok {
		text += " (" + reason + ")"
	}
	if a.words != "" {
		text += fmt.Sprintf(" %.200q", a.words)
	}
	return text
}
