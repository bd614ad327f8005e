package ledger

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Inside the package, times and intervals are in nanoseconds.
const (
	beginningOfTime = math.MinInt64
	endOfTime       = math.MaxInt64
)

var firstTime, lastTime = fromNanos(beginningOfTime), fromNanos(endOfTime)

func fromNanos(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// nanosOf gives the nearest end of time for a time that is out of range, such as the zero time.
func nanosOf(t time.Time) int64 {
	switch {
	case t.Before(firstTime):
		return beginningOfTime
	case t.After(lastTime):
		return endOfTime
	}
	return t.UnixNano()
}

// outcome is how some slots went. Entries share outcomes, so one is never changed.
type outcome struct {
	interval int64
	quality  sdk.Quality
	outage   bool
	points   string
	reason   string
	layout   *Layout
	mix      *Mix
}

// isLike reports whether two outcomes can be in one run. Their reasons may differ.
func (o *outcome) isLike(other *outcome) bool {
	return o.quality == other.quality && o.interval == other.interval && o.layout == other.layout &&
		o.outage == other.outage && o.mix == other.mix && o.points == other.points
}

// entry is the compact form of a [Run]. A device's entries are in order, and do not overlap.
type entry struct {
	*outcome
	from, to int64
	// every is set for a series of single slots that lie this far apart, such as imported rows. Each is a run of its own.
	every  int64
	joined bool
}

func (e entry) run() Run {
	run := Run{
		From:     fromNanos(e.from),
		To:       fromNanos(e.to),
		Interval: time.Duration(e.step()),
		Quality:  e.quality,
		Points:   e.points,
		Layout:   e.layout,
		Reason:   e.reason,
		Outage:   e.outage,
		Joined:   e.joined,
		Mix:      e.mix,
	}
	if e.every > 0 {
		run.SlotLength = time.Duration(e.interval)
	}
	return run
}

// step returns the time from one of the entry's slots to the next.
func (e entry) step() int64 { return max(e.every, e.interval) }

// slotsBefore returns how many of the entry's slots start before t.
func (e entry) slotsBefore(t int64) int64 {
	t = min(t, e.to)
	if t <= e.from {
		return 0
	}
	// The length is unsigned, since that of a run of centuries does not fit an int64.
	return int64((uint64(t-e.from)-1)/uint64(e.step())) + 1
}

func (e entry) slots() int64 { return e.slotsBefore(e.to) }

// isWhole reports whether a run ends where a slot does. A change of interval can cut its last slot short.
func (e entry) isWhole() bool { return uint64(e.to-e.from)%uint64(e.interval) == 0 }

// cutFrom returns the slots that start at t or later. If there are none, from is not before to.
func (e entry) cutFrom(t int64) entry {
	skipped := e.slotsBefore(t)
	if skipped == 0 {
		return e
	}
	e.joined = false
	if skipped == e.slots() {
		e.from = e.to
		return e
	}
	e.from += skipped * e.step()
	return e.simplified()
}

// cutBefore returns the slots that start before t. The last of them may reach beyond t.
func (e entry) cutBefore(t int64) entry {
	slots := e.slotsBefore(t)
	if slots == 0 {
		e.to = e.from
		return e
	}
	e.to = min(e.to, e.from+(slots-1)*e.step()+e.interval)
	return e.simplified()
}

// simplified makes a plain run of a series that has one slot left.
func (e entry) simplified() entry {
	if e.to-e.from == e.interval {
		e.every = 0
	}
	return e
}

// firstRun and lastRun return the entry itself, unless it is a series.
func (e entry) firstRun() entry {
	if e.every > 0 {
		return e.cutBefore(e.from + 1)
	}
	return e
}

func (e entry) lastRun() entry {
	if e.every > 0 {
		return e.cutFrom(e.to - e.interval)
	}
	return e
}

// isContinuedBy reports whether slots that start at a time go on where a run ends, in the same way.
func (e entry) isContinuedBy(from int64, next *outcome) bool {
	return e.to == from && e.isLike(next) && e.isWhole()
}

// formsSeriesWith reports whether the slots of two entries are alike, single and evenly spaced.
func (e entry) formsSeriesWith(next entry) bool {
	distance := next.from - (e.to - e.interval)
	fits := func(part entry) bool {
		return part.every == distance || part.every == 0 && part.to-part.from == part.interval
	}
	return distance > e.interval && !next.joined && e.mix == nil && *e.outcome == *next.outcome && fits(e) && fits(next)
}

// appendEntry appends an entry, unless it is empty, and joins it to the last one as far as it can.
func appendEntry(entries []entry, next entry) []entry {
	if next.from >= next.to {
		return entries
	}
	if len(entries) == 0 {
		return append(entries, next)
	}

	last := &entries[len(entries)-1]
	run := last.lastRun()
	switch {
	case run.isContinuedBy(next.from, next.outcome):
		run.to = next.firstRun().to
		if last.every > 0 {
			*last = last.cutBefore(run.from)
			entries = append(entries, run)
		} else {
			*last = run
		}
		return appendEntry(entries, next.cutFrom(run.to))
	case last.formsSeriesWith(next):
		last.every = next.from - run.from
		last.to = next.to
		return entries
	}
	return append(entries, next)
}

// firstEndingAfter returns the index of the first entry that reaches beyond t.
func firstEndingAfter(entries []entry, t int64) int {
	return sort.Search(len(entries), func(i int) bool { return entries[i].to > t })
}

// countBefore returns how many entries start before t.
func countBefore(entries []entry, t int64) int {
	return sort.Search(len(entries), func(i int) bool { return entries[i].from >= t })
}

// maxPieces is room for all that an insertion usually makes of the entries around it.
const maxPieces = 8

// insertEntry puts a run in place of whatever was there for its slots, and joins it to neighbours that are like it.
//
// A slot that was polled also ends an outage that it lies in. This happens when the clock had jumped ahead, which
// recorded the skipped slots as an outage, and has since been set back.
func insertEntry(entries []entry, run entry, polled bool) []entry {
	first := max(0, firstEndingAfter(entries, run.from)-1)
	end := min(len(entries), countBefore(entries, run.to)+1)
	around := entries[first:end]

	pieces := make([]entry, 0, maxPieces)
	for _, e := range around {
		if e.joined && e.from == run.from {
			run.joined = true
		}
		if e.from >= run.from {
			break
		}
		head := e.cutBefore(run.from)
		last := head.lastRun()
		last.to = min(last.to, run.from)
		pieces = appendEntry(appendEntry(pieces, head.cutBefore(last.from)), last)
	}
	pieces = appendEntry(pieces, run)
	for _, e := range around {
		isTakenBack := polled && e.outage && e.quality == sdk.BadOutOfService && e.every == 0 && e.from < run.to
		if !isTakenBack {
			pieces = appendEntry(pieces, e.cutFrom(run.to))
		}
	}
	return slices.Replace(entries, first, end, pieces...)
}
