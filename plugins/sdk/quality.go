package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// Quality says whether a value can be trusted and, if not, why. The names are
// OPC UA's. The zero Quality is unset and is not Good. Use [Quality.IsBad],
// [Quality.WorseThan] and the other methods to classify and order qualities.
type Quality uint8

// The qualities, from best to worst.
const (
	Good                              Quality = iota + 1 // read, and passed every check
	Uncertain                                            // not checked, because a processor was down
	UncertainEngineeringUnitsExceeded                    // outside the range
	UncertainSensorNotAccurate                           // changed too fast
	BadTimeout                                           // no answer in time
	BadNoCommunication                                   // refused, unreachable, or demoted and not probed
	BadCommunicationError                                // a garbled, short or foreign answer
	BadConfigurationError                                // the device does not have what was asked for
	BadDeviceFailure                                     // the device reports a fault, or stays busy
	BadSensorFailure                                     // a no-value marker, NaN or infinity
	BadResourceUnavailable                               // the poll could not start within the slot
	BadOutOfService                                      // the agent was not running, or the clock jumped
	BadDataLost                                          // collected, then lost
)

var qualities = [...]struct {
	name string
	code uint32
}{
	{"Bad", 0x80000000}, // anything unset or unknown
	{"Good", 0},
	{"Uncertain", 0x40000000},
	{"UncertainEngineeringUnitsExceeded", 0x40940000},
	{"UncertainSensorNotAccurate", 0x40930000},
	{"BadTimeout", 0x800A0000},
	{"BadNoCommunication", 0x80310000},
	{"BadCommunicationError", 0x80050000},
	{"BadConfigurationError", 0x80890000},
	{"BadDeviceFailure", 0x808B0000},
	{"BadSensorFailure", 0x808C0000},
	{"BadResourceUnavailable", 0x80040000},
	{"BadOutOfService", 0x808D0000},
	{"BadDataLost", 0x809D0000},
}

func (q Quality) known() Quality {
	if int(q) >= len(qualities) {
		return 0
	}
	return q
}

// String returns the OPC UA name, and "Bad" for an unset or unknown quality.
func (q Quality) String() string { return qualities[q.known()].name }

// Code returns the OPC UA status code.
func (q Quality) Code() uint32 { return qualities[q.known()].code }

// AllQualities returns every quality, from best to worst.
func AllQualities() []Quality {
	var all []Quality
	for q := Good; int(q) < len(qualities); q++ {
		all = append(all, q)
	}
	return all
}

// WorseThan reports whether q comes after other in the order from best to worst.
// An unset quality comes before Good.
func (q Quality) WorseThan(other Quality) bool { return q > other }

// Compare returns -1 if q is better than other, 1 if it is worse, and otherwise 0.
func (q Quality) Compare(other Quality) int { return cmp.Compare(q, other) }

// WorseQuality returns the worse of two qualities.
func WorseQuality(a, b Quality) Quality { return max(a, b) }

// BetterQuality returns the better of two qualities.
func BetterQuality(a, b Quality) Quality { return min(a, b) }

// IsUncertain reports whether q is Uncertain or one of its kinds: there is a
// value, but it is suspect.
func (q Quality) IsUncertain() bool { return q >= Uncertain && q < BadTimeout }

// IsBad reports whether q is one of the Bad qualities: there is no usable value.
// It is false for an unset quality.
func (q Quality) IsBad() bool { return q >= BadTimeout }

// IsPollFailure reports whether the poll itself failed. That is every Bad quality
// but BadSensorFailure, since a device that reports a broken sensor has answered.
func (q Quality) IsPollFailure() bool { return q.IsBad() && q != BadSensorFailure }

// IsSilent reports whether the device was due to answer and nothing came back.
func (q Quality) IsSilent() bool { return q == BadTimeout || q == BadNoCommunication }

// IsLinkFailure reports whether the link may be at fault: the device was silent,
// or its answer was garbled. A device that refuses a request has been reached.
func (q Quality) IsLinkFailure() bool { return q.IsSilent() || q == BadCommunicationError }

// IsAgentFailure reports whether the agent did not ask the device, or lost its
// answer. Such a quality says nothing about the device.
func (q Quality) IsAgentFailure() bool { return q >= BadResourceUnavailable }

// MarshalText returns the name.
func (q Quality) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

// UnmarshalText reads a name.
func (q *Quality) UnmarshalText(name []byte) error {
	for i, known := range qualities {
		if known.name == string(name) {
			*q = Quality(i)
			return nil
		}
	}
	return fmt.Errorf("%q is not a quality", name)
}

type qualityError struct {
	error
	quality Quality
}

func (e qualityError) Unwrap() error { return e.error }

// Errorf is [fmt.Errorf] for an error that carries a quality. Its text becomes
// the stored reason.
func Errorf(q Quality, format string, args ...any) error {
	return qualityError{fmt.Errorf(format, args...), q}
}

// QualityOf returns the quality under which an input's error is stored: the
// one from [Errorf], BadNoCommunication for a connection that was refused or
// broke, BadTimeout for a missed deadline, and otherwise, as for [io.EOF],
// BadCommunicationError. Running out of file descriptors is always
// BadResourceUnavailable. Only nil is Good.
func QualityOf(err error) Quality {
	if err == nil {
		return Good
	}
	if errors.Is(err, syscall.EMFILE) {
		return BadResourceUnavailable // the machine has run out of descriptors, and the device is not at fault
	}
	if e, ok := errors.AsType[qualityError](err); ok && e.quality.known().WorseThan(Good) {
		return e.quality
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return BadTimeout
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return BadNoCommunication
	}
	return BadCommunicationError
}

// Flags add to a reading's quality.
type Flags uint32

// The flags.
const (
	CollectorTime Flags = 1 << iota // the device gave no time of its own
	Backfilled                      // fetched later from the device's log
	Imported                        // loaded from a table
	Repeated                        // unchanged within the device's refresh period
	ClockSuspect                    // taken while the clock was wrong; the reading occupies no slot
)

var flagNames = [...]string{"collector_time", "backfilled", "imported", "repeated", "clock_suspect"}

// Names lists the flags that are set, as outputs spell them.
func (f Flags) Names() []string {
	var names []string
	for i, name := range flagNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}
