// Package rope is the input that receives a wire-rope sensor's samples over UDP.
//
// The decisions are pure and live in the packages frame (what the bytes mean),
// sequence (where a frame belongs) and encoder (where its samples lie on the rope),
// and in runs (when a run begins, halts and ends).
// Package udp does the I/O. This package joins them to the settings.
package rope

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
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

	station atomic.Pointer[station] // while Receive runs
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
	command, ack []byte
}

// Describe checks the settings, and works out the shape and the layout.
func (in *input) Describe() (sdk.Shape, []string, error) {
	var mistakes []error
	invalid := func(path, format string, args ...any) {
		mistakes = append(mistakes, sdk.Invalid(path, format, args...))
	}
	in.compileShape(invalid)
	var layout string
	in.layout, layout = in.Frame.compile(len(in.shape.Channels), invalid)
	in.rules = sequence.Rules{
		Bits:        8 * in.layout.Index.Size,
		First:       in.Frame.FirstIndex,
		FreeRunning: in.Frame.FreeRunning,
		Window:      in.ReorderFrames,
		Wait:        in.ReorderTime,
	}
	if in.Frame.Index == "frames" {
		in.rules.PerFrame = in.Frame.SamplesPerFrame
	}
	in.compileEncoder(invalid)
	in.compileNetwork(invalid)
	in.compileCommands(invalid)
	if in.ReorderTime <= 0 {
		invalid("reorder_time", "must be more than 0")
	}
	in.compilePass(invalid)

	plan := []string{"listen for UDP on " + in.Listen, layout}
	plan = append(plan, in.describePass()...)
	if in.encoder.Bits > 0 {
		plan = append(plan, fmt.Sprintf("encoder: %v mm for each count, by which samples are placed", in.Frame.PositionMM))
	}
	if in.shape.LossUndetectable {
		plan = append(plan, "frames have no index, so a lost one shifts every later distance and leaves no hole")
	}
	if in.Sensor != "" {
		for _, e := range []exchange{in.start, in.stop} {
			plan = append(plan, fmt.Sprintf("%s: send % X to %s, and expect % X", e.name, e.command, in.Sensor, e.ack))
		}
	}
	return in.shape, plan, errors.Join(mistakes...)
}

func (in *input) compileShape(invalid complain) {
	in.shape = sdk.Shape{
		Axis: sdk.Axis{Name: "distance", Unit: "mm", Start: in.StartMM},
		Encoding: map[string]sdk.Encoding{
			"int16":   sdk.Int16,
			"uint16":  sdk.Uint16,
			"float16": sdk.Float16,
		}[in.Frame.Encoding],
		LossUndetectable: in.Frame.Index == "none",
	}
	if in.SpacingMM != nil { // the agent reports its absence
		in.shape.Axis.Step = *in.SpacingMM
		if *in.SpacingMM == 0 {
			invalid("spacing_mm", "cannot be 0, which would put every sample at one distance")
		}
	}
	channels := in.Channels
	if channels != nil && len(channels) == 0 {
		invalid("channels", "a sample needs at least one channel")
	}
	if len(channels) == 0 {
		channels = []channel{{Name: "lf", Scale: 1}, {Name: "lma", Scale: 1}}
	}
	for i, c := range channels {
		if c.Name != "" && slices.ContainsFunc(channels[:i], func(d channel) bool { return d.Name == c.Name }) {
			invalid(fmt.Sprintf("channels[%d].name", i), "there is already a channel %q", c.Name)
		}
		if slices.Contains([]string{"distance_mm", "status", "sample"}, c.Name) {
			invalid(fmt.Sprintf("channels[%d].name", i), "%q is a column of every export already; choose another name", c.Name)
		}
		if c.Name != "" && c.Scale == 0 {
			invalid(fmt.Sprintf("channels[%d].scale", i), "cannot be 0, which would hide every flaw")
		}
		in.shape.Channels = append(in.shape.Channels, sdk.Channel(c))
	}
}

func (in *input) compileNetwork(invalid complain) {
	if _, port := splitAddress(in.Listen); port == 0 && in.Listen != "" {
		invalid("listen", `%q is not a host and a port, such as "0.0.0.0:19000"`, in.Listen)
	}
	if host, port := splitAddress(in.Sensor); (port == 0 || host == "") && in.Sensor != "" {
		invalid("sensor", `%q is not a host and a port, such as "192.0.2.7:19001"`, in.Sensor)
	}
	in.allowed = nil
	for i, text := range in.Allow {
		network, err := netip.ParsePrefix(text)
		if ip, notIP := netip.ParseAddr(text); notIP == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			invalid(fmt.Sprintf("allow[%d]", i), `%q is neither an IP address nor a network such as "192.0.2.0/24"`, text)
		}
		in.allowed = append(in.allowed, network)
	}
	if in.Allow != nil && len(in.Allow) == 0 {
		invalid("allow", "an empty list allows nobody; leave it out to allow any sender")
	}
	if in.Buffer < 100e3 || in.Buffer > 500e6 {
		invalid("buffer", "must be from 100kB to 500MB")
	}
	if in.SocketBuffer > 1e9 {
		invalid("socket_buffer", "must be at most 1GB")
	}
}

// splitAddress returns the port 0 for what is not a host and a port.
func splitAddress(address string) (string, uint16) {
	host, port, err := net.SplitHostPort(address)
	n, notPort := strconv.ParseUint(port, 10, 16)
	if err != nil || notPort != nil {
		return "", 0
	}
	return host, uint16(n)
}

func (in *input) compileCommands(invalid complain) {
	address := uint64(1)
	if in.SensorAddress != nil {
		address = uint64(*in.SensorAddress)
		if in.Frame.AddressSize == 0 || !fits(address, in.Frame.AddressSize) {
			invalid("sensor_address", "%d does not fit in frame.address_size = %d", address, in.Frame.AddressSize)
		}
	}
	decode := func(key, text string, otherwise []byte) []byte {
		if text == "" {
			return otherwise
		}
		b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		if err != nil || len(b) == 0 {
			invalid("commands."+key, `%q is not bytes in hex, such as "01 01 C1 E0"`, text)
		} else if in.Sensor == "" {
			invalid("commands."+key, "has no use without sensor, the host:port to which commands go")
		}
		return b
	}
	compile := func(name string, function uint64, command, ack string) exchange {
		b := decode(name, command, in.layout.Command(address, function))
		return exchange{name, b, decode(name+"_ack", ack, b)}
	}
	c := in.Commands
	in.start, in.stop = compile("start", 1, c.Start, c.StartAck), compile("stop", 2, c.Stop, c.StopAck)
	if c.Timeout <= 0 {
		invalid("commands.timeout", "must be more than 0")
	}
}
