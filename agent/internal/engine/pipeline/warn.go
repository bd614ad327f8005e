package pipeline

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// AddWarnings adds warnings about what is valid, but probably not meant. previous has the devices that ran last. It
// must be called before [Pipeline.Compact], and only on a pipeline without mistakes, which has a device for each one
// that is configured.
func (p *Pipeline) AddWarnings(previous []*sdk.Source) {
	previousTypes := pointTypes(previous)
	remaining := p.Devices
	for _, in := range p.Config.Inputs {
		devices := remaining[:len(in.Devices)]
		remaining = remaining[len(devices):]
		p.warnOfInput(in, devices, previousTypes[in.Name])
	}
	p.Warnings = append(p.Warnings, p.Config.Billing.Warnings(p.Sources(), p.Config.Inputs)...)
	p.warnOfLinks()
	p.warnOfFiles(host.MaxOpenFiles())
}

// warnOfInput adds each warning about an input once, however many of its devices it applies to.
func (p *Pipeline) warnOfInput(in *config.Input, devices []*Device, previousTypes map[string]sdk.Type) {
	warnings := slices.Concat(identicalDevices(in, devices), typeClashes(devices, previousTypes))
	if in.Refresh > in.Interval {
		warning := fmt.Sprintf("it is polled every %v and measures only every %v, so some readings will be flagged repeated",
			in.Interval, in.Refresh)
		warnings = append(warnings, warning)
	}
	dayStart := p.Config.Billing.Calendar.DayStart
	if warning := missedDayStart(in, devices, p.Config.Agent.Timezone, dayStart, time.Now()); warning != "" {
		warnings = append(warnings, warning)
	}
	if warning := in.PinWarning(); warning != "" {
		warnings = append(warnings, warning)
	}
	for _, d := range devices {
		warnings = append(warnings, d.Described.Warnings...)
	}

	seen := map[string]bool{}
	for _, warning := range warnings {
		if !seen[warning] {
			seen[warning] = true
			p.Warnings = append(p.Warnings, fmt.Sprintf("input %q: %s", in.Name, warning))
		}
	}
}

// warnOfLinks finds the links that are too slow for their polls, or that another machine could not reach.
func (p *Pipeline) warnOfLinks() {
	load := map[string]float64{}
	for _, d := range p.Devices {
		load[p.LinkName(d.Link)] += float64(d.Described.Busy) / float64(d.Source.Interval)
	}
	links := slices.Sorted(maps.Keys(load))
	for _, link := range links {
		if link != "" && load[link] > 1 {
			warning := fmt.Sprintf("link %s: its polls need at least %.0f %% of its time, so some will miss their slots; lengthen the interval",
				link, 100*load[link])
			p.Warnings = append(p.Warnings, warning)
		}
	}
	if table := p.Config.Fleet; table != nil {
		p.Warnings = append(p.Warnings, table.Warnings(p.Config.Agent.Listen, links)...)
	}
}

// spareFiles is what a plugin needs besides its connections.
const spareFiles = 32

var networkAddress = regexp.MustCompile(`^\S+:\d+$`)

// warnOfFiles finds a plugin that cannot hold a connection to each of its addresses.
func (p *Pipeline) warnOfFiles(maxFiles int) {
	for _, pluginType := range slices.Sorted(maps.Keys(p.Inputs)) {
		addresses := map[string]bool{}
		for _, d := range p.Devices {
			if d.Input == p.Inputs[pluginType] && networkAddress.MatchString(d.Link) {
				addresses[d.Link] = true
			}
		}
		if need := len(addresses) + spareFiles; need > maxFiles {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the %s plugin needs about %d open files for its %d addresses and may have %d, "+
				"so some devices will be BadResourceUnavailable; "+
				"raise `ulimit -Hn`, or LimitNOFILE under systemd", pluginType, need, len(addresses), maxFiles))
		}
	}
}

// identicalDevices finds two devices that would get the very same requests, as happens
// when the column that tells them apart was taken for a tag.
func identicalDevices(in *config.Input, devices []*Device) []string {
	seen := map[[3]string]string{}
	for i, d := range devices {
		key := [3]string{d.Link, string(in.Devices[i].Settings.JSON()), in.Devices[i].Pick.String()}
		if first, ok := seen[key]; ok {
			return []string{fmt.Sprintf("the devices %q and %q have the same settings, so both will store the values of one",
				first, d.Source.Device)}
		}
		seen[key] = d.Source.Device
	}
	return nil
}

// typeClashes finds points with two types, of which a database keeps only one.
func typeClashes(devices []*Device, previousTypes map[string]sdk.Type) []string {
	const risk = "; a database such as InfluxDB keeps one type for a name and refuses the other, so rename the point"
	var warnings []string
	types := map[string]sdk.Type{}
	for _, d := range devices {
		for _, p := range d.Source.Points {
			if other, seen := types[p.Name]; seen {
				if other != p.Type {
					warnings = append(warnings, fmt.Sprintf("the point %q is of type %v on some devices and %v on others%s",
						p.Name, other, p.Type, risk))
				}
				continue
			}
			types[p.Name] = p.Type
			if was := previousTypes[p.Name]; was != 0 && was != p.Type {
				warnings = append(warnings, fmt.Sprintf("the point %q was of type %v and is now %v%s%s",
					p.Name, was, p.Type, widenedBy(d, p), risk))
			}
		}
	}
	return warnings
}

// widenedBy explains a point that its plugin gives as a whole number, and that is stored as a float.
func widenedBy(d *Device, stored sdk.Point) string {
	if slices.ContainsFunc(d.Described.Points, func(p sdk.Point) bool { return p.Name == stored.Name && p.Type != stored.Type }) {
		return ", since a ratio in its input is no whole number"
	}
	return ""
}

// pointTypes returns the points' types, by input.
func pointTypes(sources []*sdk.Source) map[string]map[string]sdk.Type {
	types := map[string]map[string]sdk.Type{}
	for _, s := range slices.Backward(sources) {
		if types[s.Input] == nil {
			types[s.Input] = map[string]sdk.Type{}
		}
		for _, p := range s.Points {
			types[s.Input][p.Name] = p.Type
		}
	}
	return types
}
