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
	// correctionFetchInterval is how often the other members are asked again, in case a correction did not reach this
	// agent.
	correctionFetchInterval = time.Minute
)

var (
	// Correct checks a correction against the records of all members, and records it.
	Correct = NewHandler(
		Spec{Name: "correct", Scope: Owner | Operator, Needs: NeedsStore},
		checkAndRecord((*view.Corrector).Check),
	)
	// UndoCorrection records that a correction no longer applies.
	UndoCorrection = NewHandler(
		Spec{Name: "correct/undo", Scope: Owner | Operator, Needs: NeedsStore},
		checkAndRecord((*view.Corrector).CheckUndo),
	)
)

func checkAndRecord[Request any](
	check func(*view.Corrector, context.Context, Request, time.Time) (correction.Receipt, error),
) Func[Request, correction.Receipt] {
	return func(ctx context.Context, s *Service, request Request, _ api.Progress) (correction.Receipt, error) {
		s.correcting.Lock()
		defer s.correcting.Unlock()
		corrector := &view.Corrector{Site: s.site, Pipeline: s.pipeline().Sources()}
		receipt, err := check(corrector, ctx, request, s.agent.Clock.Now())
		if err != nil {
			return correction.Receipt{}, err
		}
		return corrector.Record(ctx, receipt)
	}
}

// FollowCorrections keeps copies of the peers' corrections until ctx ends.
func (s *Service) FollowCorrections(ctx context.Context) {
	lastFetch := map[string]time.Time{}
	ticker := time.NewTicker(rosterCheckInterval)
	defer ticker.Stop()
	copiesTicker := time.NewTicker(correctionFetchInterval)
	defer copiesTicker.Stop()
	for {
		select {
		case <-ticker.C:
			s.fetchCorrections(ctx, lastFetch)
		case <-copiesTicker.C:
			// A question names a copy that cannot be read, so this is not logged as a warning.
			if err := s.site.Folder.KeepCopiedCorrections(); err != nil {
				s.agent.Log.Debug("cannot take over the corrections of a copy", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// fetchCorrections asks the peers that are due, and notes in lastFetch when each has answered.
func (s *Service) fetchCorrections(ctx context.Context, lastFetch map[string]time.Time) {
	roster := s.site.Peers.Roster()
	for _, member := range roster.Others() {
		// While etcd cannot be reached, the roster does not know who is alive, so every member is tried.
		if !member.Alive && roster.Trouble == "" {
			delete(lastFetch, member.Name)
			continue
		}
		if time.Since(lastFetch[member.Name]) < correctionFetchInterval {
			continue
		}
		if err := s.site.FetchCorrections(ctx, member.Name); err != nil {
			// This is not logged as a warning, since `status` names a member that does not answer, and the store
			// reports its own failures.
			s.agent.Log.Debug("cannot fetch a member's corrections", "member", member.Name, "error", err)
			continue
		}
		lastFetch[member.Name] = time.Now()
	}
}
