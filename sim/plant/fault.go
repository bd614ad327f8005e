package plant

import (
	"slices"
	"time"
)

// faultKind is one kind of fault, or a set of them.
type faultKind uint32

const (
	faultRefuse faultKind = 1 << iota
	faultSilent
	faultDelay
	faultException
	faultMarker
	faultSpike
	faultOutOfRange

	faultWrongUnit
	faultWrongID
	faultWrongFunction
	faultShort
	faultCut
	faultNoise
	faultTrickle
	faultDoubled
	faultKeepAlive
	faultLength
	faultBusy
	faultHole
	faultLimit

	faultOnlyUnit
	faultRTU
	faultWake
	faultGap
	faultIdleClose
	faultIdleReset
	faultOneConnection
	faultReboot
)

// Fault is one way for a device to misbehave. Different kinds combine.
type Fault struct {
	kind   faultKind
	delays []time.Duration
	code   byte
	amount int64 // a count or a time, by the kind
}

// Refuse closes the device's port and its connections, for every unit at that address.
func Refuse() Fault { return Fault{kind: faultRefuse} }

// Silent takes connections and requests, and answers nothing.
func Silent() Fault { return Fault{kind: faultSilent} }

// Delay delays answers by each of these times in rotation, in place of [Config.Delay].
func Delay(delays ...time.Duration) Fault {
	return Fault{kind: faultDelay, delays: slices.Clone(delays)}
}

// Exception answers every request with this Modbus exception.
func Exception(code byte) Fault { return Fault{kind: faultException, code: code} }

// Marker puts 0xFFFF in a transmitter's humidity, and NaN in a meter's voltage_l1.
func Marker() Fault { return Fault{kind: faultMarker} }

// Spike adds 30 to a transmitter's temperature and to a meter's voltage_l1,
// which leaves both plausible, until it is cleared.
func Spike() Fault { return Fault{kind: faultSpike} }

// OutOfRange makes a transmitter's temperature and a meter's voltage_l1 read 850.
func OutOfRange() Fault { return Fault{kind: faultOutOfRange} }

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
func (d *Device) Heal() error { return d.Clear(Fault{kind: ^faultKind(0)}) }

// addFaultsTo adds the device's active faults to all.
func (d *Device) addFaultsTo(all *faults) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all.active |= d.faults.active
	for k, amount := range d.faults.amounts {
		if d.faults.has(k) {
			all.set(Fault{kind: k, amount: amount})
		}
	}
}

// faults is what is switched on in one device, or in any at one address.
type faults struct {
	active      faultKind
	code        byte
	delays      []time.Duration
	delayIndex  int
	amounts     map[faultKind]int64
	busyAnswers int64 // busy answers since the last true one
}

func (f *faults) has(k faultKind) bool { return f.active&k != 0 }

func (f *faults) set(fault Fault) {
	f.active |= fault.kind
	switch fault.kind {
	case faultException:
		f.code = fault.code
	case faultDelay:
		f.delays = fault.delays
		f.delayIndex = 0
	default:
		if f.amounts == nil {
			f.amounts = map[faultKind]int64{}
		}
		f.amounts[fault.kind] = fault.amount
	}
}

// nextDelay returns how long the next answer takes: the next time of the delay fault if that is on, and otherwise the
// healthy delay.
func (f *faults) nextDelay(healthy time.Duration) time.Duration {
	if !f.has(faultDelay) || len(f.delays) == 0 {
		return healthy
	}
	delay := f.delays[f.delayIndex]
	f.delayIndex = (f.delayIndex + 1) % len(f.delays)
	return delay
}

// duration returns the time of a fault that is on, or 0.
func (f *faults) duration(k faultKind) time.Duration {
	if !f.has(k) {
		return 0
	}
	return time.Duration(f.amounts[k])
}

// nextIsBusy counts a request, and reports whether it is to be answered with the exception "device busy".
func (f *faults) nextIsBusy() bool {
	if f.has(faultBusy) && f.busyAnswers < f.amounts[faultBusy] {
		f.busyAnswers++
		return true
	}
	f.busyAnswers = 0
	return false
}
