//go:build linux

package main

import (
	"context"
	"fmt"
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
	// The storm lasts until it has reached both kills and length, and has injected each kind of fault.
	kills  int
	length time.Duration
	pause  time.Duration // the mean time between two faults
	soak   bool
	race   bool
	bug    string
	keep   bool
}

func main() {
	o := parseFlags()
	_, isKnownBug := bugs[o.bug]
	if (o.bug != "" && !isKnownBug) || o.pause <= 0 || pflag.NArg() > 0 {
		pflag.Usage()
		os.Exit(2)
	}

	passed := runAndPrint(o)
	if !passed {
		os.Exit(1)
	}
}

func parseFlags() options {
	var o options
	bugNames := strings.Join(slices.Sorted(maps.Keys(bugs)), ", ")
	pflag.Uint64Var(&o.seed, "seed", uint64(time.Now().Unix()), "chooses the faults and the devices' values")
	pflag.IntVar(&o.kills, "kills", 500, "the fewest processes to kill; 0 with --soak or --time")
	pflag.DurationVar(&o.length, "time", 0, "the least time for the storm; 30m with --soak")
	pflag.DurationVar(&o.pause, "pause", 500*time.Millisecond, "the mean time between two faults; 2s with --soak")
	pflag.BoolVar(&o.soak, "soak", false, "never kill the agent, and fail if memory, goroutines or descriptors grow")
	pflag.BoolVar(&o.race, "race", false, "build the programs with the race detector")
	pflag.StringVar(&o.bug, "plant", "", "build the programs with a bug: "+bugNames)
	pflag.BoolVar(&o.keep, "keep", false, "keep the folder even if all is well")
	pflag.Parse()

	isSet := pflag.CommandLine.Changed
	if (o.soak || isSet("time")) && !isSet("kills") {
		o.kills = 0
	}
	if o.soak && !isSet("time") {
		o.length = 30 * time.Minute
	}
	if o.soak && !isSet("pause") {
		o.pause = 2 * time.Second
	}
	return o
}

// runAndPrint runs a storm in a new folder, prints its result, and reports whether it passed.
func runAndPrint(o options) bool {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	dir, err := os.MkdirTemp("", "rollcall-torture-")
	if err != nil {
		fmt.Println(err)
		return false
	}
	fmt.Printf("seed %d, in %s\n", o.seed, dir)
	whereToLook := dir + " has the store, the agent's log, and the faults in storm.log"

	result, err := run(ctx, o, dir, os.Stdout)
	if err != nil {
		fmt.Println("FAILED:", err)
		fmt.Println(whereToLook)
		return false
	}
	result.print(os.Stdout)
	if len(result.failures()) > 0 {
		fmt.Println("FAILED")
		fmt.Println(whereToLook)
		return false
	}

	fmt.Println("passed")
	if !o.keep {
		os.RemoveAll(dir)
	}
	return true
}
