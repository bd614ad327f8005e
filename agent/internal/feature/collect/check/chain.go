// Package check runs values through the processors before they are stored. A value
// that fails becomes suspect, and one that gets no verdict is flagged as unchecked.
//
// Start reading at [Chain.Check], which is for values that have just been polled.
// [Chain.CheckPast] is for series from the past.
package check

import (
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// checkTimeout is how long readings wait for a processor. With the time for which
	// the queue gathers them, it leaves room to sync them within a second of their arrival.
	checkTimeout = 600 * time.Millisecond
)

// Chain is the processors, in the order of the pipeline. The zero value has none.
// It is safe for concurrent use.
type Chain struct {
	// mu admits one check at a time. It is held while the processors answer, and taken before the baselines' own lock.
	mu sync.Mutex

	// stepsMu guards steps, and is held only briefly. A reload changes the steps on
	// the poller's goroutine, which must not wait for a slow processor.
	stepsMu sync.Mutex
	steps   stepSet

	baselines baselines
}

// stepSet is the steps that apply to each slot.
type stepSet struct {
	current []*Step
	// former check the slots up to changedAt, whose polls were under way at the last change.
	former    []*Step
	changedAt time.Time
}

func (c *Chain) loadSteps() stepSet {
	c.stepsMu.Lock()
	defer c.stepsMu.Unlock()
	return c.steps
}

// Change makes these the steps for the slots after a time. Earlier slots keep the
// steps that they were polled under, until EndChange.
func (c *Chain) Change(steps []*Step, at time.Time) {
	c.stepsMu.Lock()
	defer c.stepsMu.Unlock()

	c.steps = stepSet{current: steps, former: c.steps.current, changedAt: at}
}

// EndChange drops the steps from before the change at that time, unless another change has followed.
// It waits for the check that is under way, so that the caller can then close those steps' processors.
func (c *Chain) EndChange(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stepsMu.Lock()
	defer c.stepsMu.Unlock()

	if c.steps.changedAt.Equal(at) {
		c.steps = stepSet{current: c.steps.current}
	}
}

// Forget frees what is kept for devices that will not come again.
func (c *Chain) Forget(gone func(*sdk.Source) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.baselines.forget(gone)
	for _, step := range c.loadSteps().current {
		step.forget(gone)
	}
}

// Check runs the readings among records, which are as their inputs gave them, through
// each processor. A value that fails leaves Values, so later processors do not see it.
// Only live values change what the processors remember.
func (c *Chain) Check(records []sdk.Record, live bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	steps := c.loadSteps()
	var beforeChange, current []*sdk.Reading
	for _, record := range records {
		reading, ok := record.(*sdk.Reading)
		if !ok {
			continue
		}
		FlagDeviceReported(reading)
		if live && !steps.changedAt.IsZero() && !reading.Slot.After(steps.changedAt) {
			beforeChange = append(beforeChange, reading)
		} else {
			current = append(current, reading)
		}
	}

	c.checkPolled(steps.former, beforeChange, live)
	c.checkPolled(steps.current, current, live)
}

// checkPolled checks values that were just read, starting from the baselines.
func (c *Chain) checkPolled(steps []*Step, readings []*sdk.Reading, live bool) {
	start := time.Now()
	c.baselines.await(steps, readings)

	c.baselines.mu.Lock()
	defer c.baselines.mu.Unlock()

	timeout := checkTimeout - min(time.Since(start), baselineTimeout)
	runSteps(steps, readings, live, c.baselines.lastGood, timeout)
	if live {
		c.baselines.update(readings)
	}
}
