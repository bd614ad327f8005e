package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	slowDevices    = 200
	slowAnswer     = 200 * time.Millisecond
	measuredRounds = 20

	slowPipeline = `[agent]
concurrency = %s
[[outputs.file]]
path = 'out.jsonl'
[[inputs.modbus]]
interval = '%v'
timeout = '1s'
devices_file = 'devices.csv'
%s`
)

// round is one slot of the whole plant.
type round struct {
	good int
	took time.Duration // from the slot to the last Good answer
}

type roundsResult struct {
	// rounds begins with the agent's first slot, which it starts part of the way through.
	rounds       []round
	peakRequests int
	concurrency  int // the agent's limit at the end
}

// slowPlant is a plant of slow devices, and how the agent polls it.
type slowPlant struct {
	concurrency string
	// silent is how many devices never answer. They come first, which is the worst place for them.
	silent int
	// capacity is how many requests the network carries at once. It loses any more.
	capacity int
	interval time.Duration
	rounds   int
}

// poll runs the agent against the plant, and returns its first slot and p.rounds more.
func (p slowPlant) poll(site rig.Site) (roundsResult, error) {
	simulator, err := plant.Start(plant.Config{Transmitters: slowDevices, Delay: slowAnswer})
	if err != nil {
		return roundsResult{}, err
	}
	defer simulator.Close()
	simulator.LimitRequests(p.capacity)
	for _, device := range simulator.Devices()[:p.silent] {
		if err := device.Set(plant.Silent()); err != nil {
			return roundsResult{}, err
		}
	}

	points := plant.Transmitter.PointsTOML("temperature", "humidity", "dew_point")
	pipeline := fmt.Sprintf(slowPipeline, p.concurrency, p.interval, points)
	if err := writePipeline(site, pipeline, simulator.Devices()); err != nil {
		return roundsResult{}, err
	}
	agent, err := site.Start()
	if err != nil {
		return roundsResult{}, err
	}
	defer agent.Kill()

	const spareRounds = 3
	time.Sleep(time.Duration(p.rounds+spareRounds)*p.interval + time.Second)
	status, err := site.Status()
	if err != nil {
		return roundsResult{}, err
	}
	if err := agent.Stop(); err != nil {
		return roundsResult{}, err
	}

	rounds, err := p.readRounds(site)
	if err != nil {
		return roundsResult{}, err
	}
	return roundsResult{rounds: rounds, peakRequests: simulator.PeakRequests(), concurrency: status.Concurrency}, nil
}

// readRounds groups the delivered readings by slot.
func (p slowPlant) readRounds(site rig.Site) ([]round, error) {
	lines, err := site.File("out.jsonl")
	if err != nil {
		return nil, err
	}

	bySlot := map[int64]round{}
	for _, line := range lines {
		if line.Kind == "event" { // an alert
			continue
		}
		r := bySlot[line.Slot.Unix()]
		if line.Quality == "Good" {
			r.good++
			r.took = max(r.took, line.CollectedAt.Sub(line.Slot))
		}
		bySlot[line.Slot.Unix()] = r
	}
	if len(bySlot) <= p.rounds+1 {
		return nil, fmt.Errorf("only %d slots were delivered:\n%s", len(bySlot), site.Log())
	}

	var rounds []round
	slot := slices.Min(slices.Collect(maps.Keys(bySlot)))
	for range p.rounds + 1 {
		rounds = append(rounds, bySlot[slot])
		slot += int64(p.interval / time.Second)
	}
	return rounds, nil
}

// summarizeRounds returns the median and the longest round, and the fewest Good readings in one.
func summarizeRounds(rounds []round) (median, longest time.Duration, fewestGood int) {
	var times []time.Duration
	fewestGood = slowDevices
	for _, r := range rounds {
		times = append(times, r.took)
		fewestGood = min(fewestGood, r.good)
	}
	slices.Sort(times)
	return times[len(times)/2], times[len(times)-1], fewestGood
}

func failedPercent(rounds []round) float64 {
	percent := 0.0
	for _, r := range rounds {
		percent += 100 * float64(slowDevices-r.good) / float64(slowDevices*len(rounds))
	}
	return percent
}

func roundTime(site rig.Site) (bool, error) {
	const concurrency, target = 80, 660 * time.Millisecond
	fmt.Println("200 devices that take 200 ms, concurrency 80. Target: each round ends within 660 ms; 600 ms is the limit.")
	slow := slowPlant{concurrency: strconv.Itoa(concurrency), interval: time.Second, rounds: measuredRounds}
	result, err := slow.poll(site)
	if err != nil {
		return false, err
	}

	median, longest, fewestGood := summarizeRounds(result.rounds[1:])
	fmt.Printf("  %d rounds: median %v, longest %v; at least %d Good in each; at most %d requests at once\n",
		measuredRounds, median, longest, fewestGood, result.peakRequests)
	return longest <= target && fewestGood == slowDevices && result.peakRequests <= concurrency, nil
}

func automaticConcurrency(site rig.Site) (bool, error) {
	const silent = 20
	fmt.Println(`the same with "auto" and 20 devices silent. Target: the other 180 are complete from the third slot on.`)
	slow := slowPlant{concurrency: `"auto"`, silent: silent, interval: time.Second, rounds: measuredRounds}
	result, err := slow.poll(site)
	if err != nil {
		return false, err
	}

	median, longest, fewestGood := summarizeRounds(result.rounds[2:])
	fmt.Printf("  Good in the first two slots: %d, %d; in each of the next %d: at least %d; median round %v, longest %v; concurrency %d\n",
		result.rounds[0].good, result.rounds[1].good, measuredRounds-1, fewestGood, median, longest, result.concurrency)
	return fewestGood == slowDevices-silent, nil
}

func weakNetwork(site rig.Site) (bool, error) {
	const maxFailedPercent = 0.5
	weak := slowPlant{capacity: 100, interval: 3 * time.Second, rounds: 60}
	fmt.Printf("the same every %v, on a network that loses requests above %d at once, for %d slots from the start.\n"+
		"  Target: \"auto\" within 10 %% of the best number's round, with under 0.5 %% failed polls.\n",
		weak.interval, weak.capacity, weak.rounds)
	settings := []string{"20", "50", "80", "150", `"auto"`}
	results, err := weak.pollWithEach(site, settings)
	if err != nil {
		return false, err
	}

	// "auto" comes last, so the last value of met compares it with the best of the numbers.
	best := weak.interval
	met := false
	for i, result := range results {
		median, longest, _ := summarizeRounds(result.rounds[1:])
		failed := failedPercent(result.rounds)
		fmt.Printf("  %6s: median round %v, longest %v; %.2f %% failed; concurrency %d at the end\n",
			settings[i], median, longest, failed, result.concurrency)
		met = failed < maxFailedPercent && median <= best*11/10
		if failed < maxFailedPercent {
			best = min(best, median)
		}
	}
	return met, nil
}

// pollWithEach tries all settings of concurrency at the same time, since the agents spend it waiting.
func (p slowPlant) pollWithEach(parent rig.Site, settings []string) ([]roundsResult, error) {
	results := make([]roundsResult, len(settings))
	var group errgroup.Group
	for i, concurrency := range settings {
		variant := p
		variant.concurrency = concurrency
		group.Go(func() error {
			site, err := newSubSite(parent)
			if err != nil {
				return err
			}
			results[i], err = variant.poll(site)
			return err
		})
	}
	err := group.Wait()
	return results, err
}
