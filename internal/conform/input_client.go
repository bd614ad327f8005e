package conform

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
)

// device is a device that the plugin has described.
type device struct {
	*wire.InputConfigured_Device
	id     uint32
	points []*wire.Point
}

func (p *process) describeDevice(id uint32, inputSettings, deviceSettings object) (device, error) {
	config := &wire.InputConfig{
		Settings: encode(inputSettings),
		Devices:  []*wire.InputConfig_Device{{Id: id, Settings: encode(deviceSettings)}},
	}
	answer, err := call(p.checkRun, wire.NewInputClient(p.conn).Configure, config)
	if err != nil {
		return device{}, err
	}
	if len(answer.Devices) != 1 || int64(answer.Devices[0].Layout) >= int64(len(answer.Layouts)) {
		return device{}, errors.New("each device needs an entry that names a layout, even with mistakes")
	}
	described := answer.Devices[0]
	return device{InputConfigured_Device: described, id: id, points: answer.Layouts[described.Layout].Points}, nil
}

func (d device) compare(other device) error {
	samePoints := slices.EqualFunc(d.points, other.points, func(a, b *wire.Point) bool { return proto.Equal(a, b) })
	if d.Link != other.Link || !samePoints {
		return fmt.Errorf("the device was %v on the link %q, and is now %v on %q", d.points, d.Link, other.points, other.Link)
	}
	return nil
}

// input is a process with its stream of polls.
type input struct {
	*process
	polls grpc.BidiStreamingClient[wire.Polls, wire.Answers]
	// pending has the points of each device whose poll is not yet answered.
	pending map[uint32][]*wire.Point
	unread  []answer
}

func (t *checkRun) startInput() *input {
	in := &input{process: t.start(), pending: map[uint32][]*wire.Point{}}
	var err error
	in.polls, err = wire.NewInputClient(in.conn).Poll(t.ctx)
	t.must("Poll", err)
	return in
}

// add configures a device, and checks its points.
func (in *input) add(id uint32, inputSettings, deviceSettings object) device {
	d, err := in.describeDevice(id, inputSettings, deviceSettings)
	err = mistakesError(d.GetMistakes(), err)
	if err == nil && len(d.points) == 0 {
		err = errors.New("the device has no points")
	}
	for i, p := range d.points {
		err = errors.Join(err, checkPoint(p, d.points[:i]))
	}
	in.must("Configure", err)
	return d
}

// checkPoint checks one point's description. earlier has the points before it in the same device.
func checkPoint(p *wire.Point, earlier []*wire.Point) error {
	if p.Name == "" || slices.ContainsFunc(earlier, func(other *wire.Point) bool { return other.Name == p.Name }) {
		return fmt.Errorf("the point %q has no name of its own", p.Name)
	}
	if p.Type < wire.Type_FLOAT || p.Type > wire.Type_STRING {
		return fmt.Errorf("the point %q has no type", p.Name)
	}
	if err := checkMetering(p); err != nil {
		return fmt.Errorf("the metering of the point %q is impossible: %w", p.Name, err)
	}
	return nil
}

func checkMetering(p *wire.Point) error {
	layout := &wire.Layout{Points: []*wire.Point{p}}
	declared := wireconv.UnpackMetering(layout)
	if declared == nil {
		return nil
	}
	return declared[0].Check(wireconv.UnpackPoints(layout)[0])
}

func (in *input) sendPoll(d device, timeout time.Duration) {
	in.pending[d.id] = d.points
	// If this fails, the next wait for an answer reports the cause.
	_ = in.polls.Send(&wire.Polls{Devices: []uint32{d.id}, Timeouts: []int64{int64(timeout)}})
}

func (in *input) nextAnswer() answer {
	for len(in.unread) == 0 {
		m, err := await(in.checkRun, in.polls.Recv)
		in.must("waiting for the answer to a poll", err)
		in.unread, err = unpackAnswers(m, func(id uint32) []*wire.Point { return in.pending[id] }, true)
		in.must("the answer to a poll", err)
	}
	a := in.unread[0]
	in.unread = in.unread[1:]
	if in.pending[a.device] == nil {
		in.must("the answer to a poll", errors.New("it came twice"))
	}
	delete(in.pending, a.device)
	return a
}

func (in *input) poll(d device, timeout time.Duration) answer {
	in.sendPoll(d, timeout)
	return in.nextAnswer()
}

// read polls until the device gives a value.
func (in *input) read(d device) error {
	return in.eventually(func() error { return in.poll(d, in.Patience/5).requireValue() })
}

// startReading returns an input whose device has given a value.
func (t *checkRun) startReading() (*input, device) {
	in := t.startInput()
	d := in.add(1, t.settings(), object{})
	t.must("reading the device", in.read(d))
	return in, d
}
