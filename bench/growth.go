package main

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// growthFactor is how much larger the second load of each step is, and how much more it may cost.
const growthFactor = 10

// growthSteps make the devices ten times as many, and then their points.
var growthSteps = []struct{ usual, larger load }{
	{usual: load{devices: 200, points: 10, checked: true}, larger: load{devices: 2000, points: 10, checked: true}},
	{usual: load{devices: 2000, points: 10, checked: true}, larger: load{devices: 2000, points: 100, checked: true}},
}

// growth prints how each collector's CPU time and memory grow with the load.
func (c *comparison) growth(site rig.Site) (met bool, err error) {
	fmt.Printf("%d times the load. Target: every slot delivered, at no more than %[1]d times the cost.\n", growthFactor)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()

	met = true
	for _, step := range growthSteps {
		usual, err := c.checkedCosts(site, step.usual)
		if err != nil {
			return false, err
		}
		larger, err := c.checkedCosts(site, step.larger)
		if err != nil {
			return false, err
		}

		fmt.Fprintf(table, "  to %v\t%% of a core\ttimes\tMiB\ttimes\n", step.larger)
		for _, collector := range c.collectors {
			g := newGrowth(step.usual, step.larger, usual[collector.name], larger[collector.name])
			g.print(table, collector.name)
			if collector.name == rollcallName && !g.meetsTarget() {
				met = false
			}
		}
	}
	return met, nil
}

func (c *comparison) checkedCosts(site rig.Site, l load) (map[string]cost, error) {
	costs, err := c.costs(site, l)
	if err != nil {
		return nil, err
	}
	return costs, checkMeasurement(l, costs)
}

// growth is one collector's cost under two loads.
type growth struct {
	usual, larger               cost
	usualPercent, largerPercent float64 // of a core
}

func newGrowth(usualLoad, largerLoad load, usual, larger cost) growth {
	const microsPerPercent = 10_000
	return growth{
		usual:         usual,
		larger:        larger,
		usualPercent:  usual.cpu() * float64(usualLoad.devices) / microsPerPercent,
		largerPercent: larger.cpu() * float64(largerLoad.devices) / microsPerPercent,
	}
}

func (g growth) meetsTarget() bool {
	return g.usual.delivered == 1 && g.larger.delivered == 1 &&
		g.largerPercent <= growthFactor*g.usualPercent && g.larger.mib <= growthFactor*g.usual.mib
}

func (g growth) print(table io.Writer, name string) {
	fmt.Fprintf(table, "    %s\t%.1f to %.1f\t%.1f\t%.0f to %.0f\t%.1f\n", name,
		g.usualPercent, g.largerPercent, g.largerPercent/g.usualPercent, g.usual.mib, g.larger.mib, g.larger.mib/g.usual.mib)
}
