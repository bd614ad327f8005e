package pipeline

import "cmp"

// LinkName returns the name under which a device's link is shown.
func (p *Pipeline) LinkName(link string) string { return cmp.Or(p.linkNames[link], link) }

// nameLinks finds a name for each link that holds a secret: the masked link, and the first of its
// devices in the alphabet. Such a name tells links apart, reveals nothing of the secret, and is the
// same for every agent. It changes when that device is removed, so it serves only for showing the link.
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

// LinksByName undoes [Pipeline.LinkName] for the links that it renames.
func (p *Pipeline) LinksByName() map[string]string {
	links := make(map[string]string, len(p.linkNames))
	for link, name := range p.linkNames {
		links[name] = link
	}
	return links
}

func devicePath(d *Device) string { return d.Source.Input + "/" + d.Source.Device }
