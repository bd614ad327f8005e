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

func (p *pipeline) findOrAddInput(measurement string, when schedule, origin *section) *input {
	for _, in := range p.inputs {
		if in.name == measurement && in.when == when {
			return in
		}
	}
	in := &input{name: measurement, when: when, origin: origin}
	p.inputs = append(p.inputs, in)
	return in
}

func (in *input) findOrAddDevice(from *instance, unit any, tags map[string]string) *device {
	for _, d := range in.devices {
		if d.instance == from && d.unit == unit && maps.Equal(d.tags, tags) {
			return d
		}
	}
	d := &device{name: from.name, instance: from, unit: unit, tags: tags}
	in.devices = append(in.devices, d)
	return d
}

func (p *pipeline) addOutput(kind string, keys pairs) {
	taken := names{}
	for _, o := range p.outputs {
		taken[o.name] = true
	}
	name := taken.claim(kind)
	p.outputs = append(p.outputs, output{kind: kind, name: name, keys: keys})
}

// names is a set of the names that are taken.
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

// makeNamesValid makes the names distinct, and such as `rollcall check` allows.
func (p *pipeline) makeNamesValid() {
	taken := names{"": true}
	for _, name := range naming.ReservedMeasurements() {
		taken[name] = true
	}
	for _, in := range p.inputs {
		name := taken.claim(strings.TrimLeft(in.name, "_#"))
		if name != in.name {
			in.origin.reportDifference("the measurement %q is called %q, since its name is reserved or is in use with another interval", in.name, name)
			in.name = name
		}
		in.renameDevices()
	}
}

// renameDevices adds the unit id to the names of devices that come from one Telegraf input with several units.
func (in *input) renameDevices() {
	taken := names{}
	for _, d := range in.devices {
		name := d.name
		isOtherUnit := func(other *device) bool { return other.instance.name == d.instance.name && other.unit != d.unit }
		if slices.ContainsFunc(in.devices, isOtherUnit) {
			name = fmt.Sprintf("%s_%v", name, d.unit)
		}
		d.name = taken.claim(name)
		d.renamePoints()
	}
}

// extractSite removes the tag "site" from the devices. If they all share it, it becomes
// the agent's site, which outputs write as that tag. Otherwise it gets another name.
func (p *pipeline) extractSite() {
	var devices []*device
	for _, in := range p.inputs {
		devices = append(devices, in.devices...)
	}
	isShared := !slices.ContainsFunc(devices, func(d *device) bool { return d.tags["site"] != devices[0].tags["site"] })

	for _, d := range devices {
		site := d.tags["site"]
		delete(d.tags, "site")
		switch {
		case isShared:
			p.site = site
		case site != "":
			d.tags["site_tag"] = site
			d.instance.reportDifference(`the tag "site" is called "site_tag", since one agent has one site`)
		}
	}
}

// renamePoints gives a new name to each point whose name is reserved, or is that of a tag or an earlier point.
func (d *device) renamePoints() {
	taken := names{}
	original := names{}
	for tag := range d.tags {
		taken[tag] = true
	}
	for _, p := range d.points {
		original[p.name] = true
	}
	for i, p := range d.points {
		name := validName(p.name, "value")
		if taken[name] {
			name += "_" + p.table
		}
		// A new name must not take that of a later field, whose history it would continue.
		for name != p.name && original[name] {
			name += "_" + p.table
		}
		d.points[i].name = taken.claim(name)
		if d.points[i].name != p.name {
			p.origin.reportDifference("the field %q is called %q, since its name is reserved, or is that of a tag or another field", p.name, d.points[i].name)
		}
	}
}
