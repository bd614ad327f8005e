package history

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// The names of the calls between keepers.
const (
	// CallState is answered by [Keeper.State].
	CallState = "copies/state"
	// CallPiece is answered by [Keeper.Piece].
	CallPiece = "copies/piece"
	// CallCatchUp is answered by [Keeper.CatchUp].
	CallCatchUp = "copies/catch-up"
)

// heardFile holds what a member has last heard from the others, so that it knows after a start what an absent one has.
const heardFile = "history.json"

// State is what a member says about the stores that it has.
type State struct {
	Own copies.Info `json:"own"`
	// Final says that the member is stopping, and has stored its last record.
	Final bool `json:"final,omitempty"`
	// Copies are the whole ones.
	Copies []copies.Info `json:"copies,omitempty"`
	// Seeding has the bytes that have arrived of each copy that is being made, by store.
	Seeding map[string]int64 `json:"seeding,omitempty"`
	// Failing says, by store, why it has been unable to copy it for a while.
	Failing map[string]string `json:"failing,omitempty"`
	// Unreached names the members that have not answered it for a while.
	Unreached []string `json:"unreached,omitempty"`
	// Heard has the last state that it has heard from each other member. It is sent only on request.
	Heard map[string]State `json:"heard,omitempty"`
}

// StateRequest is the question of [CallState].
type StateRequest struct {
	WithHeard bool `json:"with_heard,omitempty"`
}

// ReadState returns the state of a member whose agent is not running.
func ReadState(dataDir string) (State, error) {
	var state State
	// Without this file, the member merely knows less about the others.
	state.Heard, _ = loadHeard(dataDir)
	var err error
	state.Copies, err = copies.List(dataDir)
	if err != nil {
		return State{}, err
	}
	// A folder without a readable store of its own can still have copies.
	state.Own, _ = copies.Own(dataDir)
	return state, nil
}

// loadHeard returns nothing if nothing was saved.
func loadHeard(dataDir string) (map[string]State, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, heardFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var heard map[string]State
	if err := json.Unmarshal(text, &heard); err != nil {
		return nil, err
	}
	return heard, nil
}

func saveHeard(dataDir string, heard map[string]State) error {
	text, err := json.Marshal(heard)
	if err != nil {
		return err
	}
	return datadir.WriteAtomically(filepath.Join(dataDir, heardFile), text)
}

// storeIDs returns the ids of the member's own store and of its whole copies.
func (s State) storeIDs() []string {
	ids := []string{s.Own.Store}
	for _, info := range s.Copies {
		ids = append(ids, info.Store)
	}
	return ids
}

// findCopy returns the copy of a store in a list.
func findCopy(list []copies.Info, id string) (copies.Info, bool) {
	for _, info := range list {
		if info.Store == id {
			return info, true
		}
	}
	return copies.Info{}, false
}
