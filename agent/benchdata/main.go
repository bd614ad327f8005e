// Command fillstore writes days of readings into a new data folder, for the
// benchmarks: fillstore DIR DAYS [OUTPUT...]. It goes through the real store and
// summaries, with one commit for every five minutes. All of it is the backlog of each OUTPUT.
//
// fillstore --bill DIR METERS writes months of quarter hours instead, and prints what was truly used.
package main

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	devices  = 200
	interval = 10 * time.Second
)

type setClock struct{ now time.Time }

func (c *setClock) Now() time.Time              { return c.now }
func (c *setClock) Nap(time.Time) time.Duration { return 0 }

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: fillstore DIR DAYS [OUTPUT...], or fillstore --bill DIR METERS")
	}
	if len(os.Args) == 4 && os.Args[1] == "--bill" {
		meters, err := strconv.Atoi(os.Args[3])
		if err == nil {
			err = fillBill(os.Args[2], meters)
		}
		if err != nil {
			log.Fatal(err)
		}
		return
	}
	days, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = fill(os.Args[1], days, os.Args[3:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func storeOptions(c *setClock) store.Options {
	return store.Options{Limits: store.Limits{Retention: 1e4 * time.Hour, MaxDisk: 1e11}, Clock: c, Log: slog.Default()}
}

func fill(dir string, days int, outputs []string) error {
	c := &setClock{time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	s, err := store.Open(dir, storeOptions(c))
	if err != nil {
		return err
	}
	for _, name := range outputs {
		if _, err := s.Outputs.Cursor(name, store.Readings); err != nil {
			return err
		}
	}
	summaries, err := summary.Open(s, c, slog.Default())
	if err != nil {
		return err
	}
	defer summaries.Close()
	points := []sdk.Point{{Name: "temperature", Type: sdk.Float}, {Name: "humidity", Type: sdk.Float}, {Name: "energy", Type: sdk.Float, Counter: true}}
	meters := make([]meter, devices)
	sources := make([]*sdk.Source, devices)
	for i := range sources {
		sources[i] = &sdk.Source{
			Site:     "default",
			Input:    "meters",
			Device:   fmt.Sprintf("m-%03d", i+1),
			Points:   points,
			Interval: interval,
		}
	}
	err = s.Begin(ledger.NewRoll(sources, c.now, nil))
	random := rand.New(rand.NewPCG(1, 1))
	count := 0
	var records []sdk.Record
	for end := c.now.AddDate(0, 0, days); c.now.Before(end) && err == nil; c.now = c.now.Add(interval) {
		for i, source := range sources {
			r := meters[i].read(random)
			r.Source, r.Slot, r.Revision, r.CollectedAt = source, c.now, 1, c.now.Add(time.Duration(random.IntN(20))*time.Millisecond)
			records = append(records, r)
		}
		if next := c.now.Add(interval); next.Minute()%5 == 0 && next.Second() == 0 {
			count, err, records = count+len(records), s.Readings.Append(records), records[:0]
			if next.Minute() == 0 && err == nil {
				err = summaries.Update()
			}
		}
	}
	err = errors.Join(err, s.Close())
	fmt.Printf("%d readings, %.1f bytes each\n", count, float64(s.Reader().Size())/float64(count))
	return err
}

// meter is noisy, and fails for a few slots about once a day.
type meter struct{ wattHours, failing int }

func (m *meter) read(random *rand.Rand) *sdk.Reading {
	m.wattHours += random.IntN(50)
	if random.IntN(8640) == 0 {
		m.failing = 1 + random.IntN(30)
	}
	if m.failing > 0 {
		m.failing--
		return host.FailedReading(3, sdk.BadTimeout, "no answer in 3s")
	}
	return &sdk.Reading{Values: []sdk.Value{sdk.FloatValue(float64(200+random.IntN(40)) / 10), sdk.FloatValue(float64(450+random.IntN(100)) / 10), sdk.FloatValue(float64(m.wattHours) / 1000)}}
}
