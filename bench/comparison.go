package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// comparison measures the collectors side by side. It measures each load once, however many benchmarks ask for it.
type comparison struct {
	collectors []collector
	repeats    int
	measured   map[load]map[string]cost // then by the collector's name
}

func newComparison(collectors []collector, repeats int) *comparison {
	return &comparison{collectors: collectors, repeats: repeats, measured: map[load]map[string]cost{}}
}

// costs returns what each collector takes under a load. With an error, it returns those that came before.
func (c *comparison) costs(site rig.Site, l load) (map[string]cost, error) {
	if costs, ok := c.measured[l]; ok {
		return costs, nil
	}

	costs := map[string]cost{}
	for _, collector := range c.collectors {
		measured, err := l.measure(site, collector, c.repeats)
		if err != nil {
			return costs, fmt.Errorf("%s: %w", collector.name, err)
		}
		costs[collector.name] = measured
	}
	c.measured[l] = costs
	return costs, nil
}

// against returns the benchmark that prints the collectors' costs, and holds Rollcall's against a target.
func (c *comparison) against(t target) func(rig.Site) (bool, error) {
	return func(site rig.Site) (bool, error) {
		fmt.Printf("%v, each second. Every slot must be delivered.\n", t.load)
		costs, err := c.costs(site, t.load)
		c.printCosts(costs)
		if err != nil {
			return false, err
		}

		for _, f := range t.figures(costs) {
			fmt.Println(" ", f)
		}
		return t.evaluate(costs)
	}
}

func (c *comparison) printCosts(costs map[string]cost) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "  \tµs a poll\t(least–most)\tMiB\tbytes written\tkept\tdelivered\twhole after")
	for _, collector := range c.collectors {
		if measured, ok := costs[collector.name]; ok {
			printCost(table, collector.name, measured)
		}
	}
}

func printCost(table io.Writer, name string, c cost) {
	fmt.Fprintf(table, "  %s\t%.1f\t(%.1f–%.1f)\t%.0f\t", name, c.cpu(), slices.Min(c.micros), slices.Max(c.micros), c.mib)
	if name == bareLoopName {
		fmt.Fprintln(table, "\t\t\t") // It stores and delivers nothing.
		return
	}

	started := "never"
	if c.started > 0 {
		started = c.started.String()
	}
	fmt.Fprintf(table, "%.0f\t%.0f\t%.2f %%\t%s\n", c.written, c.kept, 100*c.delivered, started)
	if len(c.programs) > 1 {
		for _, p := range c.programs {
			fmt.Fprintf(table, "    %s\t%.1f\t\t%.0f\t\t\t\t\n", p.name, p.micros, p.mib)
		}
	}
}

// evaluate reports whether Rollcall delivered everything within the target.
func (t target) evaluate(costs map[string]cost) (met bool, err error) {
	if err := checkMeasurement(t.load, costs); err != nil {
		return false, err
	}
	missed := slices.ContainsFunc(t.figures(costs), figure.missed)
	return costs[rollcallName].delivered == 1 && !missed, nil
}

// checkMeasurement returns an error for figures that could meet a target only because the measurement went wrong.
func checkMeasurement(l load, costs map[string]cost) error {
	ours := costs[rollcallName]
	peer, hasPeer := costs[telegrafMemoryName]
	switch {
	case ours.notSummarized != nil:
		return ours.notSummarized
	case ours.wrong > 0:
		return fmt.Errorf("%d lines had wrong values", ours.wrong)
	case ours.behind > 0:
		return fmt.Errorf("%d slots took over %v to be delivered, so their cost was not counted", ours.behind, maxLag)
	case ours.written == 0 || ours.kept == 0:
		return errors.New("nothing reached a disk, so syncing cost nothing; set TMPDIR to a folder on one")
	case l.checked && !ours.foundPlanted:
		return errors.New("the checks did not flag the two wrong values that were planted")
	case hasPeer && peer.delivered == 0:
		return errors.New("the peer delivered nothing, so its cost is no measure")
	}
	return nil
}
