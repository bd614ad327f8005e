package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// runOn runs a command on a pipeline.
func runOn(configPath string, args ...string) (status int, stdout, stderr string) {
	var out, errOut strings.Builder
	status = Run(append([]string{"-c", configPath}, args...), &out, &errOut)
	return status, out.String(), errOut.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// meterPipeline stores 25 hours of a meter, and returns the pipeline's path.
func meterPipeline(t *testing.T, device string) string {
	t.Helper()
	const settings = "[agent]\ntimezone = 'Asia/Shanghai'\n[[tariffs]]\nname = 'peak'\nprice = 0.3\nhours = ['08:00-20:00']\n"
	dir := t.TempDir()
	path := filepath.Join(dir, "rollcall.toml")
	must(t, os.WriteFile(path, []byte(settings), 0o600))

	meter := &sdk.Source{
		Site:     "s",
		Input:    "meters",
		Device:   device,
		Interval: time.Hour,
		Points: []sdk.Point{
			{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true},
			{Name: "power", Type: sdk.Int, Unit: "W"},
			{Name: "mode", Type: sdk.String},
		},
	}
	var records []sdk.Record
	for i := range 25 {
		slot := time.Date(2026, 1, 4, 16+i, 0, 0, 0, time.UTC)
		values := []sdk.Value{sdk.FloatValue(float64(1000+i) / 10), sdk.IntValue(int64(-i)), sdk.StringValue("on")}
		records = append(records, &sdk.Reading{Source: meter, Slot: slot, CollectedAt: slot, Revision: 1, Values: values})
	}

	dataStore, err := store.Open(filepath.Join(dir, "data"), store.Options{
		Limits: store.Limits{Retention: 1e6 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30},
		Clock:  clock.System{},
		Log:    slog.New(slog.DiscardHandler),
	})
	must(t, err)
	must(t, dataStore.Begin(ledger.NewRoll([]*sdk.Source{meter}, time.Now(), nil)))
	must(t, dataStore.Readings.Append(records))
	must(t, dataStore.Close())
	return path
}

// testSite is a pipeline whose store keeps only four days of readings and few samples. It is also the store's clock.
type testSite struct {
	clock.System
	t          *testing.T
	now        time.Time
	configPath string
	store      *store.Store
}

func openTestSite(t *testing.T) *testSite {
	s := &testSite{t: t, now: january(1), configPath: filepath.Join(t.TempDir(), "rollcall.toml")}
	s.must(os.WriteFile(s.configPath, []byte("[agent]\ntimezone = 'UTC'\n"), 0o600))
	s.open()
	return s
}

func (s *testSite) Now() time.Time { return s.now }

func (s *testSite) must(err error) {
	s.t.Helper()
	must(s.t, err)
}

func (s *testSite) dataFile(name string) string {
	return filepath.Join(filepath.Dir(s.configPath), "data", name)
}

func (s *testSite) open() {
	var err error
	s.store, err = store.Open(s.dataFile(""), store.Options{
		Limits: store.Limits{Retention: 4 * 24 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 19},
		Clock:  s,
		Log:    slog.New(slog.DiscardHandler),
	})
	s.must(err)
}

// runAgent opens the store and its summaries as an agent does, and closes them after work.
func (s *testSite) runAgent(work func(*summary.Writer)) {
	s.open()
	summaries, err := summary.Open(s.store, s, slog.New(slog.DiscardHandler))
	s.must(err)
	s.must(s.store.Begin(nil))
	work(summaries)
	summaries.Close()
	s.must(s.store.Close())
}

func (s *testSite) addDay(device string, day int, quality sdk.Quality) {
	reading := dailyReading(device, day)
	if quality != sdk.Good {
		reading.SetProblem(0, quality, "no answer")
	}
	s.must(s.store.Readings.Append([]sdk.Record{reading}))
}

// expect runs a command, and checks its exit status and a part of what it prints on each stream.
func (s *testSite) expect(args string, wantStatus int, wantOut, wantErr string) {
	s.t.Helper()
	var stdout, stderr strings.Builder
	status := Run(append(strings.Fields(args), "-c", s.configPath), &stdout, &stderr)
	if status != wantStatus || !strings.Contains(stdout.String(), wantOut) || !strings.Contains(stderr.String(), wantErr) {
		s.t.Errorf("%s exits %d, with\n%.300s\nand\n%s", args, status, &stdout, &stderr)
	}
}

func january(day int) time.Time { return time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC) }

func dailySource(device string) *sdk.Source {
	return &sdk.Source{
		Site:     "s",
		Input:    "meters",
		Device:   device,
		Interval: 24 * time.Hour,
		Points:   []sdk.Point{{Name: "day", Type: sdk.Int}},
	}
}

// dailyReading returns the reading of a day in January, whose value is that day.
func dailyReading(device string, day int) *sdk.Reading {
	return &sdk.Reading{
		Source:   dailySource(device),
		Slot:     january(day),
		Revision: 1,
		Values:   []sdk.Value{sdk.IntValue(int64(day))},
	}
}
