package main

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// transmitterPoints is how many measurements a simulated transmitter has. A concentrator has ten times as many.
const transmitterPoints = 10

// load is a plant that is polled once a second.
type load struct {
	devices, points int
	// checked gives Rollcall a range check and a rate check on every point. The peers have none.
	checked bool
	// wholeQuarter makes Rollcall's run last until it has summed up a quarter hour, by default a whole one.
	wholeQuarter bool
}

func (l load) String() string {
	text := fmt.Sprintf("%d devices × %d points", l.devices, l.points)
	if l.checked {
		text += ", checked"
	}
	return text
}

// plantConfig returns the devices of the load, and the names of the points that are read from each.
func (l load) plantConfig() (plant.Config, []string) {
	if l.points > transmitterPoints {
		return plant.Config{Concentrators: l.devices}, plant.Concentrator.Points()[:l.points]
	}
	return plant.Config{Transmitters: l.devices}, plant.Transmitter.Points()[:l.points]
}

// target is what a load may cost Rollcall. A limit of 0 is no limit.
type target struct {
	load load
	// These are multiples of what the peers take in the same run. Telegraf is the one with its memory buffer.
	cpuOfBareLoop, cpuOfTelegraf, memoryOfTelegraf float64

	mib           float64
	written, kept float64 // bytes for each poll
	started       time.Duration
}

var (
	smallTarget = target{
		load:             load{devices: 200, points: 3},
		cpuOfTelegraf:    0.75,
		memoryOfTelegraf: 1.5,
	}
	mediumTarget = target{
		load:          load{devices: 2000, points: 10},
		cpuOfBareLoop: 1.5,
		written:       200,
		kept:          40,
	}
	checkedTarget = target{
		load:             load{devices: 2000, points: 10, checked: true},
		cpuOfTelegraf:    0.35,
		memoryOfTelegraf: 1,
	}
	largeTarget = target{
		load:    load{devices: 10000, points: 10, checked: true},
		mib:     250,
		started: 5 * time.Second,
	}
	millionTarget = target{
		load:          load{devices: 10000, points: 100, checked: true, wholeQuarter: true},
		cpuOfBareLoop: 5,
		mib:           350,
	}
)

// figure is one measurement beside its limit.
type figure struct {
	name         string
	value, limit float64
	// peerMissing is set if the figure is a multiple of a peer that was not measured.
	peerMissing bool
}

func (f figure) missed() bool { return !f.peerMissing && f.value > f.limit }

func (f figure) String() string {
	switch {
	case f.peerMissing:
		return fmt.Sprintf("%s: not checked, since that peer did not run", f.name)
	case f.missed():
		return fmt.Sprintf("%s: %.3g, which is ABOVE the target of %g", f.name, f.value, f.limit)
	}
	return fmt.Sprintf("%s: %.3g, against a target of %g", f.name, f.value, f.limit)
}

// figures returns each figure that the target limits. costs is by the collector's name.
func (t target) figures(costs map[string]cost) []figure {
	ours := costs[rollcallName]
	bare, hasBare := costs[bareLoopName]
	peer, hasPeer := costs[telegrafMemoryName]
	all := []figure{
		{name: "CPU, times the bare loop's", value: ours.cpu() / bare.cpu(), limit: t.cpuOfBareLoop, peerMissing: !hasBare},
		{name: "CPU, times Telegraf's", value: ours.cpu() / peer.cpu(), limit: t.cpuOfTelegraf, peerMissing: !hasPeer},
		{name: "memory, times Telegraf's", value: ours.mib / peer.mib, limit: t.memoryOfTelegraf, peerMissing: !hasPeer},
		{name: "MiB", value: ours.mib, limit: t.mib},
		{name: "bytes written for each poll", value: ours.written, limit: t.written},
		{name: "bytes kept for each poll", value: ours.kept, limit: t.kept},
		{name: "seconds until every device is delivered", value: ours.started.Seconds(), limit: t.started.Seconds()},
	}

	var limited []figure
	for _, f := range all {
		if f.limit > 0 {
			limited = append(limited, f)
		}
	}
	return limited
}
