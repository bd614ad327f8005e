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

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// inputServer serves an [Input] to the agent. Its stream of polls is in poll.go.
type inputServer struct {
	wire.UnimplementedInputServer
	// newFactory takes an input's settings, and returns the function that makes each of its devices.
	newFactory func(inputSettings []byte) func(deviceSettings []byte) (Input, error)

	tools []tool

	mu      sync.RWMutex
	devices map[uint32]*device
	links   map[string]*link
	// readingPools is by the number of points. It is nil without [ReuseReadings].
	readingPools map[int]*sync.Pool
}

type device struct {
	id     uint32
	input  Input
	points int
	link   *link
	// readings is nil if each poll needs a new Reading.
	readings *sync.Pool
}

func newInputServer[T any, P interface {
	*T
	Input
}](o options) *inputServer {
	s := &inputServer{tools: o.tools, devices: map[uint32]*device{}, links: map[string]*link{}}
	if o.reuseReadings {
		s.readingPools = map[int]*sync.Pool{}
	}
	// The input's settings are decoded once and copied, since a long list of
	// points is the same for thousands of devices.
	s.newFactory = func(inputSettings []byte) func([]byte) (Input, error) {
		var shared T
		sharedErr := settings.Decode(inputSettings, &shared)
		return func(deviceSettings []byte) (Input, error) {
			v := shared
			o.setup(&v)
			deviceErr := settings.Override(deviceSettings, &v)
			return P(&v), errors.Join(sharedErr, deviceErr)
		}
	}
	return s
}

func (s *inputServer) Configure(_ context.Context, c *wire.InputConfig) (*wire.InputConfigured, error) {
	out := &wire.InputConfigured{}
	var layouts []pointLayout
	newInput := s.newFactory(c.Settings)
	for _, requested := range c.Devices {
		// Describe is called even after a mistake, so that the user sees all of them at once.
		input, settingsErr := newInput(requested.Settings)
		if aware, ok := input.(MemberAware); ok && requested.OtherMember != "" {
			aware.SetOtherMember(requested.OtherMember)
		}
		described, layout, describeErr := describeInput(input)
		err := errors.Join(settingsErr, describeErr)

		layoutIndex := slices.IndexFunc(layouts, layout.equal)
		if layoutIndex < 0 {
			layoutIndex = len(layouts)
			layouts = append(layouts, layout)
			out.Layouts = append(out.Layouts, packLayout(layout))
		}
		out.Devices = append(out.Devices, packDevice(described, layoutIndex, err))

		if err != nil {
			closeInput(input)
			continue
		}
		s.add(&device{id: requested.Id, input: input, points: len(described.Points)}, described.Link)
	}
	return out, nil
}

// describeInput calls Describe and the optional describers of an input. With an error, it also returns what it had
// gathered until then.
func describeInput(input Input) (Device, pointLayout, error) {
	var described Device
	var layout pointLayout
	err := catchPanic(func() error {
		var err error
		described, err = input.Describe()
		layout.points = described.Points
		if err != nil {
			return err
		}
		if describer, ok := input.(LimitDescriber); ok {
			layout.limits = describer.DescribeLimits()
		}
		if describer, ok := input.(MeteringDescriber); ok {
			layout.metering = describer.DescribeMetering()
		}
		if checker, ok := input.(PointChecker); ok {
			layout.mistakes = checker.PointMistakes()
		}
		return checkMetering(described.Points, layout.metering)
	})
	return described, layout, err
}

func packDevice(d Device, layoutIndex int, err error) *wire.InputConfigured_Device {
	packed := &wire.InputConfigured_Device{
		Link:           d.Link,
		Layout:         uint32(layoutIndex),
		Plan:           d.Plan,
		Mistakes:       packMistakes(err),
		Warnings:       d.Warnings,
		Busy:           int64(d.Busy),
		Lead:           int64(d.Lead),
		LogTolerance:   int64(d.LogTolerance),
		MatchesAnswers: d.MatchesAnswers,
	}
	for _, point := range d.Logged {
		packed.Logged = append(packed.Logged, uint32(point))
	}
	return packed
}

func (s *inputServer) add(d *device, linkName string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d.link = s.useLink(linkName)
	s.devices[d.id] = d
	if s.readingPools != nil && s.readingPools[d.points] == nil {
		s.readingPools[d.points] = &sync.Pool{}
	}
	d.readings = s.readingPools[d.points]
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
	closer, ok := input.(io.Closer)
	if !ok {
		return
	}
	if err := catchPanic(closer.Close); err != nil {
		log.Print("closing a device: ", err)
	}
}

// useLink returns the link with this name, and counts a user of it. The caller holds s.mu.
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

// releaseLink undoes useLink. The caller holds s.mu.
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

// onLink runs f while holding a device's link. It is for calls other than polls, such as Prepare and History.
func (s *inputServer) onLink(
	ctx context.Context,
	id uint32,
	timeout int64,
	f func(context.Context, *device) error,
) error {
	d := s.device(id)
	if d == nil {
		return fmt.Errorf("device %d is not configured", id)
	}
	return d.link.use(ctx, time.Duration(timeout), func(ctx context.Context) error { return f(ctx, d) })
}

func (s *inputServer) Prepare(ctx context.Context, m *wire.Preparation) (*wire.Empty, error) {
	err := s.onLink(ctx, m.Device, m.Timeout, func(ctx context.Context, d *device) error {
		if p, ok := d.input.(Preparer); ok {
			p.Prepare(ctx)
		}
		return nil
	})
	return &wire.Empty{}, err
}

func (s *inputServer) History(ctx context.Context, m *wire.HistoryStep) (*wire.HistoryFound, error) {
	zone, err := time.LoadLocation(m.Zone)
	if err != nil {
		return nil, err
	}
	found := &wire.HistoryFound{Records: &wire.Answers{Values: &wire.Values{}}}
	err = s.onLink(ctx, m.Device, m.Timeout, func(ctx context.Context, d *device) error {
		historian, ok := d.input.(Historian)
		if !ok {
			return errors.New("the plugin cannot read a log")
		}
		step := &HistoryStep{
			From:   wire.Time(m.From),
			To:     wire.Time(m.To),
			Limit:  int(m.Limit),
			Zone:   zone,
			Cursor: m.Cursor,
			points: d.points,
		}
		err := historian.History(ctx, step)
		for _, r := range step.records {
			addAnswer(found.Records, d, r)
			found.Times = append(found.Times, wire.Nanos(r.Slot))
		}
		found.Cursor = step.Cursor
		found.Done = step.Done
		found.Wait = int64(step.Wait)
		return err
	})
	return found, err
}

func (s *inputServer) Pick(_ context.Context, m *wire.Picks) (*wire.Picked, error) {
	out := &wire.Picked{}
	for _, requested := range m.Devices {
		d := s.device(requested.Id)
		if d == nil || len(requested.Points) == 0 || int64(slices.Max(requested.Points)) >= int64(d.points) {
			return nil, wire.ErrMalformed
		}
		picker, ok := d.input.(Picker)
		if !ok {
			continue
		}
		points := make([]int, len(requested.Points))
		for i, point := range requested.Points {
			points[i] = int(point)
		}
		err := catchPanic(func() error {
			plan, busy := picker.Pick(points)
			out.Devices = append(out.Devices, &wire.Picked_Device{Id: requested.Id, Plan: plan, Busy: int64(busy)})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}
