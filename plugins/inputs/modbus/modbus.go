// Package modbus is the input that polls Modbus devices, over TCP and on serial lines.
//
// The decisions are pure and live in the packages register (what an address
// means), plan (which requests to send) and codec (what the bytes mean).
// Package link does the I/O. This package joins them to the settings.
//
// Start with device.go, which checks one device's settings, and with read.go,
// which polls it. The files named point, map, history and tool hold the settings
// of one point, the lists of points, the device's log, and the scan and probe commands.
package modbus

import (
	"net"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the input "modbus".
func Serve() {
	p := newPlugin(link.Dial)
	p.links.Lookup = net.DefaultResolver.LookupNetIP
	sdk.ServeInput[device]("modbus",
		sdk.Summary("Polls registers and coils over Modbus TCP and RTU"),
		sdk.OneThread(),
		sdk.CompactHeap(),
		sdk.ReuseReadings(),
		sdk.Tool("scan", "Finds the units that answer at the addresses given", p.scan),
		sdk.Tool("probe", "Shows what registers may mean, or finds a value that the display shows", p.probe),
		sdk.Setup(func(d *device) { d.plugin = p }))
}

// plugin holds what the devices and tools of the process share, across all inputs.
type plugin struct {
	links   link.Pool
	layouts layoutCache
	claims  claimTable
}

func newPlugin(dial link.Dialer) *plugin {
	return &plugin{links: link.Pool{Dial: dial}}
}
