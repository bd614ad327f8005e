package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxRecordsPerCommit bounds the memory of a fill. There is a commit at the end of each day too.
const maxRecordsPerCommit = 50_000

// agedPlant is what `fillstore --aged` writes.
type agedPlant struct {
	devices  int
	interval time.Duration
	// start is a midnight in UTC.
	start   time.Time
	days    int
	maxDisk int64
	// compacts is off in the test, where it would take most of the time.
	compacts bool
	// onCommit, if set, is called after each commit with the truth so far.
	onCommit func(agedTruth)
}

// agedTruth is what `fillstore --aged` prints.
type agedTruth struct {
	Readings int64
	// WattHours is what the first counter of each device counted in the first month, in each hour of the day.
	WattHours map[string]*[24]int64
	// PeakBytes is the largest size of the folder after any commit, update or compaction.
	PeakBytes int64
	// Bytes is what each part of history takes at the end, by the name of its file.
	Bytes   map[string]int64
	History store.HistoryState
}

func runAged(args []string) error {
	p := agedPlant{compacts: true}
	flags := flag.NewFlagSet("fillstore --aged", flag.ContinueOnError)
	flags.IntVar(&p.devices, "devices", 1, "how many devices of ten points there are")
	flags.DurationVar(&p.interval, "interval", time.Minute, "how often they are polled")
	flags.IntVar(&p.days, "days", 1, "for how long")
	flags.Int64Var(&p.maxDisk, "max-disk", 10e9, "in bytes")
	start := flags.String("start", historyStart.Format(time.DateOnly), "the first day")
	err := flags.Parse(args)
	if err != nil {
		return err
	}
	p.start, err = time.Parse(time.DateOnly, *start)
	if err != nil {
		return err
	}
	if flags.NArg() != 1 || p.devices < 1 || p.interval <= 0 || billInterval%p.interval != 0 {
		return errors.New("give a folder, at least one device, and an interval that divides a quarter hour")
	}

	truth, err := p.fill(flags.Arg(0), slog.Default())
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(truth)
}

// fill ages a new store through the real writer, summaries, compactor and driver of history.
func (p agedPlant) fill(dir string, log *slog.Logger) (agedTruth, error) {
	a := ager{plant: p, dir: datadir.Dir(dir), meters: newAgedMeters(p.devices, p.interval)}
	a.truth.WattHours = map[string]*[24]int64{}
	var sources []*sdk.Source
	for _, m := range a.meters {
		sources = append(sources, m.source)
		a.truth.WattHours[m.source.Device] = new([24]int64)
	}

	o := fillOptions{
		start:  p.start,
		limits: store.Limits{Retention: math.MaxInt64, MaxDisk: p.maxDisk, NoStreams: true},
		log:    log,
	}
	err := o.fill(dir, sources, func(f filler) error {
		a.filler = f
		return a.run(sources)
	})
	return a.truth, err
}

// ager is one fill of an agedPlant.
type ager struct {
	filler
	plant   agedPlant
	dir     datadir.Dir
	meters  []*agedMeter
	truth   agedTruth
	records []sdk.Record
	events  []*sdk.Event
}

func (a *ager) run(sources []*sdk.Source) error {
	a.allowCoarsening(sources)
	end := a.plant.start.AddDate(0, 0, a.plant.days)
	for hour := a.plant.start; hour.Before(end); hour = hour.Add(time.Hour) {
		a.pollHour(hour)
		endsDay := hour.Add(time.Hour).Day() != hour.Day()
		if endsDay || len(a.records) >= maxRecordsPerCommit {
			if err := a.commit(); err != nil {
				return err
			}
		}
		if err := a.store.TendHistory(context.Background()); err != nil {
			return err
		}
	}
	return a.measureHistory()
}

func (a *ager) pollHour(hour time.Time) {
	monthEnd := a.plant.start.AddDate(0, 1, 0)
	for slot := hour; slot.Before(hour.Add(time.Hour)); slot = slot.Add(a.plant.interval) {
		a.clock.now = slot
		for _, m := range a.meters {
			reading, wattHours := m.poll(slot)
			a.records = append(a.records, reading)
			if slot.Before(monthEnd) {
				a.truth.WattHours[m.source.Device][slot.Hour()] += wattHours
			}
		}
	}
	for _, m := range a.meters {
		a.events = append(a.events, m.alerts(hour)...)
	}
}

// commit does what a running agent would have done since the last call, and measures the folder after each step.
func (a *ager) commit() error {
	steps := []func() error{
		func() error { return a.store.Readings.Append(a.records) },
		a.summaries.Update,
	}
	if a.plant.compacts {
		steps = append(steps, func() error { return a.store.Compactor.CompactDue(context.Background()) })
	}
	if len(a.events) > 0 {
		steps = append(steps, func() error { return a.store.Events.Record(nil, a.events) })
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
		a.truth.PeakBytes = max(a.truth.PeakBytes, a.dir.Size())
	}
	a.truth.Readings += int64(len(a.records))
	a.records = a.records[:0]
	a.events = a.events[:0]
	a.truth.History = a.store.Reader().History()
	if a.plant.onCommit != nil {
		a.plant.onCommit(a.truth)
	}
	return nil
}

func (a *ager) measureHistory() error {
	a.truth.History = a.store.Reader().History()
	a.truth.Bytes = map[string]int64{}
	for _, name := range []string{ledger.Schema.File, summary.Schema.File, eventlog.Schema.File} {
		bytes, err := store.FolderOf(a.store).File(name).UsedBytes()
		if err != nil {
			return fmt.Errorf("measuring %s: %w", name, err)
		}
		a.truth.Bytes[name] = bytes
	}
	return nil
}

// allowCoarsening gives the summaries and the ledger what the engine would, for a site in UTC.
func (a *ager) allowCoarsening(sources []*sdk.Source) {
	a.summaries.SetCoarsener(func() (*summary.Coarsener, error) {
		reader := a.store.Reader()
		defer reader.Close()
		return report.NewCoarsener(reader, calendar.Calendar{Zone: time.UTC}, sources)
	})
}
