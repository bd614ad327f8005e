package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
)

const (
	// maxProbes bounds the links of one round of probes, and so of one call.
	maxProbes = 500
	// loanTimeout is how long a round waits for its links to be free. Those that are not wait for a later round.
	loanTimeout = 5 * time.Second
	// maxProbeStart is how long the other member has to start a probe.
	maxProbeStart = time.Second
	// minQuiet is the least time for which a late answer is waited out on a silent link.
	minQuiet = time.Second
	// probeClockSlack is how far the other member's clock may differ. Clocks that are kept by NTP differ far less.
	probeClockSlack = 500 * time.Millisecond
)

// probe is one poll of a device by a member that does not hold its link.
type probe struct {
	link   string
	device *ownership.Device
	member string

	// there is the outcome at that member, and here that of the holder's own poll afterwards.
	there, here poll.Outcome
}

// fullTimeout is the time that a device needs at most on a new connection.
func fullTimeout(d *ownership.Device) time.Duration { return d.Timeout + d.Lead }

// loan is a link that the poller has lent for a probe. It polls nothing there until returned is closed.
type loan struct {
	*probe
	until    time.Time
	returned chan struct{}
}

// lender lends links for one round of probes. Those that are free at about the same time share a call.
type lender struct {
	local    *localLinks
	member   *member
	topology *topology
	// isUrgent is set for silent links, whose next poll may be delayed. Working links are lent only between two polls.
	isUrgent bool
}

// run makes the probes. It calls done with each whose link has been lent and is back, from several goroutines.
func (l lender) run(ctx context.Context, probes []probe, done func(probe)) {
	waiting, cancel := context.WithTimeout(ctx, loanTimeout)
	defer cancel()
	granted := make(chan loan)
	var borrowers, calls sync.WaitGroup
	defer calls.Wait()
	for _, p := range probes {
		borrowers.Go(func() {
			if l.borrow(waiting, &p, granted) {
				done(p)
			}
		})
	}
	calls.Go(func() {
		borrowers.Wait()
		close(granted)
	})

	for first := range granted {
		for key, batch := range l.gather(first, granted) {
			calls.Go(func() { l.lend(ctx, key, batch) })
		}
	}
}

// borrow takes a link from the poller, and reports whether it has been lent.
func (l lender) borrow(ctx context.Context, p *probe, granted chan<- loan) bool {
	// After a loan between two polls, this member needs the lead time to connect again.
	var reserve time.Duration
	if !l.isUrgent {
		reserve = p.device.Lead
	}
	lent := false
	// A probe gets half of a loan between two polls.
	want := 2*fullTimeout(p.device) + reserve
	// An error means that the link was not free in time, or is no longer polled here.
	_ = l.local.poller.Lend(ctx, p.device.ID, want, l.isUrgent, func(length time.Duration) error {
		lent = length > reserve && l.member.pulses.mayLend(p.link)
		if lent {
			returned := make(chan struct{})
			granted <- loan{probe: p, until: time.Now().Add(length - reserve), returned: returned}
			<-returned
		}
		return nil
	})
	return lent
}

// batchKey is what the loans of one call have in common, so that no link waits long for another.
type batchKey struct {
	member            string
	interval, timeout time.Duration
	exclusive         bool
}

// gather returns a loan with those that follow within batchDelay, in batches.
func (l lender) gather(first loan, granted <-chan loan) map[batchKey][]loan {
	batches := map[batchKey][]loan{}
	deadline := time.After(batchDelay)
	for next, ok := first, true; ok; {
		key := batchKey{member: next.member, interval: next.device.Source.Interval, timeout: fullTimeout(next.device)}
		key.exclusive = l.topology.links[next.link].exclusive
		batches[key] = append(batches[key], next)
		select {
		case next, ok = <-granted:
		case <-deadline:
			return batches
		}
	}
	return batches
}

// lend closes some links, has one member probe them, and returns them to the poller.
func (l lender) lend(ctx context.Context, key batchKey, batch []loan) {
	for _, lent := range batch {
		defer close(lent.returned)
	}
	// Closing a link makes its plugin forget the answers that it is owed, and a working bus has no time to wait them out.
	batch = slices.DeleteFunc(batch, func(lent loan) bool {
		return key.exclusive && !l.isUrgent && !l.member.reach.silences.isSettled(lent.link, l.topology.links[lent.link], time.Now())
	})
	if len(batch) == 0 {
		return
	}
	var devices []*ownership.Device
	for _, lent := range batch {
		devices = append(devices, l.topology.links[lent.link].settings...)
	}
	disconnect(devices)

	first := slices.MinFunc(batch, func(a, b loan) int { return a.until.Compare(b.until) })
	plan := planLoan(key, l.isUrgent, time.Until(first.until))
	if plan.timeout <= 0 || !pause(ctx, plan.quietBefore) {
		return
	}
	request := probeRequest{Inputs: l.topology.inputs, StartWithin: plan.startWithin, Timeout: plan.timeout}
	for _, lent := range batch {
		source := lent.device.Source
		if l.member.pulses.mayLend(lent.link) {
			request.Devices = append(request.Devices, probedDevice{Link: lent.link, Device: deviceHash(source.Input, source.Device)})
		}
	}

	began := time.Now()
	outcomes := l.call(ctx, key.member, request)
	for _, lent := range batch {
		lent.there = outcomes[lent.link]
	}
	// After a quicker call, no poll can have timed out.
	if time.Since(began) >= plan.timeout {
		time.Sleep(plan.quietAfter)
	}
}

// loanPlan divides the time of a loan. With no timeout, the loan is too short for a probe.
type loanPlan struct {
	startWithin, timeout time.Duration
	// An exclusive link is left alone after a poll that has timed out, whichever member made it. A late answer then
	// finds no connection, where it could otherwise pass for the answer to the other member's request.
	quietBefore, quietAfter time.Duration
}

// planLoan plans the probes of a batch. left is the time until the next poll, which only urgent ones may delay.
func planLoan(key batchKey, isUrgent bool, left time.Duration) loanPlan {
	if isUrgent {
		plan := loanPlan{startWithin: maxProbeStart, timeout: key.timeout}
		if key.exclusive {
			plan.quietBefore = max(key.timeout, minQuiet)
			plan.quietAfter = plan.quietBefore
		}
		return plan
	}

	// The other member starts in the first quarter of the time, and polls for half of it.
	quarter := left / 4
	plan := loanPlan{startWithin: min(maxProbeStart, quarter), timeout: min(key.timeout, 2*quarter)}
	if key.exclusive {
		if left < min(key.interval/3, key.timeout, minQuiet) {
			return loanPlan{}
		}
		plan.quietAfter = left - plan.startWithin - plan.timeout
	}
	return plan
}

// call returns only when the member cannot be using the links any longer, even if it does not answer.
func (l lender) call(ctx context.Context, member string, request probeRequest) map[string]poll.Outcome {
	request.StartBy = l.member.now().Add(request.StartWithin).UTC()
	// The member allows for a clock that is ahead of this one, and its own may be behind.
	longest := request.StartWithin + 2*probeClockSlack + request.Timeout + closeAllowance
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longest)
	defer cancel()
	outcomes, err := askOwner[map[string]poll.Outcome](ctx, l.member.peers, member, callProbe, request)
	l.member.log.Debug("lent links for a probe", "to", member, "links", len(request.Devices), "outcomes", outcomes, "error", err)
	if err != nil {
		<-ctx.Done()
	}
	return outcomes
}
