package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	// wholeFleet is the subject of an alert that is not about one particular member.
	wholeFleet = "fleet"
	// maxClocksNamed keeps an alert short when many clocks differ.
	maxClocksNamed = 3
	// clockTolerance is how far two members' clocks may differ. Clocks that are kept by NTP differ far less.
	clockTolerance = 500 * time.Millisecond
	// settleTime is how long after etcd's return a dead member can still seem alive, since etcd extends all leases.
	settleTime = 2 * leaseTTL
)

// situation is all that one member knows at one time of what can be wrong with the fleet.
type situation struct {
	self string
	// trouble is why this member cannot use etcd, or "".
	trouble string
	// isSettled says that the member has had etcd, or lacked it, for settleTime.
	isSettled bool
	// cards and recorded are from etcd, and stay as they were while it cannot be used. alive is then empty.
	cards    map[string]card
	recorded []fleetAlert
	alive    map[string]bool
	// inView has the alerts whose causes etcd's keys show.
	inView []fleetAlert
	peers  map[string]hearing
	// capacity is nil while it is not known.
	capacity *capacity
}

// situation returns all but isSettled.
func (m *member) situation() situation {
	s := situation{self: m.name(), alive: map[string]bool{}, peers: m.pulses.heard(), capacity: m.capacity.Load()}
	m.mu.RLock()
	defer m.mu.RUnlock()
	s.trouble = m.trouble
	s.cards = maps.Clone(m.view.cards)
	s.recorded = slices.Collect(maps.Values(m.view.raised))
	if s.hasEtcd() {
		s.inView = m.view.findAlerts()
		for name := range m.view.alive {
			s.alive[name] = true
		}
	}
	return s
}

// hasPulse is false for a member that does not answer, and for one of an earlier version, which knows no pulse.
func (h hearing) hasPulse() bool { return h.answers && h.pulse.Run != "" }

func (h hearing) hasEtcd() bool { return h.hasPulse() && h.pulse.Trouble == "" }

func (s situation) hasEtcd() bool { return s.trouble == "" }

// reachesEtcd reports whether this member has etcd, or hears from one that has.
func (s situation) reachesEtcd() bool {
	for _, p := range s.peers {
		if p.hasEtcd() {
			return true
		}
	}
	return s.hasEtcd()
}

// membersAhead counts the members that may raise an alert before this one. One of an earlier version waits for nobody.
func (s situation) membersAhead() int {
	count := 0
	anyEarlier := false
	for name := range s.cards {
		p := s.peers[name]
		seesTheSame := s.alive[name] || !s.hasEtcd() && p.answers
		if seesTheSame && name < s.self {
			count++
		}
		anyEarlier = anyEarlier || s.alive[name] && p.answers && !p.hasPulse()
	}
	if anyEarlier {
		count++
	}
	return count
}

// findCauses returns what is wrong with the fleet, by the alerts' keys.
func (s situation) findCauses() map[string]fleetAlert {
	found := map[string]fleetAlert{}
	add := func(name, subject, summary string) {
		a := fleetAlert{Name: name, Subject: subject, Summary: summary}
		found[a.key()] = a
	}
	if differences := s.clockDifferences(); len(differences) > 0 {
		named := differences[:min(maxClocksNamed, len(differences))]
		add(config.ClocksDiffer, wholeFleet, "the members' clocks disagree, so their slots do too: "+strings.Join(named, "; "))
	}
	if !s.hasEtcd() && s.reachesEtcd() {
		// The members that have etcd know more, and tell of this one too.
		return found
	}

	for name := range s.cards {
		if alertName, summary := s.judgeMember(name); alertName != "" {
			add(alertName, name, summary)
		}
	}
	if !s.hasEtcd() {
		add(config.EtcdFailing, wholeFleet, fmt.Sprintf(
			"the member %s cannot use etcd and hears of none that can, so no link changes hands: %s", s.self, s.trouble))
		return found
	}
	for _, a := range s.inView {
		// A member that has only lost etcd still polls what is pinned to it.
		if a.Name != config.PinnedMemberAbsent || !s.peers[a.Subject].answers {
			found[a.key()] = a
		}
	}
	if s.capacity != nil && s.capacity.isFull {
		add(config.EtcdFull, wholeFleet, "no link changes hands, since "+errEtcdFull.Error())
	}
	if s.capacity != nil && s.capacity.exceeds(nearlyFullShare) {
		add(config.EtcdNearlyFull, wholeFleet, s.capacity.describe())
	}
	return found
}

// judgeMember returns the alert about another member, or "". It claims no more than this member can know.
func (s situation) judgeMember(name string) (alertName, summary string) {
	p := s.peers[name]
	switch {
	case name == s.self || s.alive[name]:
		return "", ""
	case p.answers && s.hasEtcd():
		return config.EtcdFailing, fmt.Sprintf("the member %s runs, but cannot use etcd: %s",
			name, cmp.Or(p.pulse.Trouble, "its lease has run out"))
	case p.answers || s.hasStopped(name):
		return "", ""
	case s.hasEtcd():
		return config.MemberLost, fmt.Sprintf("the member %s has crashed or is cut off; the others take its links", name)
	}
	return config.MemberLost, fmt.Sprintf("the member %s does not answer %s, which cannot use etcd either; "+
		"if it has crashed and etcd is down, nobody polls its links", name, s.self)
}

// hasStopped reports whether a member that has no lease and does not answer may have stopped as planned.
func (s situation) hasStopped(name string) bool {
	c := s.cards[name]
	p := s.peers[name]
	if s.hasEtcd() {
		return c.Leaving || p.pulse.Goodbye && !p.running
	}
	// After a start without etcd, the cards are the saved ones, which do not tell.
	isFromEtcd := c.revision != 0
	return !p.running && (c.Leaving || p.pulse.Goodbye || !isFromEtcd)
}

// isOver reports whether there is evidence for the end of an alert whose cause this member does not see.
func (s situation) isOver(a fleetAlert) bool {
	knowsEtcd := s.hasEtcd() && s.isSettled
	subject := s.peers[a.Subject]
	switch {
	case a.Name == config.MemberLost:
		return a.Subject == s.self || subject.answers || knowsEtcd
	case a.Name == config.EtcdFailing && a.Subject == wholeFleet:
		return s.reachesEtcd()
	case a.Name == config.EtcdFailing:
		return subject.hasEtcd() || knowsEtcd
	case a.Name == config.ClocksDiffer:
		return s.isSettled
	case a.Name == config.EtcdFull:
		return s.hasEtcd() && s.capacity != nil
	case a.Name == config.EtcdNearlyFull:
		return s.hasEtcd() && s.capacity != nil && s.capacity.size > 0 && !s.capacity.exceeds(roomyShare)
	}
	return knowsEtcd
}

// findAlerts returns the alerts whose causes the view alone shows.
func (v *view) findAlerts() []fleetAlert {
	found := v.pinAlerts()
	if groups := v.groupsByInputs(); len(groups) > 1 {
		summary := fmt.Sprintf("the members' inputs differ: %s; give them the same, and reload", strings.Join(groups, " and "))
		found = append(found, fleetAlert{Name: config.InputsDiffer, Subject: wholeFleet, Summary: summary})
	}
	return found
}

// groupsByInputs names, for each version of the inputs, the running members that have it.
func (v *view) groupsByInputs() []string {
	byInputs := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(v.alive)) {
		inputs := v.cards[name].Inputs
		byInputs[inputs] = append(byInputs[inputs], name)
	}
	var groups []string
	for _, members := range byInputs {
		groups = append(groups, "("+strings.Join(members, ", ")+")")
	}
	slices.Sort(groups)
	return groups
}

// clockDifferences has a phrase for each member whose clock is ahead of this one's.
func (s situation) clockDifferences() []string {
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(s.peers)) {
		if p := s.peers[name]; p.hasPulse() && p.ahead() > clockTolerance {
			ahead := p.ahead().Truncate(100 * time.Millisecond)
			differences = append(differences, fmt.Sprintf("%s is at least %v behind %s", s.self, ahead, name))
		}
	}
	return differences
}
