// Command bench measures the built programs against the simulator, and exits 1
// if a target is missed. Run it with `make bench` on an idle machine.
//
// allBenchmarks lists what is measured, and docs/benchmarks.md describes it.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// benchmark runs in a folder of its own, prints its figures, and reports whether they meet the target.
type benchmark struct {
	name string
	run  func(rig.Site) (met bool, err error)
}

type options struct {
	bin           string
	ropeTime      time.Duration
	fastRopeRate  int
	storeRopeRate int
	billMeters    int
	importTable   importTable
	repeats       int
	peers         string
}

func main() {
	if len(os.Args) > 2 && os.Args[1] == bareArgument {
		log.Fatal(bareLoop(os.Args[2:]))
	}

	o := parseFlags()
	benchmarks, err := selectBenchmarks(o, pflag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}

	allMet := runAll(benchmarks, o.bin)
	if !allMet {
		os.Exit(1)
	}
}

func parseFlags() options {
	var o options
	pflag.StringVar(&o.bin, "bin", "bin", "the folder of the built programs")
	pflag.DurationVar(&o.ropeTime, "rope-time", 500*time.Second, "how long the rope runs")
	pflag.IntVar(&o.fastRopeRate, "fast-rope-rate", 5_000_000, "the samples a second of fast-rope")
	pflag.IntVar(&o.storeRopeRate, "store-rope-rate", 20_000_000, "the samples a second of store-rope")
	pflag.IntVar(&o.billMeters, "bill-meters", 2000, "how many meters the bill is for")
	pflag.IntVar(&o.importTable.rows, "import-rows", 50_000_000, "how many rows are imported")
	pflag.IntVar(&o.importTable.meters, "import-meters", 1000, "how many meters those rows are of")
	pflag.DurationVar(&o.importTable.spacing, "import-spacing", 15*time.Minute, "the time between a meter's rows")
	pflag.DurationVar(&o.importTable.interval, "import-interval", 15*time.Minute, "the interval of the meters' input")
	pflag.IntVar(&o.repeats, "repeats", 3, "how many times ten seconds each collector is watched")
	pflag.StringVar(&o.peers, "peers", "", "measure only the peers whose names contain this")
	pflag.Parse()
	return o
}

func (o options) validate() error {
	if o.billMeters < 10 || o.billMeters > 10_000 {
		return errors.New("--bill-meters must be from 10 to 10,000")
	}
	if o.repeats < 1 || o.fastRopeRate < 1 || o.storeRopeRate < 1 || o.ropeTime <= 0 {
		return errors.New("--repeats, --rope-time and the rates of ropes must be above 0")
	}
	return o.importTable.validate()
}

func selectBenchmarks(o options, names []string) ([]benchmark, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	compared, err := collectors(os.Getenv("PEER_BIN"), o.peers)
	if err != nil {
		return nil, err
	}
	return choose(names, allBenchmarks(o, newComparison(compared, o.repeats)))
}

func allBenchmarks(o options, compared *comparison) []benchmark {
	return []benchmark{
		{name: "small", run: compared.against(smallTarget)},
		{name: "medium", run: compared.against(mediumTarget)},
		{name: "checked", run: compared.against(checkedTarget)},
		{name: "large", run: compared.against(largeTarget)},
		{name: "million", run: compared.against(millionTarget)},
		{name: "growth", run: compared.growth},
		{name: "idle", run: idleCost},
		{name: "round", run: roundTime},
		{name: "auto", run: automaticConcurrency},
		{name: "weak", run: weakNetwork},
		{name: "rope", run: func(site rig.Site) (bool, error) { return ropeInspection(site, o.ropeTime) }},
		{name: "fast-rope", run: func(site rig.Site) (bool, error) { return fastRope(site, o.fastRopeRate) }},
		{name: "store-rope", run: func(site rig.Site) (bool, error) { return ropeToStore(site, o.storeRopeRate) }},
		{name: "history", run: historyQueries},
		{name: "bill", run: func(site rig.Site) (bool, error) { return monthlyBill(site, o.billMeters) }},
		{name: "import", run: func(site rig.Site) (bool, error) { return largeImport(site, o.importTable) }},
		{name: "aged", run: agedStore},
		{name: "backlog", run: drainBacklog},
		{name: "etcd", run: etcdLoad},
		{name: "live", run: liveCurve},
		{name: "roll-call", run: largeRollCall},
	}
}

// runAll prints the outcome of each benchmark, and reports whether all met their targets.
func runAll(benchmarks []benchmark, bin string) bool {
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	allMet := true
	for _, b := range benchmarks {
		fmt.Printf("\n%s: ", b.name)
		met, err := b.runInTempDir(bin)
		switch {
		case err != nil:
			fmt.Println("  FAILED:", err)
			allMet = false
		case !met:
			fmt.Println("  target MISSED")
			allMet = false
		default:
			fmt.Println("  target met")
		}
	}
	return allMet
}

// choose returns the benchmarks with these names, or with no names all of them.
func choose(names []string, all []benchmark) ([]benchmark, error) {
	var chosen []benchmark
	var known []string
	for _, b := range all {
		known = append(known, b.name)
		if len(names) == 0 || slices.Contains(names, b.name) {
			chosen = append(chosen, b)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no benchmark %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func (b benchmark) runInTempDir(bin string) (met bool, err error) {
	bin, err = filepath.Abs(bin)
	if err != nil {
		return false, err
	}
	dir, err := os.MkdirTemp("", "rollcall-bench-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	return b.run(rig.Site{Bin: bin, Dir: dir})
}
