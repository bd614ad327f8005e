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
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	mostChannels = 64
	// longestHole keeps a run's extent far from overflow.
	longestHole = 1 << 44
	// commandPatience leaves a plugin time for its own retries.
	commandPatience = time.Minute
)

// Stream is one stream input.
type Stream struct {
	instance
	Shape sdk.Shape
	Plan  []string
}

// Stream configures a stream input of this type.
func (h *Host) Stream(name string, settings []byte) (*Stream, []*wire.Mistake, error) {
	in, answer, err := share(h, wire.KindInput, name, func(p *process, id uint32) (*wire.StreamConfigured, error) {
		return call(p.ctx, p, startPatience, wire.NewStreamClient(p.conn).Configure, &wire.StreamConfig{Id: id, Settings: settings})
	})
	if err != nil || len(answer.Mistakes) > 0 {
		return nil, answer.GetMistakes(), err
	}
	shape, err := unpackShape(answer.Shape)
	if err != nil {
		in.Close()
		return nil, nil, err
	}
	return &Stream{in, shape, h.clipAll(answer.Plan)}, nil, nil
}

// Receive implements stream.Plugin.
func (s *Stream) Receive(ctx context.Context, last sdk.Interruption, handle func(StreamItem)) error {
	p, err := s.plugin.current()
	if err != nil {
		return err
	}
	client := wire.NewStreamClient(p.conn)
	id := &wire.StreamID{Id: s.id}
	items, err := client.Receive(p.ctx, &wire.StreamID{
		Id:                s.id,
		InterruptedStart:  last.Start,
		InterruptedStep:   last.Step,
		InterruptedExtent: last.Extent,
	})
	if err != nil {
		return p.explain(err)
	}
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		_, _ = call(p.ctx, p, frozenAfter, client.Halt, id) // if it fails, the wait below does too
		late := startWatchdog(frozenAfter, func() { p.kill(errors.New("it did not stop when told to")) })
		<-ended
		late.stop()
	})()
	sampleSize := 0 // between runs
	for {
		m, err := items.Recv()
		if errors.Is(err, io.EOF) {
			return errors.New("the input stopped receiving")
		} else if err != nil {
			return p.explain(err)
		}
		item, err := p.unpackItem(m, &sampleSize)
		if err != nil {
			p.kill(err)
			return down(err)
		}
		handle(item)
	}
}

func (c *censor) unpackItem(m *wire.StreamItem, sampleSize *int) (StreamItem, error) {
	inRun := *sampleSize > 0
	switch item := m.Item.(type) {
	case *wire.StreamItem_Counts_:
		maps.DeleteFunc(item.Counts.Added, func(name string, _ int64) bool { return len(name) > longestReason })
		return StreamItem{Counts: item.Counts.Added}, nil
	case *wire.StreamItem_End_:
		*sampleSize = 0
		return StreamItem{End: &StreamEnd{Reason: c.clip(item.End.Reason)}}, nil
	case *wire.StreamItem_Begin:
		shape, err := unpackShape(item.Begin)
		if err != nil {
			return StreamItem{}, err
		}
		pass := sdk.Pass{Length: m.Length, Tolerance: m.LengthTolerance}
		if !inRun && validPass(pass) {
			*sampleSize = shape.SampleSize()
			return StreamItem{Begin: &shape, Pass: pass}, nil
		}
	case *wire.StreamItem_Halted:
		if inRun {
			return StreamItem{Halted: true, HaltDoubt: c.clip(m.HaltDoubt)}, nil
		}
	case *wire.StreamItem_Samples_:
		if n := len(item.Samples.Data); inRun && n > 0 && n%*sampleSize == 0 && n / *sampleSize <= sdk.MaxBlockSamples {
			return StreamItem{Samples: &StreamSamples{Status: item.Samples.Status, Data: item.Samples.Data}}, nil
		}
	case *wire.StreamItem_Hole_:
		if n := item.Hole.Samples; inRun && n > 0 && n <= longestHole {
			return StreamItem{Hole: &StreamHole{Samples: n, Reason: c.clip(item.Hole.Reason)}}, nil
		}
	}
	return StreamItem{}, fmt.Errorf("it sent a %w", wire.ErrMalformed)
}

func validPass(p sdk.Pass) bool {
	return p.Length >= 0 && !math.IsInf(p.Length, 0) && p.Tolerance >= 0 && p.Tolerance < 1
}

func unpackShape(m *wire.Shape) (sdk.Shape, error) {
	s := sdk.Shape{
		Axis:             sdk.Axis{Name: m.GetAxis(), Unit: m.GetUnit(), Start: m.GetStart(), Step: m.GetStep()},
		Encoding:         sdk.Encoding(m.GetEncoding()),
		LossUndetectable: m.GetLossUndetectable(),
	}
	numbers := []float64{s.Axis.Start, s.Axis.Step}
	for _, c := range m.GetChannels() {
		s.Channels = append(s.Channels, sdk.Channel{Name: c.Name, Unit: c.Unit, Scale: c.Scale, Offset: c.Offset})
		numbers = append(numbers, c.Scale, c.Offset)
	}
	switch {
	case len(s.Channels) == 0 || len(s.Channels) > mostChannels:
		return s, fmt.Errorf("a stream has 1 to %d channels, and this one has %d", mostChannels, len(s.Channels))
	case m.Encoding < wire.Shape_INT16 || m.Encoding > wire.Shape_FLOAT16:
		return s, errors.New("the stream has no known encoding")
	case s.Axis.Step == 0 || s.Axis.Unit == "" || slices.ContainsFunc(s.Channels, func(c sdk.Channel) bool { return c.Scale == 0 }):
		return s, errors.New("the stream's axis needs a unit and a step, and each channel a scale")
	case slices.ContainsFunc(numbers, func(n float64) bool { return math.IsNaN(n) || math.IsInf(n, 0) }):
		return s, errors.New("the stream's axis or scales are not finite")
	}
	return s, nil
}

// Command implements stream.Plugin.
func (s *Stream) Command(ctx context.Context, start *StreamStart) error {
	p, err := s.plugin.current()
	if err != nil {
		return err
	}
	m := &wire.StreamCommand{Id: s.id, Stop: start == nil}
	if start != nil {
		m.Start = start.Start
		m.Step = start.Step
		m.Length = start.Length
	}
	_, err = call(ctx, p, commandPatience, wire.NewStreamClient(p.conn).Command, m)
	return err
}
