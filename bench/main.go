// Command bench measures the built programs against the simulator, and exits 1
// if a target is missed. Run it with `make bench` on an idle machine.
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

func main() {
	if len(os.Args) > 2 && os.Args[1] == bareArgument {
		log.Fatal(bareLoop(os.Args[2:]))
	}
	bin := pflag.String("bin", "bin", "the folder of the built programs")
	ropeTime := pflag.Duration("rope-time", 500*time.Second, "how long the rope runs")
	fastRate := pflag.Int("fast-rope-rate", 5_000_000, "the samples a second of fast-rope")
	billMeters := pflag.Int("bill-meters", 2000, "how many meters the bill is for")
	repeats := pflag.Int("repeats", 3, "how many times ten seconds each collector is watched")
	peers := pflag.String("peers", "", "measure only the peers whose names contain this")
	pflag.Parse()
	rivals, noPeer := collectors(os.Getenv("PEER_BIN"), *peers)
	benchmarks, err := choose(pflag.Args(), []benchmark{
		{"small", smallLoad.compare(*repeats, rivals)}, {"medium", mediumLoad.compare(*repeats, rivals)}, {"large", largeLoad.compare(*repeats, rivals)}, {"idle", idling},
		{"round", roundTime}, {"auto", automaticConcurrency}, {"weak", weakNetwork},
		{"rope", ropeInspection(*ropeTime)}, {"fast-rope", fastRope(*fastRate)},
		{"history", lookingBack}, {"bill", monthlyBill(*billMeters)}, {"backlog", drainBacklog}, {"etcd", etcdLoad},
		{"live", liveCurve}, {"roll-call", largeRollCall},
	})
	if *repeats < 1 || *fastRate < 1 || *ropeTime <= 0 {
		err = errors.New("--repeats, --fast-rope-rate and --rope-time must be above 0")
	}
	if *billMeters < 10 || *billMeters > 10_000 {
		err = errors.New("--bill-meters must be from 10 to 10,000")
	}
	if err = errors.Join(err, noPeer); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	status := 0
	for _, b := range benchmarks {
		fmt.Printf("\n%s: ", b.name)
		switch met, err := b.inFolder(*bin); {
		case err != nil:
			fmt.Println("  FAILED:", err)
			status = 1
		case !met:
			fmt.Println("  target MISSED")
			status = 1
		default:
			fmt.Println("  target met")
		}
	}
	os.Exit(status)
}

// choose returns the benchmarks with these names, or with no names all of them.
func choose(names []string, all []benchmark) (chosen []benchmark, err error) {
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

func (b benchmark) inFolder(bin string) (met bool, err error) {
	var site rig.Site
	site.Bin, err = filepath.Abs(bin)
	if err != nil {
		return false, err
	}
	site.Dir, err = os.MkdirTemp("", "rollcall-bench-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(site.Dir)
	return b.run(site)
}
