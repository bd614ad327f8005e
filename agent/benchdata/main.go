// Command fillstore writes days of readings into a new data folder, for the
// benchmarks: fillstore DIR DAYS [OUTPUT...]. It goes through the real store and
// summaries, with one commit for every five minutes. All of it is the backlog of each OUTPUT.
//
// fillstore --bill DIR METERS writes months of quarter hours instead, and prints what was truly used.
//
// fillstore --aged [FLAGS] DIR writes years of the reference plant, and prints what history then takes.
package main

import (
	"errors"
	"log"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const day = 24 * time.Hour

// historyStart is the first slot of every store that the command makes.
var historyStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: fillstore DIR DAYS [OUTPUT...], fillstore --bill DIR METERS, or fillstore --aged [FLAGS] DIR")
	}
	if args[0] == "--aged" {
		return runAged(args[1:])
	}
	if len(args) == 3 && args[0] == "--bill" {
		meters, err := strconv.Atoi(args[2])
		if err != nil {
			return err
		}
		return fillBill(args[1], meters)
	}
	days, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	return fillDays(args[0], days, args[2:])
}

// manualClock shows whatever time it is set to.
type manualClock struct{ now time.Time }

func (c *manualClock) Now() time.Time              { return c.now }
func (c *manualClock) Nap(time.Time) time.Duration { return 0 }

// filler is a store that has begun collecting, with its summaries and its clock.
type filler struct {
	store     *store.Store
	summaries *summary.Writer
	clock     *manualClock
}

// fillStore opens a store for these devices and outputs, calls write, and closes the store.
func fillStore(dir string, sources []*sdk.Source, outputs []string, write func(filler) error) error {
	limits := store.Limits{Retention: 1e4 * time.Hour, MaxDisk: 1e11}
	return fillOptions{start: historyStart, limits: limits, log: slog.Default(), outputs: outputs}.fill(dir, sources, write)
}

type fillOptions struct {
	start   time.Time
	limits  store.Limits
	log     *slog.Logger
	outputs []string
}

func (o fillOptions) fill(dir string, sources []*sdk.Source, write func(filler) error) error {
	f := filler{clock: &manualClock{now: o.start}}
	var err error
	f.store, err = store.Open(dir, store.Options{Site: "default", Limits: o.limits, Clock: f.clock, Log: o.log, HistoryTick: day})
	if err != nil {
		return err
	}
	writeErr := f.beginAndWrite(sources, o.outputs, write)
	closeErr := f.store.Close()
	return errors.Join(writeErr, closeErr)
}

func (f filler) beginAndWrite(sources []*sdk.Source, outputs []string, write func(filler) error) error {
	for _, name := range outputs {
		if _, err := f.store.Outputs.Cursor(name, store.Readings); err != nil {
			return err
		}
	}
	var err error
	f.summaries, err = summary.Open(f.store, f.clock, slog.Default())
	if err != nil {
		return err
	}
	defer f.summaries.Close()

	if err := f.store.Begin(ledger.NewRoll(sources, f.clock.now, nil)); err != nil {
		return err
	}
	return write(f)
}
