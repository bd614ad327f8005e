package backfill

import (
	"slices"
	"sync"
	"time"
)

const mostLately = 10

// Filled is values that the agent has taken from a device's log, unasked.
type Filled struct {
	Input  string    `json:"input"`
	Device string    `json:"device"`
	Time   time.Time `json:"time"`
	Values int       `json:"values"`
}

// Lately remembers the last few fills, of which the ledger shows only that their slots are Good.
type Lately struct {
	mu   sync.Mutex
	list []Filled
}

func (l *Lately) add(f Filled) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = append([]Filled{f}, l.list[:min(len(l.list), mostLately-1)]...)
}

// List returns them, the latest first.
func (l *Lately) List() []Filled {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.list)
}
