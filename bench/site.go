package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// timedRuns is how often a command is run to find its median time.
const timedRuns = 5

// writePipeline writes a pipeline, and the list devices.csv that it refers to.
func writePipeline(site rig.Site, pipeline string, devices []*plant.Device) error {
	return site.WriteFiles(map[string]string{
		"rollcall.toml": pipeline,
		"devices.csv":   string(plant.DevicesCSV(devices)),
	})
}

// newSubSite returns a site in a new folder inside another's.
func newSubSite(parent rig.Site) (rig.Site, error) {
	dir, err := os.MkdirTemp(parent.Dir, "")
	if err != nil {
		return rig.Site{}, err
	}
	site := parent
	site.Dir = dir
	return site, nil
}

// fillStore writes days of readings into a new store, and returns what benchdata says about them.
// The named outputs get all of it as their backlog.
func fillStore(dir string, days int, outputs ...string) (string, error) {
	args := append([]string{"run", "./agent/benchdata", dir, strconv.Itoa(days)}, outputs...)
	out, err := exec.Command("go", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// medianTime returns the median time of a command, which must print a long answer.
func medianTime(site rig.Site, args ...string) (time.Duration, error) {
	const minLines = 100
	var times []time.Duration
	for range timedRuns {
		start := time.Now()
		result := site.Do(args...)
		if result.Status > 1 || strings.Count(result.Stdout, "\n") < minLines {
			return 0, fmt.Errorf("rollcall %s printed too little: %s", strings.Join(args, " "), result.Stderr)
		}
		times = append(times, time.Since(start).Round(time.Millisecond))
	}
	slices.Sort(times)
	return times[timedRuns/2], nil
}
