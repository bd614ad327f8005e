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
	// lease is how long a member may be silent before the others take its links.
	lease = 5 * time.Second
	// beat is how often a member renews its lease and writes its progress.
	beat = time.Second
	// cardEvery is how often it shows its clock to the others.
	cardEvery = 10 * time.Second
	// clockTolerance is far more than clocks that are kept by NTP differ.
	clockTolerance = 500 * time.Millisecond
	// gatherNews is how long it listens for more changes before it acts on one.
	gatherNews = 10 * time.Millisecond
	// leavePatience is how long a stop waits for the others to claim what it has released.
	leavePatience = 3 * time.Second
)

// session is a member's time on one connection and one lease.
type session struct {
	*Member
	etcd  *etcd
	ctx   context.Context // ends when the lease cannot be renewed
	lease clientv3.LeaseID
	// confirmed is the last time at which the lease is known to have been alive.
	confirmed atomic.Pointer[time.Time]

	began, carded time.Time
	card          Card
	behind        map[string]time.Duration
	worried       map[string]time.Time // since when it has seen each concern
	chart         *Chart
	revision      int64 // the highest that the view has
	reconciled    bool
}

// attend returns nil once it has left the fleet, which it begins when stop ends.
func (m *Member) attend(stop context.Context) error {
	e, err := dial(m.Fleet, m.Site)
	if err != nil {
		return err
	}
	defer e.Close()
	ctx, fail := context.WithCancelCause(context.Background())
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer fail(nil)
	s := &session{
		Member:  m,
		etcd:    e,
		ctx:     ctx,
		behind:  map[string]time.Duration{},
		worried: map[string]time.Time{},
		chart:   m.Host.Chart(),
	}
	if err := s.join(); err != nil {
		return err
	}
	renewing.Go(func() { fail(s.renew()) })
	view, revision, err := e.load(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.view = view
	m.trouble = ""
	m.mu.Unlock()
	s.began = time.Now()
	s.revision = revision
	m.Log.Info("joined the fleet", "member", m.Fleet.Member, "running", len(view.alive))
	if err = s.follow(stop); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	_, err = within(ctx, e, func(ctx context.Context) (any, error) { return e.Revoke(ctx, s.lease) })
	return err
}

// join takes the member's name, unless another agent runs under it. After a crash the lease
// of its last run can still be there. One that takes the name later has a copy of its folder.
func (s *session) join() error {
	name, asked := s.Fleet.Member, s.Now()
	var other presence
	revision, err := s.etcd.read(s.ctx, aliveKeys+name, &other)
	if err != nil {
		return err
	}
	taken := fmt.Errorf("another agent is running as %q; give each its own `member` in [fleet]", name)
	if revision != 0 && other.Run != s.run && (other.Folder != s.memory.Folder || s.joined) {
		return taken
	}
	granted, err := within(s.ctx, s.etcd, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) {
		return s.etcd.Grant(ctx, int64(lease/time.Second))
	})
	if err != nil {
		return err
	}
	s.lease, s.card, s.carded = granted.ID, s.newCard(false), time.Now()
	s.confirmed.Store(&asked)
	answer, err := s.etcd.commit(s.ctx, s.etcd.unchanged(aliveKeys+name, revision),
		s.etcd.putting(cardKeys+name, s.card), s.etcd.putting(aliveKeys+name, presence{s.memory.Folder, s.run}, clientv3.WithLease(s.lease)))
	if err == nil && !answer.Succeeded {
		return taken
	}
	s.joined = s.joined || err == nil
	return err
}

func (s *session) renew() error {
	for {
		select {
		case <-time.After(beat):
		case <-s.ctx.Done():
			return nil
		}
		asked := s.Now()
		if _, err := within(s.ctx, s.etcd, func(ctx context.Context) (any, error) { return s.etcd.KeepAliveOnce(ctx, s.lease) }); err != nil {
			return fmt.Errorf("renewing the lease: %w", err)
		}
		s.confirmed.Store(&asked)
	}
}

// follow acts on every change until the member has left.
func (s *session) follow(stop context.Context) (err error) {
	changes := s.etcd.Watch(clientv3.WithRequireLeader(s.ctx), s.etcd.prefix+watchedKeys, clientv3.WithPrefix(), clientv3.WithRev(s.revision+1))
	beats := time.NewTicker(beat)
	defer beats.Stop()
	stopping := stop.Done()
	trusting := time.After(lease)
	var due, overdue <-chan time.Time
	for err = s.steer(); err == nil; {
		stale := false
		select {
		case news, open := <-changes:
			err = news.Err()
			if !open {
				return errors.New("the watch has ended")
			} else if err == nil {
				stale, err = s.learn(news.Events)
			}
		case <-due:
			due = nil
			err = s.steer()
			if s.card.Leaving && s.left() {
				return err
			} else if s.card.Leaving {
				overdue = cmp.Or(overdue, time.After(leavePatience))
			}
		case <-beats.C:
			err = s.beat()
			if err == nil {
				err = s.worry()
			}
		case <-trusting:
			stale = true
		case <-s.wake:
			s.chart = s.Host.Chart()
			stale = true
			err = s.show(s.card.Leaving)
		case <-stopping:
			stopping = nil
			stale = true
			err = s.show(true)
		case <-overdue:
			return nil
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		if stale {
			due = cmp.Or(due, time.After(gatherNews))
		}
	}
	return err
}

// left reports whether the member polls nothing, and nobody is still to take what it has released.
func (s *session) left() bool {
	return len(s.Host.Polled()) == 0 && (len(s.adrift) == 0 || len(s.view.staying()) == 0)
}

// learn reports whether the news can change what the member should do.
func (s *session) learn(events []*clientv3.Event) (matters bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range events {
		name, isCard := strings.CutPrefix(string(event.Kv.Key), s.etcd.prefix+cardKeys)
		before := s.view.cards[name]
		if err := s.etcd.apply(s.view, event.Kv, event.Type == clientv3.EventTypeDelete); err != nil {
			return false, err
		}
		s.revision = max(s.revision, event.Kv.ModRevision)
		card := s.view.cards[name]
		matters = matters || !isCard || card.Inputs != before.Inputs || card.Leaving != before.Leaving || card.Unfit != before.Unfit || card.Contact != before.Contact
		// A card is written before it is read, so one from the future proves that the
		// clocks differ, however slow etcd is. The member that is behind sees it.
		if ahead := card.Time.Sub(s.Now()); isCard && ahead > clockTolerance && name != s.card.Name {
			s.behind[name] = ahead.Round(100 * time.Millisecond)
		} else if isCard {
			delete(s.behind, name)
		}
	}
	s.view.cards[s.card.Name] = s.card // the watch can be behind its own writes
	if s.view.alive[s.card.Name].Run != s.run {
		return false, errors.New("its lease has run out, or another agent has taken its name")
	}
	return matters, nil
}

func (s *session) newCard(leaving bool) Card {
	return Card{
		Name:    s.Fleet.Member,
		Contact: s.Contact(),
		Inputs:  s.chart.Inputs,
		Leaving: leaving,
		Unfit:   s.unfit(),
		Time:    s.Now().UTC(),
		Behind:  maps.Clone(s.behind),
	}
}

func (s *session) unfit() bool { return s.unstored >= int(lease/beat) }

// show writes the member's card.
func (s *session) show(leaving bool) error {
	s.card = s.newCard(leaving)
	s.carded = time.Now()
	s.mu.Lock()
	s.view.cards[s.card.Name] = s.card
	s.mu.Unlock()
	return s.etcd.put(s.ctx, cardKeys+s.card.Name, s.card)
}

// beat writes the progress of the beat before, which the outputs have had time
// to take. If the member then dies for good, no slot is known only to its disk.
func (s *session) beat() error {
	s.settle()
	last := s.sample
	if due := s.Host.Due(); due != nil {
		s.sample = progress{s.revision, due}
		s.unstored = 0
	} else {
		s.unstored++
	}
	if s.unfit() != s.card.Unfit {
		s.Wake()
	}
	if last.Revision != 0 {
		if err := s.etcd.put(s.ctx, progressKeys+s.card.Name, last); err != nil {
			return err
		}
	}
	maps.DeleteFunc(s.behind, func(name string, _ time.Duration) bool { return !s.view.isAlive(name) })
	// A renewed certificate is published at once, since the others refuse any that is not on the card.
	due := time.Since(s.carded) >= cardEvery || s.Contact() != s.card.Contact
	if due || !slices.Equal(slices.Sorted(maps.Keys(s.behind)), slices.Sorted(maps.Keys(s.card.Behind))) {
		return s.show(s.card.Leaving)
	}
	return nil
}
