package email

import (
	"net/netip"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
)

func TestTheDefaultEHLOName(t *testing.T) {
	for _, c := range []struct{ host, local, want string }{
		{"gw-1.plant.example", "10.0.0.5", "gw-1.plant.example"},
		{"gw-1", "10.0.0.5", "[10.0.0.5]"},
		{"", "::ffff:10.0.0.5", "[10.0.0.5]"},
		{"gw_1.plant.example", "fe80::1%eth0", "[IPv6:fe80::1]"},
		{"localhost.localdomain", "10.0.0.5", "[10.0.0.5]"},
		{"10.0.0.5", "10.0.0.5", "[10.0.0.5]"},
	} {
		if got := defaultEHLOName(c.host, netip.MustParseAddr(c.local)); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestTheEHLONameCanBeSet(t *testing.T) {
	server := startScriptedServer(t)
	server.open(t, keys{"ehlo_name": "gw.plant.example"}).Store(alerttest.Alerts(1)...)
	server.mu.Lock()
	defer server.mu.Unlock()
	if server.greetings[0] != "gw.plant.example" {
		t.Errorf("EHLO %s", server.greetings[0])
	}
}
