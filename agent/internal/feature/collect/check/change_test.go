package check

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// stuckChecker says when it has been called, and answers only once it is released.
type stuckChecker struct {
	called, release chan struct{}
}

func (c stuckChecker) Check(context.Context, host.CheckRequest) ([]host.Verdict, error) {
	close(c.called)
	<-c.release
	return nil, nil
}

func (stuckChecker) Forget(func(*sdk.Source) bool) {}

func TestAChangeDoesNotWaitForASlowProcessor(t *testing.T) {
	checker := stuckChecker{called: make(chan struct{}), release: make(chan struct{})}
	var chain Chain
	chain.Change([]*Step{{Name: "stuck", Checker: checker, Selects: func(*sdk.Source) []int { return []int{0} }}}, time.Time{})
	source := &sdk.Source{Interval: time.Second, Points: []sdk.Point{{Name: "v", Type: sdk.Int}}}
	reading := &sdk.Reading{Source: source, Slot: time.Unix(1, 0), Values: []sdk.Value{sdk.IntValue(1)}}

	var running sync.WaitGroup
	defer running.Wait()
	defer close(checker.release)
	running.Go(func() { chain.Check([]sdk.Record{reading}, true) })
	<-checker.called

	var changed atomic.Bool
	running.Go(func() {
		chain.Change(nil, time.Unix(2, 0))
		changed.Store(true)
	})
	testserver.Eventually(t, "the change", changed.Load)
}
