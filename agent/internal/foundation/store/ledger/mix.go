package ledger

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// minMixRuns is the least number of runs that are worth packing into a mix.
const minMixRuns = 4

// Mix is consecutive runs of readings on one schedule and with one layout. It takes a byte or two for each gap, and has
// its counts ready. It is never changed.
type Mix struct {
	// Shares has each way in which slots went. The first is the usual one.
	Shares []Share
	// From is the first slot, in Unix nanoseconds. A run that has been cut can begin later than its mix.
	From int64
	// Places says where the slots of each share are. It is empty if only the counts are left.
	//
	// It is a list of unsigned varints. A number n above 0 stands for n-1 usual slots and then one unusual run. That has
	// one slot and the share of the unusual run before, unless n comes after a 0, a share and a number of slots.
	Places []byte `json:",omitempty"`
	// Fingerprint is that of [Run.Fingerprint], if only the counts are left.
	Fingerprint uint32 `json:",omitempty"`
}

// Share is the slots of a mix that went in one way. Its fields mean what those of [Run] do.
type Share struct {
	Quality sdk.Quality
	Points  string `json:",omitempty"`
	Reason  string `json:",omitempty"`
	Slots   int64
}

func (m *Mix) slots() int64 {
	var slots int64
	for _, share := range m.Shares {
		slots += share.Slots
	}
	return slots
}

func (m *Mix) hasPlaces() bool { return m != nil && len(m.Places) > 0 }

// place is some slots of one share, by their numbers in the mix.
type place struct {
	share      int
	first, end int64
}

// places yields the mix's runs, cut to the slots from first up to end.
func (m *Mix) places(first, end int64) iter.Seq[place] {
	return func(yield func(place) bool) {
		var at int64
		pass := func(share int, slots int64) bool {
			p := place{share: share, first: max(at, first), end: min(at+slots, end)}
			at += slots
			return (p.first >= p.end || yield(p)) && at < end
		}

		d := decoder{data: m.Places}
		share := 1
		for len(d.data) > 0 {
			slots := int64(1)
			token := d.uint()
			if token == 0 {
				share = d.index(len(m.Shares))
				slots = int64(d.uint())
				token = d.uint()
			}
			if d.failed || share >= len(m.Shares) || !pass(0, int64(token-1)) || !pass(share, slots) {
				return
			}
		}
		pass(0, m.slots()-at)
	}
}

// IsCounted reports whether only counts are left of a run's slots, and not which of them were Good.
func (r Run) IsCounted() bool { return r.Mix != nil && !r.Mix.hasPlaces() }

// IsFolded reports whether [Run.Unfold] makes other runs of this one.
func (r Run) IsFolded() bool { return r.SlotLength > 0 || r.Mix.hasPlaces() }

// As returns a run with a mix as if all its slots had gone as one share did.
func (r Run) As(share Share) Run {
	r.Quality = share.Quality
	r.Points = share.Points
	r.Reason = share.Reason
	r.Mix = nil
	return r
}

// ShareSlots returns how many of the slots of a run with a mix are in each share. That is not known for a part of a
// counted run.
func (r Run) ShareSlots() (slots []int64, known bool) {
	slots = make([]int64, len(r.Mix.Shares))
	if r.Slots() == r.Mix.slots() {
		for i, share := range r.Mix.Shares {
			slots[i] = share.Slots
		}
		return slots, true
	}
	if r.IsCounted() {
		return nil, false
	}
	for p := range r.Mix.places(r.slotNumbers()) {
		slots[p.share] += p.end - p.first
	}
	return slots, true
}

// slotNumbers returns the run's slots by their numbers in its mix.
func (r Run) slotNumbers() (first, end int64) {
	first = (r.From.UnixNano() - r.Mix.From) / int64(r.Interval)
	return first, first + r.Slots()
}

// Unfold yields the plain runs that a folded run stands for, and any other run as it is.
func (r Run) Unfold() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		if !r.IsFolded() {
			yield(r)
			return
		}
		if r.Mix != nil {
			for _, run := range r.UnfoldMix() {
				if !yield(run) {
					return
				}
			}
			return
		}

		row := r
		row.Interval = r.SlotLength
		row.SlotLength = 0
		for range r.Slots() {
			row.To = row.From.Add(row.Interval)
			if !yield(row) {
				return
			}
			row.From = row.From.Add(r.Interval)
			row.Joined = false
		}
	}
}

// UnfoldWithin yields the plain runs that some runs stand for, cut to the slots that start in [from, to).
func UnfoldWithin(runs []Run, from, to time.Time) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for _, run := range runs {
			run = run.Within(from, to)
			if run.Slots() == 0 {
				continue
			}
			for plain := range run.Unfold() {
				if !yield(plain) {
					return
				}
			}
		}
	}
}

// UnfoldMix is [Run.Unfold] for a run with a mix that has its places. It also yields the index of each run's share.
func (r Run) UnfoldMix() iter.Seq2[int, Run] {
	return func(yield func(int, Run) bool) {
		first, end := r.slotNumbers()
		for p := range r.Mix.places(first, end) {
			run := r.As(r.Mix.Shares[p.share])
			run.From = r.From.Add(time.Duration(p.first-first) * r.Interval)
			if p.end < end {
				run.To = r.From.Add(time.Duration(p.end-first) * r.Interval)
			}
			run.Joined = r.Joined && p.first == first
			if !yield(p.share, run) {
				return
			}
		}
	}
}

// unmixed yields the runs of an entry with a mix that has its places, and any other entry as it is.
func (e entry) unmixed(yield func(entry) bool) {
	if !e.mix.hasPlaces() {
		yield(e)
		return
	}
	outcomes := make([]outcome, len(e.mix.Shares))
	for i, share := range e.mix.Shares {
		outcomes[i] = e.of(share)
	}
	first := (e.from - e.mix.From) / e.interval
	for p := range e.mix.places(first, first+e.slots()) {
		from := e.mix.From + p.first*e.interval
		to := min(e.to, e.mix.From+p.end*e.interval)
		if !yield(entry{outcome: &outcomes[p.share], from: from, to: to, joined: e.joined && from == e.from}) {
			return
		}
	}
}

// of returns the outcome of one share of a mix.
func (o *outcome) of(share Share) outcome {
	return outcome{interval: o.interval, layout: o.layout, quality: share.Quality, points: share.Points, reason: share.Reason}
}

// withMix returns the outcome of a mix of slots that have this outcome's interval and layout.
func (o *outcome) withMix(mix *Mix) *outcome {
	mixed := &outcome{interval: o.interval, layout: o.layout, quality: sdk.Good, mix: mix}
	for _, share := range mix.Shares {
		mixed.quality = sdk.WorseQuality(mixed.quality, share.Quality)
	}
	if !mix.hasPlaces() {
		mixed.reason = CountedReason
	}
	return mixed
}

// countMixable returns how many of the first entries can be in one mix.
func countMixable(entries []entry) int {
	for i, e := range entries {
		if e.outage || e.every > 0 || e.mix != nil || !e.isWhole() {
			return i
		}
		if i == 0 {
			continue
		}
		before := entries[i-1]
		if e.joined || e.from != before.to || e.interval != before.interval || e.layout != before.layout || e.isLike(before.outcome) {
			return i
		}
	}
	return len(entries)
}

// mixAll packs into mixes all the runs that it can.
func mixAll(entries []entry) []entry {
	var mixed []entry
	for len(entries) > 0 {
		n := countMixable(entries)
		if n < minMixRuns {
			mixed = append(mixed, entries[0])
			entries = entries[1:]
			continue
		}
		mixed = append(mixed, entryOfMix(entries[:n], newMix(entries[:n])))
		entries = entries[n:]
	}
	return mixed
}

func entryOfMix(runs []entry, mix *Mix) entry {
	first := runs[0]
	return entry{outcome: first.withMix(mix), from: first.from, to: runs[len(runs)-1].to, joined: first.joined}
}

// newMix takes at least two runs that [countMixable] accepts.
func newMix(runs []entry) *Mix {
	usual := slices.MinFunc(runs, func(a, b entry) int { return a.quality.Compare(b.quality) })
	mix := &Mix{From: runs[0].from, Shares: []Share{{Quality: usual.quality, Points: usual.points, Reason: usual.reason}}}
	previous := 1
	var usualSlots int64
	for _, run := range runs {
		share := slices.IndexFunc(mix.Shares, func(s Share) bool {
			return s.Quality == run.quality && s.Reason == run.reason && s.Points == run.points
		})
		if share < 0 {
			share = len(mix.Shares)
			mix.Shares = append(mix.Shares, Share{Quality: run.quality, Points: run.points, Reason: run.reason})
		}
		slots := run.slots()
		mix.Shares[share].Slots += slots
		if share == 0 {
			usualSlots += slots
			continue
		}

		if share != previous || slots != 1 {
			mix.Places = append(mix.Places, 0)
			mix.Places = binary.AppendUvarint(mix.Places, uint64(share))
			mix.Places = binary.AppendUvarint(mix.Places, uint64(slots))
		}
		mix.Places = binary.AppendUvarint(mix.Places, uint64(usualSlots)+1)
		previous = share
		usualSlots = 0
	}
	return mix
}
