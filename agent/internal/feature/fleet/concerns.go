package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// Concern is an alert about the fleet. Every member sees it, and the one that
// first writes it to etcd raises it and later resolves it, so it is sent once.
type Concern struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Summary string `json:"summary"`
	Raiser  string `json:"raiser"`

	revision int64
}

// wholeFleet is the subject of a concern that is about no one member.
const wholeFleet = "fleet"

// concerns returns what is wrong, by its key.
func (v *View) concerns() map[string]Concern {
	found := map[string]Concern{}
	note := func(name, subject, format string, args ...any) {
		found[name+"/"+subject] = Concern{Name: name, Subject: subject, Summary: fmt.Sprintf(format, args...)}
	}
	byInputs := map[string][]string{}
	var clocks []string
	for _, name := range slices.Sorted(maps.Keys(v.cards)) {
		card := v.cards[name]
		if !v.isAlive(name) {
			if !card.Leaving {
				note(config.MemberLost, name, "the member %s has crashed, or cannot reach etcd; the others take its links", name)
			}
			continue
		}
		byInputs[card.Inputs] = append(byInputs[card.Inputs], name)
		for _, other := range slices.Sorted(maps.Keys(card.Behind)) {
			if v.isAlive(other) {
				clocks = append(clocks, fmt.Sprintf("%s is at least %v behind %s", name, card.Behind[other], other))
			}
		}
	}
	if len(byInputs) > 1 {
		var groups []string
		for _, members := range byInputs {
			groups = append(groups, "("+strings.Join(members, ", ")+")")
		}
		slices.Sort(groups)
		note(config.InputsDiffer, wholeFleet, "the members' inputs differ: %s; give them the same, and reload", strings.Join(groups, " and "))
	}
	if len(clocks) > 0 {
		note(config.ClocksDiffer, wholeFleet, "the members' clocks disagree, so their slots do too: %s", strings.Join(clocks[:min(3, len(clocks))], "; "))
	}
	return found
}

// worry brings etcd's concerns in line with the view. One must last for a lease,
// which outwaits a reload of all members, and their return when etcd comes back.
func (s *session) worry() error {
	now := time.Now()
	found := s.view.concerns()
	maps.DeleteFunc(s.worried, func(key string, _ time.Time) bool { return found[key].Name == "" })
	for key, c := range found {
		if s.worried[key].IsZero() {
			s.worried[key] = now
		}
		c.Raiser = s.card.Name
		if s.view.raised[key].Name == "" && now.Sub(s.worried[key]) >= lease {
			if _, err := s.etcd.commit(s.ctx, s.etcd.unchanged(concernKeys+key, 0), s.etcd.putting(concernKeys+key, c)); err != nil {
				return err
			}
		}
	}
	var own []Concern
	for key, c := range s.view.raised {
		if found[key].Name == "" && now.Sub(s.began) >= lease {
			if _, err := s.etcd.commit(s.ctx, s.etcd.unchanged(concernKeys+key, c.revision), clientv3.OpDelete(s.etcd.prefix+concernKeys+key)); err != nil {
				return err
			}
		} else if c.Raiser == s.card.Name {
			own = append(own, c)
		}
	}
	s.Host.Alert(own)
	return nil
}

// worryAlone is for a member without etcd. Only the first of those that it last
// saw speaks: if another is the only one cut off, the rest report it as lost.
func (m *Member) worryAlone(trouble error) {
	known := m.view.staying()
	if len(known) == 0 {
		known = slices.Sorted(maps.Keys(m.view.cards))
	}
	var own []Concern
	for _, c := range m.view.raised {
		if c.Raiser == m.Fleet.Member {
			own = append(own, c)
		}
	}
	if len(known) == 0 || known[0] == m.Fleet.Member {
		m.Host.Alert(append(own, Concern{
			Name:    config.EtcdFailing,
			Subject: wholeFleet,
			Summary: fmt.Sprintf("the member %s cannot use etcd, so no link changes hands: %v", m.Fleet.Member, trouble),
		}))
	}
}
