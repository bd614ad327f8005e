package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// largePlant is devices that each have a loopback address of their own. One
// socket listens for all, or 10,000 of them would need 20,000 descriptors.
type largePlant struct {
	*plant.Plant
	listener net.Listener
	routing  sync.WaitGroup
}

func startLargePlant(config plant.Config) (*largePlant, error) {
	listener, err := listenOnLoopback()
	if err != nil {
		return nil, err
	}

	var deviceListeners []*deviceListener
	config.Listen = func(string) (net.Listener, error) {
		l := &deviceListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		deviceListeners = append(deviceListeners, l)
		return l, nil
	}
	simulator, err := plant.Start(config)
	if err != nil {
		listener.Close()
		return nil, err
	}

	const hostsPerSubnet = 250
	port := listener.Addr().(*net.TCPAddr).Port
	routes := map[netip.AddrPort]*deviceListener{}
	for i, device := range simulator.Devices() {
		device.Address = fmt.Sprintf("127.1.%d.%d:%d", i/hostsPerSubnet, i%hostsPerSubnet+1, port)
		routes[netip.MustParseAddrPort(device.Address)] = deviceListeners[i]
	}

	p := &largePlant{Plant: simulator, listener: listener}
	p.routing.Go(func() { p.route(routes) })
	return p, nil
}

// listenOnLoopback listens on one port of every address of the loopback interface.
func listenOnLoopback() (net.Listener, error) {
	config := net.ListenConfig{
		KeepAlive: -1,
		Control: func(_, _ string, conn syscall.RawConn) error {
			var bindErr error
			if err := conn.Control(func(fd uintptr) { bindErr = bindToLoopback(fd) }); err != nil {
				return err
			}
			return bindErr
		},
	}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp4", ":0")
}

// route hands each connection to the device whose address was dialled, until the listener is closed.
func (p *largePlant) route(routes map[netip.AddrPort]*deviceListener) {
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			return
		}
		device, ok := routes[conn.LocalAddr().(*net.TCPAddr).AddrPort()]
		if !ok {
			conn.Close()
			continue
		}
		device.conns <- conn
	}
}

func (p *largePlant) Close() {
	p.listener.Close()
	p.routing.Wait()
	p.Plant.Close()
}

// deviceListener is a net.Listener for the connections that are routed to one device.
type deviceListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *deviceListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *deviceListener) Close() error {
	close(l.closed)
	return nil
}

func (*deviceListener) Addr() net.Addr { return &net.TCPAddr{} }
