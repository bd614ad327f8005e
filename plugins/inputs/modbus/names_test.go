package modbus

import (
	"slices"
	"testing"
	"time"
)

func TestSpellingsOfThisMachineAreOneLink(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		shared := newPlugin(b.dial)
		var polls []func()
		var masters []*master
		for i, address := range []string{"127.0.0.1", "localhost", "LocalHost.:502", "[::ffff:7f00:1]", "0.0.0.0"} {
			d, described, err := describeDevice(t, shared, addressField(address)+","+asRTU+","+uint16Points(i))
			if err != nil || described.Link != "127.0.0.1:502" {
				t.Errorf("%s is the link %q, with %v", address, described.Link, err)
			}
			t.Cleanup(d.link.Close)
			if slices.ContainsFunc(masters, func(m *master) bool { return m.devices[0].link == d.link }) {
				continue // a link takes one call at a time
			}
			m := &master{devices: []*device{d}}
			masters = append(masters, m)
			polls = append(polls, func() { m.run(0, 5) })
		}
		runConcurrently(polls...)
		for _, m := range masters {
			if m.good != 5 || len(m.wrong) > 0 {
				t.Errorf("%s: got %+v", m.devices[0].Address, m)
			}
		}
		if _, dialed := b.connections(); len(dialed) != 1 {
			t.Errorf("dialed %v", dialed)
		}
	})
}
