package service

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

const (
	// rosterCheckInterval is how soon a member that has joined or come back is asked for its corrections.
	rosterCheckInterval = 2 * time.Second
	// correctionFetchInterval is how often every other one is, in case a correction was not handed out.
	correctionFetchInterval = time.Minute
)

// Correct checks a correction against all that the fleet has, and records it.
func (s *Service) Correct(ctx context.Context, q correction.Request, _ api.Tell) (correction.Receipt, error) {
	s.correcting.Lock()
	defer s.correcting.Unlock()
	corrector := s.corrector()
	receipt, err := corrector.Check(ctx, q, s.agent.Clock.Now())
	if err != nil {
		return correction.Receipt{}, err
	}
	return corrector.Record(ctx, receipt)
}

// UndoCorrection records that a correction no longer applies.
func (s *Service) UndoCorrection(ctx context.Context, q correction.UndoRequest, _ api.Tell) (correction.Receipt, error) {
	s.correcting.Lock()
	defer s.correcting.Unlock()
	corrector := s.corrector()
	receipt, err := corrector.CheckUndo(ctx, q, s.agent.Clock.Now())
	if err != nil {
		return correction.Receipt{}, err
	}
	return corrector.Record(ctx, receipt)
}

func (s *Service) corrector() view.Corrector {
	corrector := view.Corrector{Local: s.Local(), Pipeline: s.agent.Pipeline().Sources()}
	if peers := s.agent.Devices.Links.Peers(); peers.Roster().Self != "" {
		corrector.Peers = peers
	}
	return corrector
}

// FollowCorrections keeps copies of the other members' corrections until ctx ends.
func (s *Service) FollowCorrections(ctx context.Context) {
	peers := s.agent.Devices.Links.Peers()
	members := view.Fleet{Local: s.Local(), Peers: peers}
	fetched := map[string]time.Time{}
	ticker := time.NewTicker(rosterCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		roster := peers.Roster()
		for _, other := range roster.Others() {
			// Without etcd, the roster cannot say who runs.
			if !other.Alive && roster.Trouble == "" {
				delete(fetched, other.Name)
				continue
			}
			if time.Since(fetched[other.Name]) < correctionFetchInterval {
				continue
			}
			// It is no warning, since `status` names a member that does not answer, and the store reports its own failures.
			if err := members.FetchCorrections(ctx, other.Name); err != nil {
				s.agent.Log.Debug("cannot fetch a member's corrections", "member", other.Name, "error", err)
				continue
			}
			fetched[other.Name] = time.Now()
		}
	}
}
