package fleet

import (
	"bytes"
	"encoding/json"
)

// equal reports whether two cards are the same in etcd.
func (c card) equal(other card) bool {
	// A card holds only names, numbers and times, which always marshal.
	text, _ := json.Marshal(c)
	otherText, _ := json.Marshal(other)
	return bytes.Equal(text, otherText)
}

// readCard learns what the member last published, in this run or an earlier one.
func (s *session) readCard() error {
	revision, err := s.etcd.read(s.ctx, cardKeys+s.member.name(), &s.published)
	s.published.revision = revision
	s.card.Dropouts = s.published.Dropouts
	s.card.Joined = s.published.Joined
	return err
}

// describeMember returns the card that the member should have now, among the members of a view.
func (s *session) describeMember(v *view) card {
	m := s.member
	standsBack := s.card.Dropouts.mustStandBack(m.now()) && v.hasStandIn(m.name(), s.topology.inputs, m.now())
	return card{
		Name:     m.name(),
		contact:  m.contact(),
		Inputs:   s.topology.inputs,
		Leaving:  s.card.Leaving,
		Probes:   true,
		CutOff:   !m.reach.unreachable.isEmpty(),
		PinnedTo: s.topology.pinnedTo(),
		Unfit:    m.isUnfit() || standsBack,
		Dropouts: s.card.Dropouts,
		Joined:   s.card.Joined,
	}
}

// publishCard writes the card only if etcd has another, since etcd keeps every value that it is given. It reports
// whether the card has changed, even with an error.
func (s *session) publishCard() (bool, error) {
	m := s.member
	if m.isUnfit() && !s.card.Unfit {
		s.countDropout()
	}
	next := s.describeMember(m.view)
	m.mu.Lock()
	changed := !next.equal(m.view.cards[m.name()])
	s.card = next
	m.view.cards[m.name()] = next
	m.mu.Unlock()
	if next.equal(s.published) {
		return changed, nil
	}

	response, err := s.etcd.commit(s.ctx, nil, s.etcd.putOp(cardKeys+m.name(), next))
	if err != nil {
		return changed, err
	}
	s.notePublished(next, response.Header.Revision)
	return changed, nil
}

func (s *session) notePublished(c card, revision int64) {
	s.published = c
	s.published.revision = revision
}

func (s *session) countDropout() {
	m := s.member
	s.card.Dropouts = s.card.Dropouts.add(m.now().UTC())
	if pause := s.card.Dropouts.pause(); pause > 0 {
		m.log.Warn("this member keeps dropping out, so it leaves its share to the others for a while; once that is mended, restart it",
			"times", s.card.Dropouts.Count, "pause", pause)
	}
}
