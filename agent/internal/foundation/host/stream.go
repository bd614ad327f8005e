package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	maxChannels = 64
	// maxHoleSamples keeps a run's extent far from overflow.
	maxHoleSamples = 1 << 44
	// commandTimeout leaves a plugin time for its own retries.
	commandTimeout = time.Minute
)

var errMalformedItem = fmt.Errorf("it sent a %w", wire.ErrMalformed)

// Stream is one stream input.
type Stream struct {
	instance
	Shape sdk.Shape
	Plan  []string
}

// Stream configures a stream input of this type.
func (h *Host) Stream(name string, settings []byte) (*Stream, []*wire.Mistake, error) {
	configure := func(p *process, id uint32) (*wire.StreamConfigured, error) {
		request := &wire.StreamConfig{Id: id, Settings: settings}
		return call(p.ctx, p, startTimeout, wire.NewStreamClient(p.conn).Configure, request)
	}
	added, response, err := addInstance(h, wire.KindInput, name, configure)
	if err != nil || len(response.Mistakes) > 0 {
		return nil, response.GetMistakes(), err
	}

	shape, err := unpackShape(response.Shape)
	if err != nil {
		added.Close()
		return nil, nil, err
	}
	return &Stream{instance: added, Shape: shape, Plan: h.secrets.common.cleanLines(response.Plan)}, nil, nil
}

// Receive calls handle with the stream's items until the plugin fails. It checks that each item is valid at its
// position, for example that samples come only within a run. When ctx is cancelled, it first lets the plugin send what
// it has buffered.
func (s *Stream) Receive(ctx context.Context, last sdk.Interruption, handle func(StreamItem)) error {
	p, err := s.supervisor.current()
	if err != nil {
		return err
	}
	rpc, err := wire.NewStreamClient(p.conn).Receive(p.ctx, &wire.StreamID{
		Id:                s.id,
		InterruptedStart:  last.Start,
		InterruptedStep:   last.Step,
		InterruptedExtent: last.Extent,
	})
	if err != nil {
		return p.translateError(err)
	}

	returned := make(chan struct{})
	defer close(returned)
	cancelStop := context.AfterFunc(ctx, func() { s.stopReceiving(p, returned) })
	defer cancelStop()

	unpacker := itemUnpacker{redactor: p.redactor}
	for {
		message, err := rpc.Recv()
		if errors.Is(err, io.EOF) {
			return errors.New("the input stopped receiving")
		}
		if err != nil {
			return p.translateError(err)
		}
		item, err := unpacker.unpack(message)
		if err != nil {
			p.kill(err)
			return fmt.Errorf("the plugin is down: %w", err)
		}
		handle(item)
	}
}

// stopReceiving asks the plugin to send what it has buffered and end the stream. It kills the plugin unless Receive
// returns soon.
func (s *Stream) stopReceiving(p *process, returned <-chan struct{}) {
	// The error is ignored: if the call fails, Receive does not return, and the watchdog below kills the plugin.
	_, _ = call(p.ctx, p, freezeTimeout, wire.NewStreamClient(p.conn).Halt, &wire.StreamID{Id: s.id})

	deadline := startWatchdog(freezeTimeout, func() { p.kill(errors.New("it did not stop when told to")) })
	defer deadline.stop()
	<-returned
}

// Command starts a run, or with nil stops it.
func (s *Stream) Command(ctx context.Context, start *StreamStart) error {
	p, err := s.supervisor.current()
	if err != nil {
		return err
	}
	request := &wire.StreamCommand{Id: s.id, Stop: start == nil}
	if start != nil {
		request.Start = start.Start
		request.Step = start.Step
		request.Length = start.Length
	}
	_, err = call(ctx, p, commandTimeout, wire.NewStreamClient(p.conn).Command, request)
	return err
}

// itemUnpacker unpacks a stream's items in order, and refuses an item that is out of sequence.
type itemUnpacker struct {
	redactor *redactor
	// sampleSize is that of the open run, and 0 between runs.
	sampleSize int
}

func (u *itemUnpacker) inRun() bool { return u.sampleSize > 0 }

func (u *itemUnpacker) unpack(message *wire.StreamItem) (StreamItem, error) {
	switch item := message.Item.(type) {
	case *wire.StreamItem_Counts_:
		counts := item.Counts.Added
		maps.DeleteFunc(counts, func(name string, _ int64) bool { return len(name) > maxReasonBytes })
		return StreamItem{Counts: counts}, nil
	case *wire.StreamItem_Begin:
		return u.unpackBegin(item.Begin, sdk.Pass{Length: message.Length, Tolerance: message.LengthTolerance})
	case *wire.StreamItem_Samples_:
		return u.unpackSamples(item.Samples)
	case *wire.StreamItem_Hole_:
		return u.unpackHole(item.Hole)
	case *wire.StreamItem_Halted:
		if !u.inRun() {
			return StreamItem{}, errMalformedItem
		}
		return StreamItem{Halted: true, HaltDoubt: u.redactor.cleanReason(message.HaltDoubt)}, nil
	case *wire.StreamItem_End_:
		u.sampleSize = 0
		return StreamItem{End: &StreamEnd{Reason: u.redactor.cleanReason(item.End.Reason)}}, nil
	}
	return StreamItem{}, errMalformedItem
}

func (u *itemUnpacker) unpackBegin(packed *wire.Shape, pass sdk.Pass) (StreamItem, error) {
	shape, err := unpackShape(packed)
	if err != nil {
		return StreamItem{}, err
	}
	if u.inRun() || !isValidPass(pass) {
		return StreamItem{}, errMalformedItem
	}
	u.sampleSize = shape.SampleSize()
	return StreamItem{Begin: &shape, Pass: pass}, nil
}

func (u *itemUnpacker) unpackSamples(packed *wire.StreamItem_Samples) (StreamItem, error) {
	size := len(packed.Data)
	if !u.inRun() || size == 0 || size%u.sampleSize != 0 || size/u.sampleSize > sdk.MaxBlockSamples {
		return StreamItem{}, errMalformedItem
	}
	return StreamItem{Samples: &StreamSamples{Status: packed.Status, Data: packed.Data}}, nil
}

func (u *itemUnpacker) unpackHole(packed *wire.StreamItem_Hole) (StreamItem, error) {
	if !u.inRun() || packed.Samples <= 0 || packed.Samples > maxHoleSamples {
		return StreamItem{}, errMalformedItem
	}
	return StreamItem{Hole: &StreamHole{Samples: packed.Samples, Reason: u.redactor.cleanReason(packed.Reason)}}, nil
}

func isValidPass(p sdk.Pass) bool {
	return p.Length >= 0 && !math.IsInf(p.Length, 0) && p.Tolerance >= 0 && p.Tolerance < 1
}

func unpackShape(packed *wire.Shape) (sdk.Shape, error) {
	shape := wireconv.UnpackShape(packed)
	if n := len(shape.Channels); n == 0 || n > maxChannels {
		return sdk.Shape{}, fmt.Errorf("a stream has 1 to %d channels, and this one has %d", maxChannels, n)
	}
	if packed.Encoding < wire.Shape_INT16 || packed.Encoding > wire.Shape_FLOAT16 {
		return sdk.Shape{}, errors.New("the stream has no known encoding")
	}

	lacksScale := func(c sdk.Channel) bool { return c.Scale == 0 }
	if shape.Axis.Step == 0 || shape.Axis.Unit == "" || slices.ContainsFunc(shape.Channels, lacksScale) {
		return sdk.Shape{}, errors.New("the stream's axis needs a unit and a step, and each channel a scale")
	}
	notFinite := func(c sdk.Channel) bool { return !isFinite(c.Scale) || !isFinite(c.Offset) }
	if !isFinite(shape.Axis.Start) || !isFinite(shape.Axis.Step) || slices.ContainsFunc(shape.Channels, notFinite) {
		return sdk.Shape{}, errors.New("the stream's axis or scales are not finite")
	}
	return shape, nil
}
