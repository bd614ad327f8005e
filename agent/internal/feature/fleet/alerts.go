package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// alertDelay is how long a cause must last. That is long enough for a reload of all members, and for their return
	// when etcd comes back. Each member waits as long again for every member whose turn is before its own.
	alertDelay = leaseTTL
	// announceEndFor is how long a member's pulse says that an alert is over.
	announceEndFor = time.Minute
)

// alertSink is where a member's alerts about the fleet go.
type alertSink interface {
	// firing returns the alerts that the last run has left firing.
	firing() []fleetAlert
	// set raises the given alerts, and resolves the fleet's other ones.
	set(firing []fleetAlert)
	// resolveForeign resolves an alert that another member has raised.
	resolveForeign(a fleetAlert)
}

// alerter decides which of the fleet's alerts one member sends. Every member looks for their causes, and the first
// by name raises them. It tells the others by its pulse and through etcd, so either is enough for an alert to be sent
// once, and for another member to see it through when its raiser is gone.
type alerter struct {
	self string
	sink alertSink
	// waitingSince says since when each alert has needed a member.
	waitingSince map[string]time.Time
	// announced has what the other members last said that they have firing. It outlasts them.
	announced map[string]fleetAlert

	// mu lets the pulse and the session read the rest. All maps are by the alerts' keys.
	mu     sync.Mutex
	firing map[string]fleetAlert
	// ended has the last alert of each key that any member has resolved.
	ended map[string]endedAlert
}

type endedAlert struct {
	fleetAlert
	// at is zero if another member has resolved it.
	at time.Time
}

func newAlerter(self string, sink alertSink) *alerter {
	a := &alerter{
		self:         self,
		sink:         sink,
		waitingSince: map[string]time.Time{},
		announced:    map[string]fleetAlert{},
		firing:       map[string]fleetAlert{},
		ended:        map[string]endedAlert{},
	}
	for _, left := range sink.firing() {
		left.Raiser = self
		a.firing[left.key()] = left
	}
	return a
}

// watchAlerts looks for alerts until ctx ends. It does not depend on a session, which may wait for etcd for long.
func (m *member) watchAlerts(ctx context.Context) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	changedAt := time.Now()
	hadEtcd := false
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s := m.situation()
		if s.hasEtcd() != hadEtcd {
			hadEtcd = s.hasEtcd()
			changedAt = time.Now()
		}
		s.isSettled = time.Since(changedAt) >= settleTime
		m.alerter.update(s, m.now())
	}
}

// update raises and resolves what is this member's to.
func (a *alerter) update(s situation, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	causes := s.findCauses()
	for key, own := range a.firing {
		if _, found := causes[key]; !found && s.isOver(own) {
			delete(a.firing, key)
			a.ended[key] = endedAlert{fleetAlert: own, at: now}
		}
	}

	a.listen(s)
	unattended := a.findUnattended(s, causes)
	maps.DeleteFunc(a.waitingSince, func(key string, _ time.Time) bool { return unattended[key].Name == "" })
	delay := alertDelay * time.Duration(1+s.membersAhead())
	for key, next := range unattended {
		if a.waitingSince[key].IsZero() {
			a.waitingSince[key] = now
		}
		if now.Sub(a.waitingSince[key]).Abs() < delay {
			continue
		}
		next.Raiser = a.self
		if next.Since.IsZero() {
			next.Since = now.UTC()
		}
		delete(a.announced, key)
		delete(a.waitingSince, key)
		if _, found := causes[key]; found {
			a.firing[key] = next
			continue
		}
		a.sink.resolveForeign(next)
		a.ended[key] = endedAlert{fleetAlert: next, at: now}
	}
	a.sink.set(slices.Collect(maps.Values(a.firing)))
}

// listen takes in what the members that answer say of their alerts.
func (a *alerter) listen(s situation) {
	maps.DeleteFunc(a.announced, func(_ string, told fleetAlert) bool { return s.peers[told.Raiser].hasPulse() })
	for name, p := range s.peers {
		if !p.hasPulse() {
			continue
		}
		for _, told := range p.pulse.Alerts {
			told.Raiser = name
			switch {
			case !told.isKnown():
			case !told.Over:
				a.announced[told.key()] = told
			case !a.hasEnded(told):
				a.ended[told.key()] = endedAlert{fleetAlert: told}
			}
		}
	}
}

// hasEnded reports whether this alert, or a later one with its key, has been resolved. The caller holds the lock.
func (a *alerter) hasEnded(raised fleetAlert) bool {
	last, ok := a.ended[raised.key()]
	return ok && !last.Since.Before(raised.Since)
}

// findUnattended returns the alerts that no running member takes care of: those that have a cause and have not been
// raised, and those whose raiser is gone. One of the latter keeps its Since, and so the id of its episode.
func (a *alerter) findUnattended(s situation, causes map[string]fleetAlert) map[string]fleetAlert {
	unattended := maps.Clone(causes)
	attended := slices.Collect(maps.Keys(a.firing))
	for _, raised := range slices.Concat(s.recorded, slices.Collect(maps.Values(a.announced))) {
		key := raised.key()
		cause, found := causes[key]
		switch {
		case a.isAttended(s, raised):
			attended = append(attended, key)
		case a.hasEnded(raised) || !raised.isKnown():
		case found:
			cause.Since = raised.Since
			unattended[key] = cause
		case s.isOver(raised):
			unattended[key] = raised
		}
	}
	for _, key := range attended {
		delete(unattended, key)
	}
	return unattended
}

// isAttended reports whether another member that runs has an alert firing. A pulse is more recent than etcd's record.
func (a *alerter) isAttended(s situation, raised fleetAlert) bool {
	if s.peers[raised.Raiser].hasPulse() {
		return a.announced[raised.key()].Raiser == raised.Raiser
	}
	if raised.Raiser == a.self {
		return false
	}
	// A member that only this one cannot hear, or one of an earlier version, shows through etcd what it has firing.
	isRecorded := slices.ContainsFunc(s.recorded, func(r fleetAlert) bool {
		return r.key() == raised.key() && r.Raiser == raised.Raiser
	})
	return isRecorded && (s.alive[raised.Raiser] || s.peers[raised.Raiser].answers)
}

// announcements returns what the member's pulse says of its alerts.
func (a *alerter) announcements(now time.Time) []fleetAlert {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := slices.Collect(maps.Values(a.firing))
	for _, last := range a.ended {
		if now.Sub(last.at).Abs() < announceEndFor {
			last.Over = true
			all = append(all, last.fleetAlert)
		}
	}
	for i := range all {
		// Whoever takes an alert over words it anew.
		all[i].Summary = ""
	}
	return all
}
