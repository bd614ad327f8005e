package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// demoIndent puts a line under the text that follows a slot's time.
const demoIndent = "          "

// demoFeed prints each slot from the store: how many devices were Good, and
// those whose quality changed. It prints the rope's flaws as they are found.
type demoFeed struct {
	out      io.Writer
	settings config.Agent

	nextSlot  time.Time
	nextEvent store.Position
	// qualities has each device's quality in the last slot that was printed.
	qualities map[string]sdk.Quality
}

func newDemoFeed(w io.Writer, settings config.Agent, from time.Time) *demoFeed {
	return &demoFeed{out: w, settings: settings, nextSlot: from, qualities: map[string]sdk.Quality{}}
}

// printUntil prints the new slots before a time, and all new events.
func (f *demoFeed) printUntil(until time.Time) error {
	reader, err := store.OpenReader(f.settings.DataDir)
	if err != nil {
		return err
	}
	defer reader.Close()
	if !f.nextSlot.Before(until) {
		return nil
	}

	slotsErr := f.printSlots(reader, until)
	eventsErr := f.printEvents(reader)
	return errors.Join(slotsErr, eventsErr)
}

func (f *demoFeed) printSlots(reader *store.Reader, until time.Time) error {
	query := store.Query{From: f.nextSlot, To: until, Source: func(*sdk.Source) bool { return true }}
	f.nextSlot = until

	var readings []*sdk.Reading
	err := reader.Readings.Query(query, func(record sdk.Record) error {
		reading, ok := record.(*sdk.Reading)
		if !ok {
			return nil
		}
		if len(readings) > 0 && !readings[0].Slot.Equal(reading.Slot) {
			f.printSlot(readings)
			readings = nil
		}
		readings = append(readings, reading)
		return nil
	})
	if len(readings) > 0 {
		f.printSlot(readings)
	}
	return err
}

func (f *demoFeed) printSlot(readings []*sdk.Reading) {
	good := 0
	var changes strings.Builder
	for _, reading := range readings {
		device := reading.Source.Device
		quality := reading.Quality()
		if quality == sdk.Good {
			good++
		}
		if quality != cmp.Or(f.qualities[device], sdk.Good) {
			fmt.Fprintf(&changes, "%s%s is %v: %s\n", demoIndent, device, quality, describeReading(reading))
		}
		f.qualities[device] = quality
	}

	slot := readings[0].Slot.In(f.settings.Timezone).Format(time.TimeOnly)
	fmt.Fprintf(f.out, "%s  %d readings, %d Good\n%s", slot, len(readings), good, changes.String())
}

func (f *demoFeed) printEvents(reader *store.Reader) error {
	_, events, err := reader.Next(store.Events, f.nextEvent)
	for _, record := range events {
		// The series store.Events holds only events.
		if line := inspection.Headline(record.(*sdk.Event)); line != "" {
			fmt.Fprintln(f.out, demoIndent+line)
		}
	}
	f.nextEvent = f.nextEvent.Add(len(events))
	return err
}
