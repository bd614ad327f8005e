// Package check runs values through the processors before they are stored. A value
// that fails becomes suspect, and one that gets no verdict is flagged as unchecked.
//
// Start reading at [Chain.CheckFrame], which is for values that have just been polled.
// [Chain.CheckPast] is for series from the past.
package check

import (
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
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
	times     stepTimes

	// mu guards these, whose memory is used again for each check.
	call callBuffer
	rows []*frame.Row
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

// CheckFrame runs the rows of a frame, which are as their inputs gave them, through
// each processor. A value that fails leaves Values, so later processors do not see it.
// Only live values change what the processors remember.
func (c *Chain) CheckFrame(f *frame.Frame, live bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	steps := c.loadSteps()
	hasFormer := live && !steps.changedAt.IsZero()
	changedAt := steps.changedAt.UnixNano()
	var beforeChange []*frame.Row
	for i := range f.Rows {
		row := &f.Rows[i]
		flagDeviceReported(row.Problems)
		if hasFormer && row.Slot <= changedAt {
			beforeChange = append(beforeChange, row)
		} else {
			c.rows = append(c.rows, row)
		}
	}
	defer func() {
		clear(c.rows)
		c.rows = c.rows[:0]
	}()

	p := &pass{frame: f, live: live, call: &c.call, times: &c.times}
	c.checkPolled(p, steps.former, beforeChange)
	c.checkPolled(p, steps.current, c.rows)
}

// checkPolled checks values that were just read, starting from the baselines.
func (c *Chain) checkPolled(p *pass, steps []*Step, rows []*frame.Row) {
	p.lost += c.baselines.await(steps, p.frame, rows)

	c.baselines.mu.Lock()
	defer c.baselines.mu.Unlock()

	p.lastGood = c.baselines.lastGood
	p.loading = c.baselines.loadingPoints
	p.run(steps, rows)
	if p.live {
		c.baselines.update(p.frame, rows)
	}
}

// Check is [Chain.CheckFrame] for the readings among a few records.
func (c *Chain) Check(records []sdk.Record, live bool) {
	var f frame.Frame
	var readings []*sdk.Reading
	for _, record := range records {
		if reading, ok := record.(*sdk.Reading); ok {
			readings = append(readings, reading)
			f.AddReading(reading)
		}
	}
	c.CheckFrame(&f, live)
	copyVerdicts(readings, &f)
}

// copyVerdicts gives each reading the problems of its row in a frame that has been checked.
func copyVerdicts(readings []*sdk.Reading, f *frame.Frame) {
	for i, reading := range readings {
		reading.Problems = f.Rows[i].Problems
		for _, problem := range reading.Problems {
			if problem.Point != sdk.AllPoints {
				reading.Values[problem.Point] = sdk.Value{}
			}
		}
	}
}
