package view

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ReadingQuery selects stored readings, at their latest revision.
type ReadingQuery struct {
	api.Selection
	Period
	// Outages also selects the records that fill no single slot: outages, and readings taken with a suspect clock.
	Outages bool
}

// Readings is an open [ReadingQuery]. It hands over one record at a time, since there can be more than fit in memory.
type Readings struct {
	reader    *store.Reader
	query     store.Query
	selection StoredSelection
	outages   bool
}

// ReadingCounts says how many records a query has given, and how many more it would with [ReadingQuery.Outages].
type ReadingCounts struct {
	Selected int
	Hidden   int
}

// OpenReadings checks a query's period and names. It calls notify with each
// sentence that the user should read beside the records. The caller must close the result.
func (f Folder) OpenReadings(query ReadingQuery, notify func(string)) (*Readings, error) {
	from, to, err := query.Resolve(time.Now(), f.Settings().Timezone)
	if err != nil {
		return nil, err
	}
	reader, err := f.openReader()
	if err != nil {
		return nil, err
	}
	selection, err := selectFollowingRenames(reader, query.Selection, notify)
	if err != nil {
		reader.Close()
		return nil, err
	}
	return &Readings{
		reader:    reader,
		query:     store.Query{From: from, To: to, Source: selection.Source},
		selection: selection,
		outages:   query.Outages,
	}, nil
}

// selectFollowingRenames goes on if corrections are lost, since a query gives readings as they were stored.
func selectFollowingRenames(reader *store.Reader, selection api.Selection, notify func(string)) (StoredSelection, error) {
	var corrections correction.List
	if len(selection.Devices) > 0 {
		var err error
		corrections, err = correction.Load(reader)
		_, areLost := errors.AsType[correction.Lost](err)
		if err != nil && !areLost {
			return StoredSelection{}, err
		}
		if areLost {
			notify("Some corrections are lost, so readings under an earlier name may be left out; see `rollcall correct list`.")
		}
	}

	for _, notice := range renameNotices(selection, corrections) {
		notify(notice)
	}
	return SelectStored(reader, selection, nil, corrections)
}

// Each calls use with each selected record, and stops at its first error.
func (r *Readings) Each(use func(sdk.Record) error) (ReadingCounts, error) {
	var counts ReadingCounts
	err := r.reader.Readings.Query(r.query, func(record sdk.Record) error {
		if !r.selection.Has(record) {
			return nil
		}
		if !r.outages && !fillsSlot(record) {
			counts.Hidden++
			return nil
		}
		counts.Selected++
		return use(record)
	})
	return counts, err
}

func fillsSlot(record sdk.Record) bool {
	reading, ok := record.(*sdk.Reading)
	return ok && reading.Flags&sdk.ClockSuspect == 0
}

// WholeFrom returns the time from which the store has all selected records, or the zero time if it
// has removed and lost none. Call it after [Readings.Each], since records can be removed during a query.
func (r *Readings) WholeFrom() (time.Time, error) {
	return r.reader.Readings.WholeFrom(r.query)
}

// Close releases the store's files.
func (r *Readings) Close() {
	r.reader.Close()
}
