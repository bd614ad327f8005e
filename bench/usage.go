package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// usage is what some processes have taken, on Linux.
type usage struct {
	cpu     time.Duration // in the kernel too
	mib     float64       // proportional set size
	written int64         // to the disk
}

// pidsOf returns the agent and all its plugins.
func pidsOf(status rig.Status) []int {
	pids := []int{status.PID}
	for _, p := range status.Plugins {
		pids = append(pids, p.PID)
	}
	return pids
}

func usageOf(status rig.Status) (usage, error) { return usageOfPIDs(pidsOf(status)) }

func usageOfPIDs(pids []int) (u usage, err error) {
	for _, pid := range pids {
		cpu, err := cpuTime(pid)
		kib, noMemory := procFigure(pid, "smaps_rollup", "\nPss:")
		written, noIO := procFigure(pid, "io", "\nwrite_bytes:")
		if err := errors.Join(err, noMemory, noIO); err != nil {
			return u, fmt.Errorf("process %d: %w", pid, err)
		}
		u = usage{u.cpu + cpu, u.mib + float64(kib)/1024, u.written + written}
	}
	return u, nil
}

func procFigure(pid int, file, label string) (n int64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err == nil {
		_, rest, _ := bytes.Cut(text, []byte(label))
		_, err = fmt.Sscan(string(rest), &n)
	}
	return n, err
}
