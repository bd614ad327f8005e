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
	livePipeline = "[[inputs.rope]]\nlisten = %q\nsensor = %q\nspacing_mm = %v\nlength_mm = %f\nstart = 'command'\n[[processors.flaws]]\n"
	// countUpdates counts, in each of twenty seconds, the frames in which the live curve was drawn with new samples.
	countUpdates = `new Promise((done) => {
		const [counts, began] = [Array(20).fill(0), performance.now()];
		new MutationObserver(() => counts[Math.floor((performance.now() - began) / 1000)]++)
			.observe(document.querySelector("[data-live]"), { attributeFilter: ["data-live"] });
		setTimeout(() => done(counts.slice(0, 20)), 20000);
	})`
	stall = `(() => { for (const end = Date.now() + 8000; Date.now() < end; ); return document.querySelector("[data-live]").dataset.live; })()`
)

// withConsole starts Chromium and the agent, and gives use the console's address.
func withConsole(site rig.Site, use func(b *browser.Browser, url string) (bool, error)) (bool, error) {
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
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if status, _ := site.Status(); status.Console != "" { // an error lasts until the deadline
			met, err := use(b, status.Console)
			if list := b.Errors(); list != nil {
				err = errors.Join(err, fmt.Errorf("in the browser's console: %q", list))
			}
			return met, errors.Join(err, agent.Stop())
		}
	}
	return false, fmt.Errorf("the agent did not start:\n%s", site.Log())
}

func liveCurve(site rig.Site) (bool, error) {
	fmt.Println("500,000 samples a second with flaw detection, watched for 20 s in headless Chromium, whose page then hangs for 8 s.\n" +
		"  Target: at least 20 updates of the curve in every second, and no sample lost.")
	plan := ropemodel.Plan{LengthMM: 36 * 500_000 * ropeSpacing, SpacingMM: ropeSpacing, Breaks: 8}
	to, err := testserver.FreeUDP()
	if err != nil {
		return false, err
	}
	sensor, err := plant.StartRope(plant.RopeConfig{
		To:        to,
		Rope:      ropemodel.Random(1, plan),
		Samples:   plan.Samples(),
		OnCommand: true,
	})
	if err != nil {
		return false, err
	}
	defer sensor.Close()
	if err := site.Write("rollcall.toml", fmt.Sprintf(livePipeline, to, sensor.Address(), ropeSpacing, plan.LengthMM)); err != nil {
		return false, err
	}
	return withConsole(site, func(b *browser.Browser, url string) (bool, error) {
		link, err := site.SignInLink()
		if err != nil {
			return false, err
		}
		if err := errors.Join(b.Open(link), b.Open(url+"/#/rope"), b.Await(`(document.querySelector("#start").click(), true)`),
			b.Await(`document.querySelector("[data-live]").dataset.live > 0`)); err != nil {
			return false, err
		}
		time.Sleep(3500 * time.Millisecond) // until the curve fills the chart
		counts, err := browser.Eval[[]int](b, countUpdates)
		if err != nil {
			return false, err
		}
		before, err := browser.Eval[string](b, stall)
		if err := errors.Join(err, b.Await(`document.querySelector("[data-live]").dataset.live > `+before), sensor.Wait(context.Background())); err != nil {
			return false, err
		}
		site.Do("stream", "stop")
		runs, err := site.Runs()
		if err != nil || len(runs) != 1 {
			return false, errors.Join(err, fmt.Errorf("the runs are %+v", runs))
		}
		slices.Sort(counts)
		sent := sensor.Counts().Samples
		fmt.Printf("  updates a second: median %d, fewest %d; samples: %d sent, %d stored\n", counts[len(counts)/2], counts[0], sent, runs[0].Samples)
		return counts[0] >= 20 && runs[0].Samples == sent, nil
	})
}

func largeRollCall(site rig.Site) (bool, error) {
	const devices = 10_000
	fmt.Println("10,000 devices at 10 s, one in a hundred of them out of order, in headless Chromium. Target: each view within 2 s.")
	f, err := startField(devices)
	if err != nil {
		return false, err
	}
	defer f.Close()
	for i := 99; i < devices; i += 100 {
		err = errors.Join(err, f.Devices()[i].Set(plant.OutOfRange()))
	}
	if err := errors.Join(err, site.Write("devices.csv", string(plant.DevicesCSV(f.Devices()))), site.Write("rollcall.toml",
		"[[processors.range]]\nmax = 500\n[[inputs.modbus]]\ninterval = '10s'\ndevices_file = 'devices.csv'\n"+plant.Transmitter.PointsTOML("temperature", "humidity", "dew_point"))); err != nil {
		return false, err
	}
	return withConsole(site, func(b *browser.Browser, url string) (bool, error) {
		time.Sleep(35 * time.Second)
		if err := b.Open(url + "/#/pipeline"); err != nil {
			return false, err
		}
		met := true
		last := f.Devices()[devices-2].Name
		for _, view := range []struct{ name, address, shows string }{
			{"the first page", "", "9,900 / 10,000"}, {"30 days", "?from=-30d", "9,900 / 10,000"}, {"a tag", "?tag.area=A", "2,500 / 2,500"},
			{"the last page", "?offset=9950", "9,951 to 10,000"}, {"a search", "?search=" + last, "1 / 1"}, {"a device", "device?input=modbus&device=" + last, "slots are Good"},
		} {
			start := time.Now()
			if _, err := browser.Eval[any](b, fmt.Sprintf("new Promise((done) => { onhashchange = () => done(true); location.hash = %q; })", "#/"+view.address)); err != nil {
				return false, err
			}
			if err := b.Await(fmt.Sprintf("document.body.innerText.includes(%q)", view.shows)); err != nil {
				return false, err
			}
			took := time.Since(start).Round(10 * time.Millisecond)
			fmt.Printf("  %s: %v\n", view.name, took)
			met = met && took < 2*time.Second
		}
		return met, nil
	})
}
