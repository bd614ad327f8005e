package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

const savedStateFile = "fleet.json"

// savedState is what a member keeps in its data folder, so that it can start without etcd.
type savedState struct {
	// Folder identifies the data folder, as in the member's presence.
	Folder  string   `json:"folder"`
	Held    []string `json:"held"`
	Members []card   `json:"members"`
	// Forgotten is as in a [view].
	Forgotten map[string]time.Time `json:"forgotten,omitempty"`
	// UnwatchedSince is the last time at which the member knew every link to have a holder. It is zero while it knows
	// that now. If etcd is wiped, no link can have been without a holder for much longer.
	UnwatchedSince time.Time `json:"unwatched_since,omitzero"`

	// onDisk is what the file holds.
	onDisk []byte
}

// loadSavedState returns an empty state if there is no file, or with an error.
func loadSavedState(dataDir string) (savedState, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, savedStateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return savedState{}, nil
	}
	if err != nil {
		return savedState{}, err
	}
	state := savedState{onDisk: text}
	if err := json.Unmarshal(text, &state); err != nil {
		return savedState{}, err
	}
	return state, nil
}

// save writes the file only if it has changed, since gateways wear out their memory cards.
func (s *savedState) save(dataDir string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if bytes.Equal(text, s.onDisk) {
		return nil
	}
	err = sqlite.CreateAtomically(filepath.Join(dataDir, savedStateFile), func(draft *os.File) error {
		_, err := draft.Write(text)
		return err
	})
	if err != nil {
		return err
	}
	s.onDisk = text
	return nil
}

// view returns a view with the saved members, and no leases or claims.
func (s *savedState) view() *view {
	v := newView()
	for _, c := range s.Members {
		v.cards[c.Name] = c
	}
	return v
}
