package completeness

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// merge combines a device's tracks, which come from different ledgers or from its earlier names. There must be at least
// one. Each slot counts once, and each of its points has the best quality that any track has.
func merge(tracks []Track) Track {
	whole := tracks[0]
	if len(tracks) == 1 {
		return whole
	}
	whole.Before = overlay(tracks, func(t Track) []Stretch { return t.Before })
	whole.Stretches = overlay(tracks, func(t Track) []Stretch { return t.Stretches })
	whole.After = overlay(tracks, func(t Track) []Stretch { return t.After })
	whole.Schedule = slices.MaxFunc(tracks, compareSchedules).Schedule
	for _, t := range tracks[1:] {
		whole.Due = later(whole.Due, t.Due)
		whole.Inherited = joinPeriods(slices.Concat(whole.Inherited, t.Inherited))
		whole.CopyEnds = slices.Concat(whole.CopyEnds, t.CopyEnds)
	}
	return whole
}

// compareSchedules puts last the track whose schedule is the device's present one.
func compareSchedules(a, b Track) int {
	return cmp.Or(
		cmp.Compare(min(a.Schedule.Interval, 1), min(b.Schedule.Interval, 1)), // A track with none goes first.
		a.Due.Compare(b.Due),
		cmp.Compare(b.Schedule.Interval, a.Schedule.Interval),
		cmp.Compare(b.Schedule.Offset, a.Schedule.Offset),
	)
}

// TrimTakenOver edits the tracks of a stopped agent. It removes the outage since the stop for each device that another
// agent polls now or has recorded since, because those slots were no longer the stopped agent's to poll.
func TrimTakenOver(stopped, others []Track) {
	polled := map[ledger.Key]bool{}
	until := map[ledger.Key]time.Time{}
	for _, t := range others {
		polled[t.Key] = polled[t.Key] || !t.Due.IsZero()
		if n := len(t.Stretches); n > 0 {
			until[t.Key] = later(until[t.Key], t.Stretches[n-1].To)
		}
	}

	for i, t := range stopped {
		if !t.Due.IsZero() && (polled[t.Key] || until[t.Key].After(t.Due)) {
			stopped[i].Stretches = slices.DeleteFunc(t.Stretches, func(s Stretch) bool {
				return s.Outage && !s.From.Before(t.Due)
			})
		}
	}
}

// overlay merges a list of each track. Each list is in order, and free of overlaps.
func overlay(tracks []Track, listOf func(Track) []Stretch) []Stretch {
	var lists [][]Stretch
	for _, t := range tracks {
		if list := listOf(t); len(list) > 0 {
			lists = append(lists, list)
		}
	}
	if len(lists) > 1 {
		prepareOverlay(lists)
	}
	all := slices.Concat(lists...)
	if len(lists) <= 1 {
		return all
	}

	var merged, covering []Stretch
	edges := edgesOf(all)
	for i := 1; i < len(edges); i++ {
		from := edges[i-1]
		covering = covering[:0]
		for j := range lists {
			lists[j] = dropEnded(lists[j], from)
			if len(lists[j]) > 0 && !lists[j][0].From.After(from) {
				covering = append(covering, lists[j][0])
			}
		}
		if len(covering) > 0 {
			merged = appendMerged(merged, covering, from, edges[i])
		}
	}
	return merged
}

// maxInterleaved bounds the stretches that are made of two schedules in one span of time.
const maxInterleaved = 10_000

// appendMerged appends the slots in [from, to) of some stretches that all cover that time. Every slot with a reading
// counts, whatever its schedule. An outage on another schedule than the best stretch's does not.
func appendMerged(merged, covering []Stretch, from, to time.Time) []Stretch {
	slices.SortFunc(covering, compareStretches)
	if counted, ok := mergeCounted(covering); ok {
		return appendPart(merged, counted, from, to)
	}
	best := covering[0]
	var others []Stretch
	for _, s := range covering[1:] {
		best = improve(best, s)
		if !best.Outage && !s.Outage && !hasSlotsOf(best, s) {
			others = append(others, s)
		}
	}

	var slots int64
	for _, s := range others {
		slots += s.Within(from, to).Slots()
	}
	if slots > 0 && slots <= maxInterleaved {
		return appendInterleaved(merged, append([]Stretch{best}, others...), from, to)
	}
	return appendPart(merged, best, from, to)
}

// hasSlotsOf reports whether the schedule of a has every slot of b's.
func hasSlotsOf(a, b Stretch) bool {
	return b.Interval%a.Interval == 0 && b.From.Sub(a.From)%a.Interval == 0
}

// appendInterleaved gives each slot in [from, to) to the first of the stretches that has it.
func appendInterleaved(merged, stretches []Stretch, from, to time.Time) []Stretch {
	nextSlot := func(t time.Time, among []Stretch) time.Time {
		next := to
		for _, s := range among {
			next = earlier(next, s.Schedule().Ceil(t))
		}
		return next
	}
	for slot := nextSlot(from, stretches); slot.Before(to); {
		i := slices.IndexFunc(stretches, func(s Stretch) bool { return s.Schedule().Ceil(slot).Equal(slot) })
		end := nextSlot(slot.Add(time.Nanosecond), slices.Concat(stretches[:i], stretches[i+1:]))
		merged = appendPart(merged, stretches[i], slot, end)
		slot = end
	}
	return merged
}

func appendPart(merged []Stretch, s Stretch, from, to time.Time) []Stretch {
	s.Run = s.Within(from, to)
	if s.Slots() == 0 {
		return merged
	}
	s.To = earlier(s.To, to) // The next stretch may be on another schedule.
	return append(merged, s)
}

// compareStretches puts the better quality first, and then the shorter interval. The other keys only keep the result
// from depending on whose store comes first.
func compareStretches(a, b Stretch) int {
	switch {
	case b.Quality.WorseThan(a.Quality):
		return -1
	case a.Quality.WorseThan(b.Quality):
		return 1
	}
	return cmp.Or(
		cmp.Compare(a.Interval, b.Interval),
		cmp.Compare(a.Reason, b.Reason),
		cmp.Compare(a.Schedule().Offset, b.Schedule().Offset),
		cmp.Compare(a.Points, b.Points),
		slices.Compare(b.Layout.Names, a.Layout.Names),
		a.From.Compare(b.From),
	)
}

// edgesOf returns, in order, each time at which a stretch begins or ends.
func edgesOf(stretches []Stretch) []time.Time {
	var edges []time.Time
	for _, s := range stretches {
		edges = append(edges, s.From, s.To)
	}
	slices.SortFunc(edges, time.Time.Compare)
	return slices.CompactFunc(edges, time.Time.Equal)
}

// dropEnded drops the leading stretches that have ended by a time.
func dropEnded(stretches []Stretch, by time.Time) []Stretch {
	for len(stretches) > 0 && !stretches[0].To.After(by) {
		stretches = stretches[1:]
	}
	return stretches
}

// improve gives each point of a stretch the quality of another that covers the same time, where that is better. It
// leaves the qualities alone if their schedules differ.
func improve(a, b Stretch) Stretch {
	if b.Joined && b.From.Equal(a.From) {
		a.Joined = true
	}
	if a.Quality == sdk.Good || a.Schedule() != b.Schedule() {
		return a
	}

	problems := a.Problems()
	others := b.Problems()
	for point, q := range problems {
		if !slices.Contains(b.Layout.Names, point) {
			continue
		}
		problems[point] = sdk.BetterQuality(q, others[point])
		if others[point] == 0 {
			delete(problems, point)
		}
	}

	if b.Outlook == backfill.BeingFetched {
		a.Outlook = b.Outlook
	}
	a.Outlook = cmp.Or(a.Outlook, b.Outlook)
	a.Run = withProblems(a.Run, problems)
	return a
}

// withProblems returns a run with other qualities for its points. It drops the reason if its worst quality changes.
func withProblems(run ledger.Run, problems map[string]sdk.Quality) ledger.Run {
	worst := sdk.Good
	for _, quality := range problems {
		worst = sdk.WorseQuality(worst, quality)
	}
	if worst != run.Quality {
		run.Reason = ""
	}

	text, _ := json.Marshal(problems) // Names and qualities always marshal.
	run.Quality = worst
	run.Points = string(text)
	return run
}
