package check

import (
	"context"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type panickingCheck struct{}

func (panickingCheck) Check(context.Context, host.CheckRequest) ([]host.Verdict, error) {
	panic("a fault")
}

func (panickingCheck) Forget(func(*sdk.Source) bool) {}

// The agent survives a command that panics, so the live polls must still get the chain.
func TestAPanicInACheckOfThePastLeavesTheChainFree(t *testing.T) {
	chain, _ := newRateChain()
	chain.steps.current[0].Checker = panickingCheck{}
	defer func() {
		if recover() == nil {
			t.Error("the check did not panic")
		}
		if !chain.mu.TryLock() {
			t.Error("the chain is still locked")
		}
	}()
	chain.newScratchRun().check([]*sdk.Reading{level(gauge, 1, 20)}, true)
}
