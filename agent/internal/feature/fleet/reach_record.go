package fleet

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

const (
	unreachableFile = "unreachable.json"

	// A member that has given up a link is offered none for firstHoldBack. That doubles each time that it is cut off
	// again within relapseMemory, so that a network which comes and goes moves links ever more rarely.
	firstHoldBack = 10 * time.Second
	maxHoldBack   = 4 * time.Hour
	relapseMemory = 24 * time.Hour
)

// unreachable is the links that a member has given up because it could not reach them while another could. It is cut
// off for as long as there is one. They are kept on disk, so that a restart does not bring them back.
type unreachable struct {
	path string

	mu    sync.Mutex
	links map[string]bool
	// unsaved is set while links differs from the file.
	unsaved bool
	// hasRecovered says that a link has been taken off since the last was added.
	hasRecovered bool
	lastAdded    time.Time
	holdBack     time.Duration
}

// loadUnreachable returns an empty set if there is no file, or with an error.
func loadUnreachable(dataDir string) (*unreachable, error) {
	u := &unreachable{path: filepath.Join(dataDir, unreachableFile), links: map[string]bool{}}
	text, err := os.ReadFile(u.path)
	if errors.Is(err, fs.ErrNotExist) {
		return u, nil
	}
	if err != nil {
		return u, err
	}
	var links []string
	if err := json.Unmarshal(text, &links); err != nil {
		return u, err
	}
	for _, link := range links {
		u.links[link] = true
	}
	return u, nil
}

// save writes the file if the links have changed. It does not try again after a failure, since losing the file costs
// only another probe.
func (u *unreachable) save() error {
	u.mu.Lock()
	unsaved := u.unsaved
	u.unsaved = false
	u.mu.Unlock()
	if !unsaved {
		return nil
	}
	return sqlite.CreateAtomically(u.path, func(draft *os.File) error { return json.NewEncoder(draft).Encode(u.list()) })
}

func (u *unreachable) add(link string, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case now.Sub(u.lastAdded) >= relapseMemory:
		u.holdBack = firstHoldBack
	case u.hasRecovered:
		u.holdBack = min(2*u.holdBack, maxHoldBack)
	}
	u.hasRecovered = false
	u.lastAdded = now
	u.links[link] = true
	u.unsaved = true
}

func (u *unreachable) remove(links ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, link := range links {
		if u.links[link] {
			delete(u.links, link)
			u.hasRecovered = true
			u.unsaved = true
		}
	}
}

func (u *unreachable) removeIf(match func(link string) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := len(u.links)
	maps.DeleteFunc(u.links, func(link string, _ bool) bool { return match(link) })
	u.unsaved = u.unsaved || len(u.links) < before
}

// example returns one of the links, or "" if there is none.
func (u *unreachable) example() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	for link := range u.links {
		return link
	}
	return ""
}

func (u *unreachable) has(link string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.links[link]
}

func (u *unreachable) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.links) == 0
}

func (u *unreachable) list() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Sorted(maps.Keys(u.links))
}

// takesOffers reports whether the member has been held back for long enough.
func (u *unreachable) takesOffers(now time.Time) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return now.Sub(u.lastAdded).Abs() >= u.holdBack
}
