package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	// wholeFleet is the subject of an alert that is not about one particular member.
	wholeFleet = "fleet"
	// maxClocksNamed keeps an alert short when many clocks differ.
	maxClocksNamed = 3
)

// findAlerts returns what is wrong with the fleet, by the alerts' keys in etcd.
func (v *view) findAlerts() map[string]fleetAlert {
	found := map[string]fleetAlert{}
	add := func(name, subject, summary string) {
		found[name+"/"+subject] = fleetAlert{Name: name, Subject: subject, Summary: summary}
	}
	for _, name := range v.members() {
		if !v.isAlive(name) && !v.cards[name].Leaving {
			add(config.MemberLost, name, fmt.Sprintf("the member %s has crashed, or cannot reach etcd; the others take its links", name))
		}
	}
	for _, a := range v.pinAlerts() {
		add(a.Name, a.Subject, a.Summary)
	}
	if groups := v.groupsByInputs(); len(groups) > 1 {
		add(config.InputsDiffer, wholeFleet,
			fmt.Sprintf("the members' inputs differ: %s; give them the same, and reload", strings.Join(groups, " and ")))
	}
	return found
}

// groupsByInputs names, for each version of the inputs, the running members that have it.
func (v *view) groupsByInputs() []string {
	byInputs := map[string][]string{}
	for _, name := range v.members() {
		if v.isAlive(name) {
			inputs := v.cards[name].Inputs
			byInputs[inputs] = append(byInputs[inputs], name)
		}
	}
	var groups []string
	for _, members := range byInputs {
		groups = append(groups, "("+strings.Join(members, ", ")+")")
	}
	slices.Sort(groups)
	return groups
}

// alertSync keeps the alerts in etcd in line with the view, for one session.
type alertSync struct {
	session *session
	// firstSeen says when the cause of each alert was first seen.
	firstSeen map[string]time.Time
}

// sync raises an alert once its cause has lasted as long as a lease. That is long
// enough for a reload of all members, and for their return when etcd comes back.
func (a *alertSync) sync() error {
	s := a.session
	m := s.member
	found := m.view.findAlerts()
	maps.DeleteFunc(a.firstSeen, func(key string, _ time.Time) bool { return found[key].Name == "" })
	for key, wanted := range found {
		if a.firstSeen[key].IsZero() {
			a.firstSeen[key] = time.Now()
		}
		if m.view.raised[key].Name != "" || time.Since(a.firstSeen[key]) < leaseTTL {
			continue
		}
		wanted.Raiser = m.name()
		ifNotRaised := s.etcd.ifUnchanged(alertKeys+key, 0)
		if _, err := s.etcd.commit(s.ctx, ifNotRaised, s.etcd.putOp(alertKeys+key, wanted)); err != nil {
			return err
		}
	}

	var firing []fleetAlert
	for key, raised := range m.view.raised {
		if found[key].Name == "" && !s.justJoined() {
			ifUnchanged := s.etcd.ifUnchanged(alertKeys+key, raised.revision)
			if _, err := s.etcd.commit(s.ctx, ifUnchanged, s.etcd.deleteOp(alertKeys+key)); err != nil {
				return err
			}
			continue
		}
		if raised.Raiser == m.name() {
			firing = append(firing, raised)
		}
	}
	m.local.setAlerts(firing)
	return nil
}

// alertWithoutEtcd raises the alert that etcd cannot be used. So that it is sent once, only the first by name of the
// members that were last seen raises it. If only a later member is cut off, the rest report that member as lost.
func (m *member) alertWithoutEtcd(cause error) {
	known := m.view.staying()
	if len(known) == 0 {
		known = m.view.members()
	}
	if len(known) > 0 && known[0] != m.name() {
		return
	}
	var firing []fleetAlert
	for _, raised := range m.view.raised {
		if raised.Raiser == m.name() {
			firing = append(firing, raised)
		}
	}
	firing = append(firing, fleetAlert{
		Name:    config.EtcdFailing,
		Subject: wholeFleet,
		Summary: fmt.Sprintf("the member %s cannot use etcd, so no link changes hands: %v", m.name(), cause),
	})
	m.local.setAlerts(firing)
}

// setAlerts raises the given alerts, and resolves the fleet's other ones.
func (l *localLinks) setAlerts(firing []fleetAlert) {
	isFiring := map[alert.Key]bool{}
	for _, f := range firing {
		key := alert.Key{Name: f.Name, Subject: f.Subject}
		isFiring[key] = true
		l.alerts.Raise(alert.Alert{Key: key, Summary: f.Summary})
	}
	l.alerts.ResolveAll(func(key alert.Key) string {
		if isFiring[key] {
			return ""
		}
		return resolution(key)
	})
}

// resolution returns the summary with which one of the fleet's alerts is resolved, and "" for any other alert.
func resolution(key alert.Key) string {
	switch key.Name {
	case config.MemberLost:
		return "the member " + key.Subject + " is back, or has been forgotten"
	case config.PinnedMemberAbsent:
		return "the member " + key.Subject + " is running, or no device is pinned to it any more"
	case config.InputsDiffer:
		return "the members that run have the same inputs"
	case config.ClocksDiffer:
		return "the clocks of the members that run agree"
	case config.EtcdFailing:
		return "etcd answers again"
	}
	return ""
}
