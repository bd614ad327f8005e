package peer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// CallStores is the name of the call that a member answers with its [Holdings]. It takes no question.
const CallStores = "stores"

// Holdings is the stores that one data folder has.
type Holdings struct {
	// Store is the id of the folder's own store. It is "" for a member whose version keeps no copies.
	Store  string        `json:"store"`
	Copies []copies.Info `json:"copies,omitempty"`
	// Trouble is why some copies may be missing from the list.
	Trouble string `json:"trouble,omitempty"`
}

// ReadHoldings returns the stores in a data folder.
func ReadHoldings(dataDir string) Holdings {
	var holdings Holdings
	var err error
	holdings.Copies, err = copies.List(dataDir)
	if err != nil {
		holdings.Trouble = err.Error()
	}
	// A store whose id cannot be read gives its own error when it is asked.
	holdings.Store, _ = copies.StoreID(dataDir)
	return holdings
}

// AskHoldings returns the holdings of each member that answers, by name.
func AskHoldings(ctx context.Context, group Group, members []Peer) (map[string]Holdings, Unreachable) {
	return eachMember(members, func(member string) (Holdings, error) {
		holdings, err := Ask[Holdings](ctx, group, member, CallStores, nil)
		if IsUnknownCall(err) {
			return Holdings{}, nil
		}
		return holdings, err
	})
}

// Stores is every store that a question must be put to, apart from the asker's own. It remembers what has failed, so
// one value should serve all the rounds of a question, and no other question. It is safe for concurrent use.
type Stores struct {
	group   Group
	dataDir string
	list    []*Store
	// unlisted says why the list may lack stores.
	unlisted Unreachable
}

// Store is a member's own store or a former one, with the places at which it can be read.
type Store struct {
	// ID is "" if nobody could say it.
	ID string
	// Member is the member whose store it is, or was.
	Member string
	// Former says that no member has it as its own any more.
	Former bool

	mu sync.Mutex
	// places are those that have not failed, the best first.
	places []Place
	// failure is why the best place did not answer, or "" if nothing is lacking.
	failure string
}

// Place is where a store can be read.
type Place struct {
	// Holder is the member that has it, or "" for a copy in the asker's own folder.
	Holder string
	// Copy is nil for a member's own store.
	Copy *copies.Info
}

// HasOtherStores reports whether [FindStores] can find any. It asks nobody.
func HasOtherStores(roster Roster, dataDir string) bool {
	if len(roster.Others()) > 0 {
		return true
	}
	held, err := copies.List(dataDir)
	return len(held) > 0 || err != nil
}

// FindStores asks the members which stores they have. dataDir is the asker's data folder.
func FindStores(ctx context.Context, group Group, dataDir string) *Stores {
	return FindStoresSkipping(ctx, group, dataDir, nil)
}

// FindStoresSkipping is [FindStores] for a caller that does not wait for some members. They count as absent.
func FindStoresSkipping(ctx context.Context, group Group, dataDir string, skipped Unreachable) *Stores {
	stores := &Stores{group: group, dataDir: dataDir}
	roster := group.Roster()
	members := roster.Others()
	if roster.AreMembersUnknown() {
		stores.unlisted = Unreachable{{Member: "(unknown)", Reason: "etcd cannot say who the members are: " + roster.Trouble}}
	}
	if !HasOtherStores(roster, dataDir) {
		return stores
	}

	members = slices.DeleteFunc(members, func(member Peer) bool { return skipped.Has(member.Name) })
	holdings, absent := AskHoldings(ctx, group, members)
	holdings[""] = ReadHoldings(dataDir)
	stores.list = listStores(holdings, slices.Concat(skipped, absent))
	for _, holder := range slices.Sorted(maps.Keys(holdings)) {
		if trouble := holdings[holder].Trouble; trouble != "" {
			stores.unlisted = append(stores.unlisted, Absent{
				Member: cmp.Or(holder, roster.Self, "this agent"),
				Reason: "it keeps a copy of a store that cannot be read: " + trouble,
				Former: true,
			})
		}
	}
	return stores
}

// listStores returns each store once, from the holdings by member. Those of the asker are under "".
func listStores(holdings map[string]Holdings, absent Unreachable) []*Store {
	copiesOf := placesOfCopies(holdings)
	delete(copiesOf, holdings[""].Store)

	var list []*Store
	for member, held := range holdings {
		if member != "" {
			places := slices.Concat([]Place{{Holder: member}}, copiesOf[held.Store])
			list = append(list, &Store{ID: held.Store, Member: member, places: places})
			delete(copiesOf, held.Store)
		}
	}
	for _, member := range absent {
		id := latestStoreOf(member.Member, copiesOf)
		list = append(list, &Store{ID: id, Member: member.Member, places: copiesOf[id], failure: member.Reason})
		delete(copiesOf, id)
	}
	for id, places := range copiesOf {
		list = append(list, &Store{ID: id, Member: places[0].Copy.Member, Former: true, places: places})
	}

	slices.SortFunc(list, func(a, b *Store) int {
		return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.ID, b.ID))
	})
	return list
}

// placesOfCopies returns the copies of each store. The one that reaches furthest is first.
func placesOfCopies(holdings map[string]Holdings) map[string][]Place {
	byStore := map[string][]Place{}
	for _, holder := range slices.Sorted(maps.Keys(holdings)) {
		for _, info := range holdings[holder].Copies {
			byStore[info.Store] = append(byStore[info.Store], Place{Holder: holder, Copy: &info})
		}
	}
	for _, places := range byStore {
		slices.SortStableFunc(places, bestCopyFirst)
	}
	return byStore
}

func bestCopyFirst(a, b Place) int {
	if order := b.Copy.Compare(*a.Copy); order != 0 {
		return order
	}
	switch {
	case a.Copy.Damaged == b.Copy.Damaged:
		return b.Copy.Through.Compare(a.Copy.Through)
	case a.Copy.Damaged:
		return 1
	}
	return -1
}

// latestStoreOf returns the store that a member had last, as far as the copies tell, or "" if they have none of its.
func latestStoreOf(member string, copiesOf map[string][]Place) string {
	var latest string
	var through time.Time
	for _, id := range slices.Sorted(maps.Keys(copiesOf)) {
		info := copiesOf[id][0].Copy
		if info.Member == member && (latest == "" || info.Through.After(through)) {
			latest = id
			through = info.Through
		}
	}
	return latest
}

// List returns the stores, in an order that is the same for every asker.
func (s *Stores) List() []*Store { return s.list }

// Unreachable names each store of which the answers so far may lack something. It is nil if they are whole.
func (s *Stores) Unreachable() Unreachable {
	var unreachable Unreachable
	for _, store := range s.list {
		if absent, isAbsent := store.absence(); isAbsent {
			unreachable = append(unreachable, absent)
		}
	}
	return append(unreachable, s.unlisted...)
}

func (s *Store) absence() (Absent, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	absent := Absent{Member: cmp.Or(s.Member, s.ID), Reason: s.failure, Former: s.Former}
	if len(s.places) > 0 && s.places[0].Copy != nil {
		absent.CopyThrough = s.places[0].Copy.Through.UTC()
	}
	return absent, s.failure != ""
}

// Place returns where the store will be read next. It reports false if every place has failed.
func (s *Store) Place() (Place, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.places) == 0 {
		return Place{}, false
	}
	return s.places[0], true
}

// giveUp moves on from a place that has failed. Nothing is lacking if the next one reaches as far.
func (s *Store) giveUp(failed Place, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.places) == 0 || s.places[0] != failed {
		return
	}
	s.places = s.places[1:]

	switch {
	case failed.Copy == nil:
		s.failure = err.Error()
	case len(s.places) > 0 && s.places[0].Copy.Compare(*failed.Copy) == 0:
	case s.failure == "":
		s.failure = failed.describeFailure(err)
	default:
		s.failure += "; " + failed.describeFailure(err)
	}
}

func (p Place) describeFailure(err error) string {
	if p.Holder == "" {
		return "the copy here cannot be read: " + err.Error()
	}
	return "the copy on " + p.Holder + " cannot be read: " + err.Error()
}
