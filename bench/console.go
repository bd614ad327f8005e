package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/browser"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const (
	livePipeline = `[[inputs.rope]]
listen = %q
sensor = %q
spacing_mm = %v
length_mm = %f
start = 'command'
[[processors.flaws]]
`
	rollCallPipeline = `[[processors.range]]
max = 500
[[inputs.modbus]]
interval = '10s'
devices_file = 'devices.csv'
`
)

// These scripts run in the browser.
const (
	clickStart = `(document.querySelector("#start").click(), true)`
	// drawnSamples is how far the live curve has been drawn.
	drawnSamples = `document.querySelector("[data-live]").dataset.live`
	// changeFragment goes to another view of the console without loading the page again.
	changeFragment = `new Promise((done) => { onhashchange = () => done(true); location.hash = %q; })`
	// countUpdates counts, in each of twenty seconds, the frames in which the live curve was drawn with new samples.
	countUpdates = `new Promise((done) => {
		const [counts, began] = [Array(20).fill(0), performance.now()];
		new MutationObserver(() => counts[Math.floor((performance.now() - began) / 1000)]++)
			.observe(document.querySelector("[data-live]"), { attributeFilter: ["data-live"] });
		setTimeout(() => done(counts.slice(0, 20)), 20000);
	})`
	// stallPage keeps the page busy for eight seconds, and then returns drawnSamples.
	stallPage = `(() => { for (const end = Date.now() + 8000; Date.now() < end; ); return ` + drawnSamples + `; })()`
)

// withConsole starts Chromium and the agent, and calls measure with the console's address.
func withConsole(site rig.Site, measure func(b *browser.Browser, url string) (bool, error)) (bool, error) {
	b, err := browser.Start(1440, 900)
	if err != nil {
		return false, err
	}
	defer b.Close()

	agent, err := site.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()
	url, err := awaitConsole(site)
	if err != nil {
		return false, err
	}

	met, err := measure(b, url)
	if logged := b.Errors(); logged != nil {
		err = errors.Join(err, fmt.Errorf("in the browser's console: %q", logged))
	}
	if err != nil {
		return false, err
	}
	return met, agent.Stop()
}

// awaitConsole returns the console's address once the agent serves it.
func awaitConsole(site rig.Site) (string, error) {
	deadline := time.Now().Add(time.Minute)
	for time.Now().Before(deadline) {
		status, _ := site.Status() // There is none until the agent has made its store.
		if status.Console != "" {
			return status.Console, nil
		}
		time.Sleep(200 * time.Millisecond)
	}
	return "", fmt.Errorf("the agent did not start:\n%s", site.Log())
}

func liveCurve(site rig.Site) (bool, error) {
	fmt.Println("500,000 samples a second with flaw detection, watched for 20 s in headless Chromium, whose page then hangs for 8 s.\n" +
		"  Target: at least 20 updates of the curve in every second, and no sample lost.")
	const seconds, samplesPerSecond = 36, 500_000
	plan := ropemodel.Plan{LengthMM: seconds * samplesPerSecond * ropeSpacing, SpacingMM: ropeSpacing, Breaks: 8}
	address, err := testserver.FreeUDP()
	if err != nil {
		return false, err
	}
	sensor, err := plant.StartRope(plant.RopeConfig{
		To:        address,
		Rope:      ropemodel.Random(1, plan),
		Samples:   plan.Samples(),
		OnCommand: true,
	})
	if err != nil {
		return false, err
	}
	defer sensor.Close()

	pipeline := fmt.Sprintf(livePipeline, address, sensor.Address(), ropeSpacing, plan.LengthMM)
	if err := site.Write("rollcall.toml", pipeline); err != nil {
		return false, err
	}
	return withConsole(site, func(b *browser.Browser, url string) (bool, error) {
		if err := startRunFromConsole(site, b, url); err != nil {
			return false, err
		}
		return measureCurve(site, b, sensor)
	})
}

// startRunFromConsole signs in, starts a run, and waits until its curve fills the chart.
func startRunFromConsole(site rig.Site, b *browser.Browser, url string) error {
	link, err := site.SignInLink()
	if err != nil {
		return err
	}
	if err := b.Open(link); err != nil {
		return err
	}
	if err := b.Open(url + "/#/rope"); err != nil {
		return err
	}
	if err := b.Await(clickStart); err != nil {
		return err
	}
	if err := b.Await(drawnSamples + " > 0"); err != nil {
		return err
	}
	time.Sleep(3500 * time.Millisecond)
	return nil
}

func measureCurve(site rig.Site, b *browser.Browser, sensor *plant.RopeSensor) (met bool, err error) {
	const minUpdatesPerSecond = 20
	updates, err := browser.Eval[[]int](b, countUpdates)
	if err != nil {
		return false, err
	}

	drawnAtStall, err := browser.Eval[string](b, stallPage)
	if err != nil {
		return false, err
	}
	if err := b.Await(drawnSamples + " > " + drawnAtStall); err != nil {
		return false, err
	}
	if err := sensor.Wait(context.Background()); err != nil {
		return false, err
	}

	site.Do("stream", "stop")
	runs, err := site.Runs()
	if err != nil {
		return false, err
	}
	if len(runs) != 1 {
		return false, fmt.Errorf("the runs are %+v", runs)
	}

	slices.Sort(updates)
	sent := sensor.Counts().Samples
	fmt.Printf("  updates a second: median %d, fewest %d; samples: %d sent, %d stored\n",
		updates[len(updates)/2], updates[0], sent, runs[0].Samples)
	return updates[0] >= minUpdatesPerSecond && runs[0].Samples == sent, nil
}

func largeRollCall(site rig.Site) (bool, error) {
	const deviceCount, faultyEvery = 10_000, 100
	fmt.Println("10,000 devices at 10 s, one in a hundred of them out of order, in headless Chromium. Target: each view within 2 s.")
	simulator, err := startLargePlant(plant.Config{Transmitters: deviceCount})
	if err != nil {
		return false, err
	}
	defer simulator.Close()

	devices := simulator.Devices()
	for i := faultyEvery - 1; i < deviceCount; i += faultyEvery {
		if err := devices[i].Set(plant.OutOfRange()); err != nil {
			return false, err
		}
	}
	pipeline := rollCallPipeline + plant.Transmitter.PointsTOML("temperature", "humidity", "dew_point")
	if err := writePipeline(site, pipeline, devices); err != nil {
		return false, err
	}

	lastHealthy := devices[deviceCount-2].Name
	return withConsole(site, func(b *browser.Browser, url string) (bool, error) {
		time.Sleep(35 * time.Second) // Every device has three slots by then.
		return timeRollCallViews(b, url, lastHealthy)
	})
}

func timeRollCallViews(b *browser.Browser, url, device string) (met bool, err error) {
	const target = 2 * time.Second
	views := []struct{ name, fragment, text string }{
		{"the first page", "#/", "9,900 / 10,000"},
		{"30 days", "#/?from=-30d", "9,900 / 10,000"},
		{"a tag", "#/?tag.area=A", "2,500 / 2,500"},
		{"the last page", "#/?offset=9950", "9,951 to 10,000"},
		{"a search", "#/?search=" + device, "1 / 1"},
		{"a device", "#/device?input=modbus&device=" + device, "slots are Good"},
	}
	if err := b.Open(url + "/#/pipeline"); err != nil {
		return false, err
	}

	met = true
	for _, view := range views {
		start := time.Now()
		if _, err := browser.Eval[any](b, fmt.Sprintf(changeFragment, view.fragment)); err != nil {
			return false, err
		}
		if err := b.Await(fmt.Sprintf("document.body.innerText.includes(%q)", view.text)); err != nil {
			return false, err
		}
		took := time.Since(start).Round(10 * time.Millisecond)
		fmt.Printf("  %s: %v\n", view.name, took)
		met = met && took < target
	}
	return met, nil
}
