package backfill

import (
	"slices"
	"sync"
	"time"
)

const maxRecentFills = 10

// Filled is values that the agent has taken from a device's log without being asked to.
type Filled struct {
	Input  string    `json:"input"`
	Device string    `json:"device"`
	Time   time.Time `json:"time"`
	Values int       `json:"values"`
}

// RecentFills remembers the last few fills, of which the ledger shows only that their
// slots are Good. The zero value is ready, and is safe for concurrent use.
type RecentFills struct {
	mu    sync.Mutex
	fills []Filled
}

func (r *RecentFills) add(fill Filled) {
	r.mu.Lock()
	defer r.mu.Unlock()

	r.fills = slices.Insert(r.fills, 0, fill)
	r.fills = r.fills[:min(len(r.fills), maxRecentFills)]
}

// List returns the fills, the latest first.
func (r *RecentFills) List() []Filled {
	r.mu.Lock()
	defer r.mu.Unlock()

	return slices.Clone(r.fills)
}
