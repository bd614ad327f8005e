//go:build linux

package fleetrig

import "github.com/rollcall-agent/rollcall/internal/testing/relay"

// A cut holds for the member's agent, its plugins and its commands, and lasts over a restart.

// CutFromEtcd cuts the member off from all of etcd's nodes.
func (m *Member) CutFromEtcd(how relay.Cut) {
	for node := range m.fleet.etcdRelays {
		m.CutFromEtcdNode(node, how)
	}
}

// CutFromEtcdNode cuts the member off from one of etcd's nodes.
func (m *Member) CutFromEtcdNode(node int, how relay.Cut) { m.fleet.etcdRelays[node].Cut(m.Dir, how) }

// CutFromDevices cuts the member off from all meters.
func (m *Member) CutFromDevices(how relay.Cut) {
	for _, meter := range m.fleet.Meters {
		m.CutFromMeter(meter, how)
	}
}

// CutFromMeter cuts the member off from one meter.
func (m *Member) CutFromMeter(meter *Meter, how relay.Cut) { meter.relay.Cut(m.Dir, how) }

// CutFromMembers cuts the member and all others off from each other.
func (m *Member) CutFromMembers(how relay.Cut) {
	for _, other := range m.fleet.Others(m) {
		m.CutCallsTo(other, how)
		other.CutCallsTo(m, how)
	}
}

// CutCallsTo keeps the member from calling another, which can still call it.
func (m *Member) CutCallsTo(other *Member, how relay.Cut) { other.relay.Cut(m.Dir, how) }

// Heal ends every cut between the member and anything else.
func (m *Member) Heal() {
	for _, r := range m.fleet.etcdRelays {
		r.Heal(m.Dir)
	}
	for _, meter := range m.fleet.Meters {
		meter.relay.Heal(m.Dir)
	}
	for _, other := range m.fleet.Others(m) {
		other.relay.Heal(m.Dir)
		m.relay.Heal(other.Dir)
	}
}
