package main

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// maxMemoryGrowth is the factor by which memory may grow during a run and still count as flat.
const maxMemoryGrowth = 1.25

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

// usageOf returns the sum over some processes.
func usageOf(pids []int) (usage, error) {
	var total usage
	for _, pid := range pids {
		if err := total.addProcess(pid); err != nil {
			return usage{}, fmt.Errorf("process %d: %w", pid, err)
		}
	}
	return total, nil
}

// program is one process of a collector.
type program struct {
	name string
	pid  int
}

// usageOfPrograms returns what each program has taken, and the sum.
func usageOfPrograms(programs []program) (each []usage, total usage, err error) {
	for _, p := range programs {
		used, err := usageOf([]int{p.pid})
		if err != nil {
			return nil, usage{}, err
		}
		each = append(each, used)
		total.cpu += used.cpu
		total.mib += used.mib
		total.written += used.written
	}
	return each, total, nil
}

func (u *usage) addProcess(pid int) error {
	cpu, err := cpuTime(pid)
	if err != nil {
		return err
	}
	kib, err := readProcNumber(pid, "smaps_rollup", "\nPss:")
	if err != nil {
		return err
	}
	written, err := readProcNumber(pid, "io", "\nwrite_bytes:")
	if err != nil {
		return err
	}

	u.cpu += cpu
	u.mib += float64(kib) / 1024
	u.written += written
	return nil
}

// readProcNumber returns the number that follows a label in one of a process's files in /proc.
func readProcNumber(pid int, file, label string) (int64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(text, []byte(label))
	var number int64
	_, err = fmt.Sscan(string(rest), &number)
	return number, err
}
