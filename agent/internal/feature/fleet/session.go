package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseTTL is how long a member may be silent before the others take its links.
	leaseTTL = 5 * time.Second
	// heartbeatInterval is how often a member renews its lease and writes its progress.
	heartbeatInterval = time.Second
	// cardInterval is how often a member writes its card, which shows its clock to the others.
	cardInterval = 10 * time.Second
	// clockTolerance is how far two members' clocks may differ. Clocks that are kept by NTP differ far less.
	clockTolerance = 500 * time.Millisecond
	// rebalanceDelay is how long a member waits for more changes before it acts on one.
	rebalanceDelay = 10 * time.Millisecond
	// leaveTimeout is how long a stopping member waits for the others to claim the links that it has released.
	leaveTimeout = 3 * time.Second
)

// session is a member's time on one connection and one lease. It keeps the member's
// view and card up to date, and says when to rebalance.
type session struct {
	member *member
	etcd   *etcd
	// ctx ends when the lease cannot be renewed.
	ctx   context.Context
	lease clientv3.LeaseID
	// confirmedAt is the last time at which the lease is known to have been alive.
	confirmedAt atomic.Pointer[time.Time]
	began       time.Time
	topology    *topology
	// revision is the highest etcd revision that the view includes.
	revision int64

	card          card
	cardWrittenAt time.Time
	// behind says, for other members, by how much this one's clock is behind theirs.
	behind map[string]time.Duration
}

// runSession joins the fleet and takes part until something fails. When stop ends, it
// hands the links over, and returns nil once it has left.
func runSession(stop context.Context, m *member) error {
	e, err := dial(m.fleet, m.site)
	if err != nil {
		return err
	}
	defer e.close()
	ctx, fail := context.WithCancelCause(context.Background())
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer fail(nil)

	s := &session{member: m, etcd: e, ctx: ctx, topology: m.local.topology(), behind: map[string]time.Duration{}}
	if err := s.join(); err != nil {
		return err
	}
	renewing.Go(func() { fail(s.renewLease()) })
	if err := s.loadView(); err != nil {
		return err
	}
	m.log.Info("joined the fleet", "member", m.name(), "running", len(m.view.alive))

	if err := s.loop(stop); err != nil {
		// If the lease was lost, that explains the error better.
		return cmp.Or(context.Cause(ctx), err)
	}
	return e.revokeLease(ctx, s.lease)
}

// join takes the member's name, unless another agent runs under it.
func (s *session) join() error {
	m := s.member
	askedAt := m.now()
	var other presence
	revision, err := s.etcd.read(s.ctx, aliveKeys+m.name(), &other)
	if err != nil {
		return err
	}
	errNameTaken := fmt.Errorf("another agent is running as %q; give each its own `member` in [fleet]", m.name())
	// After a crash, the lease of this data folder's last run can still be alive. But once this run has joined, another
	// run with the same folder id must be using a copy of the folder.
	isOwnLastRun := other.Folder == m.saved.Folder && !m.everJoined
	if revision != 0 && other.Run != m.runID && !isOwnLastRun {
		return errNameTaken
	}

	s.lease, err = s.etcd.grantLease(s.ctx)
	if err != nil {
		return err
	}
	s.confirmedAt.Store(&askedAt)
	s.renewCard(false)
	response, err := s.etcd.commit(s.ctx, s.etcd.ifUnchanged(aliveKeys+m.name(), revision),
		s.etcd.putOp(cardKeys+m.name(), s.card),
		s.etcd.putOp(aliveKeys+m.name(), presence{Folder: m.saved.Folder, Run: m.runID}, clientv3.WithLease(s.lease)))
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return errNameTaken
	}
	m.everJoined = true
	return nil
}

// renewLease returns when a renewal fails, or nil when the session ends.
func (s *session) renewLease() error {
	for {
		select {
		case <-time.After(heartbeatInterval):
		case <-s.ctx.Done():
			return nil
		}
		askedAt := s.member.now()
		if err := s.etcd.renewLease(s.ctx, s.lease); err != nil {
			return fmt.Errorf("renewing the lease: %w", err)
		}
		s.confirmedAt.Store(&askedAt)
	}
}

func (s *session) loadView() error {
	v, revision, err := s.etcd.loadView(s.ctx)
	if err != nil {
		return err
	}
	s.began = time.Now()
	s.revision = revision
	m := s.member
	m.mu.Lock()
	defer m.mu.Unlock()
	m.view = v
	m.trouble = ""
	return nil
}

// justJoined reports whether the session is so new that other members may still be reconnecting to etcd.
func (s *session) justJoined() bool { return time.Since(s.began) < leaseTTL }

// loop acts on every change until the member has left, or something fails.
func (s *session) loop(stop context.Context) error {
	changes := s.etcd.watch(s.ctx, s.revision)
	heartbeats := time.NewTicker(heartbeatInterval)
	defer heartbeats.Stop()
	stopping := stop.Done()
	noLongerJustJoined := time.After(leaseTTL)
	var rebalanceDue, leaveOverdue <-chan time.Time

	links := &rebalancer{session: s, member: s.member}
	alerts := &alertSync{session: s, firstSeen: map[string]time.Time{}}
	err := links.rebalance()
	for err == nil {
		mustRebalance := false
		select {
		case response, ok := <-changes:
			if !ok {
				return errors.New("the watch has ended")
			}
			mustRebalance, err = s.applyChanges(response)
		case <-rebalanceDue:
			rebalanceDue = nil
			err = links.rebalance()
			if s.card.Leaving && s.hasHandedOver() {
				return err
			}
			if s.card.Leaving && leaveOverdue == nil {
				leaveOverdue = time.After(leaveTimeout)
			}
		case <-heartbeats.C:
			if err := s.heartbeat(); err != nil {
				return err
			}
			err = alerts.sync()
		case <-noLongerJustJoined:
			mustRebalance = true
		case <-s.member.wakeUp:
			s.topology = s.member.local.topology()
			mustRebalance = true
			err = s.publishCard(s.card.Leaving)
		case <-stopping:
			stopping = nil
			mustRebalance = true
			err = s.publishCard(true)
		case <-leaveOverdue:
			return nil
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		if mustRebalance && rebalanceDue == nil {
			rebalanceDue = time.After(rebalanceDelay)
		}
	}
	return err
}

// hasHandedOver reports whether the member polls nothing, and its released links are all claimed or have no member left
// to claim them.
func (s *session) hasHandedOver() bool {
	m := s.member
	if len(m.local.polledLinks()) > 0 {
		return false
	}
	return len(m.fallbackLinks) == 0 || len(m.view.staying()) == 0
}

// applyChanges updates the view, and reports whether that can change what the member should do.
func (s *session) applyChanges(response clientv3.WatchResponse) (bool, error) {
	if err := response.Err(); err != nil {
		return false, err
	}
	m := s.member
	m.mu.Lock()
	defer m.mu.Unlock()

	matters := false
	for _, event := range response.Events {
		name, isCard := strings.CutPrefix(string(event.Kv.Key), s.etcd.prefix+cardKeys)
		before := m.view.cards[name]
		if err := s.etcd.apply(m.view, event.Kv, event.Type == clientv3.EventTypeDelete); err != nil {
			return false, err
		}
		s.revision = max(s.revision, event.Kv.ModRevision)
		if !isCard {
			matters = true
			continue
		}
		after := m.view.cards[name]
		matters = matters || differsBeyondClock(before, after)
		s.compareClocks(name, after.Time)
	}

	// The watch can be behind the member's own writes.
	m.view.cards[m.name()] = s.card
	if m.view.alive[m.name()].Run != m.runID {
		return false, errors.New("its lease has run out, or another agent has taken its name")
	}
	return matters, nil
}

func differsBeyondClock(a, b card) bool {
	return a.Inputs != b.Inputs || a.Leaving != b.Leaving || a.Unfit != b.Unfit || a.contact != b.contact
}

// compareClocks compares the time on another member's card with this member's clock. A card is written before it is
// read, so a time in the future proves that the clocks differ, however slow etcd is. Only the member whose clock is
// behind can detect the difference.
func (s *session) compareClocks(other string, written time.Time) {
	ahead := written.Sub(s.member.now())
	if ahead > clockTolerance && other != s.member.name() {
		s.behind[other] = ahead.Round(100 * time.Millisecond)
	} else {
		delete(s.behind, other)
	}
}

// renewCard makes the card that is about to be written.
func (s *session) renewCard(leaving bool) {
	m := s.member
	s.card = card{
		Name:    m.name(),
		contact: m.contact(),
		Inputs:  s.topology.inputs,
		Leaving: leaving,
		Unfit:   m.isUnfit(),
		Time:    m.now().UTC(),
		Behind:  maps.Clone(s.behind),
	}
	s.cardWrittenAt = time.Now()
}

func (s *session) publishCard(leaving bool) error {
	s.renewCard(leaving)
	m := s.member
	m.mu.Lock()
	m.view.cards[m.name()] = s.card
	m.mu.Unlock()
	return s.etcd.put(s.ctx, cardKeys+m.name(), s.card)
}

// isCardOutdated reports whether the card must be written again. A renewed certificate outdates it at once, since the
// other members refuse any certificate that is not on the card.
func (s *session) isCardOutdated() bool {
	if time.Since(s.cardWrittenAt) >= cardInterval || s.member.contact() != s.card.contact {
		return true
	}
	return !slices.Equal(slices.Sorted(maps.Keys(s.behind)), slices.Sorted(maps.Keys(s.card.Behind)))
}

// heartbeat publishes the progress that was measured at the previous heartbeat, so that the outputs have had time to
// take those records. If the member then dies for good, the progress covers no slot that only its disk has.
func (s *session) heartbeat() error {
	m := s.member
	s.confirmLinks()
	previous := m.progress
	if due := m.local.dueSlots(); due != nil {
		m.progress = progress{Revision: s.revision, Due: due}
		m.failedHeartbeats = 0
	} else {
		m.failedHeartbeats++
	}
	if m.isUnfit() != s.card.Unfit {
		m.wake()
	}
	if previous.Revision != 0 {
		if err := s.etcd.put(s.ctx, progressKeys+m.name(), previous); err != nil {
			return err
		}
	}

	maps.DeleteFunc(s.behind, func(name string, _ time.Duration) bool { return !m.view.isAlive(name) })
	if s.isCardOutdated() {
		return s.publishCard(s.card.Leaving)
	}
	return nil
}

// confirmLinks tells the local agent which links other members have claimed.
func (s *session) confirmLinks() {
	m := s.member
	isClaimedByOther := func(link string) bool {
		holder := m.view.claims[link].Holder
		return holder != "" && holder != m.name()
	}
	maps.DeleteFunc(m.fallbackLinks, func(link string, _ bool) bool { return isClaimedByOther(link) })
	m.local.confirm(isClaimedByOther, *s.confirmedAt.Load())
}
