package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	slowDevices = 200
	slowAnswer  = 200 * time.Millisecond
	rounds      = 20
)

// round is one slot of the whole plant.
type round struct {
	good int
	took time.Duration // from the slot to the last Good answer
}

type fleetResult struct {
	rounds      []round // from the agent's first slot
	peak, limit int
}

// slowFleet is slow devices, of which the first are silent: the worst place for them.
type slowFleet struct {
	concurrency string
	silent      int
	// The network loses a request that comes while so many are being answered.
	capacity int
	interval time.Duration
	rounds   int
}

func (f slowFleet) poll(site rig.Site) (result fleetResult, err error) {
	p, err := plant.Start(plant.Config{Transmitters: slowDevices, Delay: slowAnswer})
	if err != nil {
		return result, err
	}
	defer p.Close()
	p.LimitRequests(f.capacity)
	for _, d := range p.Devices()[:f.silent] {
		if err := d.Set(plant.Silent()); err != nil {
			return result, err
		}
	}
	err = errors.Join(site.Write("devices.csv", string(plant.DevicesCSV(p.Devices()))), site.Write("rollcall.toml", fmt.Sprintf(
		"[agent]\nconcurrency = %s\n[[outputs.file]]\npath = 'out.jsonl'\n[[inputs.modbus]]\ninterval = '%v'\ntimeout = '1s'\ndevices_file = 'devices.csv'\n%s",
		f.concurrency, f.interval, plant.Transmitter.PointsTOML("temperature", "humidity", "dew_point"))))
	if err != nil {
		return result, err
	}
	agent, err := site.Start()
	if err != nil {
		return result, err
	}
	defer agent.Kill()
	time.Sleep(time.Duration(f.rounds+3)*f.interval + time.Second)
	status, err := site.Status()
	if err = errors.Join(err, agent.Stop()); err != nil {
		return result, err
	}
	lines, err := site.File("out.jsonl")
	if err != nil {
		return result, err
	}
	bySlot := map[int64]round{}
	for _, l := range lines {
		if l.Kind == "event" { // an alert
			continue
		}
		r := bySlot[l.Slot.Unix()]
		if l.Quality == "Good" {
			r.good, r.took = r.good+1, max(r.took, l.CollectedAt.Sub(l.Slot))
		}
		bySlot[l.Slot.Unix()] = r
	}
	if len(bySlot) <= f.rounds+1 {
		return result, fmt.Errorf("only %d slots were delivered:\n%s", len(bySlot), site.Log())
	}
	first := slices.Min(slices.Collect(maps.Keys(bySlot)))
	for n := range int64(f.rounds + 1) {
		result.rounds = append(result.rounds, bySlot[first+n*int64(f.interval/time.Second)])
	}
	result.peak = p.PeakRequests()
	result.limit = status.Concurrency
	return result, nil
}

// spread returns the median and the longest round, and the fewest Good readings in one.
func spread(all []round) (median, longest time.Duration, fewest int) {
	var took []time.Duration
	fewest = slowDevices
	for _, r := range all {
		took = append(took, r.took)
		fewest = min(fewest, r.good)
	}
	slices.Sort(took)
	return took[len(took)/2], took[len(took)-1], fewest
}

func roundTime(site rig.Site) (bool, error) {
	fmt.Println("200 devices that take 200 ms, concurrency 80. Target: each round ends within 660 ms; 600 ms is the limit.")
	result, err := slowFleet{concurrency: "80", interval: time.Second, rounds: rounds}.poll(site)
	if err != nil {
		return false, err
	}
	// The agent starts part of the way through its first slot.
	median, longest, fewest := spread(result.rounds[1:])
	fmt.Printf("  %d rounds: median %v, longest %v; at least %d Good in each; at most %d requests at once\n", rounds, median, longest, fewest, result.peak)
	return longest <= 660*time.Millisecond && fewest == slowDevices && result.peak <= 80, nil
}

func automaticConcurrency(site rig.Site) (bool, error) {
	const silent = 20
	fmt.Println(`the same with "auto" and 20 devices silent. Target: the other 180 are complete from the third slot on.`)
	result, err := slowFleet{concurrency: `"auto"`, silent: silent, interval: time.Second, rounds: rounds}.poll(site)
	if err != nil {
		return false, err
	}
	median, longest, fewest := spread(result.rounds[2:])
	fmt.Printf("  Good in the first two slots: %d, %d; in each of the next %d: at least %d; median round %v, longest %v; concurrency %d\n",
		result.rounds[0].good, result.rounds[1].good, rounds-1, fewest, median, longest, result.limit)
	return fewest == slowDevices-silent, nil
}

// weakNetwork runs its cases at the same time, since they spend it waiting.
func weakNetwork(site rig.Site) (bool, error) {
	const capacity, interval, slots = 100, 3 * time.Second, 60
	fmt.Printf("the same every %v, on a network that loses requests above %d at once, for %d slots from the start.\n"+
		"  Target: \"auto\" within 10 %% of the best number's round, with under 0.5 %% failed polls.\n", interval, capacity, slots)
	settings := []string{"20", "50", "80", "150", `"auto"`}
	results := make([]fleetResult, len(settings))
	failures := make([]error, len(settings))
	var running sync.WaitGroup
	for i, concurrency := range settings {
		running.Go(func() {
			own := site
			own.Dir, failures[i] = os.MkdirTemp(site.Dir, "")
			if failures[i] == nil {
				results[i], failures[i] = slowFleet{
					concurrency: concurrency,
					capacity:    capacity,
					interval:    interval,
					rounds:      slots,
				}.poll(own)
			}
		})
	}
	running.Wait()
	if errors.Join(failures...) != nil {
		return false, errors.Join(failures...)
	}
	best := interval
	met := false
	for i, result := range results {
		median, longest, _ := spread(result.rounds[1:])
		failed := 0.0
		for _, r := range result.rounds {
			failed += 100 * float64(slowDevices-r.good) / float64(slowDevices*len(result.rounds))
		}
		fmt.Printf("  %6s: median round %v, longest %v; %.2f %% failed; concurrency %d at the end\n", settings[i], median, longest, failed, result.limit)
		met = failed < 0.5 && median <= best*11/10
		if failed < 0.5 {
			best = min(best, median)
		}
	}
	return met, nil
}
