package report

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	monday    = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	longAfter = monday.AddDate(5, 0, 0)
	none      = math.NaN() // a poll that failed

	byHour   = calendar.By{Period: calendar.Hour}
	byDay    = calendar.By{Period: calendar.Day}
	byMonth  = calendar.By{Period: calendar.Month}
	byTariff = calendar.By{Tariff: true}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	z, err := time.LoadLocation(name)
	must(t, err)
	return z
}

func meter(interval time.Duration) *sdk.Source {
	return &sdk.Source{
		Site:     "s",
		Input:    "meters",
		Device:   "m1",
		Interval: interval,
		Points:   []sdk.Point{{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}},
	}
}

func thermometer(interval time.Duration) *sdk.Source {
	return &sdk.Source{
		Site:     "s",
		Input:    "env",
		Device:   "t1",
		Interval: interval,
		Points:   []sdk.Point{{Name: "temperature", Type: sdk.Float}},
	}
}

// series makes a reading for each value, in consecutive slots.
func series(s *sdk.Source, from time.Time, revision int, values ...float64) (records []sdk.Record) {
	for i, v := range values {
		slot := from.Add(time.Duration(i) * s.Interval)
		r := &sdk.Reading{
			Source:      s,
			Slot:        slot,
			CollectedAt: slot,
			Revision:    revision,
			Values:      make([]sdk.Value, len(s.Points)),
		}
		if math.IsNaN(v) {
			r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout}}
		} else {
			for p := range s.Points {
				r.SetFloat(p, v)
			}
		}
		records = append(records, r)
	}
	return records
}

func counting(from float64, n int) (values []float64) {
	for i := range n {
		values = append(values, from+float64(i))
	}
	return values
}

// rig is an agent's store and summaries.
type rig struct {
	t         testing.TB
	dir       string
	now       time.Time
	retention time.Duration
	store     *store.Store
	summaries *summary.Writer
}

func (r *rig) Now() time.Time              { return r.now }
func (r *rig) Nap(time.Time) time.Duration { return time.Hour }

func newRig(t testing.TB, sources ...*sdk.Source) *rig {
	r := &rig{t: t, dir: t.TempDir(), now: monday, retention: 1e6 * time.Hour}
	t.Cleanup(r.stop)
	r.start(sources...)
	return r
}

func (r *rig) start(sources ...*sdk.Source) {
	r.t.Helper()
	r.stop()
	log := slog.New(slog.DiscardHandler)
	var err error
	r.store, err = store.Open(r.dir, store.Options{
		Limits: store.Limits{Retention: r.retention, MaxDisk: 1 << 34, StreamDisk: 1 << 30},
		Clock:  r,
		Log:    log,
	})
	must(r.t, err)
	r.summaries, err = summary.Open(r.store, r, log)
	must(r.t, err)

	var roll []ledger.Enrollment
	must(r.t, r.store.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		roll, err = l.SkipTaken(ledger.NewRoll(sources, r.Now(), nil))
		return err
	}))
	must(r.t, r.store.Begin(roll))
}

func (r *rig) stop() {
	if r.summaries != nil {
		r.summaries.Close()
		must(r.t, r.store.Close())
		r.summaries = nil
	}
}

func (r *rig) add(records []sdk.Record) {
	r.t.Helper()
	must(r.t, r.store.Readings.Append(records))
}

func (r *rig) update() {
	r.t.Helper()
	must(r.t, r.summaries.Update())
}

// slots counts from the ledgers of the rig and of others.
func (r *rig) slots(q Request, others ...*rig) func(ledger.Key) *completeness.Slots {
	r.t.Helper()
	period := q.period()
	count := completeness.Query{
		From:        time.Unix(0, period.From),
		To:          time.Unix(0, period.To),
		Now:         cmp.Or(q.Now, longAfter),
		Zone:        cmp.Or(q.Zone, time.UTC),
		Corrections: completeness.CorrectionsOf(q.Corrections),
	}

	var tracks []completeness.Track
	for _, other := range append(others, r) {
		reader, err := store.OpenReader(other.dir)
		must(r.t, err)
		must(r.t, reader.Readings.Ledger(func(l *ledger.Ledger) error {
			found, err := count.Tracks(l)
			tracks = append(tracks, found...)
			return err
		}))
		reader.Close()
	}

	all, err := count.All(nil, tracks)
	must(r.t, err)
	return func(key ledger.Key) *completeness.Slots { return all[key] }
}

func (r *rig) tryReport(q Request) (Report, error) {
	r.t.Helper()
	q.Now = cmp.Or(q.Now, longAfter)
	if q.Select == nil {
		q.Select = func(Series) bool { return true }
	}
	if q.Slots == nil {
		q.Slots = r.slots(q)
	}

	reader, err := store.OpenReader(r.dir)
	must(r.t, err)
	defer reader.Close()
	return Make(r.t.Context(), reader, q)
}

func (r *rig) makeReport(q Request) Report {
	r.t.Helper()
	made, err := r.tryReport(q)
	must(r.t, err)
	return made
}

func (r *rig) tryRows(q Request) ([]Row, error) {
	r.t.Helper()
	made, err := r.tryReport(q)
	return made.Rows, err
}

func (r *rig) rows(q Request) []Row {
	r.t.Helper()
	rows, err := r.tryRows(q)
	must(r.t, err)
	return rows
}

func (r *rig) expect(q Request, want ...string) {
	r.t.Helper()
	if diff := gocmp.Diff(want, lines(r.rows(q))); diff != "" {
		r.t.Errorf("by %v (-want +got):\n%s", q.By, diff)
	}
}

// lines gives each row as its start or tariff, its figures, its Good and expected slots, and its cost.
func lines(rows []Row) (list []string) {
	for _, r := range rows {
		words := []string{r.From.Format("01-02T15:04Z07:00")}
		if r.Tariff != "" {
			words[0] = r.Tariff
		}
		switch {
		case r.Consumption != nil:
			words = append(words, r.Consumption.String())
		case r.Mean != nil:
			words = append(words, fmt.Sprint(*r.Min, *r.Mean, *r.Max))
		default:
			words = append(words, "-")
		}
		words = append(words, fmt.Sprintf("%d/%d", r.Good, r.Expected))
		if r.Cost != nil {
			words = append(words, "costs "+r.Cost.String())
		}
		if r.Estimated {
			words = append(words, "estimated")
		}
		list = append(list, strings.Join(words, " "))
	}
	return list
}

func total(rows []Row) (sum decimal.Decimal) {
	for _, r := range rows {
		if r.Consumption != nil {
			sum = sum.Add(*r.Consumption)
		}
	}
	return sum
}

// peakOnly prices 07:00 to 23:00 from Monday to Friday.
func peakOnly(Series, []string) ([]tariff.Window, error) {
	return []tariff.Window{{
		Name:  "peak",
		Price: new(0.3),
		Hours: tariff.Spans{{First: 28, Last: 91}},
		Days:  tariff.Spans{{First: 1, Last: 5}},
	}}, nil
}
