package view

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Every member keeps every correction, so that losing a member changes no bill. The member that makes a correction
// sends it to the others, and a member that missed it fetches it later.

// Corrections is every correction, undone ones too, oldest first.
type Corrections struct {
	Corrections correction.List  `json:"corrections"`
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// Corrections answers [CallCorrections].
func (f Folder) Corrections(context.Context) (Corrections, error) {
	list, err := readResult(f, correction.Load)
	return Corrections{Corrections: list}, err
}

// KeepCorrection answers [CallKeepCorrection]: it stores a correction or an undo that a peer has just made.
func (f Folder) KeepCorrection(_ context.Context, made correction.Correction) (struct{}, error) {
	return struct{}{}, correction.Keep(f.Store, correction.List{made})
}

// Corrections returns the corrections of all members. If the store is damaged, it returns those that are still readable
// together with an error.
func (s Site) Corrections(ctx context.Context) (Corrections, error) {
	parts, unreachable := peer.AskEach[Corrections](ctx, s.Peers, s.Peers.Roster().Others(), CallCorrections, nil)
	all, err := s.Folder.Corrections(ctx)
	for _, member := range slices.Sorted(maps.Keys(parts)) {
		all.Corrections = all.Corrections.With(parts[member].Corrections)
	}
	all.Unreachable = unreachable
	return all, err
}

// FetchCorrections stores the corrections and undos that another member has and this one lacks.
func (s Site) FetchCorrections(ctx context.Context, member string) error {
	found, err := peer.Ask[Corrections](ctx, s.Peers, member, CallCorrections, nil)
	if err != nil {
		return err
	}
	return correction.Keep(s.Folder.Store, found.Corrections)
}

// Select keeps the corrections of the selected devices, by the name that they had then or have now.
func (c Corrections) Select(selection api.Selection) Corrections {
	selects := selection.Matcher()
	names := c.Corrections.Names()
	c.Corrections = slices.DeleteFunc(slices.Clone(c.Corrections), func(made correction.Correction) bool {
		earlier := &sdk.Source{Input: made.Input, Device: made.Device}
		present := &sdk.Source{Input: made.Input, Device: names.Of(made).Device}
		return !selects(earlier) && !selects(present)
	})
	return c
}
