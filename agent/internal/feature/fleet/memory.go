package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

const memoryFile = "fleet.json"

// memory is what a member needs to start without etcd.
type memory struct {
	Folder  string   `json:"folder"` // as in its presence
	Held    []string `json:"held"`
	Members []Card   `json:"members"`

	saved []byte
}

// recall returns an empty memory if there is none, or with an error.
func recall(dataDir string) (m memory, err error) {
	m.saved, err = os.ReadFile(filepath.Join(dataDir, memoryFile))
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err == nil {
		err = json.Unmarshal(m.saved, &m)
	}
	if err != nil {
		return memory{}, err
	}
	return m, nil
}

// save writes only what is new, since gateways wear out their cards.
func (m *memory) save(dataDir string) error {
	text, _ := json.Marshal(m) // names and times
	if bytes.Equal(text, m.saved) {
		return nil
	}
	err := sqlite.CreateWhole(filepath.Join(dataDir, memoryFile), func(draft *os.File) error {
		_, err := draft.Write(text)
		return err
	})
	if err == nil {
		m.saved = text
	}
	return err
}

// view has the members, and nothing of what they do now.
func (m *memory) view() *View {
	v := newView()
	for _, card := range m.Members {
		v.cards[card.Name] = card
	}
	return v
}
