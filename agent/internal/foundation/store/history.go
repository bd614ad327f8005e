package store

import "github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"

// AddHistory makes the database with this name a part of the store's history, which gets coarser when it outgrows its
// share of max_disk.
func (s *Store) AddHistory(file string, part aging.Part) { s.history.Store(file, part) }
