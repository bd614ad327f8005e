package view

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// localReadings is the [readingSource] of one store, which it reads directly.
type localReadings struct {
	readingFilter
	reader   *store.Reader
	snapshot readinglog.Snapshot
}

// OpenLocalReadings is [Site.OpenReadings] for the folder's own store alone.
func OpenLocalReadings(f Folder, query ReadingQuery, notify func(string)) (*Readings, error) {
	filter, err := newReadingFilter(query, f.Settings().Timezone)
	if err != nil {
		return nil, err
	}
	reader, err := f.openReader()
	if err != nil {
		return nil, err
	}
	local := &localReadings{readingFilter: filter, reader: reader}
	corrections, err := local.open(f, query.Query, notify)
	if err != nil {
		reader.Close()
		return nil, err
	}
	return newReadings(local, local.readingFilter, corrections, f.Settings().Timezone), nil
}

func (r *localReadings) open(folder Folder, query Query, notify func(string)) (correction.List, error) {
	corrections, err := loadCorrections(folder, r.reader, query, notify)
	if err != nil {
		return nil, err
	}
	for _, notice := range renameNotices(query.Selection, corrections) {
		notify(notice)
	}
	if err := checkRenamedNames(r.reader, query, corrections, Names{}); err != nil {
		return nil, err
	}
	r.selectDevices(query.Selection, corrections)
	r.snapshot, err = r.reader.Readings.Snapshot(r.query)
	return corrections, err
}

// loadCorrections goes on if corrections are lost, since a query gives readings as they were stored.
func loadCorrections(folder Folder, reader *store.Reader, query Query, notify func(string)) (correction.List, error) {
	if len(query.Devices) == 0 {
		// No rename can change this selection. With a reader of their own, damaged corrections do not fail the query.
		corrections, err := readResult(folder, correction.Load)
		if err != nil {
			notify("Some corrections cannot be read, and may concern these readings; see `rollcall correct list`.")
		}
		return corrections, nil
	}

	corrections, err := correction.Load(reader)
	if _, areLost := errors.AsType[correction.Lost](err); areLost {
		notify("Some corrections are lost, so readings under an earlier name may be left out; see `rollcall correct list`.")
		return corrections, nil
	}
	return corrections, err
}

func (r *localReadings) each(use func(sdk.Record) error) (ReadingCounts, error) {
	var counts ReadingCounts
	err := r.snapshot.Each(func(record sdk.Record) error {
		record, ok := r.narrow(record)
		if !ok {
			return nil
		}
		return r.give(record, &counts, use)
	})
	return counts, err
}

func (r *localReadings) damage() error { return r.reader.Damage() }

func (r *localReadings) pipeline() ([]*sdk.Source, error) { return r.reader.Readings.LastRoll() }

func (r *localReadings) thinnerNotes() ([]string, error) { return nil, nil }

// outageSlots asks the ledger, since the record of an outage stays as it is
// when a backfill or an import fills its slots.
func (r *localReadings) outageSlots() (int64, error) {
	var slots int64
	err := r.reader.Readings.Ledger(func(l *ledger.Ledger) error {
		slots = 0
		return r.eachRun(l, func(_ ledger.Key, run ledger.Run) {
			if run.Outage {
				slots += run.Slots()
			}
		})
	})
	return slots, err
}

// eachRun calls use with the selected part of each folded run that has a selected point.
func (r *localReadings) eachRun(l *ledger.Ledger, use func(ledger.Key, ledger.Run)) error {
	for _, key := range l.Keys() {
		for _, span := range r.selection.spans(key) {
			err := l.History(key).WalkFolded(r.query.From, r.query.To, func(run ledger.Run) bool {
				run = run.Within(time.Unix(0, span.From), time.Unix(0, span.To))
				if run.Slots() > 0 && r.points.matchesAny(run.Layout.Names) {
					use(key, run)
				}
				return true
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *localReadings) wholeFrom() (time.Time, error) {
	wholeFrom, err := r.reader.Readings.WholeFrom(r.query)
	if err != nil || wholeFrom.IsZero() || r.points.selectsAll() {
		return wholeFrom, err
	}

	// What is gone may be only of devices that have no selected point.
	hasPoint := map[ledger.Key]bool{}
	err = r.reader.Readings.Ledger(func(l *ledger.Ledger) error {
		return r.eachRun(l, func(key ledger.Key, _ ledger.Run) { hasPoint[key] = true })
	})
	if err != nil {
		return time.Time{}, err
	}
	narrowed := r.query
	narrowed.Source = func(source *sdk.Source) bool { return hasPoint[ledger.KeyOf(source)] }
	return r.reader.Readings.WholeFrom(narrowed)
}

func (r *localReadings) close() {
	r.reader.Close()
}
