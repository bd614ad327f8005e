package plant

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Device is one simulated device. Its exported fields must not be changed.
type Device struct {
	Name    string
	Address string // host:port
	Unit    uint8
	Model   *Model

	identity identity
	link     *link

	requests       gauge
	received, lost atomic.Int64

	mu     sync.Mutex
	faults faults
	pinned map[cell]uint16
	hooks  []hook
}

// Counters says how a device has been treated.
type Counters struct {
	Requests int // received, whether or not they were answered
	Lost     int // of those, dropped by [Plant.LimitRequests]
	// Peak is the most requests at once, counted as for [Plant.PeakRequests].
	Peak int
	// LinkPeak and Connections count for all the units at the device's address.
	LinkPeak, Connections int
}

// Connected reports whether anyone has a connection to the device's address.
func (d *Device) Connected() bool {
	d.link.mu.Lock()
	defer d.link.mu.Unlock()
	return len(d.link.conns) > 0
}

// Counters returns the counts since the start, or since [Plant.ResetCounters].
func (d *Device) Counters() Counters {
	return Counters{
		Requests:    int(d.received.Load()),
		Lost:        int(d.lost.Load()),
		Peak:        int(d.requests.peak.Load()),
		LinkPeak:    int(d.link.requests.peak.Load()),
		Connections: int(d.link.accepted.Load()),
	}
}

// Pin fixes consecutive registers, and adds those that the model lacks. In a
// table of bits, any word but 0 is on. A fault in a value overrides a pin.
func (d *Device) Pin(table Table, first uint16, words ...uint16) {
	if int(first)+len(words) > tableSize {
		panic("plant: pinned registers go past address 65535")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pinned == nil {
		d.pinned = map[cell]uint16{}
	}
	for i, word := range words {
		d.pinned[cell{table: table, address: int(first) + i}] = word
	}
}

// Unpin removes all pins, so that every register comes from the model again.
func (d *Device) Unpin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pinned = nil
}

// Value returns what a point reads for a request that arrives at t, with pins
// and without faults. It changes only on the whole second. A scaled value is the
// decimal that a person expects, a float32 is its shortest decimal, and a bit
// is 0 or 1. Value panics if the model has no such point.
func (d *Device) Value(name string, t time.Time) float64 {
	i := slices.IndexFunc(d.Model.points, func(p point) bool { return p.name == name })
	if i < 0 {
		panic(fmt.Sprintf("plant: %s has no point %q", d.Name, name))
	}
	p := &d.Model.points[i]
	d.mu.Lock()
	defer d.mu.Unlock()
	var raw uint32
	for n := range p.format.words() {
		word, _ := d.word(cell{table: p.table, address: p.address + n}, t.Unix(), 0)
		raw = raw<<16 | uint32(word)
	}
	return p.decode(raw)
}

// word returns one register or bit, if the device has it. The caller holds d.mu.
func (d *Device) word(c cell, second int64, active faultKind) (uint16, bool) {
	p := d.Model.at(c)
	word, pinned := d.pinned[c]
	if p == nil || pinned && active&p.affectedBy == 0 {
		return word, pinned
	}
	raw := p.raw(d.identity, second, active)
	if c.address < p.address+p.format.words()-1 {
		raw >>= 16
	}
	return uint16(raw), true
}
