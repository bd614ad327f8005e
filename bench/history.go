package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// historyQuery is a command, and the time that it may take.
type historyQuery struct {
	name   string
	args   []string
	target time.Duration
}

var timedQueries = []historyQuery{
	{name: "gaps", args: []string{"gaps"}, target: 200 * time.Millisecond},
	{name: "daily report", args: []string{"report", "--by", "day"}, target: time.Second},
	{
		name:   "one device's day",
		args:   []string{"query", "--device", "m-100", "--from", "2026-01-02", "--to", "2026-01-03"},
		target: time.Second,
	},
}

func historyQueries(site rig.Site) (bool, error) {
	const shortDays, longDays = 3, 30
	fmt.Println("200 devices at 10 s. Targets for 30 days: gaps in 200 ms, a daily report in 1 s, one device's day in 1 s; and at most ten times the time of 3 days.")
	short, err := timeQueries(site, shortDays)
	if err != nil {
		return false, err
	}
	long, err := timeQueries(site, longDays)
	if err != nil {
		return false, err
	}

	for i, query := range timedQueries {
		if max(short[i], long[i]) >= query.target || long[i] > short[i]*longDays/shortDays {
			return false, nil
		}
	}
	return true, nil
}

// timeQueries fills a store with so many days, and returns the time of each of timedQueries.
func timeQueries(site rig.Site, days int) ([]time.Duration, error) {
	dataDir := strconv.Itoa(days)
	if err := site.Write("rollcall.toml", "[agent]\ntimezone = 'UTC'\ndata_dir = '"+dataDir+"'\n"); err != nil {
		return nil, err
	}
	description, err := fillStore(filepath.Join(site.Dir, dataDir), days)
	if err != nil {
		return nil, err
	}

	fmt.Printf("  %d days (%s):", days, description)
	var times []time.Duration
	for _, query := range timedQueries {
		took, err := medianTime(site, query.args...)
		if err != nil {
			return nil, err
		}
		fmt.Printf(" %s %v;", query.name, took)
		times = append(times, took)
	}
	fmt.Println()
	return times, nil
}
