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

const (
	// shortTimeout is for a poll that is meant to fail, and lateness what may be added to it.
	shortTimeout, lateness = 200 * time.Millisecond, 500 * time.Millisecond
	// mostSteps bounds a walk through a log.
	mostSteps = 10_000
)

func inputChecks() []Check {
	return []Check{
		{"poll", "each poll gets one answer, with a value or a problem for each point", checkPoll},
		{"deadline", "a silent device's poll is answered by its timeout, with no value", checkDeadline},
		{"cancel", "a poll that has timed out lets go of its link", checkCancelledPoll},
		{"neighbour", "a silent device holds up no other", checkNeighbour},
		{"outage", "a device that is down gives no value, and is read when it is back", checkDeviceOutage},
		{"reload", "a device can be replaced by another with the same settings", checkDeviceReload},
		{"restart", "after kill -9, a new process describes and reads the device as before", checkInputRestart},
		{"history", "a walk through the device's log keeps to its limit, and ends", checkHistory},
	}
}

// device is one that a plugin has described.
type device struct {
	*wire.InputConfigured_Device
	id     uint32
	points []*wire.Point
}

func (p *process) describeDevice(id uint32, shared, own object) (device, error) {
	answer, err := call(p.trial, wire.NewInputClient(p.conn).Configure,
		&wire.InputConfig{Settings: encode(shared), Devices: []*wire.InputConfig_Device{{Id: id, Settings: encode(own)}}})
	switch {
	case err != nil:
		return device{}, err
	case len(answer.Devices) != 1 || int64(answer.Devices[0].Layout) >= int64(len(answer.Layouts)):
		return device{}, errors.New("each device needs an entry that names a layout, even with mistakes")
	}
	return device{answer.Devices[0], id, answer.Layouts[answer.Devices[0].Layout].Points}, nil
}

func (d device) same(other device) error {
	if d.Link != other.Link || !slices.EqualFunc(d.points, other.points, func(a, b *wire.Point) bool { return proto.Equal(a, b) }) {
		return fmt.Errorf("the device was %v on the link %q, and is now %v on %q", d.points, d.Link, other.points, other.Link)
	}
	return nil
}

// input is a process with its stream of polls.
type input struct {
	*process
	polls  grpc.BidiStreamingClient[wire.Polls, wire.Answers]
	owed   map[uint32][]*wire.Point
	unread []answer
}

func (t *trial) startInput() *input {
	in := &input{process: t.start(), owed: map[uint32][]*wire.Point{}}
	var err error
	in.polls, err = wire.NewInputClient(in.conn).Poll(t.ctx)
	t.must("Poll", err)
	return in
}

func (in *input) add(id uint32, shared, own object) device {
	d, err := in.describeDevice(id, shared, own)
	err = accepted(d.GetMistakes(), err)
	if err == nil && len(d.points) == 0 {
		err = errors.New("the device has no points")
	}
	for i, p := range d.points {
		if p.Name == "" || slices.ContainsFunc(d.points[:i], func(other *wire.Point) bool { return other.Name == p.Name }) {
			err = errors.Join(err, fmt.Errorf("the point %q has no name of its own", p.Name))
		} else if p.Type < wire.Type_FLOAT || p.Type > wire.Type_STRING {
			err = errors.Join(err, fmt.Errorf("the point %q has no type", p.Name))
		} else if wrong := checkMetering(p); wrong != nil {
			err = errors.Join(err, fmt.Errorf("the metering of the point %q is impossible: %w", p.Name, wrong))
		}
	}
	in.must("Configure", err)
	return d
}

func checkMetering(p *wire.Point) error {
	layout := &wire.Layout{Points: []*wire.Point{p}}
	declared := wireconv.UnpackMetering(layout)
	if declared == nil {
		return nil
	}
	return declared[0].Check(wireconv.UnpackPoints(layout)[0])
}

func (in *input) ask(d device, timeout time.Duration) {
	in.owed[d.id] = d.points
	// If this fails, the answer that is waited for next says why.
	_ = in.polls.Send(&wire.Polls{Devices: []uint32{d.id}, Timeouts: []int64{int64(timeout)}})
}

func (in *input) next() answer {
	for len(in.unread) == 0 {
		m, err := await(in.trial, in.polls.Recv)
		in.must("waiting for the answer to a poll", err)
		in.unread, err = unpackAnswers(m, func(id uint32) []*wire.Point { return in.owed[id] }, true)
		in.must("the answer to a poll", err)
	}
	a := in.unread[0]
	in.unread = in.unread[1:]
	if in.owed[a.device] == nil {
		in.must("the answer to a poll", errors.New("it came twice"))
	}
	delete(in.owed, a.device)
	return a
}

func (in *input) poll(d device, timeout time.Duration) answer {
	in.ask(d, timeout)
	return in.next()
}

// read polls until the device gives a value.
func (in *input) read(d device) error {
	return in.eventually(func() error { return in.poll(d, in.Patience/5).good() })
}

// startReading returns an input whose device has given a value.
func (t *trial) startReading() (*input, device) {
	in := t.startInput()
	d := in.add(1, t.settings(), object{})
	t.must("reading the device", in.read(d))
	return in, d
}

func checkPoll(t *trial) error {
	in, d := t.startReading()
	own := in.add(2, object{}, t.settings())
	t.must("with the settings on the device, and not on the input", d.same(own))
	for _, each := range []device{own, d, d} {
		t.must("reading the device", in.read(each))
	}
	return nil
}

const noSilence = Skipped("it needs the peer's address, or the settings of a silent device")

func checkDeadline(t *trial) error {
	if t.relay == nil && t.Silent == "" {
		return noSilence
	}
	in, d := t.startReading()
	if t.Silent != "" {
		d = in.add(2, t.settings(t.Silent), object{})
	} else {
		t.setPeer(silent)
	}
	t.must(fmt.Sprintf("a poll with a timeout of %v", shortTimeout), within(shortTimeout+lateness, func() {
		t.must("while the device was silent", in.poll(d, shortTimeout).bad())
	}))
	return nil
}

func checkCancelledPoll(t *trial) error {
	if t.relay == nil && t.Silent == "" {
		return noSilence
	}
	in, d := t.startReading()
	if t.Silent == "" {
		t.setPeer(silent)
		in.poll(d, shortTimeout)
		t.setPeer(passing)
		t.must("after a poll had timed out, and the device spoke again", in.read(d))
		return nil
	}
	// This device never speaks, so only the Go SDK's own words tell that a read has stuck.
	d = in.add(2, t.settings(t.Silent), object{})
	in.poll(d, shortTimeout)
	return t.eventually(func() error {
		if slices.ContainsFunc(in.poll(d, shortTimeout).problems, func(p *wire.Problem) bool { return p.Reason == wire.LinkHeld }) {
			return errors.New(wire.LinkHeld)
		}
		return nil
	})
}

func checkNeighbour(t *trial) error {
	var settings object
	switch {
	case t.Silent != "":
		settings = t.settings(t.Silent)
	case t.relay != nil:
		settings = t.settingsVia(t.newRelay(""))
	default:
		return noSilence
	}
	in, d := t.startReading()
	mute := in.add(2, settings, object{})
	if mute.Link == d.Link && d.Link != "" {
		return Skipped("the silent device is on the same link")
	}
	in.ask(mute, 2*t.Patience)
	time.Sleep(100 * time.Millisecond) // so that its read has begun
	t.must("while another device was silent", t.eventually(func() error {
		a := in.poll(d, t.Patience/5)
		if a.device != d.id {
			t.must("the silent device", errors.New("it was answered for before its neighbour, and long before its timeout"))
		}
		return a.good()
	}))
	return nil
}

func checkDeviceOutage(t *trial) error {
	if t.relay == nil {
		return noPeer
	}
	in, d := t.startReading()
	t.setPeer(down)
	for range 2 {
		t.must("while the device was down", in.poll(d, shortTimeout).bad())
	}
	t.setPeer(passing)
	t.must("when the device was back", in.read(d))
	return nil
}

func checkDeviceReload(t *trial) error {
	in, old := t.startReading()
	d := in.add(2, t.settings(), object{})
	in.remove(old.id)
	t.must("after its predecessor was removed", in.read(d))
	return nil
}

func checkInputRestart(t *trial) error {
	in, before := t.startReading()
	in.ask(before, t.Patience)
	in.kill()
	_, after := t.startReading()
	return before.same(after)
}

func checkHistory(t *trial) error {
	in := t.startInput()
	d := in.add(1, t.settings(), object{})
	if len(d.Logged) == 0 {
		return Skipped("the device has no log")
	}
	now := time.Now()
	step := &wire.HistoryStep{
		Device:  d.id,
		Timeout: int64(t.Patience / 2),
		From:    now.Add(-time.Hour).UnixNano(),
		To:      now.UnixNano(),
		Limit:   10,
		Zone:    "UTC",
	}
	for range mostSteps {
		found, err := call(t, wire.NewInputClient(in.conn).History, step)
		t.must("History", err)
		records, err := unpackAnswers(found.Records, func(uint32) []*wire.Point { return d.points }, false)
		t.must("the records of a step", err)
		switch {
		case len(records) != len(found.Times):
			return errors.New("times does not have an entry for each record")
		case len(records) > int(step.Limit):
			return fmt.Errorf("a step has %d records, and its limit was %d", len(records), step.Limit)
		case found.Done:
			return nil
		}
		step.Cursor = found.Cursor
		time.Sleep(min(time.Duration(found.Wait), t.Patience))
	}
	return fmt.Errorf("the last hour was not done after %d steps", mostSteps)
}
