//go:build unix

package host

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// meteredInput reads its counter's metering from a file, as a profile is read.
type meteredInput struct {
	File string

	metering sdk.Metering
}

func (in *meteredInput) Describe() (sdk.Device, error) {
	text, err := os.ReadFile(in.File)
	if err != nil {
		return sdk.Device{}, err
	}
	points := []sdk.Point{{Name: "note", Type: sdk.String}, {Name: "energy", Type: sdk.Float, Counter: true}}
	return sdk.Device{Points: points}, json.Unmarshal(text, &in.metering)
}

func (in *meteredInput) DescribeMetering() []sdk.Metering { return []sdk.Metering{{}, in.metering} }

func (*meteredInput) Read(context.Context, *sdk.Reading) error { return nil }

func TestMeteringReachesTheAgentAndMayNotChangeAtARestart(t *testing.T) {
	h := newHost(t)
	in, err := h.Input("metered", nil)
	must(t, err)
	declared := []sdk.Metering{
		{Ratio: sdk.RatioCTPT, Scale: 0.01, Offset: 2, Rollover: 1e5, Resets: true, MaxPerHour: 9},
		{Scale: 1},
		{},
	}
	var files []string
	var settings []DeviceSettings
	for _, m := range declared {
		file := filepath.Join(t.TempDir(), "metering.json")
		text, err := json.Marshal(m)
		must(t, err)
		must(t, os.WriteFile(file, text, 0o600))
		files = append(files, file)
		settings = append(settings, DeviceSettings{JSON: fmt.Appendf(nil, `{"file":%q}`, file)})
	}
	devices, err := in.Configure(nil, 0, settings)
	must(t, err)
	for i, want := range [][]sdk.Metering{{{}, declared[0]}, {{}, declared[1]}, nil} {
		if !slices.Equal(devices[i].Metering, want) {
			t.Errorf("device %d has %+v", i, devices[i].Metering)
		}
	}

	must(t, os.WriteFile(files[1], []byte(`{"Scale":10}`), 0o600))
	must(t, syscall.Kill(h.Status()[0].PID, syscall.SIGKILL))
	testserver.Eventually(t, "the restart", func() bool {
		_, _, err := in.usableDevice(0)
		return in.Restored(0) && err == nil
	})
	if _, _, err := in.usableDevice(1); err == nil || !strings.Contains(err.Error(), "reload the pipeline") {
		t.Errorf("the device with a new scale: %v", err)
	}
}

func TestImpossibleMeteringIsRefused(t *testing.T) {
	counter := sdk.Point{Type: sdk.Float, Counter: true}
	for want, c := range map[string]struct {
		point sdk.Point
		sent  *wire.Metering
	}{
		"ratio: must be":                  {counter, &wire.Metering{Ratio: "vt"}},
		"ratio: only a number":            {sdk.Point{Type: sdk.String}, &wire.Metering{Ratio: "ct"}},
		"scale: must be a finite":         {counter, &wire.Metering{Scale: math.NaN()}},
		"offset: must be a finite":        {counter, &wire.Metering{Offset: math.Inf(1)}},
		"max_per_hour: must be a finite":  {counter, &wire.Metering{MaxPerHour: -1}},
		"rollover: is only for a counter": {sdk.Point{Type: sdk.Int}, &wire.Metering{Rollover: 10}},
	} {
		_, err := unpackMetering(&wire.Layout{Points: []*wire.Point{{Metering: c.sent}}}, []sdk.Point{c.point})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// meterOutput prints the meter of each reading.
type meterOutput struct{ testOutput }

func (o *meterOutput) Write(_ context.Context, b *sdk.Batch) error {
	for _, r := range b.Records {
		fmt.Fprintf(o.stdout, "%+v\n", r.(*sdk.Reading).Source.Meter)
	}
	return nil
}

func TestAnOutputGetsEachSourcesMeter(t *testing.T) {
	var printed, want strings.Builder
	o, _, err := newHost(t).Output("metered", "mine", nil, &printed)
	must(t, err)
	_, _, err = o.Open(t.Context(), t.TempDir())
	must(t, err)
	var records []sdk.Record
	for _, meter := range []*sdk.Meter{
		nil,
		{CT: 120, PT: 100, Points: []sdk.Metering{{Ratio: sdk.RatioCT, Scale: 2, Offset: 3, Rollover: 4, Resets: true, MaxPerHour: 5}, {}}},
		{Multiplier: 40, Parent: "main", ParentInput: "other"},
	} {
		r := testReading("x")
		r.Source.Meter = meter
		records = append(records, r)
		fmt.Fprintf(&want, "%+v\n", meter)
	}
	_, err = o.Write(t.Context(), frame.BatchOf(records...), "now")
	if err != nil || printed.String() != want.String() {
		t.Errorf("%v\n got %s\nwant %s", err, &printed, &want)
	}
}
