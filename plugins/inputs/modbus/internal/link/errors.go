package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/goburrow/modbus"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The text of an error is stored as a reason, and a change of reason is a change
// of state. So no text here holds a transaction id, a local port or a time.

// Exception is a device's refusal of one request.
type Exception byte

// The exceptions that change what is asked next.
const (
	IllegalFunction Exception = modbus.ExceptionCodeIllegalFunction
	IllegalAddress  Exception = modbus.ExceptionCodeIllegalDataAddress
	IllegalValue    Exception = modbus.ExceptionCodeIllegalDataValue
	DeviceBusy      Exception = modbus.ExceptionCodeServerDeviceBusy

	unitSilentAtGateway Exception = modbus.ExceptionCodeGatewayTargetDeviceFailedToRespond
)

var exceptions = map[Exception]struct {
	quality sdk.Quality
	meaning string
}{
	0x01: {sdk.BadConfigurationError, "the device does not have this function or table"},
	0x02: {sdk.BadConfigurationError, "the device does not have this register"},
	0x03: {sdk.BadConfigurationError, "the device refuses a read of this size"},
	0x04: {sdk.BadDeviceFailure, "the device reports a failure"},
	0x05: {sdk.BadDeviceFailure, "the device is at work on a long command"},
	0x06: {sdk.BadDeviceFailure, "the device stays busy"},
	0x08: {sdk.BadDeviceFailure, "the device reports a memory parity error"},
	0x0A: {sdk.BadNoCommunication, "the gateway has no path to this unit"},
	0x0B: {sdk.BadNoCommunication, "the unit does not answer the gateway"},
}

func (e Exception) Error() string {
	meaning := "the device refuses the request"
	if known, ok := exceptions[e]; ok {
		meaning = known.meaning
	}
	return fmt.Sprintf("exception %02X: %s", byte(e), meaning)
}

func (e Exception) withQuality() error {
	quality := sdk.BadDeviceFailure
	if known, ok := exceptions[e]; ok {
		quality = known.quality
	}
	return sdk.Errorf(quality, "%w", e)
}

// RefusedByUnit reports whether err is an exception from the unit itself, and not from a gateway.
func RefusedByUnit(err error) bool {
	exception, ok := errors.AsType[Exception](err)
	return ok && exceptions[exception].quality != sdk.BadNoCommunication
}

// badAnswerError reports a complete frame that arrived instead of the answer, but does not match the request.
type badAnswerError string

func (e badAnswerError) Error() string { return string(e) }

func newBadAnswer(reason string) error {
	return sdk.Errorf(sdk.BadCommunicationError, "%w", badAnswerError(reason))
}

// ErrOtherMaster says that an RTU bus has carried a frame that was not ours.
var ErrOtherMaster = sdk.Errorf(sdk.BadCommunicationError,
	"another master is on the bus, and its answers cannot be told from ours; stop it, or have the gateway speak Modbus TCP")

var errPortLocked = errors.New("another program has the port, and there cannot be another master on its bus")

var (
	errWrongUnit     = newBadAnswer("the answer is from another unit; if the device always gives a wrong one, set check_unit_id = false for it")
	errWrongFunction = newBadAnswer("the answer is for another function")
	errWrongSize     = newBadAnswer("the answer does not have the size that was asked for")
	errChecksum      = newBadAnswer("the answer has a wrong CRC")

	errCutShort = sdk.Errorf(sdk.BadCommunicationError, "the answer broke off")
	errWrongID  = sdk.Errorf(sdk.BadCommunicationError,
		"the answer has a wrong transaction id; if the device always gives one, set check_transaction_id = false for it")
	errOtherUnit  = sdk.Errorf(sdk.BadCommunicationError, "another unit answered; check unit_id, and that the line has no second master")
	errJunk       = sdk.Errorf(sdk.BadCommunicationError, "the device sent bytes that are not an answer")
	errNeverQuiet = sdk.Errorf(sdk.BadCommunicationError, "the line is never quiet; look for noise or a second master")

	errBroken       = sdk.Errorf(sdk.BadNoCommunication, "the connection was closed or lost before the answer")
	errConnectDelay = sdk.Errorf(sdk.BadNoCommunication, "connected, but connect_delay ends after the timeout")
	errNoTurn       = sdk.Errorf(sdk.BadResourceUnavailable,
		"devices with another address for the same gateway or port left no time; write its address one way")
	errRequestGap = sdk.Errorf(sdk.BadTimeout, "request_gap leaves no time for the request")

	// These carry no quality, so that the SDK words them with the poll's timeout.
	errSilent error = timeoutError("no answer in time")
	errNoTime error = timeoutError("no time is left for the request")
)

type timeoutError string

func (e timeoutError) Error() string { return string(e) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

// unreachableError is a failure to open the connection.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// Unreachable reports whether err says that the connection could not be opened.
func Unreachable(err error) bool {
	_, ok := errors.AsType[unreachableError](err)
	return ok
}

// Answered reports whether err affects only one request: something answered, and the link is ready for the
// next request.
func Answered(err error) bool {
	_, refused := errors.AsType[Exception](err)
	_, isBad := errors.AsType[badAnswerError](err)
	return refused || isBad
}

func dialError(address string, err error) error {
	return unreachableError{sdk.Errorf(sdk.BadNoCommunication, "connecting to %s: %w", address, dialCause(err))}
}

// dialCause reduces a failure to connect to words that are the same each time.
func dialCause(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return errors.New("no such host")
		}
		return errors.New("the name could not be looked up")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if sdk.QualityOf(err) == sdk.BadTimeout {
		return errors.New("no answer in time")
	}
	return errors.New("the host cannot be reached")
}
