package modbus

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// tomlToFields turns the text of an input into the JSON fields that describeDevice takes.
func tomlToFields(t *testing.T, text string) string {
	t.Helper()
	var input map[string]any
	if _, err := toml.Decode(strings.ReplaceAll(text, "[inputs.modbus.history]", "[history]"), &input); err != nil {
		t.Fatal(err)
	}
	object, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	return string(object[1 : len(object)-1])
}

// loggingMeter is a simulated meter on a clock that the test moves, and the
// input that reads its log.
type loggingMeter struct {
	*plant.Device
	log            *plant.Log
	input          *device
	second         atomic.Int64
	secondsPerStep int64 // seconds that pass in each step
}

var (
	logNow    = time.Date(2026, 1, 5, 8, 0, 3, 0, time.UTC)
	logPoints = []string{"voltage_l1", "energy"}
)

const logInterval = 10 * time.Second

func startLog(t *testing.T, c plant.LogConfig, keys string) *loggingMeter {
	t.Helper()
	m := &loggingMeter{}
	m.second.Store(logNow.Unix())
	now := func() time.Time { return time.Unix(m.second.Load(), 0) }
	p, err := plant.Start(plant.Config{Meters: 1, Now: now})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	c.Points = logPoints
	c.Interval = logInterval
	c.Capacity = 2000
	m.Device = p.Devices()[0]
	m.log = m.KeepLog(c)
	input := keys + "\n" + plant.Meter.PointsTOML(logPoints...) + m.log.TOML()
	m.input = newDevice(t, newRealPlugin(), addressField(m.Address), tomlToFields(t, input))
	if clock := m.input.log.Clock; clock != nil {
		clock.Now = now
	}
	return m
}

func logStep(d *device, step *sdk.HistoryStep) error {
	ctx, cancel := context.WithTimeout(context.Background(), longTimeout)
	defer cancel()
	return d.History(ctx, step)
}

// walk checks that each record has the values of its time, and that each step
// keeps its bounds. It returns the times.
func (m *loggingMeter) walk(t *testing.T, from, to time.Time) (times []int64, err error) {
	t.Helper()
	found := map[int64]bool{}
	cursor := ""
	done := false
	for !done {
		step := sdk.NewHistoryStep(len(logPoints))
		step.From = from
		step.To = to
		step.Limit = 7
		step.Cursor = cursor
		before := m.Counters().Requests
		if err := logStep(m.input, step); err != nil {
			return nil, err
		}
		if requests := m.Counters().Requests - before; requests > 2 || len(step.Records()) > step.Limit {
			t.Fatalf("a step sent %d requests and added %d records", requests, len(step.Records()))
		}
		for _, r := range step.Records() {
			for i, name := range logPoints {
				if want := sdk.FloatValue(m.Value(name, r.Slot)); r.Values[i] != want {
					t.Fatalf("%s at %v is %v, want %v", name, r.Slot, r.Values[i], want)
				}
			}
			if found[r.Slot.Unix()] {
				t.Fatalf("the record of %v came twice", r.Slot)
			}
			found[r.Slot.Unix()] = true
		}
		cursor = step.Cursor
		done = step.Done
		m.second.Add(m.secondsPerStep)
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// expect walks a period, and wants the records of each pair of times in spans.
func (m *loggingMeter) expect(t *testing.T, from, to time.Time, spans ...time.Time) {
	t.Helper()
	var want []int64
	for span := range slices.Chunk(spans, 2) {
		for at := span[0]; at.Before(span[1]); at = at.Add(logInterval) {
			want = append(want, at.Unix())
		}
	}
	if got, err := m.walk(t, from, to); err != nil || !slices.Equal(got, want) {
		t.Fatalf("from %v to %v: got %d records, want %d (error %v)", from, to, len(got), len(want), err)
	}
}

func logAgo(d time.Duration) time.Time { return logNow.Truncate(logInterval).Add(-d) }

func logZone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestEachKindOfLogGivesBackAPeriod(t *testing.T) {
	shanghai := logZone(t, "Asia/Shanghai")
	for name, tc := range map[string]struct {
		plant.LogConfig
		keys string
	}{
		"ring":                     {},
		"ring without a head":      {LogConfig: plant.LogConfig{NoHead: true}},
		"ring in small requests":   {keys: "max_registers = 4"},
		"ring, a socket each step": {keys: "keep_open = false"},
		"local seconds":            {LogConfig: plant.LogConfig{Zone: shanghai}},
		"bytes, a slow clock": {LogConfig: plant.LogConfig{
			Time: "bytes", Zone: shanghai, ClockError: -437 * time.Second, ReadClock: true,
		}},
		"registers, a fast clock":   {LogConfig: plant.LogConfig{Time: "registers", ClockError: 94 * time.Second, ReadClock: true}},
		"file":                      {LogConfig: plant.LogConfig{Method: "file", Time: "bcd"}},
		"file in small requests":    {LogConfig: plant.LogConfig{Method: "file"}, keys: "max_registers = 5"},
		"file by entry":             {LogConfig: plant.LogConfig{Method: "file", ByEntry: true}},
		"window by index":           {LogConfig: plant.LogConfig{Method: "window", Shows: 3, SeekPolls: 2}},
		"advancing window by index": {LogConfig: plant.LogConfig{Method: "window", Shows: 7, Advances: true}},
		"window by time": {LogConfig: plant.LogConfig{
			Method: "window", ByTime: true, Shows: 9, Time: "bcd", Zone: shanghai, ClockError: time.Minute, ReadClock: true,
		}},
		"advancing window by time": {LogConfig: plant.LogConfig{
			Method: "window", ByTime: true, Shows: 6, Advances: true, SeekPolls: 3, Time: "bytes",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startLog(t, tc.LogConfig, tc.keys)
			oldest := logAgo(1999 * logInterval)
			end := logAgo(-logInterval)
			m.expect(t, logAgo(3*time.Hour), logAgo(time.Hour), logAgo(3*time.Hour), logAgo(time.Hour))
			m.expect(t, logAgo(9*time.Hour), logAgo(5*time.Hour), oldest, logAgo(5*time.Hour))
			m.expect(t, logAgo(time.Minute), logAgo(-time.Hour), logAgo(time.Minute), end)
			m.expect(t, logAgo(9*time.Hour), logAgo(8*time.Hour))
			if wrote := m.log.Writes() > 0; wrote != (tc.Method == "window") {
				t.Errorf("the device saw %d writes", m.log.Writes())
			}
		})
	}
}

func TestEmptyEntriesOfALogAreNoRecords(t *testing.T) {
	for _, tc := range []plant.LogConfig{{}, {Erased: true}, {NoHead: true}, {NoHead: true, Erased: true, Time: "bcd"}} {
		tc.Since = logAgo(time.Hour)
		startLog(t, tc, "").expect(t, time.Unix(0, 0), logAgo(time.Minute), tc.Since, logAgo(time.Minute))
		tc.Since = logAgo(-time.Hour)
		startLog(t, tc, "").expect(t, time.Unix(0, 0), time.Unix(1<<33, 0))
	}
}

func TestALogWithAHeadIsSearchedAndNotReadThrough(t *testing.T) {
	m := startLog(t, plant.LogConfig{}, "")
	m.expect(t, logAgo(time.Hour), logAgo(59*time.Minute), logAgo(time.Hour), logAgo(59*time.Minute))
	if n := m.Counters().Requests; n > 15 {
		t.Errorf("6 records of 2000 took %d requests", n)
	}
}

func TestALogThatGrowsDuringTheWalk(t *testing.T) {
	m := startLog(t, plant.LogConfig{}, "")
	m.secondsPerStep = 30
	from := logAgo(1940 * logInterval)
	to := logAgo(4 * time.Hour)
	m.expect(t, from, to, from, to)
}

func TestLogsAcrossDaylightSaving(t *testing.T) {
	spring := time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC)
	autumn := time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC)
	for _, tc := range []plant.LogConfig{
		{Time: "bcd"},
		{},
		{Method: "window", ByTime: true, Shows: 10},
		{Method: "window", ByTime: true, Shows: 10, Advances: true},
	} {
		tc.Zone = logZone(t, "Europe/Berlin")
		m := startLog(t, tc, "")
		m.second.Store(spring.Add(3 * time.Hour).Unix())
		from := spring.Add(-2 * time.Hour)
		to := spring.Add(2 * time.Hour)
		m.expect(t, from, to, from, to)

		m.second.Store(autumn.Add(3 * time.Hour).Unix())
		from = autumn.Add(-2 * time.Hour)
		to = autumn.Add(2 * time.Hour)
		m.expect(t, from, to, from, autumn.Add(-time.Hour), autumn.Add(time.Hour), to)
		m.expect(t, autumn.Add(time.Minute), to, autumn.Add(time.Hour), to)
	}
}

func TestALogIsNotReadByAClockThatIsAnHourOff(t *testing.T) {
	m := startLog(t, plant.LogConfig{ClockError: time.Hour, ReadClock: true}, "")
	_, err := m.walk(t, logAgo(time.Hour), logNow)
	if sdk.QualityOf(err) != sdk.BadConfigurationError || !strings.Contains(err.Error(), "max_clock_error") {
		t.Errorf("got %v", err)
	}
}

func TestThePointWithDeviceTimeCorrectsTheLog(t *testing.T) {
	p, err := plant.Start(plant.Config{Blanks: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	clock := logNow.Unix() + 90
	p.Devices()[0].Pin(plant.Holding, 0, uint16(clock>>16), uint16(clock), uint16((clock-600)>>16), uint16(clock-600), 219)
	d := newDevice(t, newRealPlugin(), addressField(p.Devices()[0].Address), tomlToFields(t, `
		points = [{ name = "clock", register = "holding:0", type = "uint32", device_time = "unix" },
			{ name = "t", register = "holding:4", type = "int16", scale = 0.1 }]
		history = { method = "ring", register = "holding:2", records = 1, record_length = 3, `+
		`time = { at = 0, type = "unix32" }, points = [{ name = "t", at = 2, type = "int16" }] }`))
	d.log.Clock.Now = func() time.Time { return logNow }
	got, err := logRecords(t, d)
	if want := "07:50:03 07:51:33 [ 21.9]"; got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

// logRecords returns every record's true time, device time and values.
func logRecords(t *testing.T, d *device) (string, error) {
	t.Helper()
	step := sdk.NewHistoryStep(len(d.layout.described))
	step.To = time.Unix(1<<33, 0)
	for !step.Done {
		if err := logStep(d, step); err != nil {
			return "", err
		}
	}
	var out []string
	for _, r := range step.Records() {
		out = append(out, fmt.Sprint(r.Slot.Format(time.TimeOnly), " ", r.DeviceTime.Format(time.TimeOnly), " ", r.Values))
	}
	return strings.Join(out, "; "), nil
}

// pymodbus answers any request for a file with the text "SERVER DUMMY RECORD.",
// except one for an odd number of registers.
func TestFunction20AgainstPymodbus(t *testing.T) {
	address := addressField(testserver.Pymodbus(t))
	const input = `points = [{ name = "n", register = "holding:0", type = "uint16" }]
		history = { method = "file", file = { number = 4 }, records = 1, record_length = %d, ` +
		`time = { at = 0, type = "unix32" }, points = [{ name = "n", at = 8, type = "uint16" }] }`
	got, err := logRecords(t, newDevice(t, newRealPlugin(), address, tomlToFields(t, fmt.Sprintf(input, 10))))
	at := time.Unix('S'<<24|'E'<<16|'R'<<8|'V', 0).UTC().Format(time.TimeOnly)
	if want := fmt.Sprintf("%s %[1]s [%d]", at, 'O'<<8|'R'); got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
	_, err = logRecords(t, newDevice(t, newRealPlugin(), address, tomlToFields(t, fmt.Sprintf(input, 12))))
	if sdk.QualityOf(err) != sdk.BadCommunicationError {
		t.Errorf("an answer of another size gave %v", err)
	}
}
