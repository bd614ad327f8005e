package sdk

import (
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/heap"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Processor checks the values of one point of one device. Each such point gets its own shallow copy of the configured
// struct, so unexported fields can hold what the check remembers. After a restart or a reload, a new copy is first
// given the point's last Good value, and the verdict on that value is ignored. The verdict is also ignored for a value
// that is given late because this processor or an earlier one was down.
//
// A series from the past, such as an import, is checked in the order of its
// slots by further copies, which are then dropped. It never reaches the copy
// that checks the polls.
//
// A Processor may also implement [Validator].
type Processor interface {
	// Check passes a value by returning nil. An error from [Errorf] makes the
	// value suspect, with that quality and reason. Any other error, a panic or
	// BadResourceUnavailable leaves it unchecked, which is Uncertain, and it is
	// checked again later. Calls come one at a time.
	Check(o Observation) error
}

// Observation is a value to check, which has passed all earlier checks.
type Observation struct {
	Source *Source
	Point  Point
	Slot   time.Time
	Value  Value
	// Live is true for the next value of the series that this copy follows, such
	// as a scheduled poll. Any other value, such as one for `rollcall read`,
	// must not change what the check remembers.
	Live bool
}

// ServeProcessor runs the program as the processor with this name.
func ServeProcessor[T any, P interface {
	*T
	Processor
}](name string, opts ...Option) {
	serveProcessor(name, opts, func(configured *T) DeviceProcessor { return &pointCopies[T, P]{configured: configured} })
}

// DeviceProcessor is a [Processor] for very many points. Each device gets one shallow copy of the configured struct for
// all its points, so the check can remember a point in a few bytes, or not at all. All else is as for a Processor.
// What the check remembers of one point must not change its verdicts on another, since a point can be left out of
// any reading.
type DeviceProcessor interface {
	// CheckPoint is [Processor.Check] for the point with this index in o.Source.Points. It must not change or keep o.
	CheckPoint(point int, o *Observation) error
}

// ServeDeviceProcessor is [ServeProcessor] for a [DeviceProcessor]. It collects garbage more often than Go does,
// unless GOGC is set.
func ServeDeviceProcessor[T any, P interface {
	*T
	DeviceProcessor
}](name string, opts ...Option) {
	heap.Tighten()
	serveProcessor(name, opts, func(configured *T) DeviceProcessor { return P(new(*configured)) })
}

// serveProcessor serves the settings T. newChecker makes what checks one device.
func serveProcessor[T any](name string, opts []Option, newChecker func(configured *T) DeviceProcessor) {
	o := applyOptions(opts)
	s := &processorServer[T]{options: o, newChecker: newChecker, instances: map[uint32]*instance[T]{}}
	serve[T](wire.KindProcessor, name, o, s.remove, func(g *grpc.Server) { wire.RegisterProcessorServer(g, s) })
}
