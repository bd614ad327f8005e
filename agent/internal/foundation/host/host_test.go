//go:build unix

package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The test binary is also the plugins, by the name under which it is started.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "rollcall-input-test", "rollcall-input-misnamed":
		sdk.ServeInput[testInput]("test")
	case "rollcall-input-picking":
		sdk.ServeInput[pickingInput]("picking")
	case "rollcall-input-raw":
		serveRaw()
	case "rollcall-input-metered":
		sdk.ServeInput[meteredInput]("metered")
	case "rollcall-output-metered":
		sdk.ServeOutput[meterOutput]("metered")
	case "agent":
		beAgent()
	case "rollcall-processor-test":
		sdk.ServeProcessor[testProcessor]("test")
	case "rollcall-output-test":
		sdk.ServeOutput[testOutput]("test")
	default:
		os.Exit(m.Run())
	}
}

type testInput struct {
	Does   string `default:"answer"`
	Weight float64
}

func (in *testInput) Describe() (sdk.Device, error) {
	if in.Weight < 0 {
		return sdk.Device{}, sdk.Invalid("weight", "is negative")
	}
	return sdk.Device{Points: []sdk.Point{{Name: "weight", Type: sdk.Float}, {Name: "note", Type: sdk.String}}}, nil
}

func (in *testInput) Read(ctx context.Context, r *sdk.Reading) error {
	switch in.Does {
	case "exit":
		os.Exit(3)
	case "flood":
		for {
			fmt.Fprintln(os.Stderr, "the password is", in.Weight, strings.Repeat("!", 100))
		}
	case "fork", "fork and escape":
		helper := exec.Command("sleep", "600")
		helper.Stderr = os.NewFile(2, "")
		helper.SysProcAttr = &syscall.SysProcAttr{Setsid: in.Does != "fork"}
		signal.Ignore(syscall.SIGTERM)
		err := helper.Start()
		r.SetFloat(0, float64(helper.Process.Pid))
		r.SetString(1, "")
		return err
	case "leak":
		return errors.New("cannot reach db://me:p%40ss+word@host with p@ss+word")
	case "panic":
		panic("oops")
	case "wait":
		<-ctx.Done()
		return ctx.Err()
	case "ignore the deadline":
		time.Sleep(time.Hour)
	case "give nonsense":
		r.SetFloat(0, math.NaN())
		r.SetInt(1, 7)
		return nil
	case "live in 2255":
		r.DeviceTime = time.Date(2255, 1, 1, 0, 0, 0, 0, time.UTC)
	case "live in 2600": // in nanoseconds, this wraps round to 2015
		r.DeviceTime = time.Date(2600, 1, 1, 0, 0, 0, 0, time.UTC)
	case "live in UTC+14":
		r.DeviceTime = time.Now().Add(14 * time.Hour)
	case "give nothing":
		return nil
	case "claim Good":
		r.SetProblem(0, sdk.Good, "trust me")
		return sdk.Errorf(sdk.Good, "really")
	}
	r.SetFloat(0, in.Weight)
	if in.Does == "fail halfway" {
		return sdk.Errorf(sdk.BadDeviceFailure, "jammed")
	}
	r.SetString(1, os.Getenv("A_SECRET"))
	return nil
}

// testProcessor flags a value that is the same as the point's last.
type testProcessor struct{ last sdk.Value }

func (p *testProcessor) Check(o sdk.Observation) error {
	if p.last == o.Value {
		return sdk.Errorf(sdk.UncertainSensorNotAccurate, "%s of %s is stuck", o.Point.Name, o.Source.Device)
	}
	p.last = o.Value
	return nil
}

// testOutput prints its records, and refuses outages.
type testOutput struct{ stdout io.Writer }

func (o *testOutput) Open(_ context.Context, env sdk.OutputEnv) error {
	o.stdout = env.Stdout
	return nil
}

func (o *testOutput) Close() error { return nil }

func (o *testOutput) Write(_ context.Context, b *sdk.Batch) error {
	if b.Mark == "later" {
		return errors.New("not now")
	}
	for i, r := range b.Records {
		fmt.Fprintf(o.stdout, "%s\n", r.AppendJSON(nil))
		if r.Kind() == sdk.KindOutage {
			b.Refuse(i, "no outages")
		}
	}
	return nil
}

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
	for _, name := range []string{"input-test", "input-misnamed", "input-raw", "input-picking", "processor-test", "output-test", "input-metered", "output-metered"} {
		must(t, os.Symlink(self, filepath.Join(dir, "rollcall-"+name)))
	}
	h := New(config.Plugins{Dirs: []string{dir}}, slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(h.Close)
	return h
}

// startInput configures a device for each behaviour, and returns the function that polls one.
func startInput(t *testing.T, h *Host, behaviours ...string) func(device int, timeout time.Duration) string {
	answers := make(chan []PollAnswer, 8)
	in, err := h.Input("test", answers)
	must(t, err)
	var settings [][]byte
	for _, does := range behaviours {
		settings = append(settings, fmt.Appendf(nil, `{"does":%q}`, does))
	}
	_, err = in.Configure([]byte(`{"weight":2.5}`), 0, settings)
	must(t, err)
	return func(device int, timeout time.Duration) string {
		if err := in.Poll([]PollRequest{{Device: device, Timeout: timeout}}); err != nil {
			return err.Error()
		}
		r := (<-answers)[0].Reading
		return fmt.Sprint(r.Values, r.Problems)
	}
}

const answered = "[2.5 ] []"

func TestWhateverAnInputDoesEachPointHasAValueOrAReason(t *testing.T) {
	t.Setenv("A_SECRET", "not for plugins")
	cases := [][2]string{
		{"answer", answered},
		{"fail halfway", "[2.5 ] [{1 BadDeviceFailure jammed }]"},
		{"panic", "[ ] [{-1 BadResourceUnavailable the plugin panicked: oops }]"},
		{"give nothing", "[ ] [{0 BadConfigurationError the plugin gave no value } {1 BadConfigurationError the plugin gave no value }]"},
		{"give nonsense", "[ ] [{0 BadSensorFailure the value is NaN } {1 BadConfigurationError the plugin gave a value of type int for a point of type string }]"},
		{"claim Good", "[ ] [{0 BadCommunicationError trust me } {1 BadCommunicationError really }]"},
	}
	behaviours := []string{"wait", "ignore the deadline"}
	for _, c := range cases {
		behaviours = append(behaviours, c[0])
	}
	read := startInput(t, newHost(t), behaviours...)
	for device := range 2 {
		if got := read(device, 20*time.Millisecond); got != "[ ] [{-1 BadTimeout no answer in 20ms }]" {
			t.Errorf("%s: got %s", behaviours[device], got)
		}
	}
	if got := read(1, time.Minute); !strings.Contains(got, "an earlier read on the link has not returned") {
		t.Errorf("behind a stuck read: got %s", got)
	}
	for i, c := range cases {
		if got := read(i+2, time.Minute); got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestAPluginThatExitsOrFreezesIsReplaced(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	read := startInput(t, h, "answer", "exit")
	recovered := func() bool { return read(0, time.Minute) == answered }
	if got := read(1, time.Minute); !strings.Contains(got, "BadResourceUnavailable the plugin is down: it exited") {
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
	devices, err := in.Configure(nil, 0, [][]byte{nil, []byte(`{"weight":-1}`)})
	must(t, err)
	if m := devices[1].Mistakes; len(devices[0].Mistakes) != 0 || len(m) != 1 || m[0].Path != "weight" {
		t.Errorf("devices %+v", devices)
	}
	if _, err := h.Describe(wire.KindInput, "misnamed"); err == nil || !strings.Contains(err.Error(), "should be named rollcall-input-test") {
		t.Errorf("a misnamed plugin: %v", err)
	}
	if names := h.Names(wire.KindInput); !slices.Equal(names, []string{"metered", "misnamed", "picking", "raw", "test"}) {
		t.Errorf("names %v", names)
	}
}

func testReading(device string) *sdk.Reading {
	source := &sdk.Source{Site: "s", Input: "i", Device: device, Tags: map[string]string{"room": "A"}, Points: []sdk.Point{{Name: "a", Type: sdk.Uint}, {Name: "b", Type: sdk.Bool}}}
	return &sdk.Reading{Source: source, Slot: time.Unix(0, 0), CollectedAt: time.UnixMilli(31), DeviceTime: time.Unix(5, 6), Revision: 2, Flags: sdk.Backfilled,
		Values: []sdk.Value{sdk.UintValue(math.MaxUint64), sdk.BoolValue(true)}}
}

func TestEachProcessorRemembersEachPointApart(t *testing.T) {
	h := newHost(t)
	x := testReading("x")
	y := testReading("y")
	for range 2 {
		p, _, err := h.Processor("test", nil)
		must(t, err)
		problems, err := p.Check(t.Context(), []CheckValue{{Reading: x}, {Reading: y}, {Reading: x, Point: 1}, {Reading: y}}, true)
		if err != nil || len(problems) != 1 || problems[3].Reason != "a of y is stuck" || problems[3].Quality != sdk.UncertainSensorNotAccurate {
			t.Errorf("problems %+v, %v", problems, err)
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
	records := []sdk.Record{testReading("x"), &sdk.Outage{Source: suspect.Source, From: time.Unix(1, 0), To: time.Unix(2, 0), Quality: sdk.BadOutOfService, Reason: "down"}, suspect}
	if _, err := o.Write(t.Context(), records, "later"); err == nil || err.Error() != "not now" {
		t.Errorf("a failed write: %v", err)
	}
	refused, err := o.Write(t.Context(), records, "now")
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
		if _, err := new(censor).unpackAnswers(m, func(device uint32) []sdk.Point { return points[device] }); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
