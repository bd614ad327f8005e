package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// tank is an input. A real one would ask its device in Read.
type tank struct {
	Address string  `help:"host:port of the gauge" required:"true"`
	Height  float64 `help:"the height of the tank, in m" default:"4" min:"0.1"`
}

func (t *tank) Describe() (sdk.Device, error) {
	if _, _, err := net.SplitHostPort(t.Address); err != nil {
		return sdk.Device{}, sdk.Invalid("address", "%q is not host:port", t.Address)
	}
	return sdk.Device{Link: t.Address, Points: []sdk.Point{
		{Name: "level", Type: sdk.Float, Unit: "m"},
		{Name: "temperature", Type: sdk.Float, Unit: "°C"},
	}}, nil
}

func (t *tank) Read(_ context.Context, r *sdk.Reading) error {
	r.SetFloat(0, t.Height-1.5)
	r.SetProblem(1, sdk.BadSensorFailure, "the probe is not connected")
	return nil
}

// Built as rollcall-input-tank, this is [[inputs.tank]] in a pipeline.
func ExampleServeInput() {
	sdk.ServeInput[tank]("tank", sdk.Summary("Reads a tank gauge"))
}

// A test calls an input as the agent does.
func ExampleInput() {
	var input sdk.Input = &tank{Address: "127.0.0.1:4001", Height: 4}
	device, err := input.Describe()
	if err != nil {
		panic(err)
	}
	r := &sdk.Reading{Values: make([]sdk.Value, len(device.Points))}
	if err := input.Read(context.Background(), r); err != nil {
		panic(err)
	}
	fmt.Println(r.Values[0], r.Quality(), r.Problems[0].Reason)
	// Output: 2.5 BadSensorFailure the probe is not connected
}

// ceiling is a processor.
type ceiling struct {
	Max float64 `help:"the highest value that passes" required:"true"`
}

func (c *ceiling) Check(o sdk.Observation) error {
	if o.Value.Type().Numeric() && o.Value.Float() > c.Max {
		return sdk.Errorf(sdk.UncertainEngineeringUnitsExceeded, "above %v", c.Max)
	}
	return nil
}

// Built as rollcall-processor-ceiling, this is [[processors.ceiling]] in a pipeline.
func ExampleServeProcessor() {
	sdk.ServeProcessor[ceiling]("ceiling")
}

func ExampleProcessor() {
	var processor sdk.Processor = &ceiling{Max: 85}
	for _, v := range []sdk.Value{sdk.FloatValue(21.9), sdk.IntValue(120), sdk.StringValue("idle")} {
		fmt.Println(v, sdk.QualityOf(processor.Check(sdk.Observation{Value: v, Live: true})))
	}
	// Output:
	// 21.9 Good
	// 120 UncertainEngineeringUnitsExceeded
	// idle Good
}

// latest is an output. Its map stands for a database's table.
type latest struct{ rows map[string]*sdk.Reading }

func (l *latest) Open(context.Context, sdk.OutputEnv) error {
	l.rows = map[string]*sdk.Reading{}
	return nil
}

func (l *latest) Write(_ context.Context, b *sdk.Batch) error {
	for i, record := range b.Records {
		r, ok := record.(*sdk.Reading)
		if !ok || r.Flags&sdk.ClockSuspect != 0 {
			continue // Neither is a slot's reading.
		}
		if len(r.Source.Device) > 16 {
			b.Refuse(i, "the device's name is too long for its column")
			continue
		}
		// With a key and the revision, a record that comes again changes nothing.
		key := fmt.Sprintf("%q %q %q %d", r.Source.Site, r.Source.Input, r.Source.Device, r.Slot.UnixNano())
		if old := l.rows[key]; old == nil || old.Revision < r.Revision {
			l.rows[key] = r
		}
	}
	return nil
}

func (*latest) Close() error { return nil }

// Built as rollcall-output-latest, this is [[outputs.latest]] in a pipeline.
func ExampleServeOutput() {
	sdk.ServeOutput[latest]("latest", sdk.Kinds(sdk.KindReading))
}

// The first revision comes again after the second, as it can in a replay.
func ExampleOutput() {
	source := &sdk.Source{
		Site:   "plant-1",
		Input:  "tanks",
		Device: "t1",
		Points: []sdk.Point{{Name: "level", Type: sdk.Float}},
	}
	slot := time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)
	missed := &sdk.Reading{
		Source:   source,
		Slot:     slot,
		Revision: 1,
		Values:   make([]sdk.Value, 1),
		Problems: []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer in 2s"}},
	}
	filled := &sdk.Reading{
		Source:   source,
		Slot:     slot,
		Revision: 2,
		Flags:    sdk.Backfilled,
		Values:   []sdk.Value{sdk.FloatValue(2.5)},
	}

	output := &latest{}
	ctx := context.Background()
	if err := output.Open(ctx, sdk.OutputEnv{}); err != nil {
		panic(err)
	}
	if err := output.Write(ctx, &sdk.Batch{Records: []sdk.Record{missed, filled, missed}}); err != nil {
		panic(err)
	}
	for _, r := range output.rows {
		fmt.Printf("%s\n", r.AppendJSON(nil))
	}
	// Output: {"kind":"reading","site":"plant-1","input":"tanks","device":"t1","slot":"2026-01-05T08:00:00Z","revision":2,"quality":"Good","flags":["backfilled"],"tags":{},"values":{"level":2.5}}
}

// History makes tank a Historian, of a log with a record for each quarter of an hour.
// Its Describe would name the log's points in Logged.
func (t *tank) History(_ context.Context, step *sdk.HistoryStep) error {
	at := step.From
	if step.Cursor != "" {
		var err error
		at, err = time.Parse(time.RFC3339, step.Cursor)
		if err != nil {
			return err
		}
	}
	for n := 0; n < step.Limit && at.Before(step.To); n++ {
		step.Add(at, at).SetFloat(0, 2.5)
		at = at.Add(15 * time.Minute)
	}
	step.Cursor = at.Format(time.RFC3339)
	step.Done = !at.Before(step.To)
	return nil
}

func ExampleHistorian() {
	var historian sdk.Historian = &tank{}
	step := sdk.NewHistoryStep(2)
	step.From = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)
	step.To = step.From.Add(30 * time.Minute)
	for !step.Done {
		if err := historian.History(context.Background(), step); err != nil {
			panic(err)
		}
	}
	for _, r := range step.Records() {
		fmt.Println(r.Slot.Format(time.TimeOnly), r.Values[0])
	}
	// Output:
	// 08:00:00 2.5
	// 08:15:00 2.5
}

func ExampleQualityOf() {
	fmt.Println(sdk.QualityOf(context.DeadlineExceeded))
	fmt.Println(sdk.QualityOf(errors.New("wrong checksum")))
	fmt.Println(sdk.QualityOf(fmt.Errorf("reading the level: %w", sdk.Errorf(sdk.BadDeviceFailure, "error 17"))))
	// Output:
	// BadTimeout
	// BadCommunicationError
	// BadDeviceFailure
}

func ExampleBlock_Values() {
	run := &sdk.Run{Shape: sdk.Shape{
		Axis:     sdk.Axis{Name: "distance", Unit: "mm", Step: 0.25},
		Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "lf", Scale: 0.1}},
	}}
	block := &sdk.Block{Run: run, First: 400, Data: []byte{219, 0, 0xFF, 0xFF}}
	fmt.Println(block.Values(0, nil), "at", block.Positions(nil))
	// Output: [21.9 -0.1] at [100 100.25]
}
