// Package plant simulates Modbus devices and a rope sensor on loopback, for
// rollcall-sim, the tests and the benchmarks.
//
// What a device measures depends only on the seed, its name and the second, so
// a test can work out what a stored value must be. The simulators share no code
// with the inputs, so that the two cannot agree on a mistake.
//
// Start with [Start] in plant.go. A link is one address, a session is one connection
// to it, and modbus.go answers a [Device]'s requests. The rope sensor begins at [StartRope].
//
// All methods are safe for concurrent use.
package plant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxDevices = 10000
	maxUnits   = 247 // the highest unit id that Modbus gives to a device
	maxPort    = 65535
)

// Config says what a plant is made of.
type Config struct {
	// How many devices there are of each model. They are named th-001, em-001,
	// dev-001 and hub-001 onward, and take their addresses in that order.
	Transmitters, Meters, Blanks, Concentrators int
	// Factory adds the devices of [FactoryDevices] after those.
	Factory bool
	// Units is how many devices share an address, as unit ids from 1. Zero means one.
	Units int
	// Port is the first of consecutive ports. Zero means any free ones.
	Port int
	// RTU makes every address a gateway that passes serial frames on as they are.
	RTU bool
	// Listen opens an address in place of a real port, so that a test can run on a
	// fake clock. The address of its listener must be a [net.TCPAddr].
	Listen func(address string) (net.Listener, error)
	Seed   uint64
	// Delay is how long a healthy device takes to answer.
	Delay time.Duration
	// Now is the devices' clock, by default [time.Now]. Delays and schedules do not follow it.
	Now func() time.Time
	// Log receives what goes wrong in the background and, at the debug level,
	// what a [Rule] switches. By default it is [slog.Default].
	Log *slog.Logger
}

// Validate reports what is wrong with c, without opening a port.
func (c Config) Validate() error {
	counts := []int{c.Transmitters, c.Meters, c.Blanks, c.Concentrators}
	total := c.Transmitters + c.Meters + c.Blanks + c.Concentrators
	units := max(c.Units, 1)
	if c.Factory {
		total += len(FactoryDevices())
	}

	addresses := (total + units - 1) / units
	switch {
	case slices.Min(counts) < 0:
		return errors.New("a number of devices cannot be negative")
	case slices.Max(counts) > maxDevices || total > maxDevices || total == 0:
		return fmt.Errorf("a plant has from 1 to %d devices", maxDevices)
	case c.Units < 0 || c.Units > maxUnits:
		return fmt.Errorf("an address has from 1 to %d units, not %d", maxUnits, c.Units)
	case c.Port < 0 || c.Port > maxPort:
		return fmt.Errorf("%d is not a port", c.Port)
	case c.Port+addresses-1 > maxPort:
		return fmt.Errorf("%d ports from %d go past %d; start at a lower port", addresses, c.Port, maxPort)
	case c.Delay < 0:
		return errors.New("a delay cannot be negative")
	}
	return nil
}

// Plant is a set of running devices.
type Plant struct {
	config  Config
	devices []*Device
	byName  map[string]*Device
	links   []*link

	requests gauge
	limit    atomic.Int64 // see LimitRequests

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	ruled map[deviceFault]bool // the faults that a rule has taken charge of
}

// Start opens every device's port. The caller must call [Plant.Close].
func Start(c Config) (*Plant, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Log == nil {
		c.Log = slog.Default()
	}

	p := &Plant{config: c, byName: map[string]*Device{}, ruled: map[deviceFault]bool{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.addDevices(Transmitter, c.Transmitters)
	p.addDevices(Meter, c.Meters)
	p.addDevices(Blank, c.Blanks)
	p.addDevices(Concentrator, c.Concentrators)
	if c.Factory {
		for _, d := range FactoryDevices() {
			p.devices = append(p.devices, d)
			p.byName[d.Name] = d
		}
	}

	for units := range slices.Chunk(p.devices, max(c.Units, 1)) {
		port := c.Port
		if port != 0 {
			port += len(p.links)
		}
		l, err := newLink(p, port, units)
		if err != nil {
			p.Close()
			return nil, fmt.Errorf("starting %s: %w", units[0].Name, err)
		}
		p.links = append(p.links, l)
	}
	return p, nil
}

func (p *Plant) addDevices(m *Model, count int) {
	for i := range count {
		name := fmt.Sprintf("%s-%03d", m.prefix, i+1)
		d := &Device{Name: name, Model: m, identity: newIdentity(p.config.Seed, name)}
		p.devices = append(p.devices, d)
		p.byName[name] = d
	}
}

// Close closes every port and connection, and waits for the plant's goroutines.
func (p *Plant) Close() {
	p.cancel()
	for _, l := range p.links {
		l.close()
	}
	p.workers.Wait()
}

// Devices returns all the devices, in the order of their addresses.
func (p *Plant) Devices() []*Device { return slices.Clone(p.devices) }

// DevicesOf returns the devices of one model.
func (p *Plant) DevicesOf(m *Model) []*Device {
	return slices.DeleteFunc(p.Devices(), func(d *Device) bool { return d.Model != m })
}

// Device returns the device with this name, or nil.
func (p *Plant) Device(name string) *Device { return p.byName[name] }

// LimitRequests makes the network weak: a request that arrives while n are
// being answered, anywhere in the plant, is lost. Zero lifts the limit.
// Requests overlap reliably only when devices have a delay.
func (p *Plant) LimitRequests(n int) { p.limit.Store(int64(n)) }

// PeakRequests returns the most requests that the plant has had at once. A
// request counts until it is answered, or for an instant if it never will be.
func (p *Plant) PeakRequests() int { return int(p.requests.peak.Load()) }

// ResetCounters starts [Plant.PeakRequests] and every device's [Counters] afresh.
func (p *Plant) ResetCounters() {
	p.requests.reset()
	for _, l := range p.links {
		l.requests.reset()
		l.accepted.Store(0)
	}
	for _, d := range p.devices {
		d.requests.reset()
		d.received.Store(0)
		d.lost.Store(0)
	}
}

// gauge counts the requests that are under way, and remembers the most.
type gauge struct{ now, peak atomic.Int64 }

// enter counts one more request, and returns how many are under way.
func (g *gauge) enter() int64 {
	n := g.now.Add(1)
	for {
		peak := g.peak.Load()
		if n <= peak {
			return n
		}
		if g.peak.CompareAndSwap(peak, n) {
			return n
		}
	}
}

func (g *gauge) leave() { g.now.Add(-1) }
func (g *gauge) reset() { g.peak.Store(g.now.Load()) }
