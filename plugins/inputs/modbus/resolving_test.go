package modbus

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"
)

// nameServer answers with the addresses that a test gives it.
type nameServer struct {
	mu      sync.Mutex
	hosts   map[string][]netip.Addr
	lookups int
}

func (s *nameServer) set(host string, addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hosts[host] = nil
	for _, a := range addresses {
		s.hosts[host] = append(s.hosts[host], netip.MustParseAddr(a))
	}
}

func (s *nameServer) lookup(_ context.Context, _, host string) ([]netip.Addr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lookups++
	if len(s.hosts[host]) == 0 {
		return nil, &net.DNSError{IsNotFound: true}
	}
	return s.hosts[host], nil
}

func withNameServer(shared *plugin) *nameServer {
	s := &nameServer{hosts: map[string][]netip.Addr{}}
	shared.links.Lookup = s.lookup
	return s
}

func expectConnections(t *testing.T, b *sharedBus, open int, dialed ...string) {
	t.Helper()
	gotOpen, gotDialed := b.connections()
	if gotOpen != open || !slices.Equal(gotDialed, dialed) {
		t.Fatalf("%d connections are open after dialing %v, want %d after %v", gotOpen, gotDialed, open, dialed)
	}
}

func TestANameFollowsItsAddressOntoAnotherNamesConnection(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		shared := newPlugin(b.dial)
		names := withNameServer(shared)
		byName := newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(1, 5))
		byNumber := newDevice(t, shared, addressField("127.0.0.2"), asRTU, uint16Points(50))
		if names.lookups > 0 {
			t.Error("describing a device asks the name server")
		}
		expectReason(t, byName, "connecting to gateway.test:502: no such host")

		names.set("gateway.test", "::ffff:127.0.0.2")
		first := &master{devices: []*device{byName}}
		second := &master{devices: []*device{byNumber}}
		runConcurrently(func() { first.run(0, 5) }, func() { second.run(0, 5) })
		if first.good != 5 || second.good != 5 || len(first.wrong)+len(second.wrong) > 0 {
			t.Errorf("got %+v and %+v", first, second)
		}
		expectConnections(t, b, 1, "127.0.0.2:502")

		// The other name makes a new connection, just as the name server is down.
		names.set("gateway.test")
		byNumber.link.Close()
		expectPolls(t, byNumber, time.Second, "1050")
		expectPolls(t, byName, time.Second, "1001 1005")

		names.set("gateway.test", "127.0.0.3")
		byNumber.link.Close()
		expectPolls(t, byName, time.Second, "1001 1005")
		expectConnections(t, b, 1, "127.0.0.2:502", "127.0.0.2:502", "127.0.0.3:502")
	})
}

func TestANameWithTwoAddressesDoesNotMixUpTheirHosts(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		shared := newPlugin(b.dial)
		withNameServer(shared).set("both.test", "127.0.0.3", "127.0.0.2")
		for _, address := range []string{"both.test", "127.0.0.2", "127.0.0.3"} {
			expectPolls(t, newDevice(t, shared, addressField(address), asRTU, uint16Points(1)), time.Second, "1001")
		}
		expectConnections(t, b, 1, "both.test:502", "127.0.0.3:502")
	})
}

func TestADeadUnitLeavesTimeForAnotherNameOfItsGateway(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		shared := newPlugin(b.dial)
		withNameServer(shared).set("gateway.test", "127.0.0.2")
		live := &master{devices: []*device{newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(1))}}
		dead := &master{devices: []*device{newDevice(t, shared, addressField("127.0.0.2"), asRTU, uint16Points(1), `"unit_id":60`)}}
		live.run(0, 1)
		dead.run(0, 1)
		runConcurrently(func() { dead.run(0, 10) }, func() { live.run(time.Millisecond, 10) })
		if live.good != 11 {
			t.Errorf("got %+v", live)
		}
	})
}

func TestAConnectionLastsUntilItsLastNameIsRemoved(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		shared := newPlugin(b.dial)
		withNameServer(shared).set("gateway.test", "127.0.0.2")
		byName := newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(1))
		byNumber := newDevice(t, shared, addressField("127.0.0.2"), asRTU, uint16Points(1))
		expectPolls(t, byName, time.Second, "1001")
		expectPolls(t, byNumber, time.Second, "1001")
		byName.Close()
		expectConnections(t, b, 1, "127.0.0.2:502")
		byNumber.Close()
		expectConnections(t, b, 0, "127.0.0.2:502")
	})
}
