package store

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A cursor is a position, and an outage is about slots. Damage takes the records that link
// the two, so the catalog and the mark keep a few milestones for each segment. They say
// from which slot on an output that was partway through the segment lacks anything.

// maxMilestones keeps the mark within its fixed size. It leaves room for a few outputs
// that are down, and for the commits that a healthy output is behind.
const maxMilestones = 12

// milestone says that no record of a segment, from a sequence number on, is for a slot before First.
type milestone struct {
	Sequence int64 `json:"at"`
	First    int64 `json:"first"`
}

// milestoneAt returns the index of the last milestone at or before a sequence number, or -1.
func milestoneAt(milestones []milestone, sequence int64) int {
	i := len(milestones) - 1
	for i >= 0 && milestones[i].Sequence > sequence {
		i--
	}
	return i
}

// addMilestone returns a new list with the milestone of a commit. To make room it drops
// the oldest milestone that none of the cursors, which are sequence numbers, stands at.
func addMilestone(milestones []milestone, commit milestone, cursors []int64) []milestone {
	milestones = append(slices.Clone(milestones), commit)
	for i := range milestones {
		milestones[i].First = min(milestones[i].First, commit.First)
	}
	if len(milestones) <= maxMilestones {
		return milestones
	}
	drop := 0
	for drop < maxMilestones && slices.ContainsFunc(cursors, func(at int64) bool { return milestoneAt(milestones, at) == drop }) {
		drop++
	}
	return slices.Delete(milestones, drop, drop+1)
}

// noteCursor remembers where an output is among the readings, so that its milestone is kept.
func (s *Store) noteCursor(output string, at Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reached[output] = at
}

// milestonesWith returns the milestones of the open segment after one more commit. It needs s.writing.
func (s *Store) milestonesWith(commit milestone) (milestones []milestone) {
	s.inCatalog(func(c *catalog) {
		var cursors []int64
		for _, at := range s.reached {
			if at.Segment == s.segment.ID {
				cursors = append(cursors, at.Sequence)
			}
		}
		for _, h := range s.holds {
			if h.from.Segment == s.segment.ID {
				cursors = append(cursors, h.from.Sequence)
			}
		}
		if e := c.find(s.segment.name); e != nil {
			milestones = addMilestone(e.Milestones, commit, cursors)
		}
	})
	return milestones
}

// dropPassedMilestones keeps the catalog small: a closed segment needs none once every output and the summaries have passed it.
func (s *Store) dropPassedMilestones() {
	cursors, err := s.positions()
	if err != nil {
		return // they do no harm, and the next segment tries again
	}
	s.inCatalog(func(c *catalog) {
		for i, e := range c.Segments {
			if !e.Open && !s.isHeld(e) && !slices.ContainsFunc(cursors, func(cursor cursorRow) bool { return cursor.lacks(e) > 0 }) {
				c.Segments[i].Milestones = nil
			}
		}
	})
}

// takenBefore has, for each output, the slot before which it lacks none of the records that
// a segment has lost. An output that is not listed lacks them all.
type takenBefore map[string]int64

// takenOf works that out from what a segment should have held and what was found in it.
func takenOf(cursors []cursorRow, want, found entry, lost lostRecords) takenBefore {
	// After a power cut the mark can be behind, and then its milestones miss some records.
	markIsBehind := found.Count > want.Count
	taken := takenBefore{}
	for _, c := range cursors {
		if c.series != Readings {
			continue
		}
		before := found.First
		i := milestoneAt(want.Milestones, c.at.Sequence)
		switch {
		case c.at.Compare(Position{want.ID, lost.end}) >= 0:
			before = math.MaxInt64
		case c.at.Segment == want.ID && i >= 0 && !markIsBehind:
			before = want.Milestones[i].First
		}
		// Polls that the mark does not tell of may have been lost with the tail.
		if want.Open && want.Due != 0 && !markIsBehind {
			before = min(before, want.Due)
		}
		taken[c.output] = before
	}
	return taken
}

// and returns what the outputs have of two losses together.
func (t takenBefore) and(other takenBefore) takenBefore {
	both := takenBefore{}
	for output, before := range t {
		if otherBefore, listed := other[output]; listed {
			both[output] = min(before, otherBefore)
		}
	}
	return both
}

// upTo returns a copy in which no output has anything from a slot on.
func (t takenBefore) upTo(slot int64) takenBefore {
	limited := takenBefore{}
	for output, before := range t {
		limited[output] = min(before, slot)
	}
	return limited
}

// handOver returns a copy in which an heir has only what both it and the old output have.
func (t takenBefore) handOver(old, heir string, heirIsNew bool) takenBefore {
	inherited := takenBefore{}
	if before, listed := t[old]; listed {
		inherited[heir] = before
	}
	if !heirIsNew {
		inherited = inherited.and(t)
	}
	for output, before := range t {
		if output != heir {
			inherited[output] = before
		}
	}
	return inherited
}

// enterForLacking queues outages, cut so that each output hears only of the slots that it may lack.
func (s *Store) enterForLacking(outages []*sdk.Outage, taken takenBefore) error {
	for _, edge := range slices.Compact(slices.Sorted(maps.Values(taken))) {
		var spared []string
		for _, output := range slices.Sorted(maps.Keys(taken)) {
			if taken[output] >= edge {
				spared = append(spared, output)
			}
		}
		var earlier []*sdk.Outage
		earlier, outages = splitOutages(outages, time.Unix(0, edge))
		if err := s.enter(earlier, audience{Spared: spared}); err != nil {
			return err
		}
	}
	return s.enter(outages, audience{})
}

// splitOutages divides outages into their slots that start before a time, and the rest.
func splitOutages(outages []*sdk.Outage, edge time.Time) (earlier, later []*sdk.Outage) {
	for _, o := range outages {
		schedule := clock.Of(o.Source)
		switch {
		case !edge.After(o.From):
			later = append(later, o)
		case !edge.Before(o.To) || !schedule.Ceil(edge).Before(o.To):
			earlier = append(earlier, o)
		default:
			before := *o
			after := *o
			before.To = schedule.Ceil(edge)
			after.From = before.To
			earlier = append(earlier, &before)
			later = append(later, &after)
		}
	}
	return earlier, later
}
