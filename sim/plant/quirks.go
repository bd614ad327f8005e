package plant

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
)

// The faults of a device's answers.

// WrongUnit names the next unit in each answer.
func WrongUnit() Fault { return Fault{kind: wrongUnit} }

// WrongID gives each answer the transaction id 0.
func WrongID() Fault { return Fault{kind: wrongID} }

// WrongFunction answers a read as if it were of the table's twin: 04 for 03, 02 for 01.
func WrongFunction() Fault { return Fault{kind: wrongFunction} }

// Short leaves the last register out of a read's answer, which is otherwise well formed.
func Short() Fault { return Fault{kind: short} }

// Cut breaks each answer off before its last two bytes.
func Cut() Fault { return Fault{kind: cut} }

// Noise flips a bit of each RTU answer's data, after its CRC is worked out.
func Noise() Fault { return Fault{kind: noise} }

// Trickle sends each answer a byte at a time, a millisecond apart.
func Trickle() Fault { return Fault{kind: trickle} }

// Doubled sends each answer twice, in one segment.
func Doubled() Fault { return Fault{kind: doubled} }

// KeepAlive sends three bytes that belong to no frame before each answer.
func KeepAlive() Fault { return Fault{kind: keepAlive} }

// Length puts this in the length field of each Modbus TCP answer.
func Length(n uint16) Fault { return Fault{kind: badLength, amount: int64(n)} }

// Busy answers with exception 06 this many times before each true answer.
func Busy(times uint16) Fault { return Fault{kind: busy, amount: int64(times)} }

// Hole gives exception 02 to a read that touches this address, in any table.
func Hole(address uint16) Fault { return Fault{kind: hole, amount: int64(address)} }

// Limit gives exception 03 to a read of more registers than this.
func Limit(registers uint16) Fault { return Fault{kind: limited, amount: int64(registers)} }

// The faults of an address, which hold while any of its units has them.

// OnlyUnit makes the address's first device answer as this unit, and nothing else answer.
func OnlyUnit(unit uint8) Fault { return Fault{kind: onlyUnit, amount: int64(unit)} }

// RTU makes new connections speak RTU, whatever [Config.RTU] says.
func RTU() Fault { return Fault{kind: speaksRTU} }

// Wake ignores the requests that come this soon after connecting.
func Wake(after time.Duration) Fault { return Fault{kind: waking, amount: int64(after)} }

// Gap ignores a request that comes this soon after an answer.
func Gap(least time.Duration) Fault { return Fault{kind: needsGap, amount: int64(least)} }

// IdleClose closes a connection that has had no request for this long.
func IdleClose(after time.Duration) Fault { return Fault{kind: idleClose, amount: int64(after)} }

// IdleReset is [IdleClose] with a reset.
func IdleReset(after time.Duration) Fault { return Fault{kind: idleReset, amount: int64(after)} }

// OneConnection hangs up on a connection while another is open, and for this long after it ends.
func OneConnection(freeing time.Duration) Fault {
	return Fault{kind: oneConnection, amount: int64(freeing)}
}

// Reboot leaves the connections that are open mute for good. New ones work.
func Reboot() Fault { return Fault{kind: rebooted} }

// The faults by the names that rules give them, and by what follows the colon.
var (
	plainFaults = map[string]func() Fault{
		"refuse": Refuse, "silent": Silent, "marker": Marker, "spike": Spike, "out-of-range": OutOfRange,
		"wrong-unit": WrongUnit, "wrong-id": WrongID, "wrong-function": WrongFunction, "short": Short, "cut": Cut,
		"noise": Noise, "trickle": Trickle, "doubled": Doubled, "keep-alive": KeepAlive, "rtu": RTU, "reboot": Reboot,
	}
	timedFaults = map[string]func(time.Duration) Fault{
		"wake":           Wake,
		"gap":            Gap,
		"idle-close":     IdleClose,
		"idle-reset":     IdleReset,
		"one-connection": OneConnection,
	}
	countedFaults = map[string]func(uint16) Fault{"length": Length, "busy": Busy, "hole": Hole, "limit": Limit}
)

func parseFault(text string) (Fault, error) {
	name, argument, hasArgument := strings.Cut(text, ":")
	switch {
	case name == "delay":
		return parseDelay(argument)
	case name == "exception":
		return parseException(argument)
	case name == "only-unit":
		n, err := parseNumber(name, argument, 8)
		return OnlyUnit(uint8(n)), err
	case countedFaults[name] != nil:
		n, err := parseNumber(name, argument, 16)
		return countedFaults[name](uint16(n)), err
	case timedFaults[name] != nil && argument == "":
		return Fault{}, fmt.Errorf("%s needs a time, as in %[1]s:200ms", name)
	case timedFaults[name] != nil:
		d, err := settings.ParseDuration(argument)
		return timedFaults[name](d), err
	case plainFaults[name] == nil:
		return Fault{}, fmt.Errorf("%q is not a fault", name)
	case hasArgument:
		return Fault{}, fmt.Errorf("%s takes nothing after a colon", name)
	}
	return plainFaults[name](), nil
}

func parseNumber(name, text string, bits int) (uint64, error) {
	base := 10 // base 0 would read 010 as eight
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		text = hex
		base = 16
	}
	n, err := strconv.ParseUint(text, base, bits)
	if err != nil {
		return 0, fmt.Errorf("%s needs a number from 0 to %d, as in %[1]s:10", name, 1<<bits-1)
	}
	return n, nil
}
