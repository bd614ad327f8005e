package ledger

import (
	"slices"
	"sort"
	"time"
)

// The functions in this file work on one device's runs, which are in order and do not overlap.

// overlapping returns the bounds of the runs that reach into [from, to).
// It searches from the end, since nearly every question is about the last run.
func overlapping(runs []Run, from, to time.Time) (first, end int) {
	first = len(runs)
	for first > 0 && runs[first-1].To.After(from) {
		first--
	}
	end = first
	for end < len(runs) && runs[end].From.Before(to) {
		end++
	}
	return first, end
}

// countBefore returns how many runs start before t.
func countBefore(runs []Run, t time.Time) int {
	return sort.Search(len(runs), func(i int) bool { return !runs[i].From.Before(t) })
}

// insertRun puts a run in place of whatever was there for its slots, and joins it to neighbours that are like it.
func insertRun(runs []Run, run Run) []Run {
	first, end := overlapping(runs, run.From, run.To)
	replaced := runs[first:end]
	if len(replaced) == 0 {
		return joinNeighbours(slices.Insert(runs, first, run), first)
	}

	head := replaced[0]
	if head.Joined && head.From.Equal(run.From) {
		run.Joined = true
	}
	pieces := make([]Run, 0, 3)
	if head.From.Before(run.From) {
		head.To = run.From
		pieces = append(pieces, head)
	}

	index := first + len(pieces)
	pieces = append(pieces, run)

	tail := replaced[len(replaced)-1]
	tail.From = tail.Schedule().Ceil(run.To)
	tail.Joined = false
	if tail.From.Before(tail.To) {
		pieces = append(pieces, tail)
	}
	return joinNeighbours(slices.Replace(runs, first, end, pieces...), index)
}

// joinNeighbours joins the run at an index to the next one and to the one before, where they continue each other.
func joinNeighbours(runs []Run, i int) []Run {
	if i+1 < len(runs) && runs[i].isContinuedBy(runs[i+1]) {
		runs[i].To = runs[i+1].To
		runs = slices.Delete(runs, i+1, i+2)
	}
	if i > 0 && runs[i-1].isContinuedBy(runs[i]) {
		runs[i-1].To = runs[i].To
		runs = slices.Delete(runs, i, i+1)
	}
	return runs
}
