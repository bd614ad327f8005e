package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// steer makes the member's moves. Taking comes first, since those links are not being polled.
func (s *session) steer() error {
	name := s.card.Name
	s.settle()
	m := s.view.moves(standing{name, s.chart, s.Host.Polled(), time.Since(s.began) < lease})
	if !s.reconciled { // what it resumed without etcd has its downtime still to be recorded
		m.resume = append(m.resume, s.kept()...)
	}
	if err := s.take(m.resume, m.claim); err != nil {
		return err
	}
	if !s.reconciled {
		s.reconciled = true
		maps.DeleteFunc(s.adrift, func(link string, _ bool) bool { return s.view.claims[link].Holder != name })
	}
	if len(m.drop) > 0 {
		s.Host.Release(m.drop, func(map[string]time.Time) {})
		s.Log.Warn("closed links that other members have taken", "links", len(m.drop))
	}
	if err := cmp.Or(s.give(m.give), s.tidy(m)); err != nil {
		return err
	}
	if len(m.resume) > 0 { // some may be more than its share
		s.Wake()
	}
	if !s.card.Leaving { // a start without etcd resumes what it held before it began to stop
		s.remember()
	}
	return nil
}

// kept lists the links that it polls by its own claim.
func (s *session) kept() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.Host.Polled())), func(link string) bool {
		c := s.view.claims[link]
		return c.Holder != s.card.Name || c.Released || s.chart.Links[link] == nil
	})
}

func (s *session) settle() {
	ceded := func(link string) bool { return cmp.Or(s.view.claims[link].Holder, s.card.Name) != s.card.Name }
	maps.DeleteFunc(s.adrift, func(link string, _ bool) bool { return ceded(link) })
	s.Host.Settle(ceded, *s.confirmed.Load())
}

// take resumes the links that are its own, and claims the others.
func (s *session) take(own, free []string) error {
	handovers, err := s.handovers(slices.Concat(own, free))
	if err != nil {
		return err
	}
	var claims []rewrite
	for _, link := range free {
		claims = append(claims, s.claimOf(link, cmp.Or(handovers[link].From, s.Now().UTC())))
		s.adrift[link] = true
	}
	made, err := s.rewrite(claims)
	var taken []Handover
	for _, link := range slices.Concat(own, made) {
		taken = append(taken, handovers[link])
		delete(s.adrift, link)
	}
	if len(taken) > 0 {
		s.Host.Take(taken)
		s.Log.Info("took links", "links", len(taken), "holds", len(s.Host.Polled()))
	}
	return err
}

// handovers says what the devices of some links have missed.
func (s *session) handovers(links []string) (_ map[string]Handover, err error) {
	if len(links) == 0 {
		return nil, nil
	}
	progresses := map[string]progress{}
	absence := func(c claim, link string) Absence {
		p, known := progresses[c.Holder]
		if c.Holder != "" && !c.Released && !known && err == nil {
			_, err = s.etcd.read(s.ctx, progressKeys+c.Holder, &p)
			progresses[c.Holder] = p
		}
		return Absence{c.unanswered(s.chart.Links[link].Inputs, p), s.reason(c)}
	}
	all := map[string]Handover{}
	former := s.view.formerClaims(s.chart)
	for _, link := range links {
		c, claimed := s.view.claims[link]
		h := Handover{
			Link:      link,
			Unclaimed: !claimed,
			Devices:   c.Devices,
			Absence:   absence(c, link),
			Moved:     map[uint32]Absence{},
		}
		for _, device := range s.chart.Links[link].Devices {
			switch old, moved := former[device]; {
			case !moved || slices.Contains(c.Devices, device):
			case !s.view.stands(old):
				h.Moved[device] = absence(old, link)
			case old.Holder != s.card.Name: // of its own links, its store knows best
				h.Moved[device] = Absence{}
			}
		}
		all[link] = h
	}
	return all, err
}

func (s *session) reason(c claim) string {
	switch {
	case c.Released:
		return fmt.Sprintf("the member %s had given the link up, and no other had taken it yet", c.Holder)
	case c.Holder == s.card.Name:
		return fmt.Sprintf("the member %s was not running", c.Holder)
	}
	return fmt.Sprintf("the member %s was lost, and no other had taken the link yet", c.Holder)
}

// claimOf returns this member's claim, in the stead of the one that the view has.
func (s *session) claimOf(link string, from time.Time) rewrite {
	c := claim{Holder: s.card.Name, From: from, Devices: s.view.claims[link].Devices, revision: s.view.claims[link].revision}
	if l := s.chart.Links[link]; l != nil {
		c.Devices = l.Devices
	}
	return rewrite{link, c}
}

// give releases each link as soon as it is closed, so that a slow one delays no other.
func (s *session) give(links []string) (err error) {
	if len(links) == 0 {
		return nil
	}
	s.Host.Release(links, func(from map[string]time.Time) {
		var releases []rewrite
		for link, t := range from {
			if t.IsZero() {
				t = s.view.claims[link].unanswered(s.chart.Links[link].Inputs, s.sample)
			}
			r := s.claimOf(link, t)
			r.Released = true
			s.adrift[link] = true
			releases = append(releases, r)
		}
		if err == nil {
			_, err = s.rewrite(releases)
		}
	})
	if err == nil {
		s.Log.Info("handed links over", "links", len(links), "holds", len(s.Host.Polled()))
	}
	return err
}

// tidy brings the claims in line with the pipeline.
func (s *session) tidy(m moves) error {
	var changes []rewrite
	for _, link := range m.amend {
		changes = append(changes, s.claimOf(link, s.view.claims[link].unanswered(s.chart.Links[link].Inputs, s.sample)))
	}
	for _, link := range m.disown {
		r := s.claimOf(link, s.chart.Since.UTC())
		r.Released = true
		changes = append(changes, r)
	}
	for _, link := range m.erase {
		changes = append(changes, rewrite{link, claim{revision: s.view.claims[link].revision}})
	}
	_, err := s.rewrite(changes)
	return err
}

// rewrite returns the links that it has changed. For the others, news is on its way.
func (s *session) rewrite(changes []rewrite) (links []string, err error) {
	made, err := s.etcd.rewrite(s.ctx, changes)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range made {
		s.view.claims[c.link] = c.claim
		if c.Holder == "" {
			delete(s.view.claims, c.link)
		}
		links = append(links, c.link)
		s.revision = max(s.revision, c.revision)
	}
	return links, err
}
