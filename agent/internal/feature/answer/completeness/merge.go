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

// merge makes one track of a device's several: those of a fleet's members, and those under its earlier names.
// Each slot counts once, and each of its points has the best quality that any track has.
func merge(tracks []Track) Track {
	whole := tracks[0]
	for _, t := range tracks[1:] {
		whole.Before = overlay(whole.Before, t.Before)
		whole.Stretches = overlay(whole.Stretches, t.Stretches)
		whole.After = overlay(whole.After, t.After)
		whole.Due = later(whole.Due, t.Due)
	}
	return whole
}

// TrimTakenOver takes the time since its stop out of a stopped agent's tracks, for the devices that others have taken over.
func TrimTakenOver(stopped, others []Track) {
	polled := map[ledger.Key]bool{}
	until := map[ledger.Key]time.Time{}
	for _, t := range others {
		polled[t.Key] = polled[t.Key] || !t.Due.IsZero()
		if n := len(t.Stretches); n > 0 && t.Stretches[n-1].To.After(until[t.Key]) {
			until[t.Key] = t.Stretches[n-1].To
		}
	}
	for i, t := range stopped {
		if !t.Due.IsZero() && (polled[t.Key] || until[t.Key].After(t.Due)) {
			stopped[i].Stretches = slices.DeleteFunc(t.Stretches, func(s Stretch) bool { return s.Outage && !s.From.Before(t.Due) })
		}
	}
}

// overlay merges two lists that are each in order, and free of overlaps.
func overlay(a, b []Stretch) (out []Stretch) {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	lists := [2][]Stretch{a, b}
	var edges []time.Time
	for _, s := range slices.Concat(a, b) {
		edges = append(edges, s.From, s.To)
	}
	slices.SortFunc(edges, time.Time.Compare)
	edges = slices.CompactFunc(edges, time.Time.Equal)
	for i := 1; i < len(edges); i++ {
		var here []Stretch
		for side := range lists {
			for len(lists[side]) > 0 && !lists[side][0].To.After(edges[i-1]) {
				lists[side] = lists[side][1:]
			}
			if len(lists[side]) > 0 && !lists[side][0].From.After(edges[i-1]) {
				here = append(here, lists[side][0])
			}
		}
		if len(here) == 0 {
			continue
		}
		best := here[0]
		if len(here) == 2 {
			best = better(here[0], here[1])
		}
		best.Run = best.Within(edges[i-1], edges[i])
		if best.Slots() > 0 {
			if best.To.After(edges[i]) { // the next may be on another schedule
				best.To = edges[i]
			}
			out = append(out, best)
		}
	}
	return out
}

// better returns what two agents make of the same time. With other schedules
// they have no slot in common, and the better one stands for both.
func better(a, b Stretch) Stretch {
	if a.Quality.WorseThan(b.Quality) {
		a, b = b, a
	}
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
	a.Run = withProblems(a.Run, problems, "")
	return a
}

// withProblems returns a run with other qualities for its points. It takes the reason if its worst quality changes.
func withProblems(run ledger.Run, problems map[string]sdk.Quality, reason string) ledger.Run {
	worst := sdk.Good
	for _, quality := range problems {
		worst = sdk.WorseQuality(worst, quality)
	}
	if worst != run.Quality {
		run.Reason = reason
	}
	text, _ := json.Marshal(problems) // names and qualities always marshal
	run.Quality = worst
	run.Points = string(text)
	return run
}
