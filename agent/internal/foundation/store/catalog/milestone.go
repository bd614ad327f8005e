package catalog

import "slices"

// An output's cursor is a position, whereas an outage covers slots. Only the records say which slot a position has, and
// damage can destroy them. So catalog.json and mark.json keep a few milestones for each segment. After damage, they
// give the earliest slot that an output may lack if its cursor was partway through the segment.

// maxMilestones keeps mark.json within its fixed size. It leaves room for a few outputs that are down, and for the
// commits that a healthy output is behind.
const maxMilestones = 12

// Milestone says that no record of a segment, from a sequence number on, is for a slot before First.
type Milestone struct {
	Sequence int64 `json:"at"`
	First    int64 `json:"first"`
}

// Milestones is the milestones of one segment, in order.
type Milestones []Milestone

// index returns the index of the last milestone at or before a sequence number, or -1.
func (m Milestones) index(sequence int64) int {
	i := len(m) - 1
	for i >= 0 && m[i].Sequence > sequence {
		i--
	}
	return i
}

// FirstSlotFrom returns a lower bound for the slots of the records from a sequence number on, if one is known.
func (m Milestones) FirstSlotFrom(sequence int64) (slot int64, ok bool) {
	i := m.index(sequence)
	if i < 0 {
		return 0, false
	}
	return m[i].First, true
}

// With returns a new list that has the milestone of one more commit. To make room, it drops
// the oldest milestone that none of the cursors needs. The cursors are sequence numbers.
func (m Milestones) With(commit Milestone, cursors []int64) Milestones {
	next := append(slices.Clone(m), commit)
	for i := range next {
		next[i].First = min(next[i].First, commit.First)
	}
	if len(next) <= maxMilestones {
		return next
	}
	drop := 0
	for drop < maxMilestones && next.isNeeded(drop, cursors) {
		drop++
	}
	return slices.Delete(next, drop, drop+1)
}

func (m Milestones) isNeeded(index int, cursors []int64) bool {
	return slices.ContainsFunc(cursors, func(sequence int64) bool { return m.index(sequence) == index })
}
