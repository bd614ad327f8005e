package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
)

const (
	// A link whose interval is at most shortInterval is released just after a slot begins, which leaves the handover
	// the most time before the next slot.
	shortInterval = 2 * time.Second
	// storeTimeout is how long a release waits for a link's last readings to be stored.
	storeTimeout = 500 * time.Millisecond
	// batchDelay is how long an idle link waits for others, to be released with them.
	batchDelay = 20 * time.Millisecond
)

// release stops polling some links. It closes each as soon as its last poll has ended.
func (l *localLinks) release(ctx context.Context, links []string, closed func(from map[string]time.Time)) {
	l.changing.Lock()
	defer l.changing.Unlock()
	links = slices.DeleteFunc(slices.Clone(links), func(link string) bool { return !l.polled[link] })
	if len(links) == 0 {
		return
	}
	devices := l.devicesOn(links)
	waitForSlotStart(devices, l.clock.Now())
	for _, link := range links {
		l.setPolled(link, false)
		l.released[link] = true
	}

	var instant time.Time
	change := poll.Change{Before: func(at time.Time) { instant = at }}
	for _, d := range devices {
		change.Removed = append(change.Removed, d.ID)
	}
	changed, err := l.poller.Change(ctx, change)
	if err != nil {
		// The poller refuses a change only when the agent is stopping.
		return
	}

	idle := idleLinks{drained: make(chan string, len(devices)), busy: map[string]int{}}
	var draining sync.WaitGroup
	defer draining.Wait()
	for i, d := range devices {
		link := ownership.LinkOf(d.Device)
		idle.busy[link]++
		draining.Go(func() {
			// A drain, too, fails only when the agent is stopping.
			_ = changed.Drains[i](ctx, func(time.Duration) error { return nil })
			idle.drained <- link
		})
	}
	for len(idle.busy) > 0 {
		closed(l.closeLinks(idle.nextBatch(), instant))
	}
}

// waitForSlotStart waits for the next slot of the device with the shortest interval, if that is at most shortInterval.
// There must be a device.
func waitForSlotStart(devices []*ownership.Device, now time.Time) {
	quickest := slices.MinFunc(devices, func(a, b *ownership.Device) int {
		return cmp.Compare(a.Source.Interval, b.Source.Interval)
	})
	if quickest.Source.Interval <= shortInterval {
		time.Sleep(clock.Of(quickest.Source).Next(now).Sub(now))
	}
}

// idleLinks says which links have become idle, as their devices' last polls end.
type idleLinks struct {
	// drained gets the link of each device whose last poll has ended.
	drained chan string
	// busy counts, by link, the devices that have not come through drained yet.
	busy map[string]int
}

// nextBatch waits for a link to be idle, and returns it with those that follow within batchDelay.
func (i idleLinks) nextBatch() []string {
	var batch []string
	var deadline <-chan time.Time
	for len(i.busy) > 0 {
		select {
		case link := <-i.drained:
			i.busy[link]--
			if i.busy[link] > 0 {
				continue
			}
			delete(i.busy, link)
			batch = append(batch, link)
			if deadline == nil {
				deadline = time.After(batchDelay)
			}
		case <-deadline:
			return batch
		}
	}
	return batch
}

// closeLinks disconnects links whose last slots began by an instant. It waits
// briefly for their readings to be stored, and returns from when each has no record.
func (l *localLinks) closeLinks(links []string, instant time.Time) map[string]time.Time {
	l.poller.Flush()
	devices := l.devicesOn(links)
	disconnect(devices)

	timeout := time.After(storeTimeout)
	timedOut := false
	for {
		_, moreStored := l.store.Ends()
		due := l.firstUnstored(devices, func(d *ownership.Device) string { return ownership.LinkOf(d.Device) })
		from, allStored := releaseTimes(links, due, instant)
		if allStored || timedOut {
			return from
		}
		select {
		case <-moreStored:
		case <-timeout:
			timedOut = true
		}
	}
}

// releaseTimes returns from when each link has no record. That is just after the instant, unless the store is behind.
// The times are zero if due is nil, which means that the store cannot be written.
func releaseTimes(links []string, due map[string]time.Time, instant time.Time) (from map[string]time.Time, allStored bool) {
	afterInstant := instant.Add(time.Nanosecond).UTC()
	from = map[string]time.Time{}
	allStored = true
	for _, link := range links {
		switch {
		case due == nil:
			from[link] = time.Time{}
			allStored = false
		case due[link].After(instant):
			from[link] = afterInstant
		default:
			from[link] = cmp.Or(due[link], afterInstant)
			allStored = false
		}
	}
	return from, allStored
}

// disconnect closes the connections to some devices, so that the next member can open its own.
func disconnect(devices []*ownership.Device) {
	byInput := map[poll.Input][]int{}
	for _, d := range devices {
		byInput[d.Input] = append(byInput[d.Input], d.ID)
	}
	for input, ids := range byInput {
		input.Disconnect(ids...)
	}
}
