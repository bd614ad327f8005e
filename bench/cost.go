package main

import (
	"errors"
	"fmt"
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
	// repeat is as long as Telegraf's flush interval, so that each has one flush.
	repeat = 10 * time.Second
	// lag is how far behind an output may end. What is done later is not in the CPU figure.
	lag = 3 * time.Second
)

// cost is what one collector took for one load.
type cost struct {
	micros        []float64 // of CPU for each poll, in each repeat, sorted
	mib           float64   // the most
	written, kept float64   // bytes for each poll
	delivered     float64   // the share of the slots
	started       time.Duration
	wrong         int
	behind        int // slots that were older than lag at the end, and came only with the stop
}

// cpu is the mean, since a median would hide the work that is done every quarter of an hour.
func (c cost) cpu() (mean float64) {
	for _, micros := range c.micros {
		mean += micros / float64(len(c.micros))
	}
	return mean
}

// load is a plant, and what it may cost. Without a peer, peer is nil.
type load struct {
	devices, points int
	target          string
	met             func(c cost, peer *cost) bool
}

var (
	smallLoad  = load{200, 3, "no more CPU than Telegraf's memory buffer", func(c cost, peer *cost) bool { return peer == nil || c.cpu() <= peer.cpu() }}
	mediumLoad = load{2000, 10, "half the CPU of Telegraf's memory buffer and no more memory; 200 bytes written and 40 kept", func(c cost, peer *cost) bool {
		return c.written <= 200 && c.kept <= 40 && (peer == nil || c.cpu() <= peer.cpu()/2 && c.mib <= peer.mib)
	}}
	largeLoad = load{10000, 10, "250 MiB, and every device polled within 5 s of the start", func(c cost, _ *cost) bool { return c.mib <= 250 && c.started <= 5*time.Second }}
)

func (l load) compare(repeats int, collectors []collector) func(rig.Site) (bool, error) {
	return func(site rig.Site) (bool, error) {
		fmt.Printf("%d devices × %d points each second. Target: every slot delivered; %s.\n", l.devices, l.points, l.target)
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		defer table.Flush()
		fmt.Fprintln(table, "  \tµs a poll\t(least–most)\tMiB\tbytes written\tkept\tdelivered\twhole after")
		costs := map[string]*cost{}
		for _, c := range collectors {
			k, err := l.measure(site, c, repeats)
			if err != nil {
				return false, fmt.Errorf("%s: %w", c.name, err)
			}
			costs[c.name] = &k
			fmt.Fprintf(table, "  %s\t%.1f\t(%.1f–%.1f)\t%.0f\t", c.name, k.cpu(), k.micros[0], slices.Max(k.micros), k.mib)
			if c.name == bare {
				fmt.Fprintln(table, "\t\t\t")
				continue
			}
			fmt.Fprintf(table, "%.0f\t%.0f\t%.2f %%\t%s\n", k.written, k.kept, 100*k.delivered, map[bool]string{true: k.started.String(), false: "never"}[k.started > 0])
		}
		if costs[peerInMemory] == nil {
			fmt.Fprintln(table, "  (no target was checked against Telegraf's memory buffer; PEER_BIN names its program)")
		}
		return l.judge(*costs[ours], costs[peerInMemory])
	}
}

// judge gives an error for figures that would meet a target without meaning it.
func (l load) judge(k cost, peer *cost) (met bool, err error) {
	switch {
	case k.wrong > 0:
		return false, fmt.Errorf("%d lines had wrong values", k.wrong)
	case k.behind > 0:
		return false, fmt.Errorf("%d slots took over %v to be delivered, so their cost was not counted", k.behind, lag)
	case k.written == 0 || k.kept == 0:
		return false, errors.New("nothing reached a disk, so syncing cost nothing; set TMPDIR to a folder on one")
	case peer != nil && peer.delivered == 0:
		return false, errors.New("the peer delivered nothing, so its cost is no measure")
	}
	return k.delivered == 1 && l.met(k, peer), nil
}

func (l load) measure(site rig.Site, c collector, repeats int) (k cost, err error) {
	site.Dir, err = os.MkdirTemp(site.Dir, "")
	if err != nil {
		return k, err
	}
	avoidSummaries(time.Duration(repeats) * repeat)
	f, err := startField(l.devices)
	if err != nil {
		return k, err
	}
	defer f.Close()
	sink := &tally{devices: f.Devices(), points: plant.Transmitter.Points()[:l.points], has: map[int64][]bool{}}
	server := httptest.NewServer(sink)
	defer server.Close()
	cmd, err := c.command(task{site, sink.devices, sink.points, server.URL})
	if err != nil {
		return k, err
	}
	cmd.Dir = site.Dir
	began := time.Now()
	p, err := launch(cmd)
	if err != nil {
		return k, err
	}
	defer p.stop()
	if err := p.awaitPoll(sink.devices[l.devices-1]); err != nil {
		return k, err
	}
	time.Sleep(warmUp)
	pids := []int{cmd.Process.Pid}
	if c.name == ours {
		status, err := site.Status()
		if err != nil {
			return k, err
		}
		pids = pidsOf(status)
	}
	from := time.Now().Truncate(time.Second).Add(2 * time.Second)
	to := from.Add(time.Duration(repeats) * repeat)
	k, err = l.watch(pids, from, repeats)
	if err != nil {
		return k, err
	}
	time.Sleep(time.Second)
	due := time.Now().Add(-lag)
	inTime := sink.count(from, due)
	p.stop()
	k.behind = sink.count(from, due) - inTime
	k.delivered = float64(sink.count(from, to)) / (float64(l.devices) * to.Sub(from).Seconds())
	if whole := sink.wholeFrom(began, to); whole.Before(to) {
		k.started = max(100*time.Millisecond, whole.Sub(began).Round(100*time.Millisecond))
	}
	k.kept = float64(bytesKept(filepath.Join(site.Dir, "data"))) / float64(max(1, sink.lines))
	k.wrong = sink.wrong
	return k, nil
}

// avoidSummaries waits so that a short run does not meet the agent's work of every quarter hour,
// which it would count many times over.
func avoidSummaries(length time.Duration) {
	const quarter, margin = 15 * time.Minute, 30 * time.Second
	if left := time.Until(time.Now().Add(-6 * time.Second).Truncate(quarter).Add(quarter + 6*time.Second)); length < quarter/2 && left < length+margin {
		time.Sleep(left)
	}
}

// watch divides by the polls that were due, and looks just before a slot.
func (l load) watch(pids []int, from time.Time, repeats int) (k cost, err error) {
	var last usage
	polls := float64(l.devices) * repeat.Seconds()
	for at := time.Duration(0); at <= time.Duration(repeats)*repeat; at += time.Second {
		time.Sleep(time.Until(from.Add(at - 100*time.Millisecond)))
		u, err := usageOfPIDs(pids)
		if err != nil {
			return k, err
		}
		k.mib = max(k.mib, u.mib)
		if at%repeat != 0 {
			continue
		}
		if at > 0 {
			k.micros = append(k.micros, float64((u.cpu-last.cpu).Microseconds())/polls)
			k.written += float64(u.written-last.written) / polls / float64(repeats)
		}
		last = u
	}
	slices.Sort(k.micros)
	return k, nil
}

// bytesKept counts what grows with each poll: our segments, and Telegraf's buffer.
func bytesKept(dir string) (bytes int64) {
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*")) // the pattern is sound
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			bytes += info.Size()
		}
	}
	return bytes
}

func idling(site rig.Site) (bool, error) {
	const watched = 30 * time.Second
	fmt.Println("200 devices × 10 points every 60 s. Target: under 0.5 % of a core between two slots.")
	f, err := startField(200)
	if err != nil {
		return false, err
	}
	defer f.Close()
	sink := &tally{devices: f.Devices(), points: plant.Transmitter.Points()[:10], has: map[int64][]bool{}}
	server := httptest.NewServer(sink)
	defer server.Close()
	slot := time.Now().Truncate(time.Second).Add(4 * time.Second)
	if err := (task{site, sink.devices, sink.points, server.URL}).pipeline(fmt.Sprintf("interval = '60s'\noffset = '%ds'", slot.Unix()%60)); err != nil {
		return false, err
	}
	agent, err := site.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()
	time.Sleep(time.Until(slot.Add(3 * time.Second)))
	status, err := site.Status()
	if err != nil {
		return false, err
	}
	before, err := usageOf(status)
	time.Sleep(watched)
	after, failure := usageOf(status)
	percent := 100 * (after.cpu - before.cpu).Seconds() / watched.Seconds()
	delivered := sink.count(slot, slot.Add(time.Second))
	fmt.Printf("  %.2f %% of a core and %.0f MiB, after a slot in which %d devices were delivered\n", percent, after.mib, delivered)
	return percent < 0.5 && delivered == len(sink.devices), errors.Join(err, failure, agent.Stop())
}
