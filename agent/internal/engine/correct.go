package engine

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
func (s *service) Correct(ctx context.Context, q correction.Request, _ api.Tell) (correction.Receipt, error) {
	s.correcting.Lock()
	defer s.correcting.Unlock()
	corrector := s.corrector()
	receipt, err := corrector.Check(ctx, q, s.clock.Now())
	if err != nil {
		return correction.Receipt{}, err
	}
	return corrector.Record(ctx, receipt)
}

// UndoCorrection records that a correction no longer applies.
func (s *service) UndoCorrection(ctx context.Context, q correction.UndoRequest, _ api.Tell) (correction.Receipt, error) {
	s.correcting.Lock()
	defer s.correcting.Unlock()
	corrector := s.corrector()
	receipt, err := corrector.CheckUndo(ctx, q, s.clock.Now())
	if err != nil {
		return correction.Receipt{}, err
	}
	return corrector.Record(ctx, receipt)
}

func (s *service) corrector() view.Corrector {
	corrector := view.Corrector{Local: s.local(), Pipeline: s.current().sources()}
	if s.peers != nil {
		corrector.Peers = s.peers
	}
	return corrector
}

// followCorrections keeps copies of the other members' corrections until ctx ends.
func (h *share) followCorrections(ctx context.Context) {
	members := view.Fleet{Local: h.local(), Peers: h.peers}
	fetched := map[string]time.Time{}
	ticker := time.NewTicker(rosterCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		roster := h.peers.Roster()
		for _, peer := range roster.Others() {
			// Without etcd, the roster cannot say who runs.
			if !peer.Alive && roster.Trouble == "" {
				delete(fetched, peer.Name)
				continue
			}
			if time.Since(fetched[peer.Name]) < correctionFetchInterval {
				continue
			}
			// It is no warning, since `status` names a member that does not answer, and the store reports its own failures.
			if err := members.FetchCorrections(ctx, peer.Name); err != nil {
				h.log.Debug("cannot fetch a member's corrections", "member", peer.Name, "error", err)
				continue
			}
			fetched[peer.Name] = time.Now()
		}
	}
}
