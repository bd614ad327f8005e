package ledger

import (
	"fmt"
	"slices"
	"time"
)

// RunsBefore returns at most limit of a device's runs that start before a time, the latest first.
// Unlike [Ledger.Runs], it reads no others and keeps none in memory, so it suits a look far back.
func (l *Ledger) RunsBefore(key Key, t time.Time, limit int) ([]Run, error) {
	d := l.devices[key]
	if d == nil {
		return nil, nil
	}
	var runs []Run
	for _, run := range slices.Backward(d.recent) {
		if len(runs) == limit {
			break
		}
		if run.From.Before(t) {
			runs = append(runs, run)
		}
	}
	if len(runs) == limit || d.base.Equal(beginning) {
		return runs, nil
	}

	rows, err := l.queries.Query("SELECT "+runColumns+" FROM runs r WHERE device = ? AND start < ? ORDER BY start DESC LIMIT ?",
		d.id, min(d.base.UnixNano(), t.UnixNano()), limit-len(runs))
	if err == nil {
		err = l.scanRuns(rows, func(_ int64, run Run, _ link) { runs = append(runs, run) })
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	return runs, nil
}
