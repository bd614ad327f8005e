package completeness

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const quarter = 15 * time.Minute

var now = date(2031, 1, 1)

func date(year int, month time.Month, day int) time.Time {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func june(day int) time.Time { return date(2026, 6, day) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// every returns the times in [from, to) at a spacing.
func every(spacing time.Duration, from, to time.Time) []time.Time {
	var times []time.Time
	for t := from; t.Before(to); t = t.Add(spacing) {
		times = append(times, t)
	}
	return times
}

// meter enters a device's records in a ledger.
type meter struct {
	t      testing.TB
	ledger *ledger.Ledger
	source *sdk.Source
}

func newMeter(t testing.TB, interval time.Duration) meter {
	source := &sdk.Source{
		Site:     "s",
		Input:    "meters",
		Device:   "m1",
		Interval: interval,
		Points:   []sdk.Point{{Name: "energy"}, {Name: "power"}},
	}
	return meter{t: t, ledger: ledger.New(), source: source}
}

// onDisk gives a new meter a ledger that can be saved, and returns a function that saves it and loads it again.
func (m *meter) onDisk() (reload func()) {
	path := filepath.Join(m.t.TempDir(), ledger.Schema.File)
	must(m.t, ledger.Schema.Create(path))
	db, err := sqlite.OpenForWriting(path, 1<<20)
	must(m.t, err)
	m.t.Cleanup(func() {
		m.ledger.Close()
		must(m.t, db.Close())
	})
	load := func() {
		m.ledger, _, _, err = ledger.Load(db)
		must(m.t, err)
	}
	load()
	return func() {
		must(m.t, m.ledger.Save(1, 1))
		m.ledger.Close()
		load()
	}
}

// with returns the meter with another source.
func (m meter) with(change func(*sdk.Source)) meter {
	m.source = new(*m.source)
	change(m.source)
	return m
}

func (m meter) named(name string) meter { return m.with(func(s *sdk.Source) { s.Device = name }) }

func (m meter) key() ledger.Key { return ledger.KeyOf(m.source) }

func (m meter) add(slot time.Time, flags sdk.Flags, quality sdk.Quality) {
	r := &sdk.Reading{Source: m.source, Slot: slot, Revision: 1, Flags: flags}
	if quality != sdk.Good {
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: quality}}
	}
	must(m.t, m.ledger.Add(r))
}

func (m meter) importRows(times ...time.Time) {
	for _, t := range times {
		m.add(clock.Of(m.source).Nearest(t), sdk.Imported, sdk.Good)
	}
}

// poll has the device in the pipeline for a period.
func (m meter) poll(from, to time.Time, quality sdk.Quality) {
	m.ledger.SetRoll([]ledger.Enrollment{{Source: m.source, First: from}})
	for _, slot := range every(m.source.Interval, from, to) {
		m.add(slot, 0, quality)
	}
	m.ledger.SetRoll(nil)
}

func (m meter) slots(q Query) *Slots {
	q.Now = now
	slots, err := q.Of(m.ledger, m.key())
	must(m.t, err)
	return slots
}

// figures is what is stated of a period.
type figures struct{ expected, good, uncounted int64 }

func (m meter) figures(q Query, point string) figures {
	slots := m.slots(q)
	count := slots.Count(point, q.From, q.To)
	return figures{count.Expected, count.Good, slots.Uncounted(q.From, q.To)}
}

func (m meter) expect(q Query, want figures) {
	m.t.Helper()
	if got := m.figures(q, ""); got != want {
		m.t.Errorf("from %s to %s: got %+v, want %+v", q.From, q.To, got, want)
	}
}

func period(from, to time.Time) Query { return Query{From: from, To: to} }
