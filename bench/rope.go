package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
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
[[inputs.modbus]]
interval = "1s"
devices_file = "devices.csv"
%s`
	ropeOutput = `[[outputs.mongodb]]
uri = %q
database = "plant"
block_layout = %q
`
)

const (
	// A run is measured in so many equal parts. MongoDB's outage is the part from outagePart to the next.
	ropeParts  = 8
	outagePart = 3

	// Above this rate, sending each frame by itself would take a good part of the CPU that is being measured.
	maxUngroupedRate = 1_000_000

	maxViewTime = 200 * time.Millisecond
)

// ropeBench is a rope sensor, Modbus devices and a real MongoDB around one agent.
type ropeBench struct {
	site   rig.Site
	rate   int // samples a second
	length time.Duration
	// layout is MongoDB's block_layout. If it is empty, the pipeline has no output.
	layout string
	// socketBuffer is a line of the input's table, or empty for the default.
	socketBuffer string
	outage       bool // of MongoDB
	maxCores     float64

	plan   ropemodel.Plan
	db     *testserver.Mongod
	sensor *plant.RopeSensor
}

func ropeInspection(site rig.Site, length time.Duration) (bool, error) {
	fmt.Printf("500,000 samples a second for %v with flaw detection into MongoDB as rows, beside 200 devices, with the usual socket buffer.\n"+
		"  MongoDB is stopped for an eighth of that. Target: no sample and no slot lost, every flaw found, flat memory, under half a core, any view in 200 ms.\n", length)
	b := &ropeBench{
		site:         site,
		rate:         500_000,
		length:       length,
		layout:       "rows",
		socketBuffer: `socket_buffer = "106496B"`, // Linux doubles the size, to its usual 212,992.
		outage:       true,
		maxCores:     0.5,
	}
	return b.run()
}

func fastRope(site rig.Site, rate int) (bool, error) {
	fmt.Printf("%d samples a second for 32 s with flaw detection into MongoDB, packed, beside 200 devices.\n"+
		"  Target: no sample and no slot lost, every flaw found, flat memory, under one core, any view in 200 ms.\n", rate)
	b := &ropeBench{site: site, rate: rate, length: 32 * time.Second, layout: "packed", maxCores: 1}
	return b.run()
}

func ropeToStore(site rig.Site, rate int) (bool, error) {
	fmt.Printf("%d samples a second for 32 s with flaw detection into the store, beside 200 devices.\n"+
		"  Target: no sample and no slot lost, every flaw found, flat memory, any view in 200 ms.\n", rate)
	b := &ropeBench{site: site, rate: rate, length: 32 * time.Second, maxCores: float64(runtime.NumCPU())}
	return b.run()
}

func (b *ropeBench) run() (bool, error) {
	const devices, metresPerBreak = 200, 15
	metres := b.length.Seconds() * float64(b.rate) * ropeSpacing / 1000
	b.plan = ropemodel.Plan{LengthMM: 1000 * metres, SpacingMM: ropeSpacing, Breaks: int(metres / metresPerBreak)}

	simulator, err := plant.Start(plant.Config{Transmitters: devices})
	if err != nil {
		return false, err
	}
	defer simulator.Close()

	output := ""
	if b.layout != "" {
		b.db, err = testserver.StartMongod(filepath.Join(b.site.Dir, "mongodb"))
		if err != nil {
			return false, fmt.Errorf("this needs mongod on the path: %w", err)
		}
		defer b.db.Close()
		output = fmt.Sprintf(ropeOutput, b.db.URI, b.layout)
	}

	address, err := testserver.FreeUDP()
	if err != nil {
		return false, err
	}
	b.sensor, err = plant.StartRope(plant.RopeConfig{
		To:        address,
		Rope:      ropemodel.Random(1, b.plan),
		Samples:   b.plan.Samples(),
		Rate:      b.rate,
		OnCommand: true,
		Grouped:   b.rate > maxUngroupedRate,
	})
	if err != nil {
		return false, err
	}
	defer b.sensor.Close()

	points := plant.Transmitter.PointsTOML("temperature", "humidity", "dew_point")
	pipeline := fmt.Sprintf(ropePipeline, address, b.sensor.Address(), ropeSpacing, b.plan.LengthMM, b.socketBuffer, points)
	if err := writePipeline(b.site, pipeline+output, simulator.Devices()); err != nil {
		return false, err
	}
	return b.measure()
}

func (b *ropeBench) measure() (bool, error) {
	agent, err := b.site.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()
	time.Sleep(3 * time.Second)

	result := b.site.Do("stream", "start")
	if result.Status != 0 {
		return false, errors.New(result.Stderr)
	}
	start := time.Now()
	used, err := b.sampleUsage(start)
	if err != nil {
		return false, err
	}
	if err := b.sensor.Wait(context.Background()); err != nil {
		return false, err
	}
	b.site.Do("stream", "stop")
	if err := agent.Stop(); err != nil {
		return false, err
	}

	// The simulator, the detector or MongoDB may have fallen behind, and the rate would then be a lower one.
	lag := time.Since(start) - b.length
	fmt.Printf("  all was sent, stored, searched and delivered %v after its time; the limit is %v\n",
		lag.Round(100*time.Millisecond), maxLag)
	cores := (used[ropeParts].cpu - used[0].cpu).Seconds() / b.length.Seconds()
	fmt.Printf("  the agent and its plugins: %.2f of a core; MiB at each eighth:", cores)
	for _, u := range used[1:] {
		fmt.Printf(" %.0f", u.mib)
	}
	isFlat := used[ropeParts].mib < maxMemoryGrowth*max(used[1].mib, used[2].mib, used[3].mib)

	correct, err := b.verify()
	if err != nil {
		return false, err
	}
	slowestView, err := b.timeViews()
	if err != nil {
		return false, err
	}
	return correct && isFlat && lag < maxLag && cores < b.maxCores && slowestView < maxViewTime, nil
}

// sampleUsage returns the usage at the start and after each part of the run. It also causes MongoDB's outage.
func (b *ropeBench) sampleUsage(start time.Time) ([]usage, error) {
	var samples []usage
	for part := range ropeParts + 1 {
		time.Sleep(time.Until(start.Add(b.length * time.Duration(part) / ropeParts)))
		status, err := b.site.Status()
		if err != nil {
			return nil, err
		}
		used, err := usageOf(pidsOf(status))
		if err != nil {
			return nil, err
		}
		samples = append(samples, used)

		if b.outage && part == outagePart {
			b.db.Stop()
		}
		if b.outage && part == outagePart+1 {
			if err := b.db.Start(); err != nil {
				return nil, err
			}
		}
	}
	return samples, nil
}

// verify reports whether every sample and slot was stored and delivered, and every flaw found.
func (b *ropeBench) verify() (bool, error) {
	runs, err := b.site.Runs()
	if err != nil || len(runs) != 1 {
		return false, fmt.Errorf("the runs are %+v: %w\n%s", runs, err, b.site.Log())
	}
	run := runs[0]
	sent := b.sensor.Counts().Samples

	var gaps struct {
		Sites []struct{ Expected, Good int64 }
	}
	printed := b.site.Do("gaps", "--json").Stdout
	if err := json.Unmarshal([]byte(printed), &gaps); err != nil || len(gaps.Sites) != 1 {
		return false, fmt.Errorf("no completeness: %w", err)
	}
	slots := gaps.Sites[0]

	fmt.Printf("\n  samples: %d sent, %d stored, %d frames dropped by the kernel; flaws: %d planted, %d found\n",
		sent, run.Samples, run.KernelDrops, b.plan.Breaks, run.Flaws)
	fmt.Printf("  slots: %d expected, %d Good\n", slots.Expected, slots.Good)
	for line := range strings.Lines(b.site.Log()) {
		if strings.Contains(line, "the kernel dropped") {
			fmt.Print("  ", line)
		}
	}
	allFlaws := run.Analyzed && run.Flaws == int64(b.plan.Breaks)
	allStored := run.Samples == sent && slots.Good == slots.Expected && allFlaws
	if b.db == nil {
		return allStored, nil
	}

	ctx := context.Background()
	db := b.db.Client().Database("plant")
	samples, err := rig.SamplesIn(ctx, db, run.Run)
	if err != nil {
		return false, err
	}
	readings, err := db.Collection("readings").CountDocuments(ctx, bson.M{"quality": "Good"})
	if err != nil {
		return false, err
	}
	fmt.Printf("  in MongoDB: %d samples, %d Good slots\n", samples, readings)
	return allStored && samples == sent && readings == slots.Good, nil
}

// timeViews zooms from the whole run to single samples, and returns the longest that a view took.
func (b *ropeBench) timeViews() (slowest time.Duration, err error) {
	const points = 2000
	fmt.Print("  views of 2,000 points, by the mm that they span:")
	defer fmt.Println()
	for span := b.plan.LengthMM; span > points*ropeSpacing/4; span /= 4 {
		from := (b.plan.LengthMM - span) / 3
		took, err := medianTime(b.site, "stream", "export",
			"--points", fmt.Sprint(points), "--from-mm", fmt.Sprint(from), "--to-mm", fmt.Sprint(from+span))
		if err != nil {
			return 0, err
		}
		fmt.Printf(" %.0f in %v;", span, took)
		slowest = max(slowest, took)
	}
	return slowest, nil
}
