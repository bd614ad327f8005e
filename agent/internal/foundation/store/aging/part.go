// Package aging keeps history within its share of the disk. History is what outlasts the readings: the ledger, the
// summaries and the events. Each is a [Part], which can give up the detail of its oldest days, one [Level] at a time.
package aging

import (
	"context"
	"time"
)

// Level is a degree of coarseness. Each level includes those below it.
type Level int

// The levels, in the order in which history goes through them.
const (
	// Hours gives up the reasons of gaps, and keeps statistics by the hour.
	Hours Level = iota + 1
	// Days gives up routine events, and keeps statistics and the counts of slots by the day.
	Days
	// Counters gives up the quarter hours of counters.
	Counters
)

// Part is one part of history. One goroutine calls its methods, with no lock of the store held, while the part is
// being written to and read.
type Part interface {
	// Size returns the bytes that the part's rows take, without free pages and write-ahead logs. It is cheap.
	// A part that still has rows in an earlier format returns migrating = true, and nothing is coarsened meanwhile.
	Size() (bytes int64, migrating bool, err error)

	// Oldest returns the start of the oldest time that is finer than a level, which is what Coarsen would take next.
	// It returns the zero time if there is none, or if the level means nothing to the part. It is cheap.
	Oldest(level Level) (time.Time, error)

	// Coarsen takes one small step: it brings some of the oldest time that is finer than a level to that level, in one
	// transaction. It touches nothing from before on, which is a midnight in UTC. It returns the end of the time that
	// it has touched, or the zero time if it can take nothing. Repeated calls must come to that end.
	Coarsen(ctx context.Context, level Level, before time.Time) (until time.Time, err error)
}
