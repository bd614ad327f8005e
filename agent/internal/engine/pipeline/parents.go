package pipeline

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// findDisabledParents returns the nearest disabled parent of each device that is directly below one.
func findDisabledParents(c *config.Config) map[ledger.Key]*config.DisabledParent {
	found := map[ledger.Key]*config.DisabledParent{}
	for _, in := range c.Inputs {
		for _, d := range in.Devices {
			if d.DisabledParent != nil {
				found[ledger.Key{Site: c.Agent.Site, Input: in.Name, Device: d.Name}] = d.DisabledParent
			}
		}
	}
	return found
}

// DisabledParents returns the meters between a device and its nearest enabled parent, from the device up.
func (p *Pipeline) DisabledParents(device ledger.Key) []ledger.Key {
	var keys []ledger.Key
	for parent := p.disabledParents[device]; parent != nil; parent = parent.Above {
		keys = append(keys, ledger.Key{Site: device.Site, Input: parent.Input, Device: parent.Name})
	}
	return keys
}
