//go:build linux

package fleetrig

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// Store is a store of the fleet and its copies, as `rollcall status` lists them.
type Store struct {
	// Member is the member whose store it is, or was.
	Member string
	Former bool
	Copies []Copy
}

// Copy is a member's copy of a store.
type Copy struct {
	Member  string
	Through time.Time
}

// Stores returns the fleet's stores as this member sees them.
func (m *Member) Stores() []Store {
	m.fleet.t.Helper()
	var status struct {
		Fleet struct{ Stores []Store }
	}
	m.RunJSON(&status, "status")
	return status.Fleet.Stores
}

// AwaitCopies waits until two members have all that the fleet has stored by now. All members must be running.
func (f *Fleet) AwaitCopies() {
	f.t.Helper()
	began := time.Now()
	testserver.Eventually(f.t, "two members to have each store", func() bool {
		time.Sleep(statusPause)
		copied := 0
		for _, store := range f.Members[0].Stores() {
			isCurrent := slices.ContainsFunc(store.Copies, func(c Copy) bool { return c.Through.After(began) })
			if store.Former && len(store.Copies) < 2 {
				return false
			}
			if !store.Former && isCurrent {
				copied++
			}
		}
		return copied == len(f.Members)
	})
}
