package completeness

import (
	"bytes"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// prepareOverlay changes lists of stretches so that they can be merged slot by slot. Folded runs stay so unless another
// list has some of their time.
func prepareOverlay(lists [][]Stretch) {
	for i := range lists {
		for j := range lists {
			if i != j {
				lists[j] = withoutRedundant(lists[j], lists[i])
			}
		}
	}
	for i, list := range lists {
		var prepared []Stretch
		for _, s := range list {
			if s.IsFolded() && countListsIn(lists, s.From, s.To) > 1 {
				prepared = appendUnfolded(prepared, s)
			} else {
				prepared = append(prepared, s)
			}
		}
		lists[i] = prepared
	}
}

// reaching returns the stretches that reach into [from, to).
func reaching(list []Stretch, from, to time.Time) []Stretch {
	list = list[sort.Search(len(list), func(i int) bool { return list[i].To.After(from) }):]
	return list[:sort.Search(len(list), func(i int) bool { return !list[i].From.Before(to) })]
}

func countListsIn(lists [][]Stretch, from, to time.Time) int {
	count := 0
	for _, list := range lists {
		if len(reaching(list, from, to)) > 0 {
			count++
		}
	}
	return count
}

// withoutRedundant removes from a list what adds nothing to the mixes of another: the same records, as a former store
// or a copy has them, and outages in a time for which the other has counted readings.
func withoutRedundant(list, others []Stretch) []Stretch {
	var whole, outages []Stretch
	for _, other := range others {
		if other.Mix == nil {
			continue
		}
		overlap := reaching(list, other.From, other.To)
		switch {
		case len(overlap) == 0:
		case haveSameRecords(other, overlap):
			whole = append(whole, other)
		case other.IsCounted():
			outages = append(outages, other)
		}
	}
	if len(whole)+len(outages) == 0 {
		return list
	}

	var left []Stretch
	for _, s := range list {
		removed := reaching(whole, s.From, s.To)
		if s.Outage {
			removed = reaching(outages, s.From, s.To)
		}
		for _, r := range removed {
			left = append(left, within([]Stretch{s}, s.From, r.From)...)
			s.Run = s.Within(r.To, s.To)
		}
		if s.Slots() > 0 {
			left = append(left, s)
		}
	}
	return left
}

// haveSameRecords reports whether some stretches have the same records in the time of a mix as that has. Two members
// poll one device only around a handover, where no run is counted. So equal counts there are of the same polls.
func haveSameRecords(mixed Stretch, stretches []Stretch) bool {
	if !mixed.IsCounted() {
		s := stretches[0]
		return s.Mix != nil && s.From.Equal(mixed.From) && s.To.Equal(mixed.To) && areAlike(s.Run, mixed.Run) &&
			s.Mix.From == mixed.Mix.From && slices.Equal(s.Mix.Shares, mixed.Mix.Shares) &&
			bytes.Equal(s.Mix.Places, mixed.Mix.Places) && len(s.ShareOutlooks) <= len(mixed.ShareOutlooks)
	}
	want, known := tallyLike(mixed, []Stretch{mixed})
	got, otherKnown := tallyLike(mixed, within(stretches, mixed.From, mixed.To))
	return known && otherKnown && maps.Equal(got, want)
}

// outcome is how a slot with a reading went.
type outcome struct {
	quality sdk.Quality
	points  string
}

// tallyLike counts the slots of some stretches by their outcomes. All must be readings on the schedule and with the
// points of a model.
func tallyLike(model Stretch, stretches []Stretch) (tally map[outcome]int64, known bool) {
	tally = map[outcome]int64{}
	for _, s := range stretches {
		if s.Outage || s.Schedule() != model.Schedule() || !slices.Equal(s.Layout.Names, model.Layout.Names) {
			return nil, false
		}
		if s.Mix == nil {
			tally[outcome{quality: s.Quality, points: s.Points}] += s.Slots()
			continue
		}
		slots, known := s.ShareSlots()
		if !known {
			return nil, false
		}
		for i, share := range s.Mix.Shares {
			tally[outcome{quality: share.Quality, points: share.Points}] += slots[i]
		}
	}
	maps.DeleteFunc(tally, func(_ outcome, slots int64) bool { return slots == 0 })
	return tally, true
}

// mergeCounted returns what is known of a time that several stretches cover, if one of them is counted and none is
// Good. Nothing says whether their gaps are in the same slots, so it has no counts.
func mergeCounted(covering []Stretch) (merged Stretch, ok bool) {
	counted := slices.IndexFunc(covering, Stretch.IsCounted)
	isGood := func(s Stretch) bool { return s.Quality == sdk.Good }
	if len(covering) == 1 || counted < 0 || slices.ContainsFunc(covering, isGood) {
		return Stretch{}, false
	}
	merged = covering[counted]
	merged.Mix = &ledger.Mix{}
	return merged, true
}
