package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

const (
	warmUp = 8 * time.Second
	// repeatLength is as long as Telegraf's flush interval, so that each repeat has one flush.
	repeatLength = 10 * time.Second
	// maxLag is how far behind an output may end. What is done later is not in the CPU figure.
	maxLag = 3 * time.Second
	// summaryPeriod is how often the agent sums up its readings.
	summaryPeriod = 15 * time.Minute
	// summaryTime is how long a run goes on after a whole quarter hour, so that it is summed up and compaction begins.
	summaryTime = 4 * time.Minute
)

var millionTime = pflag.Duration("million-time", summaryPeriod,
	"for at least how long million collects before the end of the quarter hour that it sums up")

// cost is what one collector took for one load.
type cost struct {
	micros        []float64 // of CPU for each poll, in each repeat
	mib           float64   // at the peak
	written, kept float64   // bytes for each poll
	delivered     float64   // the share of the slots
	// started is the time until the first second in which every device was delivered. It is 0 if there was none.
	started time.Duration
	wrong   int // lines with values that the device did not have
	behind  int // slots that were older than maxLag at the end, and came only with the stop
	// foundPlanted says that both checks flagged the wrong values that were planted for them.
	foundPlanted bool
	// notSummarized is set if the work of the quarter hour is missing from a run that should have it.
	notSummarized error
	programs      []programCost
}

// programCost is one process's part of a cost. Its memory is that at the collector's peak.
type programCost struct {
	name        string
	micros, mib float64
}

// cpu is the mean, since a median would hide the work that is done every quarter of an hour.
func (c cost) cpu() float64 {
	mean := 0.0
	for _, micros := range c.micros {
		mean += micros / float64(len(c.micros))
	}
	return mean
}

// measure runs one collector against a new plant and a new sink.
func (l load) measure(parent rig.Site, c collector, repeats int) (cost, error) {
	site, err := newSubSite(parent)
	if err != nil {
		return cost{}, err
	}
	defer os.RemoveAll(site.Dir)
	if c.name == rollcallName {
		repeats = l.awaitStart(repeats)
	}

	config, points := l.plantConfig()
	simulator, err := startLargePlant(config)
	if err != nil {
		return cost{}, err
	}
	defer simulator.Close()
	sink := newCostSink(simulator.Devices(), points)
	server := httptest.NewServer(sink)
	defer server.Close()

	work := task{site: site, devices: sink.devices, points: points, checked: l.checked, url: server.URL}
	running, err := c.start(work)
	if err != nil {
		return cost{}, err
	}
	defer running.stop()
	time.Sleep(warmUp)

	programs, err := c.programs(site, running)
	if err != nil {
		return cost{}, err
	}
	if l.checked && c.name == rollcallName {
		sink.plantWrongValues()
	}
	from := time.Now().Truncate(time.Second).Add(2 * time.Second)
	to := from.Add(time.Duration(repeats) * repeatLength)
	measured, err := l.measureUsage(programs, from, repeats)
	if err != nil {
		return cost{}, err
	}
	if l.wholeQuarter && c.name == rollcallName {
		measured.notSummarized = checkSummarized(site, to.Add(-summaryTime))
	}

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
	c.foundPlanted = sink.foundPlanted()
	if complete := sink.firstCompleteSecond(running.began, to); complete.Before(to) {
		c.started = max(precision, complete.Sub(running.began).Round(precision))
	}
}

// awaitStart waits until Rollcall's run can begin, and returns how many repeats it has. A short run keeps clear
// of the agent's work of every quarter hour, which it would count many times over.
func (l load) awaitStart(repeats int) int {
	const (
		// Under a small load, that work is over this long after the quarter hour.
		summaryDelay = 6 * time.Second
		margin       = 30 * time.Second
	)
	if l.wholeQuarter {
		end := time.Now().Add(*millionTime).Truncate(summaryPeriod).Add(summaryPeriod + summaryTime)
		return max(repeats, int(time.Until(end)/repeatLength))
	}

	length := time.Duration(repeats) * repeatLength
	nextEnd := time.Now().Add(-summaryDelay).Truncate(summaryPeriod).Add(summaryPeriod + summaryDelay)
	left := time.Until(nextEnd)
	if length < summaryPeriod/2 && left < length+margin {
		time.Sleep(left)
	}
	return repeats
}

// measureUsage samples the processes just before each slot, and divides by the polls that were due.
func (l load) measureUsage(programs []program, from time.Time, repeats int) (cost, error) {
	measured := cost{programs: make([]programCost, len(programs))}
	var first []usage
	var last usage
	polls := float64(l.devices) * repeatLength.Seconds()
	for elapsed := time.Duration(0); elapsed <= time.Duration(repeats)*repeatLength; elapsed += time.Second {
		time.Sleep(time.Until(from.Add(elapsed - 100*time.Millisecond)))
		each, total, err := usageOfPrograms(programs)
		if err != nil {
			return cost{}, err
		}
		if first == nil {
			first = each
		}

		isPeak := total.mib > measured.mib
		measured.mib = max(measured.mib, total.mib)
		for i, used := range each {
			part := &measured.programs[i]
			part.name = programs[i].name
			part.micros = float64((used.cpu - first[i].cpu).Microseconds()) / polls / float64(repeats)
			if isPeak {
				part.mib = used.mib
			}
		}
		if elapsed%repeatLength != 0 {
			continue
		}

		if elapsed > 0 {
			measured.micros = append(measured.micros, float64((total.cpu-last.cpu).Microseconds())/polls)
			measured.written += float64(total.written-last.written) / polls / float64(repeats)
		}
		last = total
	}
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
