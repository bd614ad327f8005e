package service

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/remote"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The handlers by which a peer gets this agent's part of an answer. None of them asks a further peer.
var (
	PeerStores      = NewHandler(peerCall(peer.CallStores, NeedsFolder), onFolder(noRequest(view.Folder.Holdings)))
	PeerStatus      = NewHandler(peerCall(view.CallStatus, NeedsFolder), onFolder(noRequest(view.Folder.Status)))
	PeerAlerts      = NewHandler(peerCall(view.CallAlerts, NeedsFolder), onFolder(view.Folder.Alerts))
	PeerTracks      = NewHandler(peerCall(view.CallTracks, NeedsFolder), limitPeerReads(onFolder(view.Folder.Tracks)))
	PeerExcerpts    = NewHandler(peerCall(view.CallExcerpts, NeedsFolder), limitPeerReads(onFolder(view.Folder.Excerpts)))
	PeerDevice      = NewHandler(peerCall(view.CallDevice, NeedsFolder), limitPeerReads(onFolder(view.Folder.DevicePart)))
	PeerCorrections = NewHandler(
		peerCall(view.CallCorrections, NeedsFolder),
		onFolder(noRequest(view.Folder.Corrections)),
	)
	PeerKeepCorrection = NewHandler(peerCall(view.CallKeepCorrection, NeedsStore), onFolder(view.Folder.KeepCorrection))

	// These three serve `query` and `events`.
	PeerNames       = NewHandler(peerCall(view.CallNames, NeedsFolder), limitPeerReads(onFolder(view.Folder.StoredNames)))
	PeerReadingPage = NewHandler(
		peerCall(view.CallReadingPage, NeedsFolder),
		limitPeerReads(onFolder(view.Folder.ReadingPage)),
	)
	PeerEventPage = NewHandler(peerCall(view.CallEventPage, NeedsFolder), limitPeerReads(onFolder(view.Folder.EventPage)))

	// PeerLog reads a page of the log of a device on this agent's link.
	PeerLog = NewHandler(peerCall(remote.CallLog, NeedsAgent), readLogForPeer)
	// PeerRuns says which slots a store has records for, and PeerWindows gives the readings of some of them.
	PeerRuns    = NewHandler(peerCall(remote.CallRuns, NeedsFolder), runsForPeer)
	PeerWindows = NewHandler(peerCall(remote.CallReadings, NeedsFolder), limitPeerReads(readingsForPeer))
	// PeerOwner passes a call on to the part of this agent that shares the links.
	PeerOwner = NewHandler(peerCall(ownership.CallOwner, NeedsAgent), answerOwner)
)

// peerCall returns the spec of a handler that only peers may call. name is the name that they call it by.
func peerCall(name string, needs Needs) Spec {
	return Spec{Name: peerPrefix + name, Scope: Member, Needs: needs}
}

// limitPeerReads makes a handler wait while [maxPeerReads] others are running.
func limitPeerReads[Request, Result any](run Func[Request, Result]) Func[Request, Result] {
	return func(ctx context.Context, s *Service, request Request, progress api.Progress) (Result, error) {
		if err := s.peerReads.Acquire(ctx, 1); err != nil {
			var none Result
			return none, err
		}
		defer s.peerReads.Release(1)
		return run(ctx, s, request, progress)
	}
}

// PeerEndpoint returns the endpoint that takes a [peer.Call], and passes it to a handler for members. It returns nil
// for an agent that is in no fleet, since no peer can call such an agent.
func (t Table) PeerEndpoint(s *Service) api.Endpoint {
	// The site and the name never change, and a roster takes time to make.
	roster := s.site.Peers.Roster()
	if roster.IsEmpty() {
		return nil
	}

	return func(ctx context.Context, decode func(any) error, progress api.Progress) (any, error) {
		var call peer.Call
		if err := decode(&call); err != nil {
			return nil, err
		}
		if err := checkAddressee(call, roster); err != nil {
			return nil, err
		}
		endpoint, err := t.endpointFor(s, call)
		if err != nil {
			return nil, err
		}

		decodeQuestion := func(request any) error {
			if err := json.Unmarshal(call.Question, request); err != nil {
				return api.WrongCallf("reading the question: %v", err)
			}
			return nil
		}
		return endpoint(ctx, decodeQuestion, progress)
	}
}

// endpointFor returns the handler of a peer's call, bound to the store that the call is about.
func (t Table) endpointFor(s *Service, call peer.Call) (api.Endpoint, error) {
	index := slices.IndexFunc(t, func(entry Entry) bool {
		spec := entry.Describe()
		return spec.Scope.Includes(Member) && strings.TrimPrefix(spec.Name, peerPrefix) == call.Name
	})
	if index < 0 {
		return nil, api.WrongCallf("%s %q; run the same version on all members", peer.UnknownCall, call.Name)
	}
	handler := t[index]
	if call.Store == "" {
		return handler.Endpoint(s), nil
	}

	if handler.Describe().Needs != NeedsFolder {
		return nil, api.WrongCallf("a copy of a store cannot answer the call %q", call.Name)
	}
	folder, err := s.site.Folder.Copy(call.Store)
	if err != nil {
		return nil, err
	}
	return handler.Endpoint(&Service{site: view.Site{Folder: folder, Peers: peer.Alone{}}, peerReads: s.peerReads}), nil
}

// checkAddressee refuses a call that is not for this agent.
func checkAddressee(call peer.Call, roster peer.Roster) error {
	if call.Site != roster.Site || call.Member != roster.Self {
		return api.WrongCallf("its address leads to %s; if it has been renamed or replaced, run `rollcall fleet forget %s`, "+
			"or else set its `listen` in [agent] to one that the other machines reach", roster.Self, call.Member)
	}
	return nil
}

func answerOwner(ctx context.Context, s *Service, call ownership.Call, _ api.Progress) (any, error) {
	if s.daemon == nil {
		return nil, api.ErrNotRunning
	}
	return s.daemon.Owner.Answer(ctx, call)
}

func readLogForPeer(
	ctx context.Context, s *Service, request remote.LogRequest, _ api.Progress,
) (remote.LogAnswer, error) {
	device := s.pipeline().Device(request.Input, request.Device)
	if device == nil || !slices.Equal(device.Source.Points, request.Points) || len(device.Described.Logged) == 0 {
		return remote.LogAnswer{}, api.WrongCall("its pipeline has the device in another way, or not at all")
	}
	step, err := request.Step()
	if err != nil {
		return remote.LogAnswer{}, api.WrongCall(err.Error())
	}

	// The peer cannot see that the device is down, and would waste its backfill attempts on it.
	down, err := isDown(s, device.Source)
	if err != nil || down {
		return remote.LogAnswer{Down: down}, err
	}
	return remote.NewLogAnswer(s.devices.ReadLog(ctx, device, step))
}

// isDown reports whether a device has left its last poll unanswered.
func isDown(s *Service, source *sdk.Source) (bool, error) {
	down := false
	err := s.agent.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		state, err := l.State(ledger.KeyOf(source), s.agent.Clock.Now())
		down = state != nil && state.Last != nil && backfill.IsUnanswered(*state.Last)
		return err
	})
	return down, err
}

func runsForPeer(
	ctx context.Context, s *Service, request remote.RunsRequest, _ api.Progress,
) ([]remote.DeviceRuns, error) {
	if s.agent == nil {
		// Unlike the agent's own ledger, that of a copy must be read from the disk.
		return limitPeerReads(runsOfCopy)(ctx, s, request, nil)
	}
	return remote.AnswerRuns(s.agent.Store, request)
}

func runsOfCopy(_ context.Context, s *Service, request remote.RunsRequest, _ api.Progress) ([]remote.DeviceRuns, error) {
	return remote.ReadRuns(s.Settings().DataDir, request)
}

func readingsForPeer(_ context.Context, s *Service, windows []revise.Window, _ api.Progress) (readinglog.Page, error) {
	if s.agent == nil {
		return remote.ReadReadings(s.Settings().DataDir, windows)
	}
	return remote.AnswerReadings(s.agent.Store, windows)
}
