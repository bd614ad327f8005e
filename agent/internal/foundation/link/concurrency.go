package link

import "time"

const (
	// autoStart is low because plant networks are weak.
	autoStart = 8
	autoMax   = 4096
	// Up to autoBold the limit grows as soon as polls wait, which makes each cheaper.
	// Above it, all that a step overshoots a weak network by is lost.
	autoBold = 90
	// quickStep is how long polls wait without a break before the limit grows with no answers.
	quickStep = 50 * time.Millisecond
	// At the ceiling, it grows by one for each slow step that polls have waited.
	// Finding the network's limit again costs readings, so each fall doubles the step.
	firstSlowStep, longestSlowStep = time.Second, 10 * time.Minute
	// One or two devices that fail say nothing of the network.
	lossesToShrink = 3
	// Polls that start further apart than this were not lost to one overload.
	lossWindow = time.Second
)

// Concurrency is how many links may be busy at once.
type Concurrency struct {
	limit int
	auto  bool
	// ceiling is just below where healthy devices last began to fail.
	ceiling  int
	slowStep time.Duration

	heldSince  time.Time     // zero while no poll waits for the limit
	held       time.Duration // toward the next slow step
	answers    int           // since the last step
	answerTime time.Duration // a moving average
	lastSign   time.Time     // the last answer, or the start of the wait

	shrunk      time.Time
	losses      int
	firstLoss   time.Time
	lowestLevel int
	floor       int // for this overload
}

// NewConcurrency returns a fixed limit, or for 0 one that finds its own level.
func NewConcurrency(fixed int) *Concurrency {
	if fixed > 0 {
		return &Concurrency{limit: fixed}
	}
	return &Concurrency{limit: autoStart, auto: true, ceiling: autoMax, slowStep: firstSlowStep / 2}
}

// Limit returns the present limit.
func (c *Concurrency) Limit() int { return c.limit }

// Demand is the polls that have a free link, and so wait only for the limit.
type Demand struct {
	Polls    int
	Deadline time.Time // the earliest
}

// Answered tells that a device has answered a poll.
func (c *Concurrency) Answered(now time.Time, took time.Duration) {
	if c.answerTime == 0 {
		c.answerTime = took
	}
	c.answerTime += (took - c.answerTime) / 16
	c.lastSign = now
	c.answers = c.answers + 1
}

// Held tells what is waiting, which makes the limit grow. It returns when to tell
// again, or the zero time. Growth goes by time as well as by answers, since
// silent devices can fill a small limit for a whole slot.
func (c *Concurrency) Held(now time.Time, d Demand) time.Time {
	if !c.auto || d.Polls == 0 || c.limit == autoMax {
		c.heldSince = time.Time{}
		return time.Time{}
	}
	if c.heldSince.IsZero() {
		c.heldSince = now
		c.lastSign = now
	}
	waited := now.Sub(c.heldSince) >= quickStep
	turned := c.answers >= c.limit
	if waited {
		c.heldSince = now
		c.held += quickStep
		if c.held >= c.slowStep {
			c.held = 0
			c.ceiling = min(c.ceiling+1, autoMax)
		}
	}
	needed := max(c.answerTime, now.Sub(c.lastSign)) * time.Duration(d.Polls) / time.Duration(c.limit)
	switch {
	case c.limit < autoBold && (waited || turned), waited && needed > d.Deadline.Sub(now)*3/4:
		c.limit = min(c.limit*3/2, c.ceiling)
		c.answers = 0
	case turned && c.answerTime >= quickStep: // with quicker devices, more at once only costs memory
		c.limit = min(c.limit*9/8, c.ceiling)
		c.answers = 0
	}
	return c.heldSince.Add(quickStep)
}

// Missed tells that healthy devices lost a slot to the limit. That is as bad
// as an overload, so the ceiling gives way.
func (c *Concurrency) Missed() {
	if c.auto && c.limit == c.ceiling {
		c.ceiling = min(c.ceiling*5/4, autoMax)
	}
}

// Lost tells that a device that was healthy did not answer a poll, which started with
// level links busy. The network carried about so many less all that it lost.
func (c *Concurrency) Lost(now, started time.Time, level int) {
	if !c.auto || level <= autoStart {
		return
	}
	known := started.Before(c.shrunk) // lost to the overload that has been acted on
	if !known && (c.losses >= lossesToShrink || c.losses == 0 || started.Sub(c.firstLoss).Abs() > lossWindow) {
		c.losses = 0
		c.firstLoss = started
		c.lowestLevel = level
		c.floor = max(autoStart, c.limit/2)
	} else if known && c.losses < lossesToShrink {
		return
	}
	c.losses++
	c.lowestLevel = min(c.lowestLevel, level)
	if c.losses == lossesToShrink {
		c.shrunk = now
		c.slowStep = min(2*c.slowStep, longestSlowStep)
	}
	if c.losses >= lossesToShrink {
		c.limit = max(c.floor, min(c.limit, (c.lowestLevel-c.losses)*9/10))
		c.ceiling = c.limit
	}
}
