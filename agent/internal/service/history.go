package service

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// The handlers by which a fleet's history survives a member.
var (
	// Merge takes the stores of a stopped data folder, given by its absolute path, into this agent's copies.
	Merge = NewHandler(Spec{Name: "fleet/merge", Scope: Owner, Needs: NeedsStore}, merge)

	// PeerCopyState says which stores this member has, and how far.
	PeerCopyState = NewHandler(peerCall(history.CallState, NeedsAgent), onKeeper(copyState))
	// PeerCopyPiece returns the next piece of a store for a peer's copy.
	PeerCopyPiece = NewHandler(peerCall(history.CallPiece, NeedsAgent), onKeeper(copyPiece))
	// PeerCatchUp takes the end of the store of a peer that is stopping.
	PeerCatchUp = NewHandler(peerCall(history.CallCatchUp, NeedsAgent), onKeeper(catchUp))
)

// callsWhileStopping need only the store and the copies, which are open until the very end, or belong to the
// handover of the links.
var callsWhileStopping = []string{history.CallState, history.CallPiece, history.CallCatchUp, ownership.CallOwner}

// StoppingEndpoint is [Table.PeerEndpoint] for an agent that is stopping. It answers only the calls by which stores are
// copied and links are handed over, and refuses the others in a way that no peer takes for an older version.
func (t Table) StoppingEndpoint(s *Service) api.Endpoint {
	endpoint := t.PeerEndpoint(s)
	if endpoint == nil {
		return nil
	}
	return func(ctx context.Context, decode func(any) error, progress api.Progress) (any, error) {
		var call peer.Call
		if err := decode(&call); err != nil {
			return nil, err
		}
		if !slices.Contains(callsWhileStopping, call.Name) {
			return nil, api.ErrStopping
		}
		return endpoint(ctx, decode, progress)
	}
}

// onKeeper makes a handler of a function that needs a running member.
func onKeeper[Request, Result any](
	answer func(context.Context, *history.Keeper, Request) (Result, error),
) Func[Request, Result] {
	return func(ctx context.Context, s *Service, request Request, _ api.Progress) (Result, error) {
		keeper := s.agent.Keeper()
		if keeper == nil {
			var none Result
			return none, api.ErrNotRunning
		}
		return answer(ctx, keeper, request)
	}
}

func copyState(_ context.Context, keeper *history.Keeper, request history.StateRequest) (history.State, error) {
	return keeper.State(request), nil
}

func copyPiece(ctx context.Context, keeper *history.Keeper, request copies.Request) (copies.Piece, error) {
	return keeper.Piece(ctx, request)
}

func catchUp(ctx context.Context, keeper *history.Keeper, request history.CatchUpRequest) (struct{}, error) {
	return struct{}{}, keeper.CatchUp(ctx, request)
}

// Merged is the result of [Merge].
type Merged struct {
	Stores []history.MergedStore `json:"stores"`
	// Corrections counts those of the merged stores, all of which this agent now has.
	Corrections int `json:"corrections"`
	// Failure says what could not be merged, if some of the folder's stores were and others were not.
	Failure string `json:"failure,omitempty"`
}

func merge(ctx context.Context, s *Service, dir string, progress api.Progress) (Merged, error) {
	if !filepath.IsAbs(dir) {
		return Merged{}, api.WrongCallf("%q is not an absolute path", dir)
	}
	report := func(done, total int64) { progress.Report(api.Update{Done: done, Total: total}) }
	stores, err := s.agent.Merge(ctx, dir, report)
	if refusal, ok := errors.AsType[history.Refusal](err); ok {
		return Merged{}, api.WrongCall(refusal)
	}
	if len(stores) == 0 {
		return Merged{}, err
	}

	merged := Merged{Stores: stores}
	var correctionsErr error
	merged.Corrections, correctionsErr = s.keepCorrectionsOf(ctx, stores)
	if failure := errors.Join(err, correctionsErr); failure != nil {
		merged.Failure = failure.Error()
	}
	return merged, nil
}

// keepCorrectionsOf adds the corrections in some copies to this agent's store, from which the other members fetch them.
func (s *Service) keepCorrectionsOf(ctx context.Context, stores []history.MergedStore) (int, error) {
	var all correction.List
	var failures []error
	for _, merged := range stores {
		folder, err := s.site.Folder.Copy(merged.Store)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		found, err := folder.Corrections(ctx)
		failures = append(failures, err)
		all = all.With(found.Corrections)
	}

	s.correcting.Lock()
	defer s.correcting.Unlock()
	failures = append(failures, correction.Keep(s.agent.Store, all))
	return len(all), errors.Join(failures...)
}

// ErrOnlyCopy is the error of [Command.Forget] for a member that kept the only copy of another store.
var ErrOnlyCopy = errors.New("the member kept the only copy of another store")

// Forget takes a member that has gone for good out of the fleet, and waits until its history is on two others. Unless
// it is forced, it returns [ErrOnlyCopy] with the reason in the result, if that would drop another store.
func (c *Command) Forget(
	ctx context.Context, member string, force bool, progress api.Progress,
) (history.Retirement, error) {
	activity, err := engine.LastActivity(c.ConfigPath, c.Settings, member)
	if errors.Is(err, engine.ErrNoFleet) {
		return history.Retirement{}, api.WrongCall(err.Error())
	}
	if err != nil {
		return history.Retirement{}, err
	}
	peers, err := engine.CommandPeers(c.ConfigPath, c.Settings, func() (peer.Group, error) { return c.relay(ctx) })
	if err != nil {
		return history.Retirement{}, err
	}
	retiree := history.Retiree{
		Name:         member,
		LastProgress: activity.Progress,
		LastCommand:  activity.Command,
		Peers:        peers,
		DataDir:      c.Settings.DataDir,
	}
	retirement, err := retiree.Assess(ctx)
	if err != nil {
		return history.Retirement{}, err
	}

	// A member that is running drops nothing, since it is not forgotten.
	isRunning := slices.ContainsFunc(peers.Roster().Peers, func(p peer.Peer) bool { return p.Name == member && p.Alive })
	if len(retirement.Dropped) > 0 && !force {
		if isRunning {
			return history.Retirement{}, errors.New(member + " is running; stop it first")
		}
		return retirement, ErrOnlyCopy
	}
	if err := engine.ForgetMember(c.ConfigPath, c.Settings, member); err != nil {
		return history.Retirement{}, err
	}
	report := func(done, total int) { progress.Report(api.Update{Done: int64(done), Total: int64(total)}) }
	return retiree.AwaitCopies(ctx, retirement, report), nil
}
