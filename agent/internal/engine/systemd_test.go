package engine_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// stuckStage is an input or a processor that hangs, whatever its context says, from when it gets a gate until
// that channel is closed.
type stuckStage struct {
	poll.Input
	gate atomic.Pointer[chan struct{}]
}

func (s *stuckStage) wait() {
	if gate := s.gate.Load(); gate != nil {
		<-*gate
	}
}

func (s *stuckStage) Poll(requests []host.PollRequest) error {
	s.wait()
	return s.Input.Poll(requests)
}

func (s *stuckStage) Check(context.Context, host.CheckRequest) ([]host.Verdict, error) {
	s.wait()
	return nil, nil
}

func (*stuckStage) Forget(func(*sdk.Source) bool) {}

func TestTheWatchdogIsFedUnlessAStageIsStuck(t *testing.T) {
	for _, stage := range []string{"polling", "checking"} {
		t.Run(stage, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const limit = 20 * time.Second
				w := newWorld(t, t.TempDir(), 2*time.Second, 0)
				stages := map[string]*stuckStage{"polling": {Input: w}, "checking": {}}
				w.check = stages["checking"]
				e := w.engine()
				e.Pipeline.Devices[0].Input = stages["polling"]
				w.collectWith(e, func(s *testAgent) {
					var fed atomic.Bool
					var feeding sync.WaitGroup
					ctx, stop := context.WithCancel(t.Context())
					defer feeding.Wait()
					defer stop()
					feeding.Go(func() { engine.FeedWatchdog(ctx, s.agent, limit, func() { fed.Store(true) }) })
					expect := func(when string, want bool) {
						time.Sleep(limit)
						fed.Store(false)
						time.Sleep(limit)
						if fed.Load() != want {
							t.Errorf("%s, fed is %v", when, !want)
						}
					}
					w.locked(func() { w.cut = true })
					expect("with the device down", true)
					w.locked(func() { w.cut = false })
					gate := make(chan struct{})
					stages[stage].gate.Store(&gate)
					expect("while it is stuck", false)
					close(gate)
					expect("afterwards", true)
				})
			})
		})
	}
}
