//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// process is a plugin or the agent. Its start time distinguishes it from a later process with the same id.
type process struct {
	name        string // such as output-file
	pid, parent int
	started     string
}

// These are positions among the fields of /proc/PID/stat that follow the program's name.
const (
	stateField     = 0
	parentField    = 1
	startTimeField = 19
)

// findProcess returns a living process. A zombie counts as dead, since a container may have nobody to reap it.
func findProcess(pid int) (process, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, false
	}

	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	fields := strings.Fields(string(afterName))
	if len(fields) <= startTimeField || fields[stateField] == "Z" || fields[stateField] == "X" {
		return process{}, false
	}
	parent, err := strconv.Atoi(fields[parentField])
	if err != nil {
		return process{}, false
	}
	return process{pid: pid, parent: parent, started: fields[startTimeField]}, true
}

func (p process) alive() bool {
	now, alive := findProcess(p.pid)
	return alive && now.started == p.started
}

// signal reports whether the signal was sent. It opens a handle on the process before it checks
// the start time, so it cannot reach another process that has been given the same id.
func (p process) signal(s syscall.Signal) bool {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return false
	}
	defer func() { _ = handle.Release() }()
	return p.alive() && handle.Signal(s) == nil
}

// pluginsFrom returns the living plugins that run from a folder, by name.
func pluginsFrom(bin string) (found []process) {
	entries, _ := os.ReadDir("/proc") // a storm that finds no plugin fails for that
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, alive := findProcess(pid)
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // none for another user's
		if name, ours := strings.CutPrefix(program, filepath.Join(bin, "rollcall-")); ours && alive {
			p.name = name
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b process) int { return strings.Compare(a.name, b.name) })
	return found
}
