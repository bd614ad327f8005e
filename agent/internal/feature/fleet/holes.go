package fleet

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file decides which outages to record, from what the members say that they have. The recorder asks them.

// unpolledParts returns the parts of some outages for which no store has a record.
func unpolledParts(outages []*uncheckedOutage, answers []coverage.Answer) []sdk.Record {
	toFill := map[ledger.Key]bool{}
	for _, o := range outages {
		if o.canBeFilled {
			toFill[ledger.KeyOf(o.Source)] = true
		}
	}
	// Backfill goes by this member's store, so a wait for a pin's member that another has stored is stored here too.
	withoutWaits := func(track completeness.Track) completeness.Track {
		if toFill[track.Key] {
			track.Stretches = slices.DeleteFunc(slices.Clone(track.Stretches), func(s completeness.Stretch) bool { return s.Outage })
		}
		return track
	}

	recorded := map[ledger.Key][]ledger.Period{}
	for _, answer := range answers {
		for _, track := range answer.Own {
			recorded[track.Key] = append(recorded[track.Key], periodsOf(withoutWaits(track).Stretches)...)
		}
		for _, track := range answer.Copies {
			recorded[track.Key] = append(recorded[track.Key], deliveredPeriods(withoutWaits(track))...)
		}
	}

	var parts []sdk.Record
	for _, o := range outages {
		for _, part := range subtract(o.Outage, recorded[ledger.KeyOf(o.Source)]) {
			if !o.onlyIfNotTakenOver || part.From.Equal(o.From) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

func periodsOf(stretches []completeness.Stretch) []ledger.Period {
	periods := make([]ledger.Period, 0, len(stretches))
	for _, s := range stretches {
		for run := range s.Unfold() {
			// A slot that is longer than those of the outage stands for none of them after its own start.
			periods = append(periods, ledger.Period{From: run.From, To: run.Last().Add(time.Nanosecond)})
		}
	}
	return periods
}

// deliveredPeriods leaves out the last slots of a copy, which a member that has died may not have delivered. They stay
// in the outage, so that backfill fetches them for the outputs.
func deliveredPeriods(track completeness.Track) []ledger.Period {
	periods := periodsOf(track.Stretches)
	if track.Due.IsZero() {
		return periods
	}
	end := track.Due.Add(-track.Schedule.Interval - leaseTTL)
	periods = slices.DeleteFunc(periods, func(p ledger.Period) bool { return !p.From.Before(end) })
	if last := len(periods) - 1; last >= 0 && periods[last].To.After(end) {
		periods[last].To = end
	}
	return periods
}

// subtract returns the parts of an outage whose slots begin in none of some periods, which it sorts.
func subtract(outage *sdk.Outage, periods []ledger.Period) []*sdk.Outage {
	slices.SortFunc(periods, func(a, b ledger.Period) int { return a.From.Compare(b.From) })
	schedule := clock.Of(outage.Source)
	var parts []*sdk.Outage
	rest := *outage
	for _, p := range periods {
		if !p.From.Before(rest.To) {
			break
		}
		if rest.From.Before(p.From) {
			part := rest
			part.To = schedule.Ceil(p.From)
			parts = append(parts, &part)
		}
		if p.To.After(rest.From) {
			rest.From = schedule.Ceil(p.To)
		}
	}
	if rest.From.Before(rest.To) {
		parts = append(parts, &rest)
	}
	return parts
}

// lostOutages returns an outage for each hole in the history of some devices. The answers must be those of all members.
func lostOutages(sources []*sdk.Source, answers []coverage.Answer, period ledger.Period) ([]*sdk.Outage, error) {
	var tracks []completeness.Track
	for _, answer := range answers {
		tracks = append(tracks, answer.Own...)
		for _, track := range answer.Copies {
			tracks = append(tracks, track.AsCopy())
		}
	}
	query := completeness.Query{From: period.From, To: period.To, Now: period.To, Fleet: &completeness.Fleet{}}
	slots, err := query.All(nil, tracks)
	if err != nil {
		return nil, err
	}

	var outages []*sdk.Outage
	for _, source := range sources {
		for part := range slots[ledger.KeyOf(source)].Parts() {
			if !part.Unrecorded {
				continue
			}
			outages = append(outages, &sdk.Outage{
				Source:  ledger.SourceAt(source, part.Schedule(), part.Layout),
				From:    part.From,
				To:      part.To,
				Quality: part.Quality,
				Reason:  part.Reason,
			})
		}
	}
	return outages, nil
}

// reachedByCopy returns the outages whose device has a copy that ends no earlier than about where they begin.
func reachedByCopy(outages []*uncheckedOutage, answers []coverage.Answer) []*uncheckedOutage {
	ends := map[ledger.Key]time.Time{}
	for _, answer := range answers {
		for _, track := range answer.Copies {
			if track.Due.After(ends[track.Key]) {
				ends[track.Key] = track.Due
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(outages), func(o *uncheckedOutage) bool {
		return ends[ledger.KeyOf(o.Source)].Before(o.From.Add(-o.Source.Interval - leaseTTL))
	})
}
