package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// fencedLinks is the part of the local agent that the pulses act on.
type fencedLinks struct{ *localLinks }

// disconnect closes the connections of links that stay in the poller, each after its poll in flight.
func (l fencedLinks) disconnect(ctx context.Context, links []string) {
	l.changing.Lock()
	defer l.changing.Unlock()
	var closing sync.WaitGroup
	defer closing.Wait()
	for _, link := range links {
		devices := l.devices[link]
		if !l.polled[link] || len(devices) == 0 {
			continue
		}
		closing.Go(func() {
			// The poller refuses only when the agent is stopping, which closes the connections too.
			_ = l.poller.BorrowFor(ctx, devices[0].ID, func(time.Duration) error {
				disconnect(devices)
				return nil
			})
		})
	}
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
