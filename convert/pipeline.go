package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// pipeline is the Rollcall configuration that is being put together.
type pipeline struct {
	site    string
	inputs  []*input
	outputs []output
}

// input is one measurement at one interval.
type input struct {
	name    string
	when    schedule
	timeout time.Duration
	devices []*device
	origin  *section
}

// device is one unit with one set of tags.
type device struct {
	name     string
	instance *instance
	unit     any
	tags     map[string]string
	maxGap   int
	points   []point
}

type point struct {
	name, table string
	keys        pairs
	origin      *section
}

type output struct {
	kind, name string
	keys       pairs
}

func (p *pipeline) input(measurement string, when schedule, origin *section) *input {
	at := slices.IndexFunc(p.inputs, func(in *input) bool { return in.name == measurement && in.when == when })
	if at < 0 {
		at = len(p.inputs)
		p.inputs = append(p.inputs, &input{name: measurement, when: when, origin: origin})
	}
	return p.inputs[at]
}

func (in *input) device(from *instance, unit any, tags map[string]string) *device {
	at := slices.IndexFunc(in.devices, func(d *device) bool { return d.instance == from && d.unit == unit && maps.Equal(d.tags, tags) })
	if at < 0 {
		at = len(in.devices)
		in.devices = append(in.devices, &device{name: from.name, instance: from, unit: unit, tags: tags})
	}
	return in.devices[at]
}

func (p *pipeline) addOutput(kind string, keys pairs) {
	taken := names{}
	for _, o := range p.outputs {
		taken[o.name] = true
	}
	p.outputs = append(p.outputs, output{kind, taken.claim(kind), keys})
}

// names are those that are taken.
type names map[string]bool

// claim takes the name, with a number after it if need be.
func (taken names) claim(name string) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	taken[free] = true
	return free
}

// settleNames makes the names distinct, and such as `rollcall check` allows.
func (p *pipeline) settleNames() {
	p.settleSite()
	taken := names{"": true}
	for _, name := range naming.ReservedMeasurements() {
		taken[name] = true
	}
	for _, in := range p.inputs {
		if name := taken.claim(strings.TrimLeft(in.name, "_#")); name != in.name {
			in.origin.differs("the measurement %q is called %q, since its name is reserved or is in use with another interval", in.name, name)
			in.name = name
		}
		devices := names{}
		for _, d := range in.devices {
			name := d.name
			if slices.ContainsFunc(in.devices, func(o *device) bool { return o.instance.name == d.instance.name && o.unit != d.unit }) {
				name = fmt.Sprintf("%s_%v", name, d.unit)
			}
			d.name = devices.claim(name)
			d.settlePoints()
		}
	}
}

// settleSite makes a site tag that all devices share the agent's site, which outputs write as that tag.
func (p *pipeline) settleSite() {
	var devices []*device
	for _, in := range p.inputs {
		devices = append(devices, in.devices...)
	}
	shared := !slices.ContainsFunc(devices, func(d *device) bool { return d.tags["site"] != devices[0].tags["site"] })
	for _, d := range devices {
		if shared {
			p.site = d.tags["site"]
		} else if site := d.tags["site"]; site != "" {
			d.tags["site_tag"] = site
			d.instance.differs(`the tag "site" is called "site_tag", since one agent has one site`)
		}
	}
	for _, d := range devices {
		delete(d.tags, "site")
	}
}

func (d *device) settlePoints() {
	taken := names{}
	original := names{}
	for tag := range d.tags {
		taken[tag] = true
	}
	for _, p := range d.points {
		original[p.name] = true
	}
	for i, p := range d.points {
		name := allowed(p.name, "value")
		if taken[name] {
			name += "_" + p.table
		}
		// A new name must not take that of a later field, whose history it would continue.
		for name != p.name && original[name] {
			name += "_" + p.table
		}
		d.points[i].name = taken.claim(name)
		if d.points[i].name != p.name {
			p.origin.differs("the field %q is called %q, since its name is reserved, or is that of a tag or another field", p.name, d.points[i].name)
		}
	}
}
