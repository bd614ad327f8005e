package sdk

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Input is one device. Each of its settings can stand on the input in the
// pipeline, for all its devices, or on one device. Slices and maps from the
// input's settings are shared between its devices and must not be changed.
//
// Slots, timeouts, demotion, device lists and the buffer come from the agent.
// It may also be a [Historian], a [Preparer], a [Picker], a [PointChecker], a [LimitDescriber] and a
// [MeteringDescriber].
//
// An Input that keeps a connection should implement [io.Closer]. When a reload changes or removes the device, Close
// follows its last Read, and comes before the first Read of the Input that replaces it on the link. Close is also
// called after a Describe that failed. It is not called when the process ends.
type Input interface {
	// Describe checks the settings and says what the device is. It is called
	// once, before any Read, and must not touch the device.
	Describe() (Device, error)
	// Read asks the device and sets a value or a problem for each point. It
	// returns when ctx ends, at the latest. An error becomes the problem of
	// every point that has neither, with the quality that [QualityOf] gives.
	// Two devices on one link are never read at once.
	//
	// A point that is left unset, or gets a value of another type than its own,
	// is stored as BadConfigurationError, and NaN or infinity as BadSensorFailure.
	Read(ctx context.Context, r *Reading) error
}

// Device is what the agent needs to know of a device.
type Device struct {
	// Link names what the device shares with others, such as host:port or a
	// serial port. A device with no link shares nothing. A checksum at the end,
	// written as # and eight lower-case hex digits, tells links apart and is not shown.
	Link   string
	Points []Point
	// Plan lists the requests of one poll, for `rollcall check` to print.
	Plan []string
	// Warnings are shown by `rollcall check` and at the start. A warning that several devices share is shown once.
	Warnings []string
	// Busy is the least time for which one poll holds the link, if known. With
	// it the agent warns of a link whose polls cannot fit their slots.
	Busy time.Duration
	// Lead is how long before each slot a [Preparer] is called; 0 is never.
	Lead time.Duration
	// Logged lists the points that a [Historian] finds in the device's log. With
	// none, the device has no log.
	Logged []int
	// LogTolerance is how far from a slot a log record may lie and still fill it.
	// By default, and at most, it is half the interval.
	LogTolerance time.Duration
	// MatchesAnswers says that each answer is matched to its request, so that no value
	// is wrong while another agent polls the link too. Without it, a member of a fleet
	// that is cut off stops polling the link before another member may take it.
	MatchesAnswers bool
}

// Preparer is an input that must do something ahead of a slot, such as connect
// to a device that then needs time to wake. It has the link while it runs. It
// reports no error, since the Read that follows does.
type Preparer interface {
	Prepare(ctx context.Context)
}

// MemberAware is an input that compares a device's settings with those of the other devices on its serial port.
// SetOtherMember is called before Describe for a device that is pinned to another member of a fleet. Such a device is
// only described here, and a port that it names is that machine's.
type MemberAware interface {
	SetOtherMember(name string)
}

// ServeInput runs the program as the input with this name, with one T for each device.
func ServeInput[T any, P interface {
	*T
	Input
}](name string, opts ...Option) {
	o := applyOptions(opts)
	s := newInputServer[T, P](o)
	serve[T](wire.KindInput, name, o, s.remove, func(g *grpc.Server) { wire.RegisterInputServer(g, s) })
}
