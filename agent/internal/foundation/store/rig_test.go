package store

import (
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// rig is a store that can be stopped, crashed and started again, at any time.
type rig struct {
	*Store
	t       *testing.T
	dir     string
	now     time.Time
	options Options
}

// rigClock shows the time that a rig is set to.
type rigClock struct{ now *time.Time }

func (c rigClock) Now() time.Time              { return *c.now }
func (c rigClock) Nap(time.Time) time.Duration { return 0 }

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: filepath.Join(t.TempDir(), "a data folder? #1")}
	r.options = Options{
		Limits: Limits{Retention: 1000 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30},
		Clock:  rigClock{now: &r.now},
		Log:    slog.New(slog.DiscardHandler),
	}
	t.Cleanup(r.crash)
	return r
}

// open opens the store at a time, and does not begin collecting.
func (r *rig) open(now int) {
	r.t.Helper()
	r.now = at(now)
	var err error
	r.Store, err = Open(r.dir, r.options)
	must(r.t, err)
}

// start opens the store and begins collecting. It returns the devices' first slots.
func (r *rig) start(now int, sources ...*sdk.Source) []int {
	r.t.Helper()
	r.open(now)
	roll := r.begin(sources)
	r.awaitRepairs()
	var first []int
	for _, e := range roll {
		first = append(first, seconds(e.First))
	}
	return first
}

// startWithOutputs is start with outputs that take readings. It returns them by name.
func (r *rig) startWithOutputs(now int, sources []*sdk.Source, names ...string) map[string]testOutput {
	r.t.Helper()
	r.open(now)
	outputs := map[string]testOutput{}
	for _, name := range names {
		outputs[name] = r.output(name, Readings)
	}
	r.begin(sources)
	r.awaitRepairs()
	return outputs
}

// begin picks the first slots as an agent does.
func (r *rig) begin(sources []*sdk.Source) (roll []ledger.Enrollment) {
	r.t.Helper()
	must(r.t, r.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		roll, err = l.SkipTaken(ledger.NewRoll(sources, r.now, nil))
		return err
	}))
	must(r.t, r.Begin(roll))
	return roll
}

// crash lets go of the files and saves nothing.
func (r *rig) crash() {
	if r.Store != nil {
		r.release()
	}
}

func (r *rig) awaitRepairs() { r.repairs.task.Wait() }

func (r *rig) path(names ...string) string { return datadir.Dir(r.dir).Path(names...) }

// segment returns the open segment of readings.
func (r *rig) segment() *seglog.Segment { return r.folder.Writer(Readings).Segment() }

// segments returns the entries of a series' segments.
func (r *rig) segments(series Series) []catalog.Entry { return r.folder.Catalog.Entries(series) }

func (r *rig) add(records ...sdk.Record) {
	r.t.Helper()
	must(r.t, r.Readings.Append(records))
}

func (r *rig) beginRun(id string, encoding sdk.Encoding) *Run {
	shape := sdk.Shape{
		Axis:     sdk.Axis{Name: "distance", Unit: "mm", Step: 0.5},
		Encoding: encoding,
		Channels: []sdk.Channel{{Name: "a", Scale: 0.1}, {Name: "b", Scale: -2}},
	}
	run := &Run{Run: &sdk.Run{Site: "s", Input: "rope", ID: id, Shape: shape}, Started: r.now, Start: r.Blocks.End()}
	must(r.t, r.Events.Record([]*Run{run}, nil))
	return run
}

// queryOf selects a period of one device or, with "", of all.
func queryOf(from, to int, device string) Query {
	selects := func(s *sdk.Source) bool { return device == "" || s.Device == device }
	return Query{From: at(from), To: at(to), Source: selects}
}

// query describes the records that a command would find.
func (r *rig) query(from, to int, device string) []string {
	r.t.Helper()
	reader, err := OpenReader(r.dir)
	must(r.t, err)
	defer reader.Close()
	var found []string
	err = reader.Readings.Query(queryOf(from, to, device), func(record sdk.Record) error {
		found = append(found, describe(record))
		return nil
	})
	must(r.t, err)
	return found
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.query(-1e6, 1e6, "")); diff != "" {
		r.t.Error(diff)
	}
}

// runs returns all that the ledger has of a device.
func (r *rig) runs(s *sdk.Source) []ledger.Run {
	r.t.Helper()
	reader := r.Reader()
	defer reader.Close()
	var runs []ledger.Run
	err := reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		runs, err = l.Runs(ledger.KeyOf(s), at(-1e6), at(1e6))
		return err
	})
	must(r.t, err)
	return runs
}

// eventsOf returns the events of one type, in the order in which they were stored.
func (r *rig) eventsOf(eventType string) ([]*sdk.Event, error) {
	reader := r.Reader()
	defer reader.Close()
	events, err := reader.Events.Latest(eventType, math.MaxInt32)
	slices.Reverse(events)
	return events, err
}

// checkSlots fails unless each of the first slots has a reading or one outage of this quality, and the ledger says the same.
func (r *rig) checkSlots(s *sdk.Source, slots int, outageQuality sdk.Quality) {
	r.t.Helper()
	queried := r.queriedQualities(s, slots, outageQuality)
	inLedger := make([]sdk.Quality, slots)
	err := r.Readings.LockLedger(func(l *ledger.Ledger) error {
		runs, err := l.Runs(ledger.KeyOf(s), at(0), at(slots))
		for _, run := range runs {
			for slot := seconds(run.From); slot < min(seconds(run.To), slots); slot++ {
				inLedger[slot] = run.Quality
			}
		}
		return err
	})
	must(r.t, err)
	if slices.Contains(queried, 0) || !slices.Equal(queried, inLedger) {
		r.t.Errorf("%s:\n query %d\nledger %d", s.Device, queried, inLedger)
	}
}

// queriedQualities returns the quality of each slot. It fails if one has two records, or an outage of another quality.
func (r *rig) queriedQualities(s *sdk.Source, slots int, outageQuality sdk.Quality) []sdk.Quality {
	r.t.Helper()
	reader := r.Reader()
	defer reader.Close()
	qualities := make([]sdk.Quality, slots)
	err := reader.Readings.Query(queryOf(0, slots, s.Device), func(record sdk.Record) error {
		quality := outageQuality
		switch record := record.(type) {
		case *sdk.Reading:
			quality = record.Quality()
		case *sdk.Outage:
			if record.Quality != outageQuality {
				r.t.Errorf("%s is %v", describe(record), record.Quality)
			}
		}
		from, to := slotsOf(record)
		for slot := from; slot < min(to, slots); slot++ {
			if qualities[slot] != 0 {
				r.t.Errorf("%s doubles slot %d", describe(record), slot)
			}
			qualities[slot] = quality
		}
		return nil
	})
	must(r.t, err)
	return qualities
}

// eachRecord yields the readings and outages from a position on.
func eachRecord(reader *Reader, from Position, yield func(sdk.Record) error) error {
	for {
		first, records, err := reader.Next(Readings, from)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, record := range records {
			if err := yield(record); err != nil {
				return err
			}
		}
		from = first.Add(len(records))
	}
}

// testOutput is an output's cursor in a rig.
type testOutput struct {
	*Cursor
	rig *rig
}

func (r *rig) output(name string, series ...Series) testOutput {
	r.t.Helper()
	cursor, err := r.Outputs.Cursor(name, series...)
	must(r.t, err)
	return testOutput{Cursor: cursor, rig: r}
}

// catchUp moves the cursor to the end of the store.
func (o testOutput) catchUp() {
	o.rig.t.Helper()
	ends, _ := o.rig.Ends()
	must(o.rig.t, o.Advance(ends, 0, nil))
}

// eachAhead yields the records that the output would get next.
func (o testOutput) eachAhead(yield func(sdk.Record)) {
	o.rig.t.Helper()
	reader := o.rig.ReaderFor(o.Cursor)
	defer reader.Close()
	err := eachRecord(reader, o.At[Readings], func(record sdk.Record) error {
		yield(record)
		return nil
	})
	must(o.rig.t, err)
}

// countRecords returns how many records the output would be sent for each of the first slots, and how many of those
// slots would be reported as lost.
func (o testOutput) countRecords(slots int) (times []int, lost int) {
	o.rig.t.Helper()
	times = make([]int, slots)
	o.eachAhead(func(record sdk.Record) {
		from, to := slotsOf(record)
		if outage, ok := record.(*sdk.Outage); ok {
			to = min(to, slots)
			if outage.Quality == sdk.BadDataLost {
				lost += to - from
			}
		}
		for slot := from; slot < to; slot++ {
			times[slot]++
		}
	})
	return times, lost
}

// deviceSlot names one slot of one device.
type deviceSlot struct {
	device string
	slot   int
}

// slotsAhead returns the slots of which the output has yet to get a record.
func (o testOutput) slotsAhead() map[deviceSlot]bool {
	o.rig.t.Helper()
	slots := map[deviceSlot]bool{}
	o.eachAhead(func(record sdk.Record) {
		source := readinglog.SourceOf(record)
		from, to := slotsOf(record)
		for slot := from; slot < to; slot += int(source.Interval / time.Second) {
			slots[deviceSlot{source.Device, slot}] = true
		}
	})
	return slots
}
