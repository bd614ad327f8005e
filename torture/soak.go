//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// gauge is a resource whose use must not grow by more than a share of its early level, plus some slack.
type gauge struct {
	unit         string
	share, slack float64
}

var (
	memory      = gauge{unit: "MiB resident", share: 0.25, slack: 8}
	heap        = gauge{unit: "MiB of heap", share: 0.25, slack: 4}
	descriptors = gauge{unit: "descriptors", slack: 8}
	goroutines  = gauge{unit: "goroutines", slack: 16}
)

// agentName stands for the agent among the names of the plugins.
const agentName = "agent"

type sample struct {
	elapsed time.Duration
	program string
	gauge   gauge
	value   float64
}

// sampler measures the gauges of the agent and its plugins during a soak.
type sampler struct {
	site     rig.Site
	agentPID int
	began    time.Time
	samples  []sample
}

// run takes samples until ctx ends, and returns them.
func (s *sampler) run(ctx context.Context, soakLength time.Duration) []sample {
	const wantedSamples, maxInterval = 200, 5 * time.Second
	interval := min(soakLength/wantedSamples, maxInterval)
	for ctx.Err() == nil {
		s.measure()
		time.Sleep(interval)
	}
	return s.samples
}

func (s *sampler) measure() {
	processes := append(pluginsFrom(s.site.Bin), process{name: agentName, pid: s.agentPID})
	for _, p := range processes {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid)) // none for a process that has ended
		s.add(p.name, descriptors, float64(len(open)))
		s.add(p.name, memory, anonymousMiB(p.pid))
	}

	status, err := s.site.Status("-c", readerPipelineFile)
	if err != nil {
		return // The agent may be frozen. A gauge that is never measured fails the soak.
	}
	s.add(agentName, goroutines, float64(status.Goroutines))
	s.add(agentName, heap, float64(status.HeapBytes)/(1<<20))
}

// add ignores a value of 0, which means that the process has just ended.
func (s *sampler) add(program string, g gauge, value float64) {
	if value > 0 {
		s.samples = append(s.samples, sample{elapsed: time.Since(s.began), program: program, gauge: g, value: value})
	}
}

// anonymousMiB returns a process's resident memory without the program's own file, which is paged in as it runs.
// It returns 0 for a process that has ended.
func anonymousMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// trend is the medians of a gauge after the warm-up and at the end. A median of no samples is 0.
type trend struct {
	program     string
	gauge       gauge
	early, late float64
}

func (t trend) String() string {
	return fmt.Sprintf("%-16s %6.1f, then %6.1f %s", t.program, t.early, t.late, t.gauge.unit)
}

func (t trend) isFlat() bool {
	return t.early > 0 && t.late > 0 && t.late <= t.early*(1+t.gauge.share)+t.gauge.slack
}

// median returns the median of this trend's samples in [from, to).
func (t trend) median(samples []sample, from, to time.Duration) float64 {
	var values []float64
	for _, s := range samples {
		if s.program == t.program && s.gauge == t.gauge && s.elapsed >= from && s.elapsed < to {
			values = append(values, s.value)
		}
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// trends compares the second and third tenths of a soak with its last two, for each gauge of each program.
func trends(samples []sample, length time.Duration) []trend {
	all := []trend{{program: agentName, gauge: goroutines}, {program: agentName, gauge: heap}}
	for _, name := range append([]string{agentName}, plugins...) {
		all = append(all, trend{program: name, gauge: memory}, trend{program: name, gauge: descriptors})
	}
	for i, t := range all {
		all[i].early = t.median(samples, length/10, length*3/10)
		all[i].late = t.median(samples, length*8/10, length)
	}
	return all
}

func checkGrowth(trends []trend, journal *journal) {
	for _, t := range trends {
		if !t.isFlat() {
			journal.addProblem("grew, or was not measured: %v", t)
		}
	}
}
