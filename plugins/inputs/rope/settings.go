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

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// invalidFunc records a mistake in the setting at a path.
type invalidFunc func(path, format string, args ...any)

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

	return in.shape, in.describePlan(layout), errors.Join(mistakes...)
}

// describePlan returns the lines that `rollcall check` prints.
func (in *input) describePlan(layout string) []string {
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
			plan = append(plan, fmt.Sprintf("%s: send % X to %s, and expect % X", e.name, e.request, in.Sensor, e.ack))
		}
	}
	return plan
}

var encodings = map[string]sdk.Encoding{"int16": sdk.Int16, "uint16": sdk.Uint16, "float16": sdk.Float16}

// exportColumns are the columns that an export has besides the channels.
var exportColumns = []string{"distance_mm", "status", "sample"}

func (in *input) compileShape(invalid invalidFunc) {
	in.shape = sdk.Shape{
		Axis:             sdk.Axis{Name: "distance", Unit: "mm", Start: in.StartMM},
		Encoding:         encodings[in.Frame.Encoding],
		LossUndetectable: in.Frame.Index == "none",
	}
	// The agent reports a missing spacing.
	if in.SpacingMM != nil {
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
		if slices.Contains(exportColumns, c.Name) {
			invalid(fmt.Sprintf("channels[%d].name", i), "%q is a column of every export already; choose another name",
				c.Name)
		}
		if c.Name != "" && c.Scale == 0 {
			invalid(fmt.Sprintf("channels[%d].scale", i), "cannot be 0, which would hide every flaw")
		}
		in.shape.Channels = append(in.shape.Channels, sdk.Channel(c))
	}
}

const (
	minBufferBytes       = 100_000
	maxBufferBytes       = 500_000_000
	maxSocketBufferBytes = 1_000_000_000
)

func (in *input) compileNetwork(invalid invalidFunc) {
	if _, port := splitAddress(in.Listen); port == 0 && in.Listen != "" {
		invalid("listen", `%q is not a host and a port, such as "0.0.0.0:19000"`, in.Listen)
	}
	if host, port := splitAddress(in.Sensor); (port == 0 || host == "") && in.Sensor != "" {
		invalid("sensor", `%q is not a host and a port, such as "192.0.2.7:19001"`, in.Sensor)
	}

	in.allowed = nil
	for i, text := range in.Allow {
		network, err := parseNetwork(text)
		if err != nil {
			invalid(fmt.Sprintf("allow[%d]", i), `%q is neither an IP address nor a network such as "192.0.2.0/24"`, text)
		}
		in.allowed = append(in.allowed, network)
	}

	if in.Allow != nil && len(in.Allow) == 0 {
		invalid("allow", "an empty list allows nobody; leave it out to allow any sender")
	}
	if in.Buffer < minBufferBytes || in.Buffer > maxBufferBytes {
		invalid("buffer", "must be from 100kB to 500MB")
	}
	if in.SocketBuffer > maxSocketBufferBytes {
		invalid("socket_buffer", "must be at most 1GB")
	}
}

// parseNetwork reads a network, or an IP address as the network that has only that.
func parseNetwork(text string) (netip.Prefix, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return netip.ParsePrefix(text)
	}
	ip = ip.Unmap()
	return ip.Prefix(ip.BitLen())
}

// splitAddress returns the port 0 for what is not a host and a port.
func splitAddress(address string) (host string, port uint16) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0
	}
	n, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0
	}
	return host, uint16(n)
}

// Unless the settings give a whole command, it is made of an address and one of these functions.
const (
	defaultSensorAddress = 1
	startFunction        = 1
	stopFunction         = 2
)

func (in *input) compileCommands(invalid invalidFunc) {
	address := uint64(defaultSensorAddress)
	if in.SensorAddress != nil {
		address = uint64(*in.SensorAddress)
		if in.Frame.AddressSize == 0 || !fitsInBytes(address, in.Frame.AddressSize) {
			invalid("sensor_address", "%d does not fit in frame.address_size = %d", address, in.Frame.AddressSize)
		}
	}

	c := in.Commands
	start := in.commandBytes("start", c.Start, in.layout.Command(address, startFunction), invalid)
	startAck := in.commandBytes("start_ack", c.StartAck, start, invalid)
	in.start = exchange{name: "start", request: start, ack: startAck}

	stop := in.commandBytes("stop", c.Stop, in.layout.Command(address, stopFunction), invalid)
	stopAck := in.commandBytes("stop_ack", c.StopAck, stop, invalid)
	in.stop = exchange{name: "stop", request: stop, ack: stopAck}

	if c.Timeout <= 0 {
		invalid("commands.timeout", "must be more than 0")
	}
}

// commandBytes decodes the setting with this key under commands, or returns the fallback if it is not set.
func (in *input) commandBytes(key, text string, fallback []byte, invalid invalidFunc) []byte {
	if text == "" {
		return fallback
	}
	decoded, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	switch {
	case err != nil || len(decoded) == 0:
		invalid("commands."+key, `%q is not bytes in hex, such as "01 01 C1 E0"`, text)
	case in.Sensor == "":
		invalid("commands."+key, "has no use without sensor, the host:port to which commands go")
	}
	return decoded
}
