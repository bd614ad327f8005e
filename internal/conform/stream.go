package conform

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// listening is how long a stream runs in a check.
const listening = 500 * time.Millisecond

func streamChecks() []Check {
	return []Check{
		{"cancel", "it sends whole samples, inside runs, and ends when it is halted", checkHalt},
		{"reload", "a stream can be replaced by another with the same settings", checkStreamReload},
		{"restart", "after kill -9, a new process has the same shape, and receives", checkStreamRestart},
	}
}

func (p *process) addStream(id uint32) *wire.Shape {
	answer, err := call(p.trial, wire.NewStreamClient(p.conn).Configure, &wire.StreamConfig{Id: id, Settings: encode(p.settings())})
	p.must("Configure", accepted(answer.GetMistakes(), err))
	p.must("Configure", checkShape(answer.Shape))
	return answer.Shape
}

func checkShape(s *wire.Shape) error {
	if len(s.GetChannels()) == 0 || s.Encoding < wire.Shape_INT16 || s.Encoding > wire.Shape_FLOAT16 || s.Step == 0 || s.Unit == "" {
		return errors.New("a shape needs channels, an encoding, and an axis with a unit and a step")
	}
	for _, c := range s.Channels {
		if c.Scale == 0 {
			return fmt.Errorf("the channel %q has no scale", c.Name)
		}
	}
	return nil
}

// receive lets a stream run for a moment, and returns the function that halts it.
func (p *process) receive(id uint32) (halt func()) {
	client := wire.NewStreamClient(p.conn)
	stream := &wire.StreamID{Id: id}
	items, err := client.Receive(p.ctx, stream)
	p.must("Receive", err)
	ended := make(chan error, 1)
	go func() {
		var err error
		for sampleSize := 0; err == nil; {
			var item *wire.StreamItem
			item, err = items.Recv()
			if err == nil {
				err = checkItem(item, &sampleSize)
			}
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		p.must("Receive ended before it was halted", explain(err))
	case <-time.After(listening):
	}
	return func() {
		_, err := call(p.trial, client.Halt, stream)
		p.must("Halt", err)
		select {
		case err := <-ended:
			// The agent takes any error of the plugin's own for the end.
			err = explain(err)
			if errors.Is(err, errDied) || errors.As(err, new(badItem)) {
				p.must("Receive", err)
			}
		case <-time.After(p.Patience):
			p.must("Receive", fmt.Errorf("it goes on %v after Halt", p.Patience))
		}
	}
}

type badItem struct{ error }

// checkItem keeps sampleSize at 0 between runs.
func checkItem(m *wire.StreamItem, sampleSize *int) error {
	var err error
	switch inRun, n := *sampleSize > 0, len(m.GetSamples().GetData()); {
	case m.GetBegin() != nil && inRun:
		err = errors.New("a run began inside another")
	case m.GetBegin() != nil:
		*sampleSize, err = 2*len(m.GetBegin().Channels), checkShape(m.GetBegin())
	case m.GetEnd() != nil:
		*sampleSize = 0
	case m.GetCounts() != nil:
	case !inRun:
		err = errors.New("samples, a hole or a halt came outside a run")
	case m.GetHole().GetSamples() > 0, m.GetHalted() != nil:
	case n == 0 || n%*sampleSize != 0 || n / *sampleSize > sdk.MaxBlockSamples:
		err = fmt.Errorf("an item has %d bytes, which are not 1 to %d whole samples", n, sdk.MaxBlockSamples)
	}
	if err != nil {
		return badItem{err}
	}
	return nil
}

func checkHalt(t *trial) error {
	p := t.start()
	p.addStream(1)
	p.receive(1)()
	return nil
}

func checkStreamReload(t *trial) error {
	p := t.start()
	p.addStream(1)
	halt := p.receive(1)
	p.addStream(2)
	halt()
	p.remove(1)
	p.receive(2)()
	return nil
}

func checkStreamRestart(t *trial) error {
	p := t.start()
	before := p.addStream(1)
	p.receive(1)
	p.kill()
	p = t.start()
	if after := p.addStream(1); !proto.Equal(before, after) {
		return fmt.Errorf("the shape was %v, and is now %v", before, after)
	}
	p.receive(1)()
	return nil
}
