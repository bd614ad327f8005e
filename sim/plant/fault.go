package plant

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
)

// kind is one kind of fault, or a set of them.
type kind uint32

const (
	refusing kind = 1 << iota
	silent
	delaying
	excepting
	marker
	spike
	outOfRange

	wrongUnit
	wrongID
	wrongFunction
	short
	cut
	noise
	trickle
	doubled
	keepAlive
	badLength
	busy
	hole
	limited

	onlyUnit
	speaksRTU
	waking
	needsGap
	idleClose
	idleReset
	oneConnection
	rebooted
)

// Fault is one way for a device to misbehave. Different kinds combine.
type Fault struct {
	kind   kind
	delays []time.Duration
	code   byte
	amount int64 // a count or a time, by the kind
}

// Refuse closes the device's port and its connections, for every unit at that address.
func Refuse() Fault { return Fault{kind: refusing} }

// Silent takes connections and requests, and answers nothing.
func Silent() Fault { return Fault{kind: silent} }

// Delay holds answers back by these times, taken by turns, in place of [Config.Delay].
func Delay(turns ...time.Duration) Fault {
	return Fault{kind: delaying, delays: slices.Clone(turns)}
}

// Exception answers every request with this Modbus exception.
func Exception(code byte) Fault { return Fault{kind: excepting, code: code} }

// Marker puts 0xFFFF in a transmitter's humidity, and NaN in a meter's voltage_l1.
func Marker() Fault { return Fault{kind: marker} }

// Spike adds 30 to a transmitter's temperature and to a meter's voltage_l1,
// which leaves both plausible, until it is cleared.
func Spike() Fault { return Fault{kind: spike} }

// OutOfRange makes a transmitter's temperature and a meter's voltage_l1 read 850.
func OutOfRange() Fault { return Fault{kind: outOfRange} }

const (
	spikeHeight     = 30
	outOfRangeValue = 850
)

// Set switches a fault on, in place of one of the same kind. It holds for
// every request that arrives after Set returns.
func (d *Device) Set(f Fault) error {
	d.mu.Lock()
	d.faults.set(f)
	d.mu.Unlock()
	return d.link.update()
}

// Clear switches off the fault of f's kind. It fails if the port cannot be opened again.
func (d *Device) Clear(f Fault) error {
	d.mu.Lock()
	d.faults.active &^= f.kind
	d.mu.Unlock()
	return d.link.update()
}

// Heal clears every fault.
func (d *Device) Heal() error { return d.Clear(Fault{kind: ^kind(0)}) }

// addFaultsTo switches on in s all that is on in the device.
func (d *Device) addFaultsTo(s *faults) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s.active |= d.faults.active
	for k, amount := range d.faults.amounts {
		if d.faults.has(k) {
			s.set(Fault{kind: k, amount: amount})
		}
	}
}

// faults is what is switched on in one device, or in any at one address.
type faults struct {
	active  kind
	code    byte
	delays  []time.Duration
	turn    int
	amounts map[kind]int64
	stalled int64 // busy answers since the last true one
}

func (s *faults) has(k kind) bool { return s.active&k != 0 }

func (s *faults) set(f Fault) {
	s.active |= f.kind
	switch f.kind {
	case excepting:
		s.code = f.code
	case delaying:
		s.delays = f.delays
		s.turn = 0
	default:
		if s.amounts == nil {
			s.amounts = map[kind]int64{}
		}
		s.amounts[f.kind] = f.amount
	}
}

func (s *faults) nextDelay(healthy time.Duration) time.Duration {
	if !s.has(delaying) || len(s.delays) == 0 {
		return healthy
	}
	delay := s.delays[s.turn]
	s.turn = (s.turn + 1) % len(s.delays)
	return delay
}

// duration returns the time of a fault that is on, or 0.
func (s *faults) duration(k kind) time.Duration {
	if !s.has(k) {
		return 0
	}
	return time.Duration(s.amounts[k])
}

// stalls reports whether this request is told that the device is busy.
func (s *faults) stalls() bool {
	if s.has(busy) && s.stalled < s.amounts[busy] {
		s.stalled++
		return true
	}
	s.stalled = 0
	return false
}

func parseDelay(list string) (Fault, error) {
	if list == "" {
		return Fault{}, errors.New("delay needs its times, as in delay:400ms,600ms")
	}
	var turns []time.Duration
	for text := range strings.SplitSeq(list, ",") {
		turn, err := settings.ParseDuration(text)
		if err != nil {
			return Fault{}, err
		}
		turns = append(turns, turn)
	}
	return Delay(turns...), nil
}

func parseException(text string) (Fault, error) {
	code, err := parseNumber("exception", text, 8)
	if err != nil || code == 0 {
		return Fault{}, errors.New("exception needs a code from 1 to 255, as in exception:4 or exception:0x0B")
	}
	return Exception(byte(code)), nil
}
