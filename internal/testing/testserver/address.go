package testserver

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// These lie below the ports that the kernel hands out, so no connection takes one while its server is stopped.
const firstPort, ports = 12000, 20000

// Each process counts from a place of its own, since packages are tested side by side.
var (
	portOffset = rand.Int64N(ports)
	portsTried atomic.Int64
)

func nextPort() int { return firstPort + int((portOffset+portsTried.Add(1))%ports) }

func freeAddress() (*net.TCPAddr, error) {
	for range 100 {
		address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: nextPort()}
		if l, err := net.ListenTCP("tcp", address); err == nil {
			return address, l.Close()
		}
	}
	return nil, errors.New("no free port on loopback")
}

// FreeAddress returns a loopback address on which nothing listens, and which it has not returned before.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address.String()
}

// FreeUDP returns a loopback address on which nothing receives, and which it has not returned before.
// The kernel gives its port to no other socket, so it stays free while the agent is not running.
func FreeUDP() (string, error) {
	for range 100 {
		address := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: nextPort()}
		if conn, err := net.ListenUDP("udp", address); err == nil {
			return address.String(), conn.Close()
		}
	}
	return "", errors.New("no free UDP port on loopback")
}
