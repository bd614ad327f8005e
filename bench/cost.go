package main

import (
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	warmUp = 8 * time.Second
	// repeatLength is as long as Telegraf's flush interval, so that each repeat has one flush.
	repeatLength = 10 * time.Second
	// maxLag is how far behind an output may end. What is done later is not in the CPU figure.
	maxLag = 3 * time.Second
)

// cost is what one collector took for one load.
type cost struct {
	micros        []float64 // of CPU for each poll, in each repeat, sorted
	mib           float64   // at the peak
	written, kept float64   // bytes for each poll
	delivered     float64   // the share of the slots
	// started is the time until the first second in which every device was delivered. It is 0 if there was none.
	started time.Duration
	wrong   int // lines with values that the device did not have
	behind  int // slots that were older than maxLag at the end, and came only with the stop
}

// cpu is the mean, since a median would hide the work that is done every quarter of an hour.
func (c cost) cpu() float64 {
	mean := 0.0
	for _, micros := range c.micros {
		mean += micros / float64(len(c.micros))
	}
	return mean
}

// load is a plant, and what collecting from it may cost.
type load struct {
	devices, points int
	target          string
	// meetsTarget compares our cost with Telegraf's. If Telegraf was not measured, peer is nil.
	meetsTarget func(ours cost, peer *cost) bool
}

var (
	smallLoad = load{
		devices: 200,
		points:  3,
		target:  "no more CPU than Telegraf's memory buffer",
		meetsTarget: func(ours cost, peer *cost) bool {
			return peer == nil || ours.cpu() <= peer.cpu()
		},
	}
	mediumLoad = load{
		devices: 2000,
		points:  10,
		target:  "half the CPU of Telegraf's memory buffer and no more memory; 200 bytes written and 40 kept",
		meetsTarget: func(ours cost, peer *cost) bool {
			beatsPeer := peer == nil || (ours.cpu() <= peer.cpu()/2 && ours.mib <= peer.mib)
			return beatsPeer && ours.written <= 200 && ours.kept <= 40
		},
	}
	largeLoad = load{
		devices: 10000,
		points:  10,
		target:  "250 MiB, and every device polled within 5 s of the start",
		meetsTarget: func(ours cost, _ *cost) bool {
			return ours.mib <= 250 && ours.started <= 5*time.Second
		},
	}
)

// compare measures each collector under this load, and prints a table of their costs.
func (l load) compare(site rig.Site, collectors []collector, repeats int) (met bool, err error) {
	fmt.Printf("%d devices × %d points each second. Target: every slot delivered; %s.\n", l.devices, l.points, l.target)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "  \tµs a poll\t(least–most)\tMiB\tbytes written\tkept\tdelivered\twhole after")

	costs := map[string]*cost{}
	for _, c := range collectors {
		measured, err := l.measure(site, c, repeats)
		if err != nil {
			return false, fmt.Errorf("%s: %w", c.name, err)
		}
		costs[c.name] = &measured
		printCost(table, c.name, measured)
	}

	if costs[telegrafMemoryName] == nil {
		fmt.Fprintln(table, "  (no target was checked against Telegraf's memory buffer; PEER_BIN names its program)")
	}
	return l.evaluate(*costs[rollcallName], costs[telegrafMemoryName])
}

func printCost(table io.Writer, name string, c cost) {
	fmt.Fprintf(table, "  %s\t%.1f\t(%.1f–%.1f)\t%.0f\t", name, c.cpu(), c.micros[0], slices.Max(c.micros), c.mib)
	if name == bareLoopName {
		fmt.Fprintln(table, "\t\t\t") // It stores and delivers nothing.
		return
	}

	started := "never"
	if c.started > 0 {
		started = c.started.String()
	}
	fmt.Fprintf(table, "%.0f\t%.0f\t%.2f %%\t%s\n", c.written, c.kept, 100*c.delivered, started)
}

// evaluate returns an error for figures that could meet the target only because the measurement went wrong.
func (l load) evaluate(ours cost, peer *cost) (met bool, err error) {
	switch {
	case ours.wrong > 0:
		return false, fmt.Errorf("%d lines had wrong values", ours.wrong)
	case ours.behind > 0:
		return false, fmt.Errorf("%d slots took over %v to be delivered, so their cost was not counted", ours.behind, maxLag)
	case ours.written == 0 || ours.kept == 0:
		return false, errors.New("nothing reached a disk, so syncing cost nothing; set TMPDIR to a folder on one")
	case peer != nil && peer.delivered == 0:
		return false, errors.New("the peer delivered nothing, so its cost is no measure")
	}
	return ours.delivered == 1 && l.meetsTarget(ours, peer), nil
}

// measure runs one collector against a new plant and a new sink.
func (l load) measure(parent rig.Site, c collector, repeats int) (cost, error) {
	site, err := newSubSite(parent)
	if err != nil {
		return cost{}, err
	}
	avoidSummaries(time.Duration(repeats) * repeatLength)

	simulator, err := startLargePlant(l.devices)
	if err != nil {
		return cost{}, err
	}
	defer simulator.Close()
	sink := newCostSink(simulator.Devices(), plant.Transmitter.Points()[:l.points])
	server := httptest.NewServer(sink)
	defer server.Close()

	cmd, err := c.command(task{site: site, devices: sink.devices, points: sink.points, url: server.URL})
	if err != nil {
		return cost{}, err
	}
	cmd.Dir = site.Dir
	running, err := startProcess(cmd)
	if err != nil {
		return cost{}, err
	}
	defer running.stop()
	if err := running.awaitPoll(sink.devices[l.devices-1]); err != nil {
		return cost{}, err
	}
	time.Sleep(warmUp)

	pids, err := c.pids(site, running)
	if err != nil {
		return cost{}, err
	}
	from := time.Now().Truncate(time.Second).Add(2 * time.Second)
	measured, err := l.measureUsage(pids, from, repeats)
	if err != nil {
		return cost{}, err
	}

	to := from.Add(time.Duration(repeats) * repeatLength)
	measured.stopAndCountDelivered(running, sink, from, to)
	measured.kept = float64(bytesKept(filepath.Join(site.Dir, "data"))) / float64(max(1, sink.lines))
	return measured, nil
}

// stopAndCountDelivered stops the collector, and fills in what reached the sink of the slots in [from, to).
func (c *cost) stopAndCountDelivered(running *process, sink *costSink, from, to time.Time) {
	const precision = 100 * time.Millisecond
	time.Sleep(time.Second)
	due := time.Now().Add(-maxLag)
	inTime := sink.count(from, due)
	running.stop()

	c.behind = sink.count(from, due) - inTime
	c.delivered = float64(sink.count(from, to)) / (float64(len(sink.devices)) * to.Sub(from).Seconds())
	c.wrong = sink.wrong
	if complete := sink.firstCompleteSecond(running.began, to); complete.Before(to) {
		c.started = max(precision, complete.Sub(running.began).Round(precision))
	}
}

// avoidSummaries waits so that a short run does not meet the agent's work of every quarter hour,
// which it would count many times over.
func avoidSummaries(length time.Duration) {
	const (
		quarter = 15 * time.Minute
		// That work is over this long after the quarter hour.
		summaryDelay = 6 * time.Second
		margin       = 30 * time.Second
	)
	nextEnd := time.Now().Add(-summaryDelay).Truncate(quarter).Add(quarter + summaryDelay)
	left := time.Until(nextEnd)
	if length < quarter/2 && left < length+margin {
		time.Sleep(left)
	}
}

// measureUsage samples the processes just before each slot, and divides by the polls that were due.
func (l load) measureUsage(pids []int, from time.Time, repeats int) (cost, error) {
	var measured cost
	var last usage
	polls := float64(l.devices) * repeatLength.Seconds()
	for elapsed := time.Duration(0); elapsed <= time.Duration(repeats)*repeatLength; elapsed += time.Second {
		time.Sleep(time.Until(from.Add(elapsed - 100*time.Millisecond)))
		used, err := usageOf(pids)
		if err != nil {
			return cost{}, err
		}
		measured.mib = max(measured.mib, used.mib)
		if elapsed%repeatLength != 0 {
			continue
		}

		if elapsed > 0 {
			measured.micros = append(measured.micros, float64((used.cpu-last.cpu).Microseconds())/polls)
			measured.written += float64(used.written-last.written) / polls / float64(repeats)
		}
		last = used
	}
	slices.Sort(measured.micros)
	return measured, nil
}

// bytesKept counts what grows with each poll: our segments, and Telegraf's buffer.
func bytesKept(dir string) int64 {
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*")) // Only a malformed pattern is an error.
	var total int64
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil || info.IsDir() {
			continue
		}
		total += info.Size()
	}
	return total
}
