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

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxRecordsPerCommit bounds the memory of a fill.
	maxRecordsPerCommit = 50_000
	// commitDays is the most time between two commits. Each ends a segment, which takes most of a small plant's time.
	commitDays = 7
	// maxIdleDays is more than it takes for all history to be old, and for the notices of two levels.
	maxIdleDays = 100
	tinyDisk    = 64 << 10
)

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
	// coarsens says that all history is brought to the level of days in the end.
	coarsens bool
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
	// PeakHistory is the largest size of history after any commit.
	PeakHistory int64
	// Reached has, for each level, when history was first brought to it.
	Reached [aging.Counters]time.Time
	// Bytes is what each part of history has gained by the last poll, by the name of its file.
	// CoarseBytes is what is left of that at the level of days.
	Bytes, CoarseBytes map[string]int64
	History            store.HistoryState
}

func runAged(args []string) error {
	p := agedPlant{compacts: true}
	flags := flag.NewFlagSet("fillstore --aged", flag.ContinueOnError)
	flags.IntVar(&p.devices, "devices", 1, "how many devices of ten points there are")
	flags.DurationVar(&p.interval, "interval", time.Minute, "how often they are polled")
	flags.IntVar(&p.days, "days", 1, "for how long")
	flags.Int64Var(&p.maxDisk, "max-disk", 10e9, "in bytes")
	flags.BoolVar(&p.coarsens, "coarsen", false, "bring all history to the level of days in the end")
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

	log := slog.Default()
	if p.coarsens { // The store would complain of the tiny max_disk that brings this about.
		log = slog.New(slog.DiscardHandler)
	}
	truth, err := p.fill(flags.Arg(0), log)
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
	empty, err := a.measureHistory(nil)
	if err != nil {
		return err
	}
	if err := a.collect(); err != nil {
		return err
	}
	a.truth.Bytes, err = a.measureHistory(empty)
	if err != nil || !a.plant.coarsens {
		return err
	}
	if err := a.coarsenToDays(); err != nil {
		return err
	}
	a.truth.CoarseBytes, err = a.measureHistory(empty)
	return err
}

func (a *ager) collect() error {
	const hoursPerDay = 24
	hours := a.plant.days * hoursPerDay
	for hour := 1; hour <= hours; hour++ {
		a.pollHour(a.plant.start.Add(time.Duration(hour-1) * time.Hour))
		if hour == hours || hour%(commitDays*hoursPerDay) == 0 || len(a.records) >= maxRecordsPerCommit {
			if err := a.commit(); err != nil {
				return err
			}
		}
		if hour%hoursPerDay != 0 {
			continue
		}
		if err := a.tendHistory(); err != nil {
			return err
		}
	}
	return nil
}

func (a *ager) tendHistory() error {
	if err := a.store.TendHistory(context.Background()); err != nil {
		return err
	}
	state := a.store.Reader().History()
	for level := a.truth.History.Reached; level < state.Reached; level++ {
		a.truth.Reached[level] = a.clock.now
	}
	a.truth.History = state
	return nil
}

// coarsenToDays leaves history next to no share, and lets time pass until only the counters are left to give up.
func (a *ager) coarsenToDays() error {
	if err := a.store.SetLimits(store.Limits{Retention: math.MaxInt64, MaxDisk: tinyDisk, NoStreams: true}); err != nil {
		return err
	}
	lastPoll := a.clock.now
	for range maxIdleDays {
		a.clock.now = a.clock.now.Add(day)
		if err := a.tendHistory(); err != nil {
			return err
		}
		if state := a.truth.History; state.Reached == aging.Days && state.CoarseUntil[aging.Days-1].After(lastPoll) {
			return nil
		}
	}
	return fmt.Errorf("history did not come to rest at the level of days: %+v", a.truth.History)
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

	sizes, err := a.measureHistory(nil)
	if err != nil {
		return err
	}
	var history int64
	for _, bytes := range sizes {
		history += bytes
	}
	a.truth.PeakHistory = max(a.truth.PeakHistory, history)
	if a.plant.onCommit != nil {
		a.plant.onCommit(a.truth)
	}
	return nil
}

// measureHistory returns the size of each part of history, less a size that it had before.
func (a *ager) measureHistory(before map[string]int64) (map[string]int64, error) {
	sizes := map[string]int64{}
	for _, name := range []string{ledger.Schema.File, summary.Schema.File, eventlog.Schema.File} {
		bytes, err := store.FolderOf(a.store).File(name).UsedBytes()
		if err != nil {
			return nil, fmt.Errorf("measuring %s: %w", name, err)
		}
		sizes[name] = bytes - before[name]
	}
	return sizes, nil
}

// allowCoarsening gives the summaries and the ledger what the engine would, for a site in UTC.
func (a *ager) allowCoarsening(sources []*sdk.Source) {
	site := calendar.Calendar{Zone: time.UTC}
	a.summaries.SetCoarsener(func() (*summary.Coarsener, error) {
		reader := a.store.Reader()
		defer reader.Close()
		return report.NewCoarsener(reader, site, sources)
	})
	a.store.SetLedgerRules(func() (ledger.Rules, error) {
		return ledger.Rules{NextCut: completeness.NewCuts(site, correction.List{}).Next}, nil
	})
}
