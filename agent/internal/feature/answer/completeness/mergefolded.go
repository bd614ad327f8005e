package completeness

import (
	"bytes"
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
		isDone := len(whole) > 0 && whole[len(whole)-1].To.After(other.From)
		if other.Mix == nil || isDone || len(reaching(list, other.From, other.To)) == 0 {
			continue
		}
		if !other.IsCounted() {
			if isSameMix(other, reaching(list, other.From, other.To)[0]) {
				whole = append(whole, other)
			}
			continue
		}
		from, to := widenToCounts(other.From, other.To, list, others)
		if haveSameRecords(other, within(reaching(list, from, to), from, to), within(reaching(others, from, to), from, to)) {
			whole = append(whole, Stretch{Run: ledger.Run{From: from, To: to}})
		} else {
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

// isSameMix reports whether a stretch adds nothing to one that has a mix with its places.
func isSameMix(mixed, s Stretch) bool {
	return s.Mix != nil && s.From.Equal(mixed.From) && s.To.Equal(mixed.To) && areAlike(s.Run, mixed.Run) &&
		s.Mix.From == mixed.Mix.From && slices.Equal(s.Mix.Shares, mixed.Mix.Shares) &&
		bytes.Equal(s.Mix.Places, mixed.Mix.Places) && len(s.ShareOutlooks) <= len(mixed.ShareOutlooks)
}

// widenToCounts widens [from, to) until it cuts no counted stretch of the lists. Each store divides a day at places of
// its own, and all do so at midnight.
func widenToCounts(from, to time.Time, lists ...[]Stretch) (time.Time, time.Time) {
	for _, list := range lists {
		for _, s := range reaching(list, from, to) {
			if s.IsCounted() && (s.From.Before(from) || s.To.After(to)) {
				return widenToCounts(earlier(from, s.From), later(to, s.To), lists...)
			}
		}
	}
	return from, to
}

// haveSameRecords reports whether two lists of one time have the same gaps. Equal counts do not show that, since two
// agents can have polled the device at once.
func haveSameRecords(model Stretch, a, b []Stretch) bool {
	first, firstKnown := digestLike(model, a)
	second, secondKnown := digestLike(model, b)
	return firstKnown && secondKnown && first == second
}

// digest stands for the readings of a time.
type digest struct {
	slots       int64
	fingerprint uint32
}

// digestLike is known only for readings on the schedule and with the points of a model.
func digestLike(model Stretch, stretches []Stretch) (sum digest, known bool) {
	for _, s := range stretches {
		if s.Outage || s.Schedule() != model.Schedule() || !slices.Equal(s.Layout.Names, model.Layout.Names) {
			return digest{}, false
		}
		fingerprint, known := s.Fingerprint()
		if !known {
			return digest{}, false
		}
		sum.slots += s.Slots()
		sum.fingerprint += fingerprint
	}
	return sum, true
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
