//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

type options struct {
	seed uint64
	// The storm lasts until it has reached both, and has dealt each kind of fault.
	kills  int
	length time.Duration
	pause  time.Duration // the mean time between two faults
	soak   bool
	race   bool
	bug    string
}

func main() {
	var o options
	pflag.Uint64Var(&o.seed, "seed", uint64(time.Now().Unix()), "chooses the faults and the devices' values")
	pflag.IntVar(&o.kills, "kills", 500, "the fewest processes to kill; 0 with --soak or --time")
	pflag.DurationVar(&o.length, "time", 0, "the least time for the storm; 30m with --soak")
	pflag.DurationVar(&o.pause, "pause", 500*time.Millisecond, "the mean time between two faults; 2s with --soak")
	pflag.BoolVar(&o.soak, "soak", false, "never kill the agent, and fail if memory, goroutines or descriptors grow")
	pflag.BoolVar(&o.race, "race", false, "build the programs with the race detector")
	pflag.StringVar(&o.bug, "plant", "", "build the programs with a bug: "+strings.Join(slices.Sorted(maps.Keys(bugs)), ", "))
	keep := pflag.Bool("keep", false, "keep the folder even if all is well")
	pflag.Parse()
	given := pflag.CommandLine.Changed
	if (o.soak || given("time")) && !given("kills") {
		o.kills = 0
	}
	if o.soak && !given("time") {
		o.length = 30 * time.Minute
	}
	if o.soak && !given("pause") {
		o.pause = 2 * time.Second
	}
	if _, known := bugs[o.bug]; !known && o.bug != "" || o.pause <= 0 || pflag.NArg() > 0 {
		pflag.Usage()
		os.Exit(2)
	}
	os.Exit(execute(o, *keep))
}

func execute(o options, keep bool) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "rollcall-torture-")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	fmt.Printf("seed %d, in %s\n", o.seed, dir)
	result, err := run(ctx, o, dir, os.Stdout)
	if result != nil {
		result.print(os.Stdout)
	}
	switch {
	case err != nil:
		fmt.Println("FAILED:", err)
	case len(result.failures()) > 0:
		fmt.Println("FAILED")
	default:
		fmt.Println("passed")
		if !keep {
			os.RemoveAll(dir)
		}
		return 0
	}
	fmt.Printf("%s has the store, the agent's log, and the faults in storm.log\n", dir)
	return 1
}

func (r *result) failures() []string { return slices.Concat(r.problems, r.Examples) }

func (r *result) print(w io.Writer) {
	fmt.Fprintf(w, "%v of faults, with %d kills\n", r.length.Round(time.Second), r.kills)
	for _, name := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Fprintf(w, "  %6d %s\n", r.counts[name], name)
	}
	fmt.Fprintf(w, "%d slots, of which %d lie in %d outages\n", r.Slots, r.SlotsInOutages, r.Outages)
	fmt.Fprintf(w, "%d readings: %d Good, %d revised, %d backfilled; %d values compared with their device\n", r.Readings, r.Good, r.Revised, r.Backfilled, r.Values)
	fmt.Fprintf(w, "%d records seen in the store during the storm\n", r.Seen)
	fmt.Fprintf(w, "%d rope samples in %d runs, and %d events\n", r.Samples, r.Runs, r.Events)
	if r.longestFreeze > 0 {
		fmt.Fprintf(w, "a plugin that was left frozen was gone within %v\n", r.longestFreeze.Round(100*time.Millisecond))
	}
	for _, t := range r.trends {
		fmt.Fprintln(w, " ", t)
	}
	for _, rule := range slices.Sorted(maps.Keys(r.Breaches)) {
		fmt.Fprintf(w, "BROKEN %d times: %s\n", r.Breaches[rule], rule)
	}
	for _, text := range r.failures() {
		fmt.Fprintln(w, " ", text)
	}
}
