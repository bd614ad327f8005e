package view

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// CallCorrections asks a member for the corrections in its store.
const CallCorrections = "corrections"

// Corrections is every correction, undone ones too, oldest first.
type Corrections struct {
	Corrections correction.List  `json:"corrections"`
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// Corrections implements [Source], and answers [CallCorrections].
func (a Local) Corrections(context.Context) (found Corrections, err error) {
	err = a.Read(func(reader *store.Reader) (err error) {
		found.Corrections, err = correction.Load(reader)
		return err
	})
	return found, err
}

// Corrections implements [Source].
func (f Fleet) Corrections(ctx context.Context) (Corrections, error) {
	parts, absent := peer.AskEach[Corrections](ctx, f.Peers, f.Peers.Roster().Others(), CallCorrections, nil)
	found, err := f.Local.Corrections(ctx)
	for _, member := range slices.Sorted(maps.Keys(parts)) {
		found.Corrections = found.Corrections.With(parts[member].Corrections)
	}
	found.Unreachable = absent
	return found, err
}
