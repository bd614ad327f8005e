package engine

import "cmp"

// LinkName returns the name under which a device's link is shown.
func (p *Pipeline) LinkName(link string) string { return cmp.Or(p.linkNames[link], link) }

// nameLinks names each link that cannot be shown whole after the first of its devices in the
// alphabet. That tells links apart, owes nothing to the hidden part, and is the same on every
// member of a fleet. The name changes with that device, so it serves only for showing the link.
func (p *Pipeline) nameLinks(mask func(inputType, link string) string) {
	types := map[string]string{}
	for _, in := range p.Config.Inputs {
		types[in.Name] = in.Type
	}
	first := map[string]*Device{}
	for _, d := range p.Devices {
		other := first[d.Link]
		if other == nil || devicePath(d) < devicePath(other) {
			first[d.Link] = d
		}
	}
	p.linkNames = map[string]string{}
	for link, d := range first {
		if masked := mask(types[d.Source.Input], link); masked != link {
			p.linkNames[link] = masked + "#" + devicePath(d)
		}
	}
}

// linksByName undoes [Pipeline.LinkName] for the links that it renames.
func (p *Pipeline) linksByName() map[string]string {
	links := make(map[string]string, len(p.linkNames))
	for link, name := range p.linkNames {
		links[name] = link
	}
	return links
}

func devicePath(d *Device) string { return d.Source.Input + "/" + d.Source.Device }
