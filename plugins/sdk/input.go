package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Input is one device. Each of its settings can stand on the input in the
// pipeline, for all its devices, or on one device. Slices and maps from the
// input's settings are shared between its devices and must not be changed.
//
// Slots, timeouts, demotion, device lists and the buffer come from the agent.
// It may also be a [Historian], a [Preparer], a [Picker], a [LimitDescriber] and a [MeteringDescriber].
//
// One that keeps a connection should be an [io.Closer]. When a reload changes or
// removes the device, Close follows its last Read, and comes before the first
// Read of the Input that replaces it on the link. Close is also called after a
// Describe that failed. It is not called when the process ends.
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
	// Warnings are shown by `rollcall check` and at the start, once for all the
	// devices that have the same.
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
}

// Preparer is an input that must do something ahead of a slot, such as connect
// to a device that then needs time to wake. It has the link while it runs. It
// reports no error, since the Read that follows does.
type Preparer interface {
	Prepare(ctx context.Context)
}

// ServeInput runs the program as the input with this name, with one T for each device.
func ServeInput[T any, P interface {
	*T
	Input
}](name string, opts ...Option) {
	o := collect(opts)
	s := newInputServer[T, P](o)
	serve[T](wire.KindInput, name, o, s.remove, func(g *grpc.Server) { wire.RegisterInputServer(g, s) })
}

type inputServer struct {
	wire.UnimplementedInputServer
	// prepare takes an input's settings and returns the maker of its devices.
	prepare func(inputSettings []byte) func(deviceSettings []byte) (Input, error)

	tools []tool

	mu      sync.RWMutex
	devices map[uint32]*device
	links   map[string]*link
}

type device struct {
	id     uint32
	input  Input
	points int
	link   *link
}

func newInputServer[T any, P interface {
	*T
	Input
}](o options) *inputServer {
	s := &inputServer{tools: o.tools, devices: map[uint32]*device{}, links: map[string]*link{}}
	// The input's settings are decoded once and copied, since a long list of
	// points is the same for thousands of devices.
	s.prepare = func(inputSettings []byte) func([]byte) (Input, error) {
		var shared T
		sharedErr := settings.Decode(inputSettings, &shared)
		return func(deviceSettings []byte) (Input, error) {
			v := shared
			o.setup(&v)
			return P(&v), errors.Join(sharedErr, settings.Override(deviceSettings, &v))
		}
	}
	return s
}

func (s *inputServer) Configure(_ context.Context, c *wire.InputConfig) (*wire.InputConfigured, error) {
	out := &wire.InputConfigured{}
	var layouts []pointLayout
	newDevice := s.prepare(c.Settings)
	for _, asked := range c.Devices {
		input, err := newDevice(asked.Settings)
		var d Device
		var points pointLayout
		err = errors.Join(err, guard(func() (err error) {
			d, err = input.Describe()
			points.points = d.Points
			if limited, ok := input.(LimitDescriber); ok && err == nil {
				points.limits = limited.DescribeLimits()
			}
			if metered, ok := input.(MeteringDescriber); ok && err == nil {
				points.metering = metered.DescribeMetering()
				err = checkMetering(d.Points, points.metering)
			}
			return err
		}))
		layout := slices.IndexFunc(layouts, points.equal)
		if layout < 0 {
			layout = len(layouts)
			layouts = append(layouts, points)
			out.Layouts = append(out.Layouts, packLayout(points))
		}
		described := &wire.InputConfigured_Device{
			Link:         d.Link,
			Layout:       uint32(layout),
			Plan:         d.Plan,
			Mistakes:     mistakes(err),
			Warnings:     d.Warnings,
			Busy:         int64(d.Busy),
			Lead:         int64(d.Lead),
			LogTolerance: int64(d.LogTolerance),
		}
		for _, point := range d.Logged {
			described.Logged = append(described.Logged, uint32(point))
		}
		out.Devices = append(out.Devices, described)
		if err == nil {
			s.add(&device{id: asked.Id, input: input, points: len(d.Points)}, d.Link)
		} else {
			closeInput(input)
		}
	}
	return out, nil
}

func (s *inputServer) add(d *device, linkName string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d.link = s.useLink(linkName)
	s.devices[d.id] = d
}

func (s *inputServer) remove(id uint32) {
	s.mu.Lock()
	d := s.devices[id]
	delete(s.devices, id)
	if d != nil {
		s.releaseLink(d.link)
	}
	s.mu.Unlock()
	if d != nil {
		closeInput(d.input)
	}
}

func closeInput(input Input) {
	if c, ok := input.(io.Closer); ok {
		if err := guard(c.Close); err != nil {
			log.Print("closing a device: ", err)
		}
	}
}

// useLink returns the link with this name, and counts a user of it. It needs the lock.
func (s *inputServer) useLink(name string) *link {
	if name == "" {
		return &link{users: 1}
	}
	if s.links[name] == nil {
		s.links[name] = &link{name: name}
	}
	s.links[name].users++
	return s.links[name]
}

// releaseLink undoes useLink. It needs the lock.
func (s *inputServer) releaseLink(l *link) {
	l.users--
	if l.users == 0 {
		delete(s.links, l.name)
	}
}

func (s *inputServer) device(id uint32) *device {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.devices[id]
}

// onLink runs f with a device's link, outside the stream of polls.
func (s *inputServer) onLink(ctx context.Context, id uint32, timeout int64, f func(context.Context, *device) error) error {
	d := s.device(id)
	if d == nil {
		return fmt.Errorf("device %d is not configured", id)
	}
	return d.link.use(ctx, time.Duration(timeout), func(ctx context.Context) error { return f(ctx, d) })
}

func (s *inputServer) Prepare(ctx context.Context, m *wire.Preparation) (*wire.Empty, error) {
	return &wire.Empty{}, s.onLink(ctx, m.Device, m.Timeout, func(ctx context.Context, d *device) error {
		if p, ok := d.input.(Preparer); ok {
			p.Prepare(ctx)
		}
		return nil
	})
}
