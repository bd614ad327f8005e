package ledger

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"
)

// RunsAround returns, in order, a device's runs that start in [from, to), and up to margin more on each side.
// The margin must be at least 1. Unlike [Ledger.Runs], it reads no others, and does not add them to the device's runs in memory.
func (l *Ledger) RunsAround(key Key, from, to time.Time, margin int) ([]Run, error) {
	d := l.devices[key]
	if d == nil {
		return nil, nil
	}
	runs := d.recent
	if d.previous.Valid && !d.base.Equal(beginning) && countBefore(runs, from) < margin {
		saved, err := l.savedAround(d, from, to, margin)
		if err != nil {
			return nil, fmt.Errorf("reading the ledger: %w", err)
		}
		runs = append(saved, runs...)
		l.recalled = runs
	}
	first := max(0, countBefore(runs, from)-margin)
	end := min(len(runs), countBefore(runs, to)+margin)
	runs = slices.Clone(runs[first:end])
	// Not every store has marked its runs, but each knows when a device joined last.
	if i := countBefore(runs, d.since); i < len(runs) && runs[i].From.Equal(d.since) {
		runs[i].Joined = true
	}
	return runs, nil
}

// countBefore returns how many runs start before t.
func countBefore(runs []Run, t time.Time) int {
	return sort.Search(len(runs), func(i int) bool { return !runs[i].From.Before(t) })
}

// savedAround is [Ledger.RunsAround] for the runs that are not in memory. It follows their links, so that a missing row shows.
func (l *Ledger) savedAround(d *device, from, to time.Time, margin int) ([]Run, error) {
	rows, err := l.queries.Query("SELECT "+runColumns+" FROM runs r WHERE device = ?1"+
		" AND start >= coalesce((SELECT start FROM runs WHERE device = ?1 AND start < ?2 ORDER BY start DESC LIMIT 1 OFFSET ?5 - 1), ?6)"+
		" AND start < min(?4, coalesce((SELECT start FROM runs WHERE device = ?1 AND start >= ?3 ORDER BY start LIMIT 1 OFFSET ?5), ?4))"+
		" ORDER BY start",
		d.id, min(from.UnixNano(), d.base.UnixNano()), to.UnixNano(), d.base.UnixNano(), margin, int64(math.MinInt64))
	if err != nil {
		return nil, err
	}
	runs := l.recalled[:0] // imported rows have a run each, and growing a new list for each device is slow
	var beforeFirst, last link
	whole := true
	err = l.scanRuns(rows, func(_ int64, run Run, previous link) {
		if len(runs) == 0 {
			beforeFirst = previous
		} else if previous != last {
			whole = false
		}
		runs = append(runs, run)
		last = linkTo(run)
	})
	if countBefore(runs, from) < margin && beforeFirst.Valid {
		whole = false
	}
	if len(runs)-countBefore(runs, to) < margin && last != d.previous {
		whole = false
	}
	if err != nil || !whole {
		return nil, cmp.Or(err, errMissing)
	}
	return runs, nil
}
