//go:build unix

package host

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t *testing.T) *Host { return newLoggedHost(t, io.Discard) }

func newLoggedHost(t *testing.T, log io.Writer) *Host {
	dir := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	programs := []string{
		"input-test", "input-misnamed", "input-raw", "input-picking", "input-metered",
		"processor-test", "output-test", "output-metered",
	}
	for _, name := range programs {
		must(t, os.Symlink(self, filepath.Join(dir, "rollcall-"+name)))
	}
	h := New(config.Plugins{Dirs: []string{dir}}, slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(h.Close)
	return h
}

// startInput configures a device for each behaviour, and returns the function that polls one.
func startInput(t *testing.T, h *Host, behaviours ...string) func(device int, timeout time.Duration) string {
	answers := make(chan *Answers, 8)
	in, err := h.Input("test", answers)
	must(t, err)
	var settings []DeviceSettings
	for _, does := range behaviours {
		settings = append(settings, DeviceSettings{JSON: fmt.Appendf(nil, `{"does":%q}`, does)})
	}
	_, err = in.Configure([]byte(`{"weight":2.5}`), 0, settings)
	must(t, err)
	return func(device int, timeout time.Duration) string {
		if err := in.Poll([]PollRequest{{Device: device, Timeout: timeout}}); err != nil {
			return err.Error()
		}
		r := (<-answers).At(0).Reading
		return describeReading(r)
	}
}

// describeReading lists a reading's values and problems, as in `values: 2.5, none; point 1 BadTimeout: too slow`.
func describeReading(r *sdk.Reading) string {
	var values []string
	for _, v := range r.Values {
		values = append(values, describeValue(v))
	}

	text := "values: " + strings.Join(values, ", ")
	for _, p := range r.Problems {
		subject := fmt.Sprint("point ", p.Point)
		if p.Point == sdk.AllPoints {
			subject = "all points"
		}
		text += fmt.Sprintf("; %s %v: %s", subject, p.Quality, p.Reason)
		if !p.Suspect.IsZero() {
			text += ", with suspect " + describeValue(p.Suspect)
		}
		if p.Flags != 0 {
			text += fmt.Sprintf(", with flags %d", p.Flags)
		}
	}
	return text
}

func describeValue(v sdk.Value) string {
	switch {
	case v.IsZero():
		return "none"
	case v.Type() == sdk.String:
		return strconv.Quote(v.String())
	}
	return v.String()
}

// goodAnswer describes a successful poll of the test plugin: its weight, and an empty note.
const goodAnswer = `values: 2.5, ""`

func TestAPluginDoesNotInheritTheAgentsEnvironment(t *testing.T) {
	// The test plugin copies this variable into its second point, the note.
	const secret = "not for plugins"
	t.Setenv("A_SECRET", secret)
	read := startInput(t, newHost(t), "answer")

	got := read(0, time.Minute)
	if strings.Contains(got, secret) {
		t.Fatalf("the plugin can read the agent's variable: %s", got)
	}
	if got != goodAnswer {
		t.Errorf("got %s, want %s", got, goodAnswer)
	}
}

func TestWhateverAnInputDoesEachPointHasAValueOrAReason(t *testing.T) {
	const noValues = "values: none, none"
	cases := []struct{ behaviour, want string }{
		{"answer", goodAnswer},
		{"fail halfway", "values: 2.5, none; point 1 BadDeviceFailure: jammed"},
		{"panic", noValues + "; all points BadResourceUnavailable: the plugin panicked: oops"},
		{"give nothing", noValues +
			"; point 0 BadConfigurationError: the plugin gave no value" +
			"; point 1 BadConfigurationError: the plugin gave no value"},
		{"give nonsense", noValues +
			"; point 0 BadSensorFailure: the value is NaN" +
			"; point 1 BadConfigurationError: the plugin gave a value of type int for a point of type string"},
		{"claim Good", noValues + "; point 0 BadCommunicationError: trust me; point 1 BadCommunicationError: really"},
	}
	behaviours := []string{"wait", "ignore the deadline"}
	for _, c := range cases {
		behaviours = append(behaviours, c.behaviour)
	}
	read := startInput(t, newHost(t), behaviours...)
	for device := range 2 {
		if got := read(device, 20*time.Millisecond); got != noValues+"; all points BadTimeout: no answer in 20ms" {
			t.Errorf("%s: got %s", behaviours[device], got)
		}
	}
	if got := read(1, time.Minute); !strings.Contains(got, "an earlier read on the link has not returned") {
		t.Errorf("behind a stuck read: got %s", got)
	}
	for i, c := range cases {
		if got := read(i+2, time.Minute); got != c.want {
			t.Errorf("%s: got %s, want %s", c.behaviour, got, c.want)
		}
	}
}

func TestAPluginThatExitsOrFreezesIsReplaced(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	read := startInput(t, h, "answer", "exit")
	recovered := func() bool { return read(0, time.Minute) == goodAnswer }
	if got := read(1, time.Minute); !strings.Contains(got, "BadResourceUnavailable: the plugin is down: it exited") {
		t.Errorf("got %s", got)
	}
	testserver.Eventually(t, "the restart", recovered)

	frozen := h.Status()[0].PID
	must(t, syscall.Kill(frozen, syscall.SIGSTOP))
	testserver.Eventually(t, "the freeze", func() bool { return strings.Contains(read(0, time.Minute), "no sign of life") })
	testserver.Eventually(t, "the second restart", recovered)
	last := h.Status()[0]
	h.Close()
	if last.Restarts != 2 || syscall.Kill(frozen, 0) == nil || syscall.Kill(last.PID, 0) == nil {
		t.Errorf("status %+v; or a process is left", last)
	}
}

func TestMistakesInSettingsAndFileNamesAreReported(t *testing.T) {
	h := newHost(t)
	in, err := h.Input("test", nil)
	must(t, err)
	devices, err := in.Configure(nil, 0, []DeviceSettings{{}, {JSON: []byte(`{"weight":-1}`)}})
	must(t, err)
	if m := devices[1].Mistakes; len(devices[0].Mistakes) != 0 || len(m) != 1 || m[0].Path != "weight" {
		t.Errorf("devices %+v", devices)
	}
	_, err = h.Describe(wire.KindInput, "misnamed")
	if err == nil || !strings.Contains(err.Error(), "should be named rollcall-input-test") {
		t.Errorf("a misnamed plugin: %v", err)
	}
	if names := h.Names(wire.KindInput); !slices.Equal(names, []string{"metered", "misnamed", "picking", "raw", "test"}) {
		t.Errorf("names %v", names)
	}
}

func testReading(device string) *sdk.Reading {
	source := &sdk.Source{
		Site:   "s",
		Input:  "i",
		Device: device,
		Tags:   map[string]string{"room": "A"},
		Points: []sdk.Point{{Name: "a", Type: sdk.Uint}, {Name: "b", Type: sdk.Bool}},
	}
	return &sdk.Reading{
		Source:      source,
		Slot:        time.Unix(0, 0),
		CollectedAt: time.UnixMilli(31),
		DeviceTime:  time.Unix(5, 6),
		Revision:    2,
		Flags:       sdk.Backfilled,
		Values:      []sdk.Value{sdk.UintValue(math.MaxUint64), sdk.BoolValue(true)},
	}
}

func TestEachProcessorRemembersEachPointApart(t *testing.T) {
	h := newHost(t)
	x := testReading("x")
	y := testReading("y")
	for range 2 {
		p, _, err := h.Processor("test", nil)
		must(t, err)
		request := CheckRequest{Readings: frame.Of(x, y, y), Live: true, LastGood: noLastGood}
		request.Readings.Values.Set(request.Readings.Rows[2].Start+1, sdk.Value{})
		verdicts, err := p.Check(t.Context(), request)
		must(t, err)
		want := []Verdict{{Row: 2, Quality: sdk.UncertainSensorNotAccurate, Reason: "a of y is stuck"}}
		if !slices.Equal(verdicts, want) {
			t.Errorf("verdicts %+v", verdicts)
		}
	}
	if plugins := h.Status(); len(plugins) != 1 {
		t.Errorf("processors of one type do not share a process: %+v", plugins)
	}
}

func TestRecordsReachAnOutputUnchanged(t *testing.T) {
	var printed strings.Builder
	o, _, err := newHost(t).Output("test", "mine", nil, &printed)
	must(t, err)
	_, _, err = o.Open(t.Context(), t.TempDir())
	must(t, err)
	suspect := testReading("y")
	suspect.SetProblem(0, sdk.UncertainEngineeringUnitsExceeded, "above 1")
	outage := &sdk.Outage{
		Source:  suspect.Source,
		From:    time.Unix(1, 0),
		To:      time.Unix(2, 0),
		Quality: sdk.BadOutOfService,
		Reason:  "down",
	}
	records := []sdk.Record{testReading("x"), outage, suspect}

	if _, err := o.Write(t.Context(), frame.BatchOf(records...), "later"); err == nil || err.Error() != "not now" {
		t.Errorf("a failed write: %v", err)
	}
	refused, err := o.Write(t.Context(), frame.BatchOf(records...), "now")
	var want []byte
	for _, r := range records {
		want = append(r.AppendJSON(want), '\n')
	}
	if err != nil || len(refused) != 1 || refused[1] != "no outages" || printed.String() != string(want) {
		t.Errorf("refused %v, %v\n got %s\nwant %s", refused, err, &printed, want)
	}
}

func TestAnswersThatDoNotAddUpAreRefused(t *testing.T) {
	one := wire.Append(nil, sdk.FloatValue(1))
	for name, m := range map[string]*wire.Answers{
		"an unknown device":      {Devices: []uint32{9}, DeviceTimes: []int64{0}, Values: one},
		"no time":                {Devices: []uint32{0}, Values: one},
		"too few values":         {Devices: []uint32{0}, DeviceTimes: []int64{0}},
		"too many values":        {Values: one},
		"a type with no value":   {Devices: []uint32{0}, DeviceTimes: []int64{0}, Values: &wire.Values{Types: []byte{1}}},
		"a problem of no answer": {Devices: []uint32{0}, DeviceTimes: []int64{0}, Values: one, Problems: []*wire.Problem{{Index: 1}}},
		"a problem of no point":  {Devices: []uint32{0}, DeviceTimes: []int64{0}, Values: one, Problems: []*wire.Problem{{Point: 1}}},
	} {
		points := map[uint32][]sdk.Point{0: {{Type: sdk.Float}}}
		pointsOf := func(device uint32) []sdk.Point { return points[device] }
		if err := unpackAnswers(NewAnswers(), m, pointsOf, &redactor{}); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
