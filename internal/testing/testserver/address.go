package testserver

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// These ports lie below the kernel's ephemeral range, so no outgoing connection takes a port while its server is
// stopped.
const (
	firstPort = 12000
	portCount = 20000
)

// maxPortTries is how many ports are tried in search of a free one.
const maxPortTries = 100

// Each process starts at a random port, since packages are tested in parallel.
var (
	portOffset = rand.Int64N(portCount)
	portsTried atomic.Int64
)

func nextPort() int { return firstPort + int((portOffset+portsTried.Add(1))%portCount) }

func freeAddress() (*net.TCPAddr, error) {
	for range maxPortTries {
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

// FreeTCP is [FreeAddress] for a program that is no test.
func FreeTCP() (string, error) {
	address, err := freeAddress()
	if err != nil {
		return "", err
	}
	return address.String(), nil
}

// FreeUDP returns a loopback address on which nothing receives, and which it has not returned before.
// The kernel gives its port to no other socket, so it stays free while the agent is not running.
func FreeUDP() (string, error) {
	for range maxPortTries {
		address := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: nextPort()}
		if conn, err := net.ListenUDP("udp", address); err == nil {
			return address.String(), conn.Close()
		}
	}
	return "", errors.New("no free UDP port on loopback")
}
