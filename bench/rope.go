package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const (
	ropeSpacing  = 0.006
	ropePipeline = `[[inputs.rope]]
listen = %q
sensor = %q
spacing_mm = %v
length_mm = %f
start = "command"
%s
channels = [{ name = "lf", scale = 100 }, { name = "lma", scale = 100 }]
[[processors.flaws]]
[[outputs.mongodb]]
uri = %q
database = "plant"
block_layout = %q
[[inputs.modbus]]
interval = "1s"
devices_file = "devices.csv"
%s`
)

// ropeBench is a rope, a fleet and a real MongoDB around one agent.
type ropeBench struct {
	rig.Site
	rate           int
	length         time.Duration
	layout, buffer string
	outage         bool    // of MongoDB
	cores          float64 // the target

	plan   ropemodel.Plan
	db     *testserver.Mongod
	sensor *plant.RopeSensor
}

func ropeInspection(length time.Duration) func(rig.Site) (bool, error) {
	return func(site rig.Site) (bool, error) {
		fmt.Printf("500,000 samples a second for %v with flaw detection into MongoDB as rows, beside 200 devices, with the usual socket buffer.\n"+
			"  MongoDB is stopped for an eighth of that. Target: no sample and no slot lost, every flaw found, flat memory, under half a core, any view in 200 ms.\n", length)
		// Linux doubles the size, to its usual 212,992.
		return (&ropeBench{
			Site:   site,
			rate:   500_000,
			length: length,
			layout: "rows",
			buffer: `socket_buffer = "106496B"`,
			outage: true,
			cores:  0.5,
		}).run()
	}
}

func fastRope(rate int) func(rig.Site) (bool, error) {
	return func(site rig.Site) (bool, error) {
		fmt.Printf("%d samples a second for 32 s with flaw detection into MongoDB, packed, beside 200 devices.\n"+
			"  Target: no sample and no slot lost, every flaw found, flat memory, under one core, any view in 200 ms.\n", rate)
		return (&ropeBench{Site: site, rate: rate, length: 32 * time.Second, layout: "packed", cores: 1}).run()
	}
}

func (b *ropeBench) run() (bool, error) {
	site := b.Site
	metres := b.length.Seconds() * float64(b.rate) * ropeSpacing / 1000
	b.plan = ropemodel.Plan{LengthMM: 1000 * metres, SpacingMM: ropeSpacing, Breaks: int(metres / 15)}
	fleet, err := plant.Start(plant.Config{Transmitters: 200})
	if err != nil {
		return false, err
	}
	defer fleet.Close()
	dir := filepath.Join(site.Dir, "mongodb")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return false, err
	}
	b.db, err = testserver.StartMongod(dir)
	if err != nil {
		return false, fmt.Errorf("this needs mongod on the path: %w", err)
	}
	defer b.db.Close()
	to, err := testserver.FreeUDP()
	if err == nil {
		b.sensor, err = plant.StartRope(plant.RopeConfig{
			To:        to,
			Rope:      ropemodel.Random(1, b.plan),
			Samples:   b.plan.Samples(),
			Rate:      b.rate,
			OnCommand: true,
		})
	}
	if err != nil {
		return false, err
	}
	defer b.sensor.Close()
	if err := errors.Join(site.Write("devices.csv", string(plant.DevicesCSV(fleet.Devices()))), site.Write("rollcall.toml",
		fmt.Sprintf(ropePipeline, to, b.sensor.Address(), ropeSpacing, b.plan.LengthMM, b.buffer, b.db.URI, b.layout, plant.Transmitter.PointsTOML("temperature", "humidity", "dew_point")))); err != nil {
		return false, err
	}
	return b.measure(b.length)
}

func (b *ropeBench) measure(length time.Duration) (bool, error) {
	agent, err := b.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()
	time.Sleep(3 * time.Second)
	if result := b.Do("stream", "start"); result.Status != 0 {
		return false, errors.New(result.Stderr)
	}
	start := time.Now()
	var eighths [9]usage
	for i := range eighths {
		time.Sleep(time.Until(start.Add(length * time.Duration(i) / 8)))
		status, err := b.Status()
		if err == nil {
			eighths[i], err = usageOf(status)
		}
		if i == 3 && b.outage {
			b.db.Stop()
		} else if i == 4 && b.outage && err == nil {
			err = b.db.Start()
		}
		if err != nil {
			return false, err
		}
	}
	if err := b.sensor.Wait(context.Background()); err != nil {
		return false, err
	}
	b.Do("stream", "stop")
	if err := agent.Stop(); err != nil {
		return false, err
	}
	// The simulator, the detector or MongoDB may have fallen behind, and the rate would then be a lower one.
	over := time.Since(start) - length
	fmt.Printf("  all was sent, stored, searched and delivered %v after its time; the limit is %v\n", over.Round(100*time.Millisecond), lag)
	cores := (eighths[8].cpu - eighths[0].cpu).Seconds() / length.Seconds()
	fmt.Printf("  the agent and its plugins: %.2f of a core; MiB at each eighth:", cores)
	for _, u := range eighths[1:] {
		fmt.Printf(" %.0f", u.mib)
	}
	whole, err := b.verify()
	return whole && over < lag && cores < b.cores && eighths[8].mib < 1.25*max(eighths[1].mib, eighths[2].mib, eighths[3].mib), err
}

func (b *ropeBench) verify() (bool, error) {
	ctx := context.Background()
	db := b.db.Client().Database("plant")
	runs, err := b.Runs()
	if err != nil || len(runs) != 1 {
		return false, fmt.Errorf("the runs are %+v: %w\n%s", runs, err, b.Log())
	}
	run := runs[0]
	sent := b.sensor.Counts().Samples
	delivered, err := rig.SamplesIn(ctx, db, run.Run)
	if err != nil {
		return false, err
	}
	var gaps struct {
		Sites []struct{ Expected, Good int64 }
	}
	if err := json.Unmarshal([]byte(b.Do("gaps", "--json").Stdout), &gaps); err != nil || len(gaps.Sites) != 1 {
		return false, fmt.Errorf("no completeness: %w", err)
	}
	slots := gaps.Sites[0]
	readings, err := db.Collection("readings").CountDocuments(ctx, bson.M{"quality": "Good"})
	fmt.Printf("\n  samples: %d sent, %d stored, %d in MongoDB, %d kernel drops; flaws: %d planted, %d found\n", sent, run.Samples, delivered, run.KernelDrops, b.plan.Breaks, run.Flaws)
	fmt.Printf("  slots: %d expected, %d Good, %d in MongoDB\n", slots.Expected, slots.Good, readings)
	slowest, failure := b.views()
	whole := run.Samples == sent && delivered == sent && slots.Good == slots.Expected && readings == slots.Good
	searched := run.Analyzed && run.Flaws == int64(b.plan.Breaks)
	return whole && searched && slowest < 200*time.Millisecond, errors.Join(err, failure)
}

// views zooms from the whole run to single samples, and returns the longest that a view took.
func (b *ropeBench) views() (slowest time.Duration, err error) {
	const points = 2000
	fmt.Print("  views of 2,000 points, by the mm that they span:")
	defer fmt.Println()
	for span := b.plan.LengthMM; span > points*ropeSpacing/4; span /= 4 {
		from := (b.plan.LengthMM - span) / 3
		took, err := timed(b.Site, "stream", "export", "--points", fmt.Sprint(points), "--from-mm", fmt.Sprint(from), "--to-mm", fmt.Sprint(from+span))
		if err != nil {
			return 0, err
		}
		fmt.Printf(" %.0f in %v;", span, took)
		slowest = max(slowest, took)
	}
	return slowest, nil
}
