package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// disconnectTimeout is how long one attempt to close paused links waits for them to be idle.
const disconnectTimeout = time.Second

// fencedLinks is the part of the local agent that the pulses act on.
type fencedLinks struct{ *localLinks }

// disconnect closes the connections of links that stay in the poller, each after its poll in flight. It returns those
// that were not idle in time: a link that has been opened again may never be, and no other link can change meanwhile.
func (l fencedLinks) disconnect(ctx context.Context, links []string) (busy []string) {
	l.changing.Lock()
	defer l.changing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, disconnectTimeout)
	defer cancel()
	var mu sync.Mutex
	var closing sync.WaitGroup
	for _, link := range links {
		devices := l.devices[link]
		if !l.polled[link] || len(devices) == 0 {
			continue
		}
		closing.Go(func() {
			err := l.poller.Lend(ctx, devices[0].ID, closeAllowance, true, func(time.Duration) error {
				disconnect(devices)
				return nil
			})
			// Any other error means that the agent is stopping, which closes the connections too.
			if errors.Is(err, context.DeadlineExceeded) {
				mu.Lock()
				defer mu.Unlock()
				busy = append(busy, link)
			}
		})
	}
	closing.Wait()
	return busy
}

// disown stops answering for released links that other members say they poll.
func (l fencedLinks) disown(links []string) {
	l.changing.Lock()
	defer l.changing.Unlock()
	isGone := map[string]bool{}
	for _, link := range links {
		if !l.released[link] {
			continue
		}
		isGone[link] = true
		delete(l.released, link)
		for _, d := range l.devices[link] {
			l.pending.drop(d.Source)
		}
	}
	if len(isGone) == 0 {
		return
	}
	l.pending.dropDowntime(func(link string) bool { return isGone[link] })
	releaseAlerts(l.localLinks, func(link string) bool { return isGone[link] })
	l.enroll()
}

// setPaused raises the alert that links are paused, or resolves it if the summary is empty.
func (l fencedLinks) setPaused(summary string) {
	paused := alert.Key{Name: config.LinksPaused, Subject: l.memberName}
	if summary != "" {
		l.alerts.Raise(alert.Alert{Key: paused, Summary: summary})
		return
	}
	l.alerts.ResolveAll(func(key alert.Key) string {
		if key != paused {
			return ""
		}
		return "the member " + l.memberName + " polls its links again, or has left them to others"
	})
}
