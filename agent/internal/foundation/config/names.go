package config

// usedNames remembers where each name was first used.
type usedNames map[string]location

// claim records the table's name. It refuses the name if it is taken, or if invalid, the result of validating it, is
// not nil. It reports whether the name was accepted.
func (u usedNames) claim(c checker, name string, invalid error) bool {
	if invalid != nil {
		c.refuseKey("name", "%v", invalid)
	}
	if c.node.isRefused("name") {
		return false
	}
	if first, ok := u[name]; ok {
		c.refuseKey("name", "the name is already used at %s; give each a name of its own", first)
		return false
	}

	u[name] = c.node.location
	if field := c.node.fields["name"]; field != nil {
		u[name] = field.location
	}
	return true
}

func (c *Config) inputNames() []string {
	var names []string
	for _, in := range c.Inputs {
		names = append(names, in.Name)
	}
	return names
}

func (c *Config) streamNames() []string {
	var names []string
	for _, s := range c.Streams {
		names = append(names, s.Name)
	}
	return names
}

// deviceNames includes the devices that are disabled.
func (c *Config) deviceNames() []string {
	var names []string
	for _, in := range c.Inputs {
		names = append(names, in.deviceNames()...)
	}
	return names
}

func (in *Input) deviceNames() []string {
	var names []string
	for _, d := range in.Devices {
		names = append(names, d.Name)
	}
	for _, d := range in.Disabled {
		names = append(names, d.Name)
	}
	return names
}

// knowsAllDevices reports whether no mistake can have hidden a device or its name.
func (c *Config) knowsAllDevices() bool {
	for _, in := range c.Inputs {
		if in.incomplete {
			return false
		}
	}
	return !c.incomplete
}
