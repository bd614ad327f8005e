package cli

import (
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// trimmedSite is a store that has removed the older half of what it was given.
type trimmedSite struct {
	clock.System
	t      *testing.T
	now    time.Time
	config string
	store  *store.Store
}

func (s *trimmedSite) Now() time.Time { return s.now }

func (s *trimmedSite) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func january(day int) time.Time { return time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC) }

func openTrimmedSite(t *testing.T) *trimmedSite {
	dir := t.TempDir()
	s := &trimmedSite{t: t, now: january(1), config: filepath.Join(dir, "rollcall.toml")}
	s.check(os.WriteFile(s.config, []byte("[agent]\ntimezone = 'UTC'\n"), 0o600))
	s.open()
	return s
}

func (s *trimmedSite) open() {
	limits := store.Limits{Retention: 4 * 24 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 19}
	var err error
	s.store, err = store.Open(filepath.Join(filepath.Dir(s.config), "data"), store.Options{Limits: limits, Clock: s, Log: slog.New(slog.DiscardHandler)})
	s.check(err)
}

func (s *trimmedSite) expect(args string, wantStatus int, wantOut, wantErr string) {
	s.t.Helper()
	var stdout, stderr strings.Builder
	status := Run(append(strings.Fields(args), "-c", s.config), &stdout, &stderr)
	if status != wantStatus || !strings.Contains(stdout.String(), wantOut) || !strings.Contains(stderr.String(), wantErr) {
		s.t.Errorf("%s exits %d, with\n%.300s\nand\n%s", args, status, &stdout, &stderr)
	}
}

func TestAQueryThatReachesIntoRemovedReadingsSaysSoAndFails(t *testing.T) {
	s := openTrimmedSite(t)
	add := func(device string, day int, flags sdk.Flags) {
		source := &sdk.Source{Site: "s", Input: "meters", Device: device, Interval: 24 * time.Hour, Points: []sdk.Point{{Name: "day", Type: sdk.Int}}}
		reading := &sdk.Reading{Source: source, Slot: january(day), Revision: 1, Flags: flags, Values: []sdk.Value{sdk.IntValue(int64(day))}}
		s.check(s.store.Readings.Append([]sdk.Record{reading}))
	}
	err := s.store.Begin(nil)
	s.check(err)
	for day := 1; day <= 10; day++ {
		s.now = january(day)
		add("old", day, 0)
		if day >= 8 {
			add("new", day, 0)
		}
	}
	add("imported", 2, sdk.Imported)
	s.check(s.store.Close())

	const whole = "whole from 2026-01-06T00:00:00Z"
	s.expect("query --from 2026-01-01", 1, "day 10", whole)
	s.expect("query --from 2026-01-05 --json", 1, `"day":6`, whole)
	s.expect("query --from 2026-01-02 --to 2026-01-03 --device old --csv", 1, "", whole)
	s.expect("query --from 2026-01-06T00:00:00Z", 0, "day 6", "")
	s.expect("query", 0, "day 6", "")
	s.expect("query --from 2025-01-01 --to 2026-01-01", 0, "", "No stored reading")
	// Nothing of these devices was removed, though other readings of that time were.
	s.expect("query --from 2026-01-01 --device new", 0, "day 8", "")
	s.expect("query --from 2026-01-01 --device imported", 0, "day 2", "")

	// A ledger that is rebuilt from the segments knows nothing of the removed ones.
	s.check(os.Remove(filepath.Join(filepath.Dir(s.config), "data", "ledger.db")))
	s.open()
	err = s.store.Begin(nil)
	s.check(err)
	s.check(s.store.Close())
	s.expect("query --from 2026-01-01", 1, "day 10", "whole from 2026-01-05T00:00:01Z")
}

func TestAnExportThatReachesIntoRemovedSamplesSaysSoAndFails(t *testing.T) {
	s := openTrimmedSite(t)
	shape := sdk.Shape{Axis: sdk.Axis{Name: "distance", Unit: "mm", Step: 1}, Encoding: sdk.Int16, Channels: []sdk.Channel{{Name: "lf", Scale: 1}}}
	run := &store.Run{Run: &sdk.Run{Input: "rope", ID: "1", Shape: shape}, Started: s.now, Start: s.store.Blocks.End()}
	random := rand.NewChaCha8([32]byte{})
	for range 20 {
		b := &sdk.Block{Run: run.Run, First: run.Extent, Time: s.now, Data: make([]byte, 20_000)}
		_, _ = random.Read(b.Data)
		s.check(s.store.Blocks.Append([]*sdk.Block{b}))
		run.Extent = b.End()
	}
	hole := eventlog.NewEvent(run.Run, "hole", "", s.now, map[string]sdk.Value{"first_sample": sdk.IntValue(run.Extent), "samples": sdk.IntValue(50)})
	run.Extent += 50
	run.Lost = 50
	run.Ended = s.now
	run.End = s.store.Blocks.End()
	s.check(s.store.Events.Record([]*store.Run{run}, []*sdk.Event{hole}))
	s.check(s.store.Close())

	s.expect("stream export --to-mm 10", 1, "distance_mm", "whole from ")
	s.expect("stream export --points 10", 1, "start_mm", "whole from ")
	// What the sensor never gave is part of a whole run.
	s.expect("stream export --from-mm 199990", 0, "199999", "50 samples")
}
