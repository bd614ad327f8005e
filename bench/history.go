package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// timed returns the median time of five runs of a command, which must print something.
func timed(site rig.Site, args ...string) (time.Duration, error) {
	var times []time.Duration
	for range 5 {
		start := time.Now()
		if result := site.Do(args...); result.Status > 1 || strings.Count(result.Stdout, "\n") < 100 {
			return 0, fmt.Errorf("rollcall %s printed too little: %s", strings.Join(args, " "), result.Stderr)
		}
		times = append(times, time.Since(start).Round(time.Millisecond))
	}
	slices.Sort(times)
	return times[2], nil
}

func lookingBack(site rig.Site) (bool, error) {
	fmt.Println("200 devices at 10 s. Targets for 30 days: gaps in 200 ms, a daily report in 1 s, one device's day in 1 s; and at most ten times the time of 3 days.")
	questions := []struct {
		name   string
		args   []string
		target time.Duration
	}{
		{"gaps", []string{"gaps"}, 200 * time.Millisecond},
		{"daily report", []string{"report", "--by", "day"}, time.Second},
		{"one device's day", []string{"query", "--device", "m-100", "--from", "2026-01-02", "--to", "2026-01-03"}, time.Second},
	}
	met := true
	shorter := map[string]time.Duration{}
	for _, days := range []string{"3", "30"} {
		if err := site.Write("rollcall.toml", "[agent]\ntimezone = 'UTC'\ndata_dir = '"+days+"'\n"); err != nil {
			return false, err
		}
		out, err := exec.Command("go", "run", "./agent/benchdata", filepath.Join(site.Dir, days), days).CombinedOutput()
		if err != nil {
			return false, fmt.Errorf("%w: %s", err, out)
		}
		fmt.Printf("  %s days (%s):", days, strings.TrimSpace(string(out)))
		for _, q := range questions {
			took, err := timed(site, q.args...)
			if err != nil {
				return false, err
			}
			fmt.Printf(" %s %v;", q.name, took)
			if shorter[q.name] == 0 {
				shorter[q.name] = took
			}
			met = met && took < q.target && took <= 10*shorter[q.name]
		}
		fmt.Println()
	}
	return met, nil
}
