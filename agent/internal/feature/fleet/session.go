package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// heartbeatInterval is how often a member renews its lease.
const heartbeatInterval = time.Second

var errNameTaken = errors.New("another agent is running")

// session is the time in which a member knows that its lease is alive. It keeps the member's view and card up to date,
// and says when to rebalance. A node of etcd that fails does not end it.
type session struct {
	member *member
	etcd   *etcd
	// ctx ends when the lease may have run out.
	ctx   context.Context
	lease *lease
	// confirmedAt is the last time at which the lease is known to have been alive. It lasts at least leaseTTL from then.
	confirmedAt atomic.Pointer[time.Time]
	began       time.Time
	topology    *topology
	// revision is the highest etcd revision that the view includes.
	revision int64

	// card is what the member has to say, and published is what etcd has.
	card      card
	published card
	// progressWritten describes the member's progress in etcd.
	progressWritten progress
	// leaseSeenAt says when each member was last seen to have a lease.
	leaseSeenAt map[string]time.Time
}

// runSession joins the fleet and takes part until the lease may have run out. When stop ends, it
// hands the links over, and returns nil once it has left.
func runSession(stop context.Context, m *member) error {
	e := newEtcd(m.fleet, m.site)
	defer e.close()
	ctx, fail := context.WithCancelCause(context.Background())
	var background sync.WaitGroup
	defer background.Wait()
	defer fail(nil)

	s := &session{member: m, etcd: e, ctx: ctx, topology: m.local.topology(), leaseSeenAt: map[string]time.Time{}}
	if err := s.join(); err != nil {
		return err
	}
	m.pulses.followLease(&s.confirmedAt)
	background.Go(func() { fail(s.keepLease()) })
	background.Go(func() { m.watchCapacity(ctx, e) })

	if err := s.takePart(stop); err != nil {
		// If the lease was lost, that explains the error better.
		return cmp.Or(context.Cause(ctx), err)
	}
	// Renewals must not end the session while it leaves.
	return s.lease.revoke(context.WithoutCancel(ctx))
}

// join takes the member's name, unless another agent runs under it.
func (s *session) join() error {
	m := s.member
	var other presence
	entry, err := s.etcd.readEntry(s.ctx, aliveKeys+m.name(), &other)
	if err != nil {
		return err
	}
	// After a crash, the lease of this data folder's last run can still be alive. But once this run has joined, another
	// run with the same folder id must be using a copy of the folder.
	isOwnLastRun := other.Folder == m.saved.Folder && !m.everJoined
	if entry.ModRevision != 0 && other.Run != m.runID && !isOwnLastRun {
		return fmt.Errorf("%w as %q; give each its own `member` in [fleet]", errNameTaken, m.name())
	}
	if _, err := s.etcd.read(s.ctx, progressKeys+m.name(), &s.progressWritten); err != nil {
		return err
	}
	if err := s.readCard(); err != nil {
		return err
	}

	if other.Run == m.runID {
		err = s.resumeLease(clientv3.LeaseID(entry.Lease))
	} else {
		err = s.takeNewLease(entry.ModRevision)
	}
	if err == nil {
		m.everJoined = true
	}
	return err
}

// resumeLease goes on with the lease of the last session, as after an outage of etcd, which extends all leases. That
// writes nothing, and the other members notice nothing.
func (s *session) resumeLease(id clientv3.LeaseID) error {
	// A member that may not write must not stay, since it could never take its share. A full etcd refuses all alike.
	if err := s.etcd.checkWritable(s.ctx); err != nil && !errors.Is(err, errEtcdFull) {
		return err
	}
	s.lease = &lease{nodes: s.etcd.nodes, id: id}
	s.card = s.describeMember(s.member.view)
	return s.renewLease(s.ctx)
}

// takeNewLease replaces the member's presence, which must still be at a revision.
func (s *session) takeNewLease(revision int64) error {
	m := s.member
	members, err := s.etcd.loadMembers(s.ctx)
	if err != nil {
		return err
	}
	if s.published.Name == "" || s.published.Leaving {
		s.card.Dropouts = dropouts{}
	} else {
		// No other member can take what is pinned to this one.
		isNeeded := slices.Contains(s.topology.pinnedTo(), m.name()) || !members.hasStandIn(m.name(), s.topology.inputs, m.now())
		if err := s.card.Dropouts.mayJoin(m.now()); err != nil && !isNeeded {
			return err
		}
		s.countDropout()
	}
	s.card.Joined = m.now().UTC()
	s.card = s.describeMember(members)

	askedAt := m.now()
	s.lease, err = grantLease(s.ctx, s.etcd.nodes)
	if err != nil {
		return err
	}
	response, err := s.etcd.commit(s.ctx, s.etcd.ifUnchanged(aliveKeys+m.name(), revision),
		s.etcd.putOp(cardKeys+m.name(), s.card),
		s.etcd.putOp(aliveKeys+m.name(), presence{Folder: m.saved.Folder, Run: m.runID}, clientv3.WithLease(s.lease.id)))
	if err != nil {
		return err
	}
	if !response.Succeeded {
		return fmt.Errorf("the name %q was taken or given up just as this member joined", m.name())
	}
	s.confirmedAt.Store(&askedAt)
	s.notePublished(s.card, response.Header.Revision)
	return nil
}

func (s *session) renewLease(ctx context.Context) error {
	sentAt, err := s.lease.renew(ctx, s.member.now)
	if err != nil {
		return err
	}
	s.confirmedAt.Store(&sentAt)
	return nil
}

// keepLease renews the lease until it may have run out, and then says why. It returns nil when the session ends.
func (s *session) keepLease() error {
	defer s.lease.dropStream()
	for {
		select {
		case <-time.After(min(heartbeatInterval, heartbeatInterval-s.unconfirmedFor())):
		case <-s.ctx.Done():
			return nil
		}
		if err := s.renewInTime(); err != nil {
			return fmt.Errorf("renewing the lease: %w", err)
		}
	}
}

func (s *session) unconfirmedFor() time.Duration { return s.member.now().Sub(*s.confirmedAt.Load()) }

// renewInTime tries to renew the lease for as long as it is sure to last.
func (s *session) renewInTime() error {
	ctx, cancel := context.WithTimeout(s.ctx, min(leaseTTL, leaseTTL-s.unconfirmedFor()))
	defer cancel()
	failure := fmt.Errorf("no answer in %v", leaseTTL)
	for ctx.Err() == nil {
		err := s.renewLease(ctx)
		if err == nil || errors.Is(err, errLeaseExpired) {
			return err
		}
		if ctx.Err() == nil {
			failure = err
		}
		select {
		case <-time.After(reconnectDelay):
		case <-ctx.Done():
		}
	}
	return failure
}

// justJoined reports whether the session is so new that other members may still be reconnecting to etcd.
func (s *session) justJoined() bool { return time.Since(s.began) < leaseTTL }

// heartbeat does what is due every second.
func (s *session) heartbeat() error {
	m := s.member
	s.confirmLinks()
	if !m.pulses.hasEtcd() {
		// The lease has been confirmed again after a pause, and only a rebalance opens the links that were shut.
		m.wake()
	}
	return s.writeProgress(m.pulses.progressOf(m.name()))
}

// confirmLinks tells the local agent which links other members have claimed.
func (s *session) confirmLinks() {
	m := s.member
	isClaimedByOther := func(link string) bool {
		holder := m.view.claims[link].Holder
		return holder != "" && holder != m.name()
	}
	m.moving.Lock()
	defer m.moving.Unlock()
	maps.DeleteFunc(m.fallbackLinks, func(link string, _ bool) bool { return isClaimedByOther(link) })
	m.local.confirm(isClaimedByOther, *s.confirmedAt.Load())
}
