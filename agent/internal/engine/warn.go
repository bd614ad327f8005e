package engine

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

// warn finds what is valid, and probably not meant.
func (p *Pipeline) warn(last []*sdk.Source) {
	earlier := typesOf(last)
	devices := p.Devices
	for _, in := range p.Config.Inputs {
		own := devices[:len(in.Devices)]
		devices = devices[len(own):]
		found := slices.Concat(twins(in, own), typeClashes(own, earlier[in.Name]))
		if in.Refresh > in.Interval {
			found = append(found, fmt.Sprintf("it is polled every %v and measures only every %v, so some readings will be flagged repeated", in.Interval, in.Refresh))
		}
		if w := missedDayStart(in, own, p.Config.Agent.Timezone, p.Config.Billing.Calendar.DayStart, time.Now()); w != "" {
			found = append(found, w)
		}
		for _, d := range own {
			found = append(found, d.Described.Warnings...)
		}
		said := map[string]bool{}
		for _, w := range found {
			if !said[w] {
				said[w], p.Warnings = true, append(p.Warnings, fmt.Sprintf("input %q: %s", in.Name, w))
			}
		}
	}
	load := map[string]float64{}
	for _, d := range p.Devices {
		load[p.LinkName(d.Link)] += float64(d.Described.Busy) / float64(d.Source.Interval)
	}
	p.Warnings = append(p.Warnings, p.Config.Billing.Warnings(p.sources(), p.Config.Inputs)...)
	for _, link := range slices.Sorted(maps.Keys(load)) {
		if link != "" && load[link] > 1 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("link %s: its polls need at least %.0f %% of its time, so some will miss their slots; lengthen the interval", link, 100*load[link]))
		}
	}
	if table := p.Config.Fleet; table != nil {
		p.Warnings = append(p.Warnings, table.Warnings(p.Config.Agent.Listen, slices.Sorted(maps.Keys(load)))...)
	}
	p.warnOfFiles(host.MaxOpenFiles())
}

// spareFiles is what a plugin needs besides its connections.
const spareFiles = 32

var networkAddress = regexp.MustCompile(`^\S+:\d+$`)

// warnOfFiles finds a plugin that cannot hold a connection to each of its addresses.
func (p *Pipeline) warnOfFiles(most int) {
	for _, kind := range slices.Sorted(maps.Keys(p.inputs)) {
		addresses := map[string]bool{}
		for _, d := range p.Devices {
			if d.Input == p.inputs[kind] && networkAddress.MatchString(d.Link) {
				addresses[d.Link] = true
			}
		}
		if need := len(addresses) + spareFiles; need > most {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the %s plugin needs about %d open files for its %d addresses and may have %d, so some devices will be BadResourceUnavailable; "+
				"raise `ulimit -Hn`, or LimitNOFILE under systemd", kind, need, len(addresses), most))
		}
	}
}

// twins finds two devices that would be asked the very same, as when a column
// of unit ids was taken for a tag.
func twins(in *config.Input, devices []*Device) []string {
	seen := map[[3]string]string{}
	for i, d := range devices {
		key := [3]string{d.Link, string(in.Devices[i].Settings.JSON()), in.Devices[i].Pick.String()}
		if first, ok := seen[key]; ok {
			return []string{fmt.Sprintf("the devices %q and %q have the same settings, so both will store the values of one", first, d.Source.Device)}
		}
		seen[key] = d.Source.Device
	}
	return nil
}

// typeClashes finds points with two types, of which a database keeps only one.
func typeClashes(devices []*Device, earlier map[string]sdk.Type) (found []string) {
	const risk = "; a database such as InfluxDB keeps one type for a name and refuses the other, so rename the point"
	types := map[string]sdk.Type{}
	for _, d := range devices {
		for _, p := range d.Source.Points {
			if other, known := types[p.Name]; known && other != p.Type {
				found = append(found, fmt.Sprintf("the point %q is of type %v on some devices and %v on others%s", p.Name, other, p.Type, risk))
			} else if was := earlier[p.Name]; !known && was != 0 && was != p.Type {
				found = append(found, fmt.Sprintf("the point %q was of type %v and is now %v%s%s", p.Name, was, p.Type, widenedBy(d, p), risk))
			}
			if types[p.Name] == 0 {
				types[p.Name] = p.Type
			}
		}
	}
	return found
}

// widenedBy explains a point that its plugin gives as a whole number, and that is stored as a float.
func widenedBy(d *Device, stored sdk.Point) string {
	if slices.ContainsFunc(d.Described.Points, func(p sdk.Point) bool { return p.Name == stored.Name && p.Type != stored.Type }) {
		return ", since a ratio in its input is no whole number"
	}
	return ""
}

// typesOf returns the points' types, by input.
func typesOf(sources []*sdk.Source) map[string]map[string]sdk.Type {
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
