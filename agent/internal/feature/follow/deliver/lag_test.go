package deliver

import (
	"context"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// gatedOutput reports each write that begins, and ends it when it is told to.
type gatedOutput struct {
	output
	begun, mayEnd chan struct{}
}

func (o *gatedOutput) Write(ctx context.Context, sent *frame.Batch, mark string) (map[int]string, error) {
	select {
	case o.begun <- struct{}{}:
	case <-o.mayEnd: // It has been closed.
	}
	<-o.mayEnd
	return o.output.Write(ctx, sent, mark)
}

func TestAnOutputFallsBehindOnlyWhileMoreComesThanItTakes(t *testing.T) {
	r := newRig(t)
	slow := &gatedOutput{begun: make(chan struct{}), mayEnd: make(chan struct{})}
	d := r.delivery("db", &output{})
	d.output = slow
	r.add(1000)
	stop := r.start(d)
	<-slow.begun

	// The output takes 100 records with each write.
	for _, step := range []struct {
		added   int
		growing bool
	}{{0, false}, {50, false}, {300, true}, {150, true}, {0, false}} {
		r.add(step.added)
		slow.mayEnd <- struct{}{}
		<-slow.begun
		if delay := d.GrowingDelay(); (delay > 0) != step.growing {
			t.Errorf("after %d more records the delay is %v", step.added, delay)
		}
	}

	r.add(500)
	close(slow.mayEnd)
	testserver.Eventually(t, "delivery", func() bool { return r.progress().Backlog == 0 && d.GrowingDelay() == 0 })
	stop()
}
