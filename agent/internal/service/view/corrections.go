package view

import (
	"context"
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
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
	list, err := readResult(f, f.loadCorrections)
	return Corrections{Corrections: list}, err
}

// loadCorrections is [correction.Load]. A copy also has the corrections of the folder that keeps it, since a former
// store learns of no later ones, and cannot fetch one again that damage has taken.
func (f Folder) loadCorrections(reader *store.Reader) (correction.List, error) {
	list, err := correction.Load(reader)
	lost, areLost := errors.AsType[correction.Lost](err)
	if !f.isCopy() || (err != nil && !areLost) {
		return list, err
	}

	held, _ := readResult(*f.holder, correction.Load) // The holder tells of its own damage when its store is asked.
	list = list.With(held)
	lost = slices.DeleteFunc(lost, func(c correction.Correction) bool {
		_, isHeld := held.Find(c.ID)
		return isHeld
	})
	if len(lost) > 0 {
		return list, lost
	}
	return list, nil
}

// KeepCorrection answers [CallKeepCorrection]: it stores a correction or an undo that a peer has just made.
func (f Folder) KeepCorrection(_ context.Context, made correction.Correction) (struct{}, error) {
	return struct{}{}, correction.Keep(f.Store, correction.List{made})
}

// Corrections returns the corrections of all stores. If the folder's own is damaged, it returns those that are still
// readable together with an error.
func (s Site) Corrections(ctx context.Context) (Corrections, error) {
	return s.gatherCorrections(ctx, s.findStores(ctx))
}

func (s Site) gatherCorrections(ctx context.Context, stores *peer.Stores) (Corrections, error) {
	answer := func(f Folder, ctx context.Context, _ any) (Corrections, error) { return f.Corrections(ctx) }
	answers := peer.AskStores(ctx, stores, newQuestion(ctx, s.Folder, CallCorrections, nil, answer))
	all, err := s.Folder.Corrections(ctx)
	for _, answer := range answers {
		all.Corrections = all.Corrections.With(answer.Value.Corrections)
	}
	all.Unreachable = stores.Unreachable()
	return all, err
}

// KeepCopiedCorrections stores the corrections and undos that only a copy in the folder has. Their member may have
// died before it could hand them over.
func (f Folder) KeepCopiedCorrections() error {
	held, err := copies.List(f.Settings().DataDir)
	for _, info := range held {
		err = errors.Join(err, keepCorrectionsOfCopy(f, info.Store))
	}
	return err
}

func keepCorrectionsOfCopy(f Folder, id string) error {
	copied, err := f.Copy(id)
	if err != nil {
		return err
	}
	list, err := readResult(copied, correction.Load)
	return errors.Join(err, correction.Keep(f.Store, list))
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
