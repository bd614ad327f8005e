package plant

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
)

// The faults by the names that rules give them, and by what follows the colon.
var (
	plainFaults = map[string]func() Fault{
		"refuse":         Refuse,
		"silent":         Silent,
		"marker":         Marker,
		"spike":          Spike,
		"out-of-range":   OutOfRange,
		"wrong-unit":     WrongUnit,
		"wrong-id":       WrongID,
		"wrong-function": WrongFunction,
		"short":          Short,
		"cut":            Cut,
		"noise":          Noise,
		"trickle":        Trickle,
		"doubled":        Doubled,
		"keep-alive":     KeepAlive,
		"rtu":            RTU,
		"reboot":         Reboot,
	}
	timedFaults = map[string]func(time.Duration) Fault{
		"wake":           Wake,
		"gap":            Gap,
		"idle-close":     IdleClose,
		"idle-reset":     IdleReset,
		"one-connection": OneConnection,
	}
	countedFaults = map[string]func(uint16) Fault{
		"length": Length,
		"busy":   Busy,
		"hole":   Hole,
		"limit":  Limit,
	}
)

// parseFault reads a fault as a rule gives it, such as delay:400ms.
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

func parseDelay(list string) (Fault, error) {
	if list == "" {
		return Fault{}, errors.New("delay needs its times, as in delay:400ms,600ms")
	}
	var delays []time.Duration
	for text := range strings.SplitSeq(list, ",") {
		delay, err := settings.ParseDuration(text)
		if err != nil {
			return Fault{}, err
		}
		delays = append(delays, delay)
	}
	return Delay(delays...), nil
}

func parseException(text string) (Fault, error) {
	code, err := parseNumber("exception", text, 8)
	if err != nil || code == 0 {
		return Fault{}, errors.New("exception needs a code from 1 to 255, as in exception:4 or exception:0x0B")
	}
	return Exception(byte(code)), nil
}
