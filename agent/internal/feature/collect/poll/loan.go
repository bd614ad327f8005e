package poll

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
)

const (
	// A loan ends before the next slot by one part in loanMarginShare of its interval, and by maxLoanMargin at most.
	loanMarginShare = 10
	maxLoanMargin   = 100 * time.Millisecond
	// A loan that cannot get all the time that it wants needs at least half an interval. Once it has been postponed,
	// one part in minLoanShare of the interval is enough.
	minLoanShare = 10
)

// loan is a link's idle time, lent for work other than a poll, such as reading a device's log.
type loan struct {
	want    time.Duration
	granted chan time.Duration // receives the time for which the link may be used

	urgent    bool // it may delay the next poll
	postponed bool // it was put off once, because the idle time was too short
	holdsLink bool
	ended     bool
}

// Borrow calls use when the link is idle, with the time for which it may hold
// it: want, or less so as to end before the link's next slot.
func (p *Poller) Borrow(ctx context.Context, name string, want time.Duration, use func(time.Duration) error) error {
	var j *job
	err := p.call(ctx, func() {
		links := p.scheduler.links
		if number, ok := links.numbers[name]; ok {
			j = links.queueIdleLoan(p.options.Clock.Now(), number, want)
		}
	})
	if err != nil {
		return err
	}
	if j == nil {
		return use(want) // no device is polled on this link
	}
	return p.useLoan(ctx, j, use)
}

// BorrowFor is Borrow for the link of a device, and for that device's timeout.
func (p *Poller) BorrowFor(ctx context.Context, id int, use func(timeout time.Duration) error) error {
	var j *job
	err := p.call(ctx, func() {
		if d := p.scheduler.activeDevice(id); d != nil {
			j = p.scheduler.links.queueIdleLoan(p.options.Clock.Now(), d.link, d.Timeout)
		}
	})
	if err != nil {
		return err
	}
	if j == nil {
		return host.ErrDeviceRemoved
	}
	return p.useLoan(ctx, j, use)
}

// useLoan waits until a loan is granted and calls use. It ends the loan in any case.
func (p *Poller) useLoan(ctx context.Context, j *job, use func(time.Duration) error) error {
	defer func() {
		// This fails only if the poller has stopped, and then it needs no link.
		_ = p.call(context.Background(), func() { p.scheduler.links.endLoan(j) })
	}()

	select {
	case timeout := <-j.loan.granted:
		return use(timeout)
	case <-p.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// newLoan returns a loan that is not queued yet. It is a user of the link until endLoan.
func (t *linkTable) newLoan(number int, class link.Class, want time.Duration) *job {
	t.states[number].users++
	j := &job{loan: &loan{want: want, granted: make(chan time.Duration, 1)}}
	j.Request = link.Request[*job]{Link: number, Class: class, Job: j}
	return j
}

func (t *linkTable) queueIdleLoan(now time.Time, number int, want time.Duration) *job {
	j := t.newLoan(number, link.Idle, want)
	j.Deadline = now // so that loans are served in the order in which they came
	t.enqueue(j)
	return j
}

// schedulesDelayedBy returns the schedules whose polls would have to wait for a loan.
func (s *scheduler) schedulesDelayedBy(j *job) []clock.Schedule {
	if j.loan.urgent {
		return nil
	}
	if s.links.concurrency.Limit() > 1 {
		return s.links.states[j.Link].schedules
	}

	// While only one link may be busy, a loan holds up them all.
	var schedules []clock.Schedule
	for _, g := range s.groups {
		schedules = append(schedules, g.Schedule)
	}
	return schedules
}

// grantLoan grants a loan if the idle time before the next slot of any of the schedules is long enough. Otherwise it
// postpones the loan until after the next polls, when the idle time is longest.
func (t *linkTable) grantLoan(now time.Time, j *job, schedules []clock.Schedule) {
	timeout := j.loan.want
	minTimeout := j.loan.want
	for _, schedule := range schedules {
		margin := min(schedule.Interval/loanMarginShare, maxLoanMargin)
		timeout = min(timeout, schedule.Next(now).Sub(now)-margin)
		minTimeout = min(minTimeout, schedule.Interval/2)
		if j.loan.postponed {
			minTimeout = min(minTimeout, schedule.Interval/minLoanShare)
		}
	}

	if j.Class == link.Idle && timeout < minTimeout {
		j.loan.postponed = true
		t.release(j)
		t.postpone(j)
		return
	}
	j.loan.holdsLink = true
	j.loan.granted <- timeout
}

// endLoan ends a loan, whether or not it was granted.
func (t *linkTable) endLoan(j *job) {
	j.loan.ended = true
	t.dequeue(j)
	if j.loan.holdsLink {
		t.release(j)
	}
	t.removeUser(j.Link)
}
