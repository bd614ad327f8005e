package history

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// handoverTimeout is how long a stop waits for a copy to take the end of the store.
const handoverTimeout = 5 * time.Second

// CatchUpRequest is the question of [CallCatchUp].
type CatchUpRequest struct {
	// Member is the one that is stopping.
	Member string `json:"member"`
}

// HandOver waits briefly until another member has the whole of this member's store. Call it when the last record is
// stored, while the calls of this package are still answered.
func (k *Keeper) HandOver(ctx context.Context) {
	k.isFinal.Store(true)
	where := k.currentPlan()[k.options.Copies.Own().Store]
	if where == nil || len(where.keepers) < wantedPlaces {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	keeper := where.keepers[1] // The first is this member.
	request := CatchUpRequest{Member: k.options.Peers.Roster().Self}
	if _, err := peer.Ask[struct{}](ctx, k.options.Peers, keeper, CallCatchUp, request); err != nil {
		k.options.Log.Info("no other member is known to have the end of the store, so keep the data folder",
			"keeper", keeper, "error", err)
		return
	}
	k.options.Log.Info("another member has the whole store", "keeper", keeper)
}

// CatchUp answers [CallCatchUp]. It returns once the copy here has all of the member's store.
func (k *Keeper) CatchUp(ctx context.Context, request CatchUpRequest) error {
	// The request only names a member. What is copied comes from that member's own address, so a caller who has no more
	// than the key in etcd cannot put records here.
	state, err := peer.Ask[State](ctx, k.options.Peers, request.Member, CallState, StateRequest{})
	if err != nil {
		return err
	}
	if !state.Final || request.Member == k.options.Peers.Roster().Self {
		return fmt.Errorf("%s is not another member that is stopping", request.Member)
	}
	k.noteState(request.Member, state)
	defer k.wake()

	t, err := k.puller.lock(ctx, state.Own.Store)
	if err != nil {
		return err
	}
	defer t.unlock()
	return k.puller.pull(ctx, state.Own.Store, request.Member)
}

// noteState remembers a state that a member has given outside a survey.
func (k *Keeper) noteState(name string, state State) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.contacts = maps.Clone(k.contacts)
	k.contacts[name] = contact{state: state, answeredAt: time.Now()}
}
