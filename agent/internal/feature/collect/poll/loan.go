package poll

import (
	"cmp"
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
)

// loan is a link's idle time, lent for work other than a poll.
type loan struct {
	want    time.Duration
	granted chan time.Duration
	// waited is set once it has let a gap go by for being short.
	waited, lent, over bool
}

// newLoan uses the link until giveBack.
func (r *roll) newLoan(index int, class link.Class, want time.Duration) *job {
	r.links[index].users++
	j := &job{loan: &loan{want: want, granted: make(chan time.Duration, 1)}}
	j.Request = link.Request[*job]{Link: index, Class: class, Job: j}
	return j
}

// Borrow calls use when the link is idle, with the time for which it may hold
// it: want, or less so as to end before the link's next slot.
func (p *Poller) Borrow(ctx context.Context, name string, want time.Duration, use func(timeout time.Duration) error) error {
	j, err := p.apply(ctx, func() *job {
		if index, polled := p.roll.linkNames[name]; polled {
			return p.roll.newLoan(index, link.Idle, want)
		}
		return nil
	})
	if err != nil {
		return err
	} else if j == nil {
		return use(want)
	}
	return p.await(ctx, j, use)
}

// BorrowFor is Borrow for the link of a device.
func (p *Poller) BorrowFor(ctx context.Context, device int, use func(timeout time.Duration) error) error {
	j, err := p.apply(ctx, func() *job {
		if d := p.roll.active(device); d != nil {
			return p.roll.newLoan(d.link, link.Idle, d.Timeout)
		}
		return nil
	})
	if j == nil {
		return cmp.Or(err, host.ErrDeviceRemoved)
	}
	return p.await(ctx, j, use)
}

// apply queues the loan that draw makes on the poller's goroutine, if it makes one.
func (p *Poller) apply(ctx context.Context, draw func() *job) (*job, error) {
	drawn := make(chan *job, 1)
	if err := p.call(ctx, func() {
		j := draw()
		if j != nil {
			j.Deadline = p.Clock.Now()
			j.queued = true
			p.roll.queue.Add(&j.Request)
		}
		drawn <- j
	}); err != nil {
		return nil, err
	}
	return <-drawn, nil
}

func (p *Poller) await(ctx context.Context, j *job, use func(time.Duration) error) error {
	defer p.call(context.Background(), func() { p.roll.giveBack(j) }) //nolint:errcheck // a poller that has stopped needs no link
	select {
	case timeout := <-j.loan.granted:
		return use(timeout)
	case <-p.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lend grants a loan if the gap is long enough. Otherwise it waits for the gap
// that follows the next polls, which is the longest there is.
func (r *roll) lend(now time.Time, j *job) {
	schedules := r.links[j.Link].schedules
	if r.concurrency.Limit() == 1 { // the one place is every link's
		schedules = nil
		for _, g := range r.groups {
			schedules = append(schedules, g.Schedule)
		}
	}
	timeout := j.loan.want
	least := j.loan.want
	for _, s := range schedules {
		timeout = min(timeout, s.Next(now).Sub(now)-min(s.Interval/10, 100*time.Millisecond))
		least = min(least, s.Interval/2)
		if j.loan.waited {
			least = min(least, s.Interval/10)
		}
	}
	j.loan.lent = timeout >= least || j.Class != link.Idle
	if j.loan.lent {
		j.loan.granted <- timeout
		return
	}
	r.queue.Done(&j.Request)
	j.loan.waited, r.parked = true, append(r.parked, j)
}

func (r *roll) giveBack(j *job) {
	j.loan.over = true
	switch {
	case j.queued:
		r.queue.Remove(&j.Request)
	case j.loan.lent:
		r.queue.Done(&j.Request)
	}
	r.releaseLink(j.Link)
}
