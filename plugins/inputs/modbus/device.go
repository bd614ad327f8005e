package modbus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/plan"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// device is one polled unit: its settings, and what has been learned about it.
type device struct {
	Address string `help:"host, host:port, or a serial port's path" required:"true" example:"\"127.0.0.1:5020\"" aliases:"ip,host,ip address,ip addr,hostname,host name,ip地址"`
	Port    int    `help:"the TCP port, if the address has none; by default 502" min:"1" max:"65535" aliases:"tcp port,端口,端口号"`
	UnitID  int    `toml:"unit_id" help:"the unit behind the address, also called the slave id" default:"1" min:"0" max:"255" aliases:"slave id,slave,slave address,station,modbus id,站号,从站号,从站地址" lookalikes:"^(u?id|(device|dev|meter|server|bus|mb|rtu|node|station)id|(unit|slave|modbus|node|station)(#|no[.]?|nr[.]?|number)?)$|(addr[.]?|address|adresse|地址)$"`
	mapSettings
	connectionSettings
	KeepOpen bool `help:"keep the connection between polls" default:"true"`
	Retries  int  `help:"how often a request is sent again when the device is busy or drops a new connection" default:"2" min:"0" max:"10"`
	logSettings

	// otherMember is set for a device that another machine polls.
	otherMember string

	plugin  *plugin
	claim   *claim // nil until the connection settings have been validated
	polled  bool
	link    *link.Link
	options link.Options
	layout  *layout
	// planned is the layout's requests, or those for the points that are picked.
	planned []plan.Request
	// requests starts as planned. Requests that this device refuses are replaced by smaller ones.
	requests []plan.Request
	refused  map[register.Span]bool // refused, and too small to split

	zeroChecks []zeroCheck
	modelNote  string // says which profile the model has picked, if it has
}

// SetOtherMember keeps the device apart from those on this machine's port of the same name.
func (d *device) SetOtherMember(name string) { d.otherMember = name }

// Describe checks the settings, and finds the device's link and layout.
func (d *device) Describe() (sdk.Device, error) {
	var described sdk.Device
	// The map comes first, since it spells the device's order in the one way that the link's claim understands.
	d.layout = d.describeMap()
	linkErr := d.describeLink(&described)

	d.planned = d.layout.requests
	d.requests = d.planned
	described.Points = d.layout.described
	described.Plan = d.withModelNote(d.layout.plan)
	described.Warnings = append(described.Warnings, d.layout.warnings...)
	described.Warnings = append(described.Warnings, d.otherModelWarnings(d.Profile)...)
	described.Busy = d.busyTime()

	logErr := d.describeLog(&described)
	return described, errors.Join(linkErr, d.layout.mistakes, logErr)
}

// busyTime returns the least time for which a poll holds the link.
func (d *device) busyTime() time.Duration {
	var sum time.Duration
	for _, request := range d.planned {
		sum += d.RequestGap + d.options.ReadTime(request.Size())
	}
	return sum
}

// dialAllowance is the time that is allowed for connecting, before the connect delay begins.
const dialAllowance = 250 * time.Millisecond

// describeLink checks the connection settings, and opens the link to the address.
func (d *device) describeLink(described *sdk.Device) error {
	address, err := link.Normalize(d.Address, d.Port)
	if err != nil {
		return sdk.Invalid("address", "%w", err)
	}
	described.Link = link.Name(address)
	d.link = d.plugin.links.Open(address)
	d.options, err = d.linkOptions(address)
	if err != nil {
		return err
	}

	// Only the transaction id of the TCP framing ties an answer to its request.
	described.MatchesAnswers = !d.options.RTU && !d.options.AnyID
	d.options.Unit = byte(d.UnitID)
	d.options.Retries = d.Retries
	if d.ConnectDelay > 0 {
		described.Lead = d.ConnectDelay + dialAllowance
	}

	if d.options.RTU && d.UnitID == 0 {
		described.Warnings = append(described.Warnings, "in RTU, unit_id 0 is a broadcast, which a device should not answer")
	}
	d.claim = newClaim(address, d.options.Line, d.swaps())
	if d.otherMember != "" && link.IsSerial(address) {
		d.claim.target = d.otherMember + ":" + address
	}
	first, firstNew := d.plugin.claims.add(d.claim)
	if link.IsSerial(address) {
		described.Warnings = append(described.Warnings, portWarnings(address, d.options.Line, first)...)
		return checkLine(d.options.Line, firstNew)
	}
	described.Warnings = append(described.Warnings, d.networkWarnings(address, first)...)
	return nil
}

// networkWarnings lists the settings that are inefficient or have no effect at a network address.
func (d *device) networkWarnings(address string, first claim) []string {
	var warnings []string
	if first.line != d.options.Line {
		warnings = append(warnings, fmt.Sprintf(
			"devices at %s differ in framing, and each change between them takes a new connection",
			address))
	}
	if d.serialLine() != defaultLine || d.DataBits != link.DataBits {
		warnings = append(warnings, "baud, parity, data_bits and stop_bits have no effect on a network address; set them in the gateway")
	}
	return warnings
}

// Prepare connects ahead of the slot, so that the connect delay is over when it starts.
func (d *device) Prepare(ctx context.Context) {
	_ = d.link.Connect(ctx, d.options) // the next Read tries again, and reports the error
}

// DescribeLimits gives the range and the markers of each point.
func (d *device) DescribeLimits() []sdk.Limits { return d.layout.limits }

// DescribeMetering gives what is declared of each point, its scale, and a counter's rollover.
func (d *device) DescribeMetering() []sdk.Metering { return d.layout.metering }

// Close releases the device's link and layout. The connection stays open if other devices use the address.
func (d *device) Close() error {
	if d.claim != nil {
		d.plugin.claims.remove(d.claim)
	}
	if d.link != nil {
		d.link.Release()
	}
	d.plugin.layouts.release(d.layout)
	return nil
}
