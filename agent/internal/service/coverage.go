package service

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// PeerCoverage says which slots of some devices have a record in this agent's store, or in a copy that it keeps.
var PeerCoverage = NewHandler(peerCall(coverage.Call, NeedsAgent), limitPeerReads(coverageForPeer))

func coverageForPeer(_ context.Context, s *Service, request coverage.Request, _ api.Progress) (coverage.Answer, error) {
	dataDir := s.site.Folder.Settings().DataDir
	return coverage.Read(s.agent.Store, dataDir, s.daemon.Owner.Lapses(), request, s.agent.Clock.Now()), nil
}
