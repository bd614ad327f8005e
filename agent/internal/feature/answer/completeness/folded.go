package completeness

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The ledger gives runs folded, so that one stands for days of gaps or years of imported rows. They stay so wherever
// that cannot change the result, which keeps long periods quick and small. This file unfolds the others.

const (
	// exposedRows is how many rows at each end of a series are counted one by one. The first can belong to polled slots.
	exposedRows = 2
	// minFoldedRows is enough rows for a series to show its own spacing, whatever is around it.
	minFoldedRows = 2 * neighbours
)

// Unfolded returns the track with plain runs, which is the only form that a member of release 9ec556b knows.
func (t Track) Unfolded() Track {
	var plain []Stretch
	for _, s := range t.Stretches {
		plain = appendUnfolded(plain, s)
	}
	t.Stretches = plain
	return t
}

func appendUnfolded(stretches []Stretch, s Stretch) []Stretch {
	if !s.IsFolded() {
		return append(stretches, s)
	}
	if s.Mix == nil {
		for run := range s.Unfold() {
			stretches = append(stretches, Stretch{Run: run, Outlook: s.Outlook})
		}
		return stretches
	}
	for share, run := range s.UnfoldMix() {
		stretches = append(stretches, Stretch{Run: run, Outlook: s.outlookOf(share)})
	}
	return stretches
}

func (s Stretch) outlookOf(share int) string {
	if share >= len(s.ShareOutlooks) {
		return ""
	}
	return s.ShareOutlooks[share]
}

// appendWithOutlooks appends a run of the period, with what backfill can do for its slots.
func (q Query) appendWithOutlooks(stretches []Stretch, key ledger.Key, run ledger.Run) []Stretch {
	switch {
	case run.Quality == sdk.Good || q.Outlooks == nil:
		return append(stretches, Stretch{Run: run})
	case run.Mix == nil && !run.IsFolded():
		return append(stretches, q.Outlooks(key, run)...)
	case run.IsCounted():
		return append(stretches, Stretch{Run: run, Outlook: backfill.TooOld})
	}
	if outlooks, ok := q.shareOutlooks(key, run); ok {
		return append(stretches, Stretch{Run: run, ShareOutlooks: outlooks})
	}
	for plain := range run.Unfold() {
		stretches = q.appendWithOutlooks(stretches, key, plain)
	}
	return stretches
}

// shareOutlooks returns the outlook of each share of a mix, unless that depends on where in the mix a gap is.
func (q Query) shareOutlooks(key ledger.Key, run ledger.Run) (outlooks []string, ok bool) {
	if run.Mix == nil {
		return nil, false
	}
	outlooks = make([]string, len(run.Mix.Shares))
	for i, share := range run.Mix.Shares {
		if share.Quality == sdk.Good {
			continue
		}
		// These two outlooks do not depend on the attempts.
		for _, s := range q.Outlooks(key, run.As(share)) {
			if s.Outlook != backfill.NoSource && s.Outlook != backfill.TooOld {
				return nil, false
			}
			outlooks[i] = s.Outlook
		}
	}
	return outlooks, true
}

// exposeSeries makes plain stretches of each series of evenly spaced rows. The middle of a long one becomes a single
// run whose slots are as long as the spacing, which is how its rows would be counted.
func exposeSeries(t Track) Track {
	if !slices.ContainsFunc(t.Stretches, func(s Stretch) bool { return s.SlotLength > 0 }) {
		return t
	}
	var exposed []Stretch
	for _, s := range t.Stretches {
		switch {
		case s.SlotLength == 0:
			exposed = append(exposed, s)
		case s.Quality != sdk.Good || s.Slots() < minFoldedRows || t.mayHaveLostIn(s.Run):
			exposed = appendUnfolded(exposed, s)
		default:
			from := s.From.Add(exposedRows * s.Interval)
			to := s.Last().Add(-(exposedRows - 1) * s.Interval)
			middle := s.Within(from, to)
			middle.SlotLength = 0
			exposed = appendUnfolded(exposed, Stretch{Run: s.Within(s.From, from)})
			exposed = append(exposed, Stretch{Run: middle})
			exposed = appendUnfolded(exposed, Stretch{Run: s.Within(to, s.To)})
		}
	}
	t.Stretches = exposed
	return t
}

// mayHaveLostIn reports whether a fleet may have polled the device between the rows of a series.
func (t Track) mayHaveLostIn(series ledger.Run) bool {
	isInside := func(end time.Time) bool { return end.After(series.From) && end.Before(series.To) }
	return len(periodsWithin(t.Inherited, series.From, series.To)) > 0 || slices.ContainsFunc(t.CopyEnds, isInside)
}

// unfoldNearHoles unfolds the runs on both sides of each time without records, since they decide what is expected in it.
func unfoldNearHoles(stretches []Stretch) []Stretch {
	if !slices.ContainsFunc(stretches, Stretch.IsFolded) {
		return stretches
	}

	var forward []Stretch
	wanted := 0
	for i, s := range stretches {
		if i > 0 && !s.From.Equal(stretches[i-1].To) {
			wanted = contextRuns
		}
		pieces := unfoldStart(s, wanted)
		wanted -= len(pieces)
		forward = append(forward, pieces...)
	}

	var backward []Stretch
	wanted = 1 // The last slot can get another length.
	for i, s := range slices.Backward(forward) {
		if i+1 < len(forward) && !s.To.Equal(forward[i+1].From) {
			wanted = contextRuns
		}
		pieces := unfoldEnd(s, wanted)
		wanted -= len(pieces)
		slices.Reverse(pieces)
		backward = append(backward, pieces...)
	}
	slices.Reverse(backward)
	return backward
}

// unfoldStart unfolds up to count runs at the start of a stretch.
func unfoldStart(s Stretch, count int) []Stretch {
	if count <= 0 || !s.IsFolded() {
		return []Stretch{s}
	}
	var pieces []Stretch
	for share, run := range s.UnfoldMix() {
		if len(pieces) == count {
			s.Run = s.Within(run.From, s.To)
			return append(pieces, s)
		}
		pieces = append(pieces, Stretch{Run: run, Outlook: s.outlookOf(share)})
	}
	return pieces
}

// unfoldEnd unfolds the last count slots of a stretch, and as many more as it takes to get count runs.
func unfoldEnd(s Stretch, count int) []Stretch {
	if count <= 0 || !s.IsFolded() {
		return []Stretch{s}
	}
	for slots := int64(count); slots < s.Slots(); slots *= 4 {
		cut := s.Last().Add(-time.Duration(slots-1) * s.Interval)
		head := s
		head.To = cut
		end := s
		end.Run = s.Within(cut, s.To)
		if pieces := appendUnfolded([]Stretch{head}, end); len(pieces) > count {
			return pieces
		}
	}
	return appendUnfolded(nil, s)
}
