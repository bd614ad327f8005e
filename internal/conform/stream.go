package conform

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// receiveTime is how long a stream runs in a check.
const receiveTime = 500 * time.Millisecond

func streamChecks() []Check {
	return []Check{
		{
			Name: "cancel",
			Rule: "it sends whole samples, inside runs, and ends when it is halted",
			run:  checkHalt,
		},
		{
			Name: "reload",
			Rule: "a stream can be replaced by another with the same settings",
			run:  checkStreamReload,
		},
		{
			Name: "restart",
			Rule: "after kill -9, a new process has the same shape, and receives",
			run:  checkStreamRestart,
		},
	}
}

func (p *process) addStream(id uint32) *wire.Shape {
	config := &wire.StreamConfig{Id: id, Settings: encode(p.settings())}
	answer, err := call(p.checkRun, wire.NewStreamClient(p.conn).Configure, config)
	p.must("Configure", mistakesError(answer.GetMistakes(), err))
	p.must("Configure", checkShape(answer.Shape))
	return answer.Shape
}

func checkShape(s *wire.Shape) error {
	hasEncoding := s.GetEncoding() >= wire.Shape_INT16 && s.GetEncoding() <= wire.Shape_FLOAT16
	if len(s.GetChannels()) == 0 || !hasEncoding || s.Step == 0 || s.Unit == "" {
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
	go func() { ended <- checkItems(items) }()
	select {
	case err := <-ended:
		p.must("Receive ended before it was halted", plainError(err))
	case <-time.After(receiveTime):
	}
	return func() {
		_, err := call(p.checkRun, client.Halt, stream)
		p.must("Halt", err)
		select {
		case err := <-ended:
			// The agent treats any error that the plugin returns as a normal end of the stream.
			err = plainError(err)
			_, isBadItem := errors.AsType[badItem](err)
			if isBadItem || errors.Is(err, errDied) {
				p.must("Receive", err)
			}
		case <-time.After(p.Patience):
			p.must("Receive", fmt.Errorf("it goes on %v after Halt", p.Patience))
		}
	}
}

// badItem is an item that breaks the protocol, as opposed to an error that ends the stream.
type badItem struct{ error }

// checkItems reads a stream until it ends or sends a [badItem].
func checkItems(items grpc.ServerStreamingClient[wire.StreamItem]) error {
	var checker itemChecker
	for {
		item, err := items.Recv()
		if err != nil {
			return err
		}
		if err := checker.check(item); err != nil {
			return badItem{err}
		}
	}
}

// itemChecker follows a stream's runs.
type itemChecker struct {
	sampleSize int // 0 between runs
}

func (c *itemChecker) check(item *wire.StreamItem) error {
	inRun := c.sampleSize > 0
	if shape := item.GetBegin(); shape != nil {
		if inRun {
			return errors.New("a run began inside another")
		}
		c.sampleSize = 2 * len(shape.Channels)
		return checkShape(shape)
	}
	if item.GetEnd() != nil {
		c.sampleSize = 0
		return nil
	}
	if item.GetCounts() != nil {
		return nil
	}

	if !inRun {
		return errors.New("samples, a hole or a halt came outside a run")
	}
	if item.GetHole().GetSamples() > 0 || item.GetHalted() != nil {
		return nil
	}
	size := len(item.GetSamples().GetData())
	if size == 0 || size%c.sampleSize != 0 || size/c.sampleSize > sdk.MaxBlockSamples {
		return fmt.Errorf("an item has %d bytes, which are not 1 to %d whole samples", size, sdk.MaxBlockSamples)
	}
	return nil
}

func checkHalt(t *checkRun) error {
	p := t.start()
	p.addStream(1)
	halt := p.receive(1)
	halt()
	return nil
}

func checkStreamReload(t *checkRun) error {
	p := t.start()
	p.addStream(1)
	halt := p.receive(1)
	p.addStream(2)
	halt()
	p.remove(1)
	halt = p.receive(2)
	halt()
	return nil
}

func checkStreamRestart(t *checkRun) error {
	p := t.start()
	before := p.addStream(1)
	p.receive(1)
	p.kill()
	p = t.start()
	if after := p.addStream(1); !proto.Equal(before, after) {
		return fmt.Errorf("the shape was %v, and is now %v", before, after)
	}
	halt := p.receive(1)
	halt()
	return nil
}
