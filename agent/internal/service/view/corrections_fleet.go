package view

import (
	"context"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// Every member keeps every correction, so that losing a member changes no bill. The member
// that makes one hands it to the others, and one that has missed it fetches it later.

// CallKeepCorrection hands a member a correction or an undo that was just made.
const CallKeepCorrection = "keep-correction"

// KeepCorrection answers [CallKeepCorrection].
func (a Local) KeepCorrection(_ context.Context, c correction.Correction) (struct{}, error) {
	return struct{}{}, correction.Keep(a.Store, correction.List{c})
}

// FetchCorrections stores the corrections and undos that another member has and this one lacks.
func (f Fleet) FetchCorrections(ctx context.Context, member string) error {
	found, err := peer.Ask[Corrections](ctx, f.Peers, member, CallCorrections, nil)
	if err != nil {
		return err
	}
	return correction.Keep(f.Local.Store, found.Corrections)
}

// handOut gives a correction to the other members, and returns a notice for each that did not take it.
func (f Fleet) handOut(ctx context.Context, c correction.Correction) (notices []string) {
	_, absent := peer.AskEach[struct{}](ctx, f.Peers, f.Peers.Roster().Others(), CallKeepCorrection, c)
	for _, a := range absent {
		notices = append(notices, fmt.Sprintf("The member %s will fetch this when it can, and has no copy until then: %s", a.Member, a.Reason))
	}
	return notices
}

// checkQuorum refuses a correction that cannot be checked without the absent members.
func (f Fleet) checkQuorum(kind correction.Kind, absent peer.Unreachable) error {
	members := 1 + len(f.Peers.Roster().Others())
	// Where a member's readings are missing, steps end elsewhere, and two meters can pass for one.
	needsAll := kind == correction.Accept || kind == correction.Dismiss || kind == correction.Rename
	switch {
	case len(absent) == 0:
		return nil
	case needsAll:
		return fmt.Errorf("nothing was recorded, since `%s` is checked against every member's readings, and %s", kind, absent.Error())
	case 2*len(absent) >= members:
		// Two parts of a fleet that cannot reach each other could otherwise each multiply one period.
		return fmt.Errorf("nothing was recorded, since more than half of the members must answer for a correction, and %s", absent.Error())
	}
	return nil
}
