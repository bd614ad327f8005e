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
	for _, t := range tracks[1:] {
		whole.Before = overlay(whole.Before, t.Before)
		whole.Stretches = overlay(whole.Stretches, t.Stretches)
		whole.After = overlay(whole.After, t.After)
		if t.Schedule.Interval > 0 && (t.Due.After(whole.Due) || whole.Schedule.Interval == 0) {
			whole.Schedule = t.Schedule
		}
		whole.Due = later(whole.Due, t.Due)
		whole.Inherited = joinPeriods(slices.Concat(whole.Inherited, t.Inherited))
		whole.CopyEnds = slices.Concat(whole.CopyEnds, t.CopyEnds)
	}
	return whole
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

// overlay merges two lists that are each in order, and free of overlaps.
func overlay(a, b []Stretch) []Stretch {
	both := slices.Concat(a, b)
	if len(a) == 0 || len(b) == 0 {
		return both
	}

	var merged []Stretch
	edges := edgesOf(both)
	for i := 1; i < len(edges); i++ {
		from := edges[i-1]
		to := edges[i]
		a = dropEnded(a, from)
		b = dropEnded(b, from)
		inA := len(a) > 0 && !a[0].From.After(from)
		inB := len(b) > 0 && !b[0].From.After(from)

		var best Stretch
		switch {
		case inA && inB:
			best = betterOf(a[0], b[0])
		case inA:
			best = a[0]
		case inB:
			best = b[0]
		default:
			continue
		}

		best.Run = best.Within(from, to)
		if best.Slots() > 0 {
			best.To = earlier(best.To, to) // The next stretch may be on another schedule.
			merged = append(merged, best)
		}
	}
	return merged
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

// betterOf merges two stretches that cover the same time, and gives each point the better quality. If their schedules
// differ they have no slot in common, and the stretch with the better quality is used whole.
func betterOf(a, b Stretch) Stretch {
	// The reasons break a tie, so that the result does not depend on whose store comes first.
	if a.Quality.WorseThan(b.Quality) || a.Quality == b.Quality && b.Reason < a.Reason {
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
