package fleet

import (
	"encoding/json"
	"slices"
	"time"
)

const (
	// progressInterval is how often a member writes its progress to etcd. The others have it from its pulse, so the
	// copy in etcd only bounds the outage that a member records which has heard none.
	progressInterval = time.Hour
	// progressBytes is what a member may write in that interval. Progress that is larger, because there are many
	// inputs, is written less often.
	progressBytes = 600
	// unheardAfter is how long a member goes without a pulse before it says so in its progress.
	unheardAfter = 3 * pulseInterval
	// heardBurst is how often in a row it says that it is heard again. After that it waits for progressInterval.
	heardBurst = 20
)

// isDue reports whether this progress from etcd is to be replaced. It goes by the time in etcd, so that a member
// writes neither more nor less for being restarted often.
func (p progress) isDue(now time.Time) bool {
	// Progress holds only names, numbers and times, which always marshal.
	text, _ := json.Marshal(p)
	interval := max(progressInterval, progressInterval/progressBytes*time.Duration(len(text)))
	return now.Sub(p.Written).Abs() >= interval
}

func (s *session) writeProgress(p progress) error {
	now := s.member.now()
	if p.Revision == 0 {
		return nil
	}
	p.Heard = s.member.isHeard()
	hasChanged := p.Heard != s.progressWritten.Heard && (!p.Heard || s.member.heardLimiter.Allow())
	if !hasChanged && !s.progressWritten.isDue(now) {
		return nil
	}
	p.Written = now.UTC().Truncate(time.Second)
	if err := s.etcd.put(s.ctx, progressKeys+s.member.name(), p); err != nil {
		return err
	}
	s.progressWritten = p
	return nil
}

// isHeard reports whether the member is in touch with any other.
func (m *member) isHeard() bool {
	for _, h := range m.pulses.heard() {
		if h.hasPulse() && m.now().Sub(h.at) < unheardAfter {
			return true
		}
	}
	return false
}

// noteLeases notes which members have a lease now. The view must be up to date.
func (s *session) noteLeases() {
	if time.Since(s.began) < settleTime || s.unconfirmedFor() > 2*heartbeatInterval {
		return
	}
	for name := range s.member.view.alive {
		s.leaseSeenAt[name] = s.member.now()
	}
}

// skipUnheardTime moves the start of a link's outage past the time in which its holder kept its lease while no member
// heard it. It has polled those slots, so they are in its store or else lost. p is its progress in etcd.
func (s *session) skipUnheardTime(c claim, link *linkContents, p progress, from time.Time) time.Time {
	// A slot can be polled as late as its end.
	margin := takeOverTime
	for _, d := range link.settings {
		margin = max(margin, takeOverTime+d.Source.Interval)
	}
	// The progress must be from the holder's last lease, and show that it owed no older slots of this link.
	isCurrent := p.Written.After(s.member.view.cards[c.Holder].Joined) && p.Revision >= c.revision &&
		from.After(p.Written.Add(-margin))
	polledUntil := s.leaseSeenAt[c.Holder].Add(-margin)
	// Without tenures, nothing would show that the slots are missing.
	hasTenures := len(c.Since) > 0 && !slices.Contains(c.Since, 0)
	if c.Released || c.Holder == s.member.name() || p.Heard || !isCurrent || !hasTenures || polledUntil.Before(from) {
		return from
	}
	return polledUntil.UTC()
}
