package completeness

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Part is consecutive expected slots with the same qualities. An imported row's slot lasts until the next row is due.
//
// The exception is a part of which only counts are left, for which IsCounted is true. Its verdict is the worst of its
// slots, though many of them can be Good. See [Part.Counts].
type Part struct {
	Stretch
	Verdict
	// shares has the verdict on each share, if the run has a mix.
	shares []Verdict
}

// Verdict is what a query makes of some slots.
type Verdict struct {
	// Failed is the selected points that are not Good, and Worst is their worst quality, or Good.
	Failed []string
	Worst  sdk.Quality
	// Derived says that the qualities are not the ledger's: the slots are missing rows, or a correction excludes them.
	Derived bool
}

// isGood reports whether a point is Good. The point "" stands for all the selected ones.
func (v *Verdict) isGood(point string) bool {
	if point == "" {
		return v.Worst == sdk.Good
	}
	return !includesPoint(v.Failed, point)
}

// findFailed sets the verdicts, from the selected points.
func (p *Part) findFailed(selected []string) {
	if p.Mix == nil || len(p.Mix.Shares) == 0 {
		p.Verdict.findFailed(p.Run, selected)
		return
	}

	shares := make([]Verdict, len(p.Mix.Shares))
	copy(shares, p.shares)
	p.shares = shares
	p.Worst = sdk.Good
	for i, share := range p.Mix.Shares {
		shares[i].findFailed(p.As(share), selected)
		p.Worst = sdk.WorseQuality(p.Worst, shares[i].Worst)
	}
	if p.IsCounted() {
		p.Failed = slices.DeleteFunc(slices.Clone(selected), func(point string) bool {
			return !slices.ContainsFunc(shares, func(v Verdict) bool { return includesPoint(v.Failed, point) })
		})
	}
}

func (v *Verdict) findFailed(run ledger.Run, selected []string) {
	v.Worst = run.Quality
	if run.Quality == sdk.Good {
		return
	}
	if run.Points == "" {
		v.Failed = selected
		return
	}

	v.Worst = sdk.Good
	qualities := run.Qualities()
	for _, point := range selected {
		if quality := qualities.Point(point); quality != sdk.Good {
			v.Failed = append(v.Failed, point)
			v.Worst = sdk.WorseQuality(v.Worst, quality)
		}
	}
}

// count counts a point's slots that start in [from, to).
func (p *Part) count(point string, from, to time.Time) Count {
	slots := p.slotsBefore(to) - p.slotsBefore(from)
	isGood := func(v Verdict) bool { return v.isGood(point) }
	isBad := func(v Verdict) bool { return !v.isGood(point) }
	switch {
	case slots <= 0:
		return Count{}
	case p.Mix == nil && p.isGood(point):
		return Count{Expected: slots, Good: slots}
	case p.Mix == nil, len(p.shares) > 0 && !slices.ContainsFunc(p.shares, isGood):
		return Count{Expected: slots}
	case len(p.shares) > 0 && !slices.ContainsFunc(p.shares, isBad):
		return Count{Expected: slots, Good: slots}
	}

	byShare, known := p.Within(from, to).ShareSlots()
	if !known {
		return Count{Expected: slots, Unknown: slots}
	}
	count := Count{Expected: slots}
	for i := range p.shares {
		if p.shares[i].isGood(point) {
			count.Good += byShare[i]
		}
	}
	return count
}

// slotsBefore returns how many of the part's slots start before t.
func (p *Part) slotsBefore(t time.Time) int64 {
	length := earlier(t, p.To).Sub(p.From)
	if length <= 0 {
		return 0
	}
	return int64((length-1)/p.Interval) + 1
}

// ShareCount is how many slots of a counted part went in one way.
type ShareCount struct {
	Verdict
	Slots int64
}

// Counts returns the counts of a counted part. They are not known if it is only a piece of the time that was counted.
func (p *Part) Counts() (counts []ShareCount, known bool) {
	slots, known := p.ShareSlots()
	if !known {
		return nil, false
	}
	for i, verdict := range p.shares {
		counts = append(counts, ShareCount{Verdict: verdict, Slots: slots[i]})
	}
	return counts, true
}

// unfold yields the runs of a folded part, or else the part itself. It returns false once yield has.
func (p *Part) unfold(yield func(Part) bool) bool {
	if !p.IsFolded() {
		return yield(*p)
	}
	for share, run := range p.UnfoldMix() {
		if !yield(Part{Stretch: Stretch{Run: run, Outlook: p.outlookOf(share)}, Verdict: p.shares[share]}) {
			return false
		}
	}
	return true
}
