//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// gauge is something that must not grow: by no more than a share of its early level, plus a little.
type gauge struct {
	unit         string
	share, slack float64
}

var (
	memory      = gauge{"MiB resident", 0.25, 8}
	heap        = gauge{"MiB of heap", 0.25, 4}
	descriptors = gauge{"descriptors", 0, 8}
	goroutines  = gauge{"goroutines", 0, 16}
)

type sample struct {
	at    time.Duration
	of    string
	gauge gauge
	value float64
}

func (s *storm) sample(ctx context.Context) (samples []sample) {
	agent := process{name: "agent", pid: s.agent.Process().Pid}
	for ; ctx.Err() == nil; time.Sleep(min(s.options.length/200, 5*time.Second)) {
		add := func(of string, g gauge, value float64) {
			if value > 0 { // or else the process has just ended
				samples = append(samples, sample{time.Since(s.began), of, g, value})
			}
		}
		for _, p := range append(pluginsFrom(s.site.Bin), agent) {
			open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid))
			add(p.name, descriptors, float64(len(open)))
			add(p.name, memory, anonymousMiB(p.pid))
		}
		if status, err := s.site.Status("-c", readersPipeline); err == nil {
			add(agent.name, goroutines, float64(status.Goroutines))
			add(agent.name, heap, float64(status.HeapBytes)/(1<<20))
		}
	}
	return samples
}

// anonymousMiB leaves out the program's own file, which is paged in as it runs.
func anonymousMiB(pid int) (mib float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "RssAnon:")
	_, _ = fmt.Sscan(rest, &mib) // 0 for a process that has ended
	return mib / 1024
}

// trend is the medians of a gauge after the warm-up and at the end. One is 0 if it had no samples.
type trend struct {
	of          string
	gauge       gauge
	early, late float64
}

func (t trend) String() string {
	return fmt.Sprintf("%-16s %6.1f, then %6.1f %s", t.of, t.early, t.late, t.gauge.unit)
}

func (t trend) flat() bool {
	return t.early > 0 && t.late > 0 && t.late <= t.early*(1+t.gauge.share)+t.gauge.slack
}

func trends(samples []sample, length time.Duration) []trend {
	median := func(t trend, from, to time.Duration) float64 {
		var values []float64
		for _, s := range samples {
			if s.of == t.of && s.gauge == t.gauge && s.at >= from && s.at < to {
				values = append(values, s.value)
			}
		}
		slices.Sort(values)
		if len(values) == 0 {
			return 0
		}
		return values[len(values)/2]
	}
	all := []trend{{of: "agent", gauge: goroutines}, {of: "agent", gauge: heap}}
	for _, name := range append([]string{"agent"}, plugins...) {
		all = append(all, trend{of: name, gauge: memory}, trend{of: name, gauge: descriptors})
	}
	for i, t := range all {
		all[i].early, all[i].late = median(t, length/10, length*3/10), median(t, length*8/10, length)
	}
	return all
}

func (s *storm) judgeGrowth(samples []sample) {
	s.trends = trends(samples, s.result.length)
	for _, t := range s.trends {
		if !t.flat() {
			s.problem("grew, or was not measured: %v", t)
		}
	}
}
