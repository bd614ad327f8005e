package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	// rebalanceDelay is how long a member waits for more changes before it acts on one.
	rebalanceDelay = 10 * time.Millisecond
	// leaveTimeout is how long a stopping member waits for the others to claim the links that it has released.
	leaveTimeout = 3 * time.Second
)

// sessionLoop acts on every change in etcd and in the agent. What fails is tried again at the next heartbeat.
type sessionLoop struct {
	*session
	watcher *viewWatcher
	links   *rebalancer

	// mustRebalance stays set until a rebalance has succeeded.
	mustRebalance bool
	rebalanceDue  <-chan time.Time
	leaveOverdue  <-chan time.Time
	// failingSince is the time of the first failure since a heartbeat had none.
	failingSince time.Time
}

// takePart returns nil once the member has handed its links over.
func (s *session) takePart(stop context.Context) error {
	m := s.member
	watcher := &viewWatcher{session: s}
	defer watcher.stop()
	if err := watcher.load(); err != nil {
		return err
	}
	s.began = time.Now()
	m.setTrouble("")
	m.log.Info("joined the fleet", "member", m.name(), "running", len(m.view.alive))

	l := &sessionLoop{
		session:       s,
		watcher:       watcher,
		links:         &rebalancer{session: s, member: m},
		mustRebalance: true,
	}
	return l.run(stop)
}

func (l *sessionLoop) run(stop context.Context) error {
	heartbeats := time.NewTicker(heartbeatInterval)
	defer heartbeats.Stop()
	stopping := stop.Done()
	noLongerJustJoined := time.After(leaseTTL)

	err := l.catchUp()
	for !l.isFatal(err) {
		err = nil
		select {
		case response, isOpen := <-l.watcher.changes:
			var matters bool
			matters, err = l.watcher.receive(response, isOpen)
			if matters {
				l.rebalanceSoon()
			}
		case <-l.rebalanceDue:
			l.rebalanceDue = nil
			err = l.catchUp()
			if err == nil && l.card.Leaving && l.hasHandedOver() {
				return nil
			}
		case <-heartbeats.C:
			err = l.onHeartbeat()
		case <-noLongerJustJoined:
			l.rebalanceSoon()
		case <-l.member.wakeUp:
			l.topology = l.member.local.topology()
			l.rebalanceSoon()
		case <-stopping:
			stopping = nil
			l.card.Leaving = true
			l.rebalanceSoon()
		case <-l.leaveOverdue:
			return nil
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
	return err
}

func (l *sessionLoop) rebalanceSoon() {
	l.mustRebalance = true
	if l.rebalanceDue == nil {
		l.rebalanceDue = time.After(rebalanceDelay)
	}
}

func (l *sessionLoop) onHeartbeat() error {
	err := cmp.Or(l.heartbeat(), l.catchUp(), l.member.recorder.sync(l.session))
	if err == nil {
		l.failingSince = time.Time{}
		l.noteLeases()
	}
	return err
}

// catchUp does what is outstanding: the watch, the card and the moves.
func (l *sessionLoop) catchUp() error {
	resumed, err := l.watcher.resume()
	if err != nil {
		return err
	}
	changed, cardErr := l.publishCard()
	l.mustRebalance = l.mustRebalance || resumed || changed
	if !l.mustRebalance {
		return cardErr
	}

	err = l.links.rebalance()
	l.mustRebalance = err != nil
	if l.card.Leaving && l.leaveOverdue == nil {
		l.leaveOverdue = time.After(leaveTimeout)
	}
	return cmp.Or(cardErr, err)
}

// isFatal reports whether an error ends the session. A member that cannot write must in the end give up its lease, or
// nobody would take its share. But a full etcd refuses all members alike, and would not grant the lease again.
func (l *sessionLoop) isFatal(err error) bool {
	switch {
	case err == nil:
		return false
	case errors.Is(err, errNotPresent) || l.ctx.Err() != nil:
		return true
	case errors.Is(err, errEtcdFull):
		return l.card.Leaving
	case l.failingSince.IsZero():
		l.failingSince = time.Now()
		l.member.log.Warn("a request to etcd has failed, and will be tried again", "error", err)
	}
	return time.Since(l.failingSince) >= leaseTTL
}

// hasHandedOver reports whether the member polls nothing, and its released links are all claimed or have no member left
// to claim them.
func (l *sessionLoop) hasHandedOver() bool {
	m := l.member
	m.moving.Lock()
	defer m.moving.Unlock()
	if len(m.local.polledLinks()) > 0 {
		return false
	}
	return len(m.fallbackLinks) == 0 || len(m.view.staying()) == 0
}
