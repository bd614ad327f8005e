//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// process is a plugin. Its start time tells it from a later process with the same id.
type process struct {
	name        string // such as output-file
	pid, parent int
	started     string
}

// stat fails for a zombie too, since a container may have nobody to reap it.
func stat(pid int) (p process, alive bool) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// After the name come the state, the parent, seventeen other fields and the start time.
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if err != nil || len(fields) < 20 || fields[0] == "Z" || fields[0] == "X" {
		return p, false
	}
	p.pid = pid
	p.started = fields[19]
	p.parent, err = strconv.Atoi(fields[1])
	return p, err == nil
}

func (p process) alive() bool {
	now, alive := stat(p.pid)
	return alive && now.started == p.started
}

// signal holds the process by a descriptor before it looks at who that is, so it cannot reach a stranger.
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
		p, alive := stat(pid)
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // none for another user's
		if name, ours := strings.CutPrefix(program, filepath.Join(bin, "rollcall-")); ours && alive {
			p.name = name
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b process) int { return strings.Compare(a.name, b.name) })
	return found
}
