package history

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// StoreStatus says who has a copy of a store. It knows only of the members that answer.
type StoreStatus struct {
	// Store is empty for a member that does not say its store's id, and of which nobody has a copy.
	Store string `json:"store,omitempty"`
	// Member is the member whose store it is or was. It is empty if that is not known.
	Member string `json:"member"`
	// Former says that no member has it as its own any more.
	Former bool         `json:"former"`
	Copies []CopyStatus `json:"copies"`
}

// CopyStatus is one member's copy of a store.
type CopyStatus struct {
	Member string `json:"member"`
	// Through is the time up to which it has the store's records. It is zero until the copy is whole.
	Through time.Time `json:"through,omitzero"`
	// BehindSeconds is how far it trails the store, or else the copy that reaches furthest.
	BehindSeconds float64 `json:"behind_seconds"`
	// Seeding says that it is being made, and SeededBytes how much has arrived.
	Seeding     bool  `json:"seeding,omitempty"`
	SeededBytes int64 `json:"seeded_bytes,omitempty"`
	Damaged     bool  `json:"damaged,omitempty"`
	// Surplus says that it is not needed, and will be removed.
	Surplus bool `json:"surplus,omitempty"`
	// Failure says why it is not being brought up to date.
	Failure string `json:"failure,omitempty"`
}

// ListStores returns the store of each member, and then the former stores. states has those of the members that have
// given one.
func ListStores(memberNames []string, states map[string]State) []StoreStatus {
	p := makePlan(answering(states))
	stores := []StoreStatus{}
	isListed := map[string]bool{}
	for _, name := range memberNames {
		id := states[name].Own.Store
		if _, answered := states[name]; !answered {
			id = p.latestStoreOf(name)
		}
		isListed[id] = true
		stores = append(stores, StoreStatus{Store: id, Member: name, Copies: listCopies(id, p[id], states)})
	}

	var former []StoreStatus
	for id, where := range p {
		if !isListed[id] {
			former = append(former,
				StoreStatus{Store: id, Member: where.origin(), Former: true, Copies: listCopies(id, where, states)})
		}
	}
	slices.SortFunc(former, func(a, b StoreStatus) int {
		return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Store, b.Store))
	})
	return append(stores, former...)
}

// latestStoreOf returns the store that a member had last, as far as the copies tell, or "" if they have none of its.
func (p plan) latestStoreOf(name string) string {
	var latest place
	for _, id := range slices.Sorted(maps.Keys(p)) {
		best, ok := p[id].best()
		if ok && p[id].origin() == name && (latest.member == "" || best.info.Through.After(latest.info.Through)) {
			latest = best
		}
	}
	return latest.info.Store
}

// listCopies takes a nil placement for a store that nobody has.
func listCopies(id string, where *placement, states map[string]State) []CopyStatus {
	list := []CopyStatus{}
	if where == nil {
		return list
	}
	best, _ := where.best()
	for _, name := range slices.Sorted(maps.Keys(states)) {
		status := CopyStatus{Member: name, Failure: states[name].Failing[id]}
		status.SeededBytes, status.Seeding = states[name].Seeding[id]
		index := where.indexOf(name)
		if name == where.owner || (index < 0 && !status.Seeding) {
			continue
		}
		if index >= 0 {
			at := where.places[index]
			status.Through = at.info.Through.UTC()
			status.BehindSeconds = at.lagBehind(best).Round(time.Millisecond).Seconds()
			status.Damaged = at.info.Damaged
			status.Surplus = where.isSurplus(name)
		}
		list = append(list, status)
	}
	return list
}
