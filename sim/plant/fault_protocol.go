package plant

import (
	"time"
)

// The faults of a device's answers.

// WrongUnit names the next unit in each answer.
func WrongUnit() Fault { return Fault{kind: faultWrongUnit} }

// WrongID gives each answer the transaction id 0.
func WrongID() Fault { return Fault{kind: faultWrongID} }

// WrongFunction answers a read as if it were of the table's twin: 04 for 03, 02 for 01.
func WrongFunction() Fault { return Fault{kind: faultWrongFunction} }

// Short leaves the last register out of a read's answer, which is otherwise well formed.
func Short() Fault { return Fault{kind: faultShort} }

// Cut breaks each answer off before its last two bytes.
func Cut() Fault { return Fault{kind: faultCut} }

// Noise flips a bit of each RTU answer's data, after its CRC is worked out.
func Noise() Fault { return Fault{kind: faultNoise} }

// Trickle sends each answer a byte at a time, a millisecond apart.
func Trickle() Fault { return Fault{kind: faultTrickle} }

// Doubled sends each answer twice, in one segment.
func Doubled() Fault { return Fault{kind: faultDoubled} }

// KeepAlive sends three bytes that belong to no frame before each answer.
func KeepAlive() Fault { return Fault{kind: faultKeepAlive} }

// Length puts this in the length field of each Modbus TCP answer.
func Length(n uint16) Fault { return Fault{kind: faultLength, amount: int64(n)} }

// Busy answers with exception 06 this many times before each true answer.
func Busy(times uint16) Fault { return Fault{kind: faultBusy, amount: int64(times)} }

// Hole gives exception 02 to a read that touches this address, in any table.
func Hole(address uint16) Fault { return Fault{kind: faultHole, amount: int64(address)} }

// Limit gives exception 03 to a read of more registers than this.
func Limit(registers uint16) Fault { return Fault{kind: faultLimit, amount: int64(registers)} }

// The faults of an address, which hold while any of its units has them.

// OnlyUnit makes the address's first device answer as this unit, and nothing else answer.
func OnlyUnit(unit uint8) Fault { return Fault{kind: faultOnlyUnit, amount: int64(unit)} }

// RTU makes new connections speak RTU, whatever [Config.RTU] says.
func RTU() Fault { return Fault{kind: faultRTU} }

// Wake ignores the requests that come this soon after connecting.
func Wake(after time.Duration) Fault { return Fault{kind: faultWake, amount: int64(after)} }

// Gap ignores a request that comes this soon after an answer.
func Gap(least time.Duration) Fault { return Fault{kind: faultGap, amount: int64(least)} }

// IdleClose closes a connection that has had no request for this long.
func IdleClose(after time.Duration) Fault { return Fault{kind: faultIdleClose, amount: int64(after)} }

// IdleReset is [IdleClose] with a reset.
func IdleReset(after time.Duration) Fault { return Fault{kind: faultIdleReset, amount: int64(after)} }

// OneConnection hangs up on a connection while another is open, and for this long after it ends.
func OneConnection(freeing time.Duration) Fault {
	return Fault{kind: faultOneConnection, amount: int64(freeing)}
}

// Reboot makes the connections that are open now stop answering for ever. New connections work.
func Reboot() Fault { return Fault{kind: faultReboot} }
