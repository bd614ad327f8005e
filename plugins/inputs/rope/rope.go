// Package rope is the input that receives a wire-rope sensor's samples over UDP.
//
// The decisions are pure and live in the packages frame (what the bytes mean),
// sequence (where a frame belongs) and encoder (where its samples lie on the rope),
// and in this package's tracker (when a run halts or ends) and recorder (which run
// samples go into). Package udp does the I/O.
//
// Start with Receive in session.go. A datagram goes from the session to the tracker,
// through a sequencer to the recorder, and from there into the run in the sink.
package rope

import (
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the input "rope".
func Serve() {
	sdk.ServeStream[input]("rope", sdk.Summary("Receives the samples of a wire-rope sensor over UDP"))
}

type input struct {
	Listen          string          `help:"the host:port to which the sensor sends" required:"true" example:"\"127.0.0.1:19000\""`
	SpacingMM       *float64        `toml:"spacing_mm" help:"the rope's travel between two samples; negative for a run backwards" required:"true" example:"0.006"`
	StartMM         float64         `toml:"start_mm" help:"the distance of a run's first sample" default:"0"`
	StartOn         string          `toml:"start" help:"auto begins a run with the first frame, and command only with rollcall stream start" default:"auto" choices:"auto,command"`
	LengthMM        *float64        `toml:"length_mm" help:"the length that one pass must cover; without it, no run can be complete" example:"20000"`
	LengthTolerance float64         `help:"the share of that length by which a pass may fall short, at most 0.1; 0.01 is 1 %" default:"0.01"`
	IdleTimeout     *time.Duration  `help:"the halt that ends a run that has covered its length; 2s unless given" example:"\"2s\""`
	HaltLimit       *time.Duration  `help:"the halt that ends any other run; 30m unless given, or idle_timeout if only that is given and no length is known" example:"\"30m\""`
	Channels        []channel       `help:"what a sample holds, in the frame's order; lf and lma unless given" example:"[{ name = \"lf\", scale = 100 }, { name = \"lma\", scale = 100 }]"`
	Sensor          string          `help:"the host:port to which start and stop are sent; without it, nothing is sent" example:"\"127.0.0.1:19001\""`
	SensorAddress   *uint32         `help:"the address in the sensor's frames; without it, a run keeps to that of its first frame, and commands carry 1" example:"1"`
	Allow           []string        `help:"the IP addresses and networks that may send; any, unless given" example:"[\"127.0.0.1\", \"192.0.2.0/24\"]"`
	ReorderFrames   int             `help:"the most frames that wait for a missing one before it is a hole" default:"64" min:"2" max:"1024"`
	ReorderTime     time.Duration   `help:"the longest that they wait" default:"100ms"`
	Buffer          int64           `help:"the first-level buffer, which holds frames while the agent is behind" default:"16MB" type:"size"`
	SocketBuffer    int64           `help:"the receive buffer to ask of the system; 0B keeps its default" default:"4MB" type:"size"`
	Frame           frameSettings   `help:"the frame's layout, where it is not the default"`
	Commands        commandSettings `help:"how the sensor is started and stopped"`

	shape       sdk.Shape
	pass        sdk.Pass
	timeouts    timeouts
	layout      *frame.Layout
	rules       sequence.Rules
	encoder     encoder.Rules
	allowed     []netip.Prefix
	start, stop exchange

	session atomic.Pointer[session] // while Receive runs
}

type channel struct {
	Name   string  `help:"the channel's name, such as lf for local faults or lma for loss of metallic area" required:"true"`
	Unit   string  `help:"the unit of its scaled value"`
	Scale  float64 `help:"the value is raw × scale + offset" default:"1"`
	Offset float64 `help:"added after scaling" default:"0"`
}

type commandSettings struct {
	Start    string        `help:"the whole start command in hex, if it is not address, 01, checksum" example:"\"01 01 C1 E0\""`
	Stop     string        `help:"the whole stop command in hex, if it is not address, 02, checksum" example:"\"01 02 81 E1\""`
	StartAck string        `help:"the answer to start in hex, if it is not the same bytes" example:"\"01 01 C1 E0\""`
	StopAck  string        `help:"the answer to stop in hex, if it is not the same bytes" example:"\"01 02 81 E1\""`
	Timeout  time.Duration `help:"the wait for an answer before the command is sent again" default:"500ms"`
	Retries  int           `help:"how often it is sent again" default:"3" min:"0" max:"20"`
}

// exchange is a command and its acknowledgement.
type exchange struct {
	name         string
	request, ack []byte
}
