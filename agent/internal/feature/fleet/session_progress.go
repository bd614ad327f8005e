package fleet

import (
	"encoding/json"
	"time"
)

const (
	// progressInterval is how often a member writes its progress to etcd. The others have it from its pulse, so the
	// copy in etcd only bounds the outage that a member records which has heard none.
	progressInterval = time.Hour
	// progressBytes is what a member may write in that interval. Progress that is larger, because there are many
	// inputs, is written less often.
	progressBytes = 600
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
	if p.Revision == 0 || !s.progressWritten.isDue(now) {
		return nil
	}
	p.Written = now.UTC().Truncate(time.Second)
	if err := s.etcd.put(s.ctx, progressKeys+s.member.name(), p); err != nil {
		return err
	}
	s.progressWritten = p
	return nil
}
