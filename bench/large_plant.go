package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// field is transmitters that each have a loopback address of their own. One
// socket listens for all, or 10,000 of them would need 20,000 descriptors.
type field struct {
	*plant.Plant
	listener net.Listener
	doors    []*door
	routing  sync.WaitGroup
}

// door is one device's listener.
type door struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.conns:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	close(d.closed)
	return nil
}
func (*door) Addr() net.Addr { return &net.TCPAddr{} }

func startField(devices int) (f *field, err error) {
	config := net.ListenConfig{
		KeepAlive: -1,
		Control: func(_, _ string, c syscall.RawConn) (failure error) {
			err := c.Control(func(fd uintptr) { failure = bindToLoopback(fd) })
			return errors.Join(err, failure)
		},
	}
	config.SetMultipathTCP(false)
	f = &field{}
	f.listener, err = config.Listen(context.Background(), "tcp4", ":0")
	if err != nil {
		return nil, err
	}
	f.Plant, err = plant.Start(plant.Config{
		Transmitters: devices,
		Listen: func(string) (net.Listener, error) {
			f.doors = append(f.doors, &door{make(chan net.Conn), make(chan struct{})})
			return f.doors[len(f.doors)-1], nil
		},
	})
	if err != nil {
		return nil, errors.Join(err, f.listener.Close())
	}
	byAddress := map[netip.AddrPort]*door{}
	for i, d := range f.Devices() {
		d.Address = fmt.Sprintf("127.1.%d.%d:%d", i/250, i%250+1, f.listener.Addr().(*net.TCPAddr).Port)
		byAddress[netip.MustParseAddrPort(d.Address)] = f.doors[i]
	}
	f.routing.Go(func() {
		for conn, err := f.listener.Accept(); err == nil; conn, err = f.listener.Accept() {
			if d := byAddress[conn.LocalAddr().(*net.TCPAddr).AddrPort()]; d != nil {
				d.conns <- conn
			} else {
				conn.Close()
			}
		}
	})
	return f, nil
}

func (f *field) Close() {
	f.listener.Close()
	f.routing.Wait()
	f.Plant.Close()
}
