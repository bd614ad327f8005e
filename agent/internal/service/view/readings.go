package view

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ReadingQuery selects stored readings, at their latest revision.
type ReadingQuery struct {
	Query
	// Outages also selects the records that fill no single slot: outages, and readings taken with a suspect clock.
	Outages bool
}

// Readings is an open [ReadingQuery]. It hands over one record at a time, since there can be more than fit in memory.
// It has the same records however often it is gone through.
type Readings struct {
	source      readingSource
	selection   StoredSelection
	corrections *correctionNotes
	hasSums     bool
	// others is nil if no other store was looked for.
	others *peer.Stores
}

// readingSource is one store, or all stores of a fleet as one. The methods of [Readings] describe its own.
type readingSource interface {
	each(use func(sdk.Record) error) (ReadingCounts, error)
	damage() error
	// pipeline returns the devices in the order in which they are configured.
	pipeline() ([]*sdk.Source, error)
	outageSlots() (int64, error)
	wholeFrom() (time.Time, error)
	thinnerNotes() ([]string, error)
	close()
}

// ReadingCounts says how many records a query has given, and how many more it would with [ReadingQuery.Outages].
type ReadingCounts struct {
	Selected int
	Hidden   int
}

func newReadings(source readingSource, filter readingFilter, list correction.List, zone *time.Location) *Readings {
	return &Readings{source: source, selection: filter.selection, corrections: newCorrectionNotes(list, filter.query, zone)}
}

// Each calls use with each selected record, and stops at its first error. A reading has only the selected points.
// If it has passed over damage, it says so after the rest.
func (r *Readings) Each(use func(sdk.Record) error) (ReadingCounts, error) {
	counts, err := r.source.each(func(record sdk.Record) error {
		if reading, ok := record.(*sdk.Reading); ok {
			r.corrections.observe(reading)
			r.hasSums = r.hasSums || hasSum(reading)
		}
		return use(record)
	})
	if err != nil {
		return counts, err
	}
	return counts, r.source.damage()
}

// CorrectionNotes returns a sentence for each correction that concerns a reading which [Readings.Each] has given.
func (r *Readings) CorrectionNotes() []string { return r.corrections.sentences() }

// HasSums reports whether [Readings.Each] has given a value that was summed from imported amounts.
func (r *Readings) HasSums() bool { return r.hasSums }

func hasSum(reading *sdk.Reading) bool {
	meter := reading.Source.Meter
	return meter != nil && slices.ContainsFunc(meter.Points, func(m sdk.Metering) bool { return m.Sum.Summed })
}

// The methods below are for after [Readings.Each].

// OutageSlots counts the selected slots that lie in an outage and have no reading.
func (r *Readings) OutageSlots() (int64, error) { return r.source.outageSlots() }

// WholeFrom returns the time from which all selected records are there, or the zero time if none were removed or lost.
func (r *Readings) WholeFrom() (time.Time, error) { return r.source.wholeFrom() }

// ThinnerNotes returns sentences about the selected records that a fleet has removed or lost. Unlike one store's, its
// rows do not then simply begin later: only some devices lack them.
func (r *Readings) ThinnerNotes() ([]string, error) { return r.source.thinnerNotes() }

// Unreachable returns an error that names the stores whose records may be lacking, or nil.
func (r *Readings) Unreachable() error { return unreachableError(r.others) }

// Close releases the stores' files.
func (r *Readings) Close() { r.source.close() }

// readingFilter is what a query selects.
type readingFilter struct {
	query     store.Query
	selection StoredSelection
	points    pointFilter
	outages   bool
}

func newReadingFilter(query ReadingQuery, zone *time.Location) (readingFilter, error) {
	from, to, err := query.Resolve(time.Now(), zone)
	return readingFilter{
		query:   store.Query{From: from, To: to},
		points:  newPointFilter(query.Points),
		outages: query.Outages,
	}, err
}

func (f *readingFilter) selectDevices(selection api.Selection, corrections correction.List) {
	f.selection = selectStored(selection, corrections)
	f.query.Source = f.selection.Source
}

// narrow returns a record with only the selected points, and false if it is not selected.
func (f *readingFilter) narrow(record sdk.Record) (sdk.Record, bool) {
	if !f.selection.Has(record) {
		return nil, false
	}
	// The store is not asked to leave out the sources without such points. It would then give an older revision
	// of a slot whose latest one lacks them.
	return f.points.narrow(record)
}

// give counts a selected record, and calls use with it unless it is hidden.
func (f *readingFilter) give(record sdk.Record, counts *ReadingCounts, use func(sdk.Record) error) error {
	if !f.outages && !fillsSlot(record) {
		counts.Hidden++
		return nil
	}
	counts.Selected++
	return use(record)
}

func fillsSlot(record sdk.Record) bool {
	reading, ok := record.(*sdk.Reading)
	return ok && reading.Flags&sdk.ClockSuspect == 0
}
