// Package modbus is the input that polls Modbus devices, over TCP and on serial lines.
//
// The decisions are pure and live in the packages register (what an address
// means), plan (which requests to send) and codec (what the bytes mean).
// Package link does the I/O. This package joins them to the settings.
package modbus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/plan"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the input "modbus".
func Serve() {
	all := newFleet(new(net.Dialer).DialContext)
	all.links.Lookup = net.DefaultResolver.LookupNetIP
	sdk.ServeInput[device]("modbus",
		sdk.Summary("Polls registers and coils over Modbus TCP and RTU"),
		sdk.OneThread(),
		sdk.CompactHeap(),
		sdk.Tool("scan", "Finds the units that answer at the addresses given", all.scan),
		sdk.Tool("probe", "Shows what registers may mean, or finds a value that the display shows", all.probe),
		sdk.Setup(func(d *device) { d.fleet = all }))
}

type device struct {
	Address string `help:"host, host:port, or a serial port's path" required:"true" example:"\"127.0.0.1:5020\"" aliases:"ip,host,ip address,ip addr,hostname,host name,ip地址"`
	Port    int    `help:"the TCP port, if the address has none; by default 502" min:"1" max:"65535" aliases:"tcp port,端口,端口号"`
	UnitID  int    `toml:"unit_id" help:"the unit behind the address, also called the slave id" default:"1" min:"0" max:"255" aliases:"slave id,slave,slave address,station,modbus id,站号,从站号,从站地址" lookalikes:"^(u?id|(device|dev|meter|server|bus|mb|rtu|node|station)id|(unit|slave|modbus|node|station)(#|no[.]?|nr[.]?|number)?)$|(addr[.]?|address|adresse|地址)$"`
	mapSettings
	connectionSettings
	KeepOpen bool `help:"keep the connection between polls" default:"true"`
	Retries  int  `help:"how often a request is sent again when the device is busy or drops a new connection" default:"2" min:"0" max:"10"`
	logSettings

	fleet   *fleet
	claim   *claim // nil until its settings for the link are known to be right
	polled  bool
	link    *link.Link
	options link.Options
	layout  *layout
	// planned is the layout's requests, or those for the points that are picked.
	planned []plan.Request
	// requests starts as planned, and is replaced as this device refuses some.
	requests []plan.Request
	refused  map[register.Span]bool // refused, and too small to split

	zeroChecks []zeroCheck
}

// Describe checks the settings, and finds the device's link and layout.
func (d *device) Describe() (sdk.Device, error) {
	var described sdk.Device
	err := d.describeLink(&described)
	d.layout = d.describeMap()
	d.planned = d.layout.requests
	d.requests = d.planned
	described.Points = d.layout.described
	described.Plan = d.layout.plan
	described.Warnings = append(described.Warnings, d.layout.warnings...)
	described.Busy = d.busy()
	err = errors.Join(err, d.layout.mistakes, d.describeLog(&described))
	return described, err
}

// busy returns the least time for which a poll holds the link.
func (d *device) busy() time.Duration {
	var sum time.Duration
	for _, request := range d.planned {
		sum += d.RequestGap + d.options.ReadTime(request.Size())
	}
	return sum
}

// dialAllowance is the time that connecting gets ahead of a connect delay.
const dialAllowance = 250 * time.Millisecond

func (d *device) describeLink(described *sdk.Device) error {
	address, err := link.Normalize(d.Address, d.Port)
	if err != nil {
		return sdk.Invalid("address", "%w", err)
	}
	described.Link = link.Name(address)
	d.link = d.fleet.links.Open(address)
	d.options, err = d.linkOptions(address)
	if err != nil {
		return err
	}
	d.options.Unit = byte(d.UnitID)
	d.options.Retries = d.Retries
	if d.ConnectDelay > 0 {
		described.Lead = d.ConnectDelay + dialAllowance
	}
	warn := func(format string, args ...any) {
		described.Warnings = append(described.Warnings, fmt.Sprintf(format, args...))
	}
	if d.options.RTU && d.UnitID == 0 {
		warn("in RTU, unit_id 0 is a broadcast, which a device should not answer")
	}
	own, first, firstNew := d.fleet.claim(address, d.options.Line)
	d.claim = own
	if link.IsSerial(address) {
		described.Warnings = append(described.Warnings, portWarnings(address, own.line, first)...)
		return checkLine(own.line, firstNew)
	}
	if first.line != own.line {
		warn("devices at %s differ in framing, and each change between them takes a new connection", address)
	}
	if d.serialLine() != defaultLine || d.DataBits != link.DataBits {
		warn("baud, parity, data_bits and stop_bits have no effect on a network address; set them in the gateway")
	}
	return nil
}

// Prepare connects ahead of the slot, so that the connect delay is over when it starts.
func (d *device) Prepare(ctx context.Context) {
	_ = d.link.Connect(ctx, d.options) // the Read that follows tries again, and reports
}

// DescribeLimits gives the range and the markers of each point.
func (d *device) DescribeLimits() []sdk.Limits { return d.layout.limits }

// DescribeMetering gives what is declared of each point, its scale, and a counter's rollover.
func (d *device) DescribeMetering() []sdk.Metering { return d.layout.metering }

// Close leaves the connection to the other devices at the address, if there are any.
func (d *device) Close() error {
	if d.claim != nil {
		d.fleet.release(d.claim)
	}
	if d.link != nil {
		d.link.Release()
	}
	d.fleet.maps.release(d.layout)
	return nil
}
