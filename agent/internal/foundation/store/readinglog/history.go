package readinglog

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// ledgerHistory is a ledger as a part of history. It leaves alone the slots of every segment that is still there. So it
// takes nothing that a backlog, a recheck or a revision needs, since those all need the readings.
type ledgerHistory struct {
	withLedger func(use func(*ledger.Ledger) error) error
	usedBytes  func() (int64, error)
	segments   func() []catalog.Entry
	rules      func() (ledger.Rules, error)
}

// LedgerHistory returns a writer's ledger as a part of history.
func LedgerHistory(w *Writer, rules func() (ledger.Rules, error)) aging.Part {
	return ledgerHistory{
		withLedger: w.LockLedger,
		usedBytes:  w.committer.ledgerFile.UsedBytes,
		segments:   func() []catalog.Entry { return keptSegments(w) },
		rules:      rules,
	}
}

// LedgerHistoryOfCopy is [LedgerHistory] for the copy of a store. do must keep the file from being saved meanwhile.
// segments returns the copy's segments of readings.
func LedgerHistoryOfCopy(
	do func(use func(*sql.DB) error) error, segments func() []catalog.Entry, rules func() (ledger.Rules, error),
) aging.Part {
	h := ledgerHistory{segments: segments, rules: rules}
	h.withLedger = func(use func(*ledger.Ledger) error) error {
		return do(func(db *sql.DB) error {
			l, _, _, err := ledger.Load(db)
			if err != nil {
				return err
			}
			defer l.Close()
			return use(l)
		})
	}
	h.usedBytes = func() (bytes int64, err error) {
		err = do(func(db *sql.DB) error {
			bytes, err = sqlite.UsedBytes(db)
			return err
		})
		return bytes, err
	}
	return h
}

func keptSegments(w *Writer) (entries []catalog.Entry) {
	w.folder.Catalog.With(func(c *catalog.Contents) { entries = slices.Clone(c.Entries(catalog.Readings)) })
	return entries
}

// Size implements [aging.Part]. A ledger of format 1 is moved before the store takes its first record.
func (h ledgerHistory) Size() (bytes int64, migrating bool, err error) {
	bytes, err = h.usedBytes()
	return bytes, false, err
}

// Oldest implements [aging.Part].
func (h ledgerHistory) Oldest(level aging.Level) (time.Time, error) {
	return h.apply(level, time.Unix(0, math.MaxInt64), ledger.Coarsening.Oldest)
}

// Coarsen implements [aging.Part].
func (h ledgerHistory) Coarsen(_ context.Context, level aging.Level, before time.Time) (time.Time, error) {
	return h.apply(level, before, ledger.Coarsening.Step)
}

func (h ledgerHistory) apply(
	level aging.Level, before time.Time, step func(ledger.Coarsening, *ledger.Ledger) (time.Time, error),
) (result time.Time, err error) {
	rules, err := h.rules()
	if err != nil {
		return time.Time{}, err
	}
	if !rules.KeepFrom.IsZero() && rules.KeepFrom.Before(before) {
		before = rules.KeepFrom
	}
	err = h.withLedger(func(l *ledger.Ledger) error {
		periods := periodsWithout(h.segments(), before)
		result, err = step(ledger.Coarsening{Level: level, Periods: periods, NextCut: rules.NextCut}, l)
		return err
	})
	return result, err
}

// periodsWithout returns, in order, the times before an end in which none of the segments has a slot.
func periodsWithout(segments []catalog.Entry, end time.Time) []ledger.Period {
	segments = slices.DeleteFunc(slices.Clone(segments), func(e catalog.Entry) bool { return e.Empty() })
	slices.SortFunc(segments, func(a, b catalog.Entry) int { return cmp.Compare(a.First, b.First) })
	var periods []ledger.Period
	free := time.Unix(0, math.MinInt64)
	for _, e := range segments {
		from, to := e.Period()
		if !from.Before(end) {
			break
		}
		if free.Before(from) {
			periods = append(periods, ledger.Period{From: free, To: from})
		}
		if to.After(free) {
			free = to
		}
	}
	if free.Before(end) {
		periods = append(periods, ledger.Period{From: free, To: end})
	}
	return periods
}

// UncertainPeriods yields, in no order, the periods in which a point is Uncertain and the store may have the readings.
// yield is called under the write lock.
func UncertainPeriods(w *Writer, yield func(ledger.Period)) error {
	kept := catalog.NoSlots
	for _, e := range keptSegments(w) {
		kept = kept.Join(e.Span)
	}
	if kept.Empty() {
		return nil
	}
	from, _ := kept.Period()
	return w.LockLedger(func(l *ledger.Ledger) error { return l.Uncertain(from, yield) })
}
