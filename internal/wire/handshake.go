// Package wire is the Go form of plugins/sdk/rollcall.proto, with the pieces
// that the agent and the SDK both need to speak it. Read the .proto file first.
package wire

import (
	"context"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// The kinds of plugin.
const (
	KindInput     = "input"
	KindProcessor = "processor"
	KindOutput    = "output"
)

const (
	// BeatInterval is the time between two messages of Plugin.Watch.
	BeatInterval = 2 * time.Second
	// Window is the size of gRPC's flow-control window. Unless the size is fixed, gRPC estimates it by sending a ping
	// after most messages.
	Window = 1 << 20
	// MaxMessage bounds one message in either direction, in bytes.
	MaxMessage = 64 << 20

	protocolVersion = 1
	// PluginName is the one name in go-plugin's plugin set.
	PluginName = "rollcall"
)

// The reasons that the Go SDK gives for a plugin's own faults, which the conformance kit looks for.
const (
	Panicked = "the plugin panicked"
	LinkHeld = "an earlier read on the link has not returned"
)

// Handshake is what go-plugin checks before any call.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{
		ProtocolVersion:  protocolVersion,
		MagicCookieKey:   "ROLLCALL_PLUGIN",
		MagicCookieValue: "present",
	}
}

// Plugins makes go-plugin's plugin set. A plugin passes the function that
// registers its services. The agent passes nil, and is dispensed the connection.
func Plugins(register func(*grpc.Server)) plugin.PluginSet {
	return plugin.PluginSet{PluginName: &services{register: register}}
}

// services implements go-plugin's interface for a plugin that speaks gRPC.
type services struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s *services) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (*services) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
