package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// Retirement says what the fleet has of a member that leaves it.
type Retirement struct {
	Member string `json:"member"`
	// Own is the store that the member had last. It is nil if no member that answers has a copy of it.
	Own *KeptStore `json:"store"`
	// Complete says that the member stopped as planned, and that the copy has the end of its store.
	Complete bool `json:"complete"`
	// LastProgress is set if the member is known to have gone on after the copy ends, and says until when.
	LastProgress time.Time `json:"last_progress,omitzero"`
	// LastCommand is set if a command took its store after the copy ends, with no agent running, and says when.
	LastCommand time.Time `json:"last_command,omitzero"`
	// Others are its earlier stores, and those of which it kept copies.
	Others []KeptStore `json:"other_stores"`
	// Dropped are the stores of which it kept the only copy, or the one that reaches furthest.
	Dropped []copies.Info `json:"dropped"`
	// Unreachable are the remaining members that did not answer, and may have more.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
	// Stalled says that members which are running have failed to make a second copy.
	Stalled bool `json:"stalled"`
	// Safe says that the fleet needs nothing more from the member's data folder: its history is whole, and on two
	// members, or on the only one that remains.
	Safe bool `json:"safe"`
}

// isSafe works out [Retirement.Safe] for a fleet in which so many members remain.
func (r Retirement) isSafe(members int) bool {
	if !r.Complete || len(r.Dropped) > 0 || r.Own.LacksBacklog {
		return false
	}
	lacksHolder := func(kept KeptStore) bool { return len(kept.Holders) < min(wantedPlaces, members) }
	return !lacksHolder(*r.Own) && !slices.ContainsFunc(r.Others, lacksHolder)
}

// KeptStore is a store with the members that have it.
type KeptStore struct {
	Store  string `json:"store"`
	Member string `json:"member"`
	// Through is the time up to which all of the holders have its records.
	Through time.Time `json:"through"`
	Holders []string  `json:"holders"`
	// Trimmed and LacksBacklog are those of [copies.Info].
	Trimmed      bool `json:"trimmed,omitempty"`
	LacksBacklog bool `json:"lacks_backlog,omitempty"`

	// records is what a member must have to count as a holder.
	records copies.Info
}

// Retiree is a member that is being taken out of the fleet, as a command sees it.
type Retiree struct {
	Name string
	// LastProgress is the last time at which etcd knows it to have stored records, if any.
	LastProgress time.Time
	// LastCommand is the last time at which a command took its store while its agent was not running, if any.
	LastCommand time.Time
	// Peers and DataDir are those of the member on which the command runs.
	Peers   peer.Group
	DataDir string
}

// remaining is the fleet without the retiree.
type remaining struct {
	survey
	// stopped names the command's own member if its state was read from its folder.
	stopped string
}

func (f remaining) size() int { return len(f.states) + len(f.older) + len(f.absent) }

func (r Retiree) askRemaining(ctx context.Context) (remaining, error) {
	roster := r.Peers.Roster()
	asked := slices.DeleteFunc(slices.Clone(roster.Peers), func(p peer.Peer) bool { return p.Name == r.Name })
	fleet := remaining{survey: askStates(ctx, r.Peers, asked, StateRequest{WithHeard: true})}
	if !fleet.absent.Has(roster.Self) {
		return fleet, ctx.Err()
	}

	fleet.stopped = roster.Self
	fleet.absent = slices.DeleteFunc(fleet.absent, func(a peer.Absent) bool { return a.Member == roster.Self })
	state, err := ReadState(r.DataDir)
	fleet.states[roster.Self] = state
	return fleet, cmp.Or(err, ctx.Err())
}

// Assess says what the fleet would be left with. It changes nothing.
func (r Retiree) Assess(ctx context.Context) (Retirement, error) {
	fleet, err := r.askRemaining(ctx)
	if err != nil {
		return Retirement{}, err
	}
	return r.assess(fleet), nil
}

func (r Retiree) assess(fleet remaining) Retirement {
	result := Retirement{Member: r.Name, Others: []KeptStore{}, Dropped: []copies.Info{}, Unreachable: fleet.absent}
	p := makePlan(answering(fleet.states))
	last := fleet.lastHeardOf(r.Name)
	ownID := cmp.Or(last.Own.Store, p.latestStoreOf(r.Name))
	for _, id := range slices.Sorted(maps.Keys(p)) {
		_, wasKept := findCopy(last.Copies, id)
		switch {
		case id == ownID:
			result.Own = new(p[id].kept())
		case wasKept || p[id].origin() == r.Name:
			result.Others = append(result.Others, p[id].kept())
		}
	}
	for _, info := range last.Copies {
		switch {
		case info.Store == ownID:
		case !fleet.hasElsewhere(info):
			result.Dropped = append(result.Dropped, info)
		case p[info.Store] == nil: // Only a member that does not answer has it, and may never come back.
			result.Others = append(result.Others, newKeptStore(info, nil))
		}
	}
	if result.Own == nil {
		return result
	}

	copied := result.Own.records
	lastProgress := r.LastProgress
	if copied.Compare(last.Own) < 0 {
		lastProgress = later(lastProgress, last.Own.Through)
	}
	if lastProgress.After(copied.Through) {
		result.LastProgress = lastProgress.UTC()
	}
	if r.LastCommand.After(copied.Through) {
		result.LastCommand = r.LastCommand.UTC()
		return result
	}
	result.Complete = last.Final && copied.Compare(last.Own) >= 0 && !copied.Damaged && result.LastProgress.IsZero()
	return result
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// kept describes a store as far as its best place reaches.
func (s *placement) kept() KeptStore {
	best, _ := s.best()
	records := best.info
	// A store that is still growing is always ahead of its copy.
	if best.member == s.owner && len(s.places) > 1 && s.places[1].lagBehind(best) <= maxLag {
		records = s.places[1].info
	}
	return newKeptStore(records, s.holdersOf(records))
}

func newKeptStore(records copies.Info, holders []string) KeptStore {
	return KeptStore{
		Store:        records.Store,
		Member:       records.Member,
		Through:      records.Through.UTC(),
		Holders:      append([]string{}, holders...),
		Trimmed:      records.Trimmed,
		LacksBacklog: records.LacksBacklog,
		records:      records,
	}
}

// lastHeardOf returns the latest state that any member has heard from one that does not answer.
func (f remaining) lastHeardOf(name string) State {
	var last State
	for _, observer := range slices.Sorted(maps.Keys(f.states)) {
		heard, ok := f.states[observer].Heard[name]
		if ok && !heard.Own.Through.Before(last.Own.Through) {
			last = heard
		}
	}
	return last
}

// hasElsewhere reports whether a remaining member has all of a copy's records, or had them when it was last heard.
func (f remaining) hasElsewhere(info copies.Info) bool {
	states := slices.Collect(maps.Values(f.states))
	for _, absent := range f.absent {
		states = append(states, f.lastHeardOf(absent.Member))
	}
	return slices.ContainsFunc(states, func(state State) bool {
		other, ok := findCopy(state.Copies, info.Store)
		return state.Own.Store == info.Store || (ok && other.Compare(info) >= 0)
	})
}
