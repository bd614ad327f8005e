package link

import (
	"time"
)

const (
	// An automatic limit begins at autoStart, which is low because plant networks are weak.
	autoStart = 8
	autoMax   = 4096
	// Up to eagerLimit the limit grows as soon as polls wait, which makes each poll cheaper. Above it the limit grows
	// more carefully, since every poll beyond what a weak network can carry is lost.
	eagerLimit = 90
	// growthInterval is how long polls wait without a break before the limit grows with no answers.
	growthInterval = 50 * time.Millisecond

	// Each poll in flight takes memory in its plugin. And where the CPU is what they wait for, more of them only make
	// each answer later. So haste alone raises the limit only up to briskRate polls a second. At twice that rate, it falls
	// towards leanLimit after each round that has taken no more than easyRoundPercent of its time.
	briskRate        = 5000
	leanLimit        = 256
	easyRoundPercent = 65

	// The ceiling rises by one each time that polls have waited for a ceiling interval.
	// Finding the network's limit again costs readings, so each overload doubles that interval.
	firstCeilingInterval = 500 * time.Millisecond
	maxCeilingInterval   = 10 * time.Minute

	// lossesToShrink is more than two, since one or two devices that fail say nothing of the network.
	lossesToShrink = 3
	// Polls that start further apart than lossWindow were not lost to one overload.
	lossWindow = time.Second
	// answerTimeWeight is about how many answers the moving average of their times covers.
	answerTimeWeight = 16
)

// Concurrency is how many links may be busy at once. An automatic one finds its own
// level from what it is told: it grows while polls wait, and shrinks when they are lost or it is
// higher than they need.
type Concurrency struct {
	limit int
	auto  bool
	// ceiling caps the limit. It is just below the level at which healthy devices last began to fail.
	ceiling         int
	ceilingInterval time.Duration

	waitingSince time.Time     // zero while no poll waits for the limit
	waited       time.Duration // toward the next rise of the ceiling
	answers      int           // since the limit last grew
	answerTime   time.Duration // a moving average
	lastAnswer   time.Time     // or the start of the wait, if that is later

	round      round
	overload   overload
	lastShrink time.Time
}

// round is a time in which polls have waited for the limit without a break.
type round struct {
	began    time.Time // zero between rounds
	deadline time.Time // the earliest of any poll that has waited
}

// overload is polls that were lost at about the same time.
type overload struct {
	losses     int
	firstStart time.Time
	// minBusyLinks is the fewest links that were busy when one of them started.
	minBusyLinks int
	// floor is the least to which this overload may bring the limit.
	floor int
}

// NewConcurrency returns a fixed limit, or for 0 an automatic one.
func NewConcurrency(fixed int) *Concurrency {
	if fixed > 0 {
		return &Concurrency{limit: fixed}
	}
	return &Concurrency{limit: autoStart, auto: true, ceiling: autoMax, ceilingInterval: firstCeilingInterval}
}

// Limit returns the present limit.
func (c *Concurrency) Limit() int { return c.limit }

// Demand is the polls that have a free link, and so wait only for the limit.
type Demand struct {
	Polls    int
	Deadline time.Time // the earliest
}

// ReportAnswer reports that a device has answered a poll.
func (c *Concurrency) ReportAnswer(now time.Time, elapsed time.Duration) {
	if c.answerTime == 0 {
		c.answerTime = elapsed
	}
	c.answerTime += (elapsed - c.answerTime) / answerTimeWeight
	c.lastAnswer = now
	c.answers++
}

// ReportDemand reports what is waiting, which makes the limit grow. It returns when to
// report again, or the zero time. Growth goes by time as well as by answers, since
// silent devices can fill a small limit for a whole slot.
func (c *Concurrency) ReportDemand(now time.Time, demand Demand) time.Time {
	if !c.auto {
		return time.Time{}
	}
	c.followRound(now, demand)
	if demand.Polls == 0 || c.limit == autoMax {
		c.waitingSince = time.Time{}
		return time.Time{}
	}
	if c.waitingSince.IsZero() {
		c.waitingSince = now
		c.lastAnswer = now
	}

	waitedLong := now.Sub(c.waitingSince) >= growthInterval
	if waitedLong {
		c.waitingSince = now
		c.countWait()
	}

	allAnswered := c.answers >= c.limit
	switch {
	case c.limit < eagerLimit && (waitedLong || allAnswered):
		c.growBy(c.limit / 2)
	case waitedLong && c.wouldMissDeadline(now, demand):
		c.growBy(c.limit / 2)
	case allAnswered && c.answerTime >= growthInterval && c.rate() < briskRate:
		c.growBy(c.limit / 8)
	}
	return c.waitingSince.Add(growthInterval)
}

// rate returns how many polls a second are answered while the limit is reached.
func (c *Concurrency) rate() float64 { return float64(c.limit) / c.answerTime.Seconds() }

// followRound lowers the limit by a quarter at the end of an easy round.
func (c *Concurrency) followRound(now time.Time, demand Demand) {
	if demand.Polls > 0 {
		if c.round.began.IsZero() {
			c.round = round{began: now, deadline: demand.Deadline}
		}
		if demand.Deadline.Before(c.round.deadline) {
			c.round.deadline = demand.Deadline
		}
		return
	}
	if c.round.began.IsZero() {
		return
	}

	// The last polls have only just been started.
	took := now.Sub(c.round.began) + c.answerTime
	wasEasy := took <= c.round.deadline.Sub(c.round.began)/100*easyRoundPercent
	if wasEasy && c.limit > leanLimit && c.answerTime > 0 && c.rate() > 2*briskRate {
		c.limit = max(leanLimit, c.limit*3/4)
	}
	c.round = round{}
}

// countWait counts one growth interval in which polls have waited, and raises the ceiling when that is due.
func (c *Concurrency) countWait() {
	c.waited += growthInterval
	if c.waited >= c.ceilingInterval {
		c.waited = 0
		c.ceiling = min(c.ceiling+1, autoMax)
	}
}

// wouldMissDeadline reports whether, at the present limit, the waiting polls need
// more than three quarters of the time that is left.
func (c *Concurrency) wouldMissDeadline(now time.Time, demand Demand) bool {
	perPoll := max(c.answerTime, now.Sub(c.lastAnswer))
	needed := perPoll * time.Duration(demand.Polls) / time.Duration(c.limit)
	return needed > demand.Deadline.Sub(now)*3/4
}

func (c *Concurrency) growBy(links int) {
	c.limit = min(c.limit+links, c.ceiling)
	c.answers = 0
}

// ReportMissedSlot reports that healthy devices lost a slot to the limit. That is as
// bad as an overload, so the ceiling rises by a quarter.
func (c *Concurrency) ReportMissedSlot() {
	if c.auto && c.limit == c.ceiling {
		c.ceiling = min(c.ceiling+c.ceiling/4, autoMax)
	}
}

// ReportLoss reports that a device that was healthy did not answer a poll, which started
// while busyLinks links were busy.
func (c *Concurrency) ReportLoss(now, started time.Time, busyLinks int) {
	if !c.auto || busyLinks <= autoStart {
		return
	}

	o := &c.overload
	// A poll that started before the last shrink belongs to the overload that caused that shrink.
	actedOn := started.Before(c.lastShrink)
	if actedOn && o.losses < lossesToShrink {
		return // a newer overload is being counted, and this poll is no part of it
	}
	if !actedOn && !o.isStillCounting(started) {
		*o = overload{firstStart: started, minBusyLinks: busyLinks, floor: max(autoStart, c.limit/2)}
	}

	o.losses++
	o.minBusyLinks = min(o.minBusyLinks, busyLinks)
	if o.losses < lossesToShrink {
		return
	}
	if o.losses == lossesToShrink {
		c.lastShrink = now
		c.ceilingInterval = min(2*c.ceilingInterval, maxCeilingInterval)
	}

	// The network carried about as many polls as were in flight, less those that it lost. Stay a tenth below that.
	carried := o.minBusyLinks - o.losses
	c.limit = max(o.floor, min(c.limit, carried*9/10))
	c.ceiling = c.limit
}

// isStillCounting reports whether the overload has yet to be acted on, and a poll that started then belongs to it.
func (o *overload) isStillCounting(started time.Time) bool {
	return o.losses > 0 && o.losses < lossesToShrink && started.Sub(o.firstStart).Abs() <= lossWindow
}
