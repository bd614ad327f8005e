package pipeline

import (
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// maxPinMistakes keeps the output short when a long list has the wrong column.
const maxPinMistakes = 20

// pin gives a device to one member. A link that is part of a machine gets that member's name, since the same port on
// another member is another link.
func (d *Device) pin(member string) {
	d.Pin = ownership.Pin{Member: member, Local: member != "" && config.IsLocalLink(d.Link)}
	if d.Pin.Local {
		d.Link = linkOnMember(member, d.Link)
	}
}

func linkOnMember(member, link string) string { return member + ":" + link }

// pluginLink returns the device's link as its plugin names it.
func (d *Device) pluginLink() string {
	if d.Pin.Local {
		return d.Link[len(linkOnMember(d.Pin.Member, "")):]
	}
	return d.Link
}

// otherMember returns the member that a device is pinned to, or "" if this agent may poll the device.
func (p *Pipeline) otherMember(d *config.Device) string {
	if fleet := p.Config.Fleet; fleet != nil && d.Member == fleet.Member {
		return ""
	}
	return d.Member
}

// OwnLink returns the pipeline's name for a link that a plugin on this machine has named.
func (p *Pipeline) OwnLink(link string) string {
	if p.Config.Fleet == nil {
		return link
	}
	pinned := linkOnMember(p.Config.Fleet.Member, link)
	if p.Pins[pinned] != "" {
		return pinned
	}
	return link
}

// pinChecker finds the links that two members would poll at once.
type pinChecker struct {
	// first has the first device on each link, by the plugin's name for the link.
	first    map[string]*Device
	reported int
}

// conflict says why a device cannot be on its link with the earlier ones, or returns "".
// show returns a link's name without its secrets.
func (c *pinChecker) conflict(d *Device, show func(link string) string) string {
	link := d.pluginLink()
	first := c.first[link]
	if link == "" || first == nil {
		c.first[link] = d
		return ""
	}
	onTwoMachines := d.Pin.Local && first.Pin.Local
	if d.Pin == first.Pin || onTwoMachines || c.reported >= maxPinMistakes {
		return ""
	}
	c.reported++
	return fmt.Sprintf("it is %s, but %s on the same link %s is %s; one member polls a link, so give all its devices the same member",
		describePin(d), devicePath(first), show(link), describePin(first))
}

func describePin(d *Device) string {
	if d.Pin.Member == "" {
		return "not pinned"
	}
	return "pinned to " + d.Pin.Member
}

// addPin notes the member of a device's link, and reports a link whose devices disagree about it.
func (b *builder) addPin(in *config.Input, typed *config.Device, d *Device) {
	if b.pipeline.Config.Fleet == nil {
		return
	}
	show := func(link string) string { return b.loader.Host.MaskLink(in.Type, link) }
	if message := b.pins.conflict(d, show); message != "" {
		b.mistakes = append(b.mistakes, typed.PinMistake(message)...)
	}
	if d.Pin.Member != "" {
		b.pipeline.Pins[ownership.LinkOf(d.Device)] = d.Pin.Member
	}
}
