//go:build linux

package main

import (
	"context"
	"slices"
	"syscall"
	"time"
)

// maxFreeze is long enough that the agent sometimes takes a frozen plugin for dead.
const maxFreeze = 4 * time.Second

// pluginFaults kills and freezes the agent's plugins. One of its faults freezes the agent too.
type pluginFaults struct {
	agent   *agentRunner
	journal *journal
	timing  *timing
	// spareFrom is when these faults end, if it is set. The last part of a soak
	// spares the plugins, so that a leak in one has time to show.
	spareFrom time.Time
}

// targets returns the plugins of the running agent.
func (f *pluginFaults) targets() []process {
	if !f.spareFrom.IsZero() && time.Now().After(f.spareFrom) {
		return nil
	}
	running := pluginsFrom(f.agent.site.Bin)
	return slices.DeleteFunc(running, func(p process) bool { return p.parent != f.agent.pid() })
}

func (f *pluginFaults) kill(plugin process, description string) {
	killed := plugin.signal(syscall.SIGKILL)
	if killed {
		f.journal.addKill(description)
	}
}

func (f *pluginFaults) killByName(name string) fault {
	return func(context.Context) error {
		for _, plugin := range f.targets() {
			if plugin.name == name {
				f.kill(plugin, name)
			}
		}
		return nil
	}
}

func (f *pluginFaults) killWritingOutput(ctx context.Context) error {
	for _, plugin := range f.targets() {
		if plugin.name == "output-file" {
			f.agent.awaitFileWrite(ctx)
			f.kill(plugin, "output-file, as the file grows")
		}
	}
	return nil
}

// freeze stops processes for a random time.
func (f *pluginFaults) freeze(description string, processes ...process) {
	f.journal.addFault("freeze of " + description)
	for _, p := range processes {
		p.signal(syscall.SIGSTOP)
	}
	f.timing.endAfter(f.timing.upTo(maxFreeze), func() {
		for _, p := range processes {
			p.signal(syscall.SIGCONT)
		}
	})
}

func (f *pluginFaults) freezeOne(context.Context) error {
	if targets := f.targets(); len(targets) > 0 {
		f.freeze("one plugin", pick(f.timing.random, targets))
	}
	return nil
}

// freezeMany freezes every plugin, or the agent, or both.
func (f *pluginFaults) freezeMany(context.Context) error {
	targets := f.targets()
	agent, alive := findProcess(f.agent.pid())
	if len(targets) == 0 || !alive {
		return nil
	}

	switch f.timing.random.IntN(3) {
	case 0:
		f.freeze("every plugin", targets...)
	case 1:
		f.freeze("the agent", agent)
	default:
		f.freeze("the agent and every plugin", append(targets, agent)...)
	}
	return nil
}

// freezeForGood keeps a plugin frozen until the agent replaces it.
func (f *pluginFaults) freezeForGood(ctx context.Context) error {
	targets := f.targets()
	if len(targets) == 0 {
		return nil
	}

	plugin := pick(f.timing.random, targets)
	frozenAt := time.Now()
	f.journal.addFault("freeze of one plugin, for good")
	f.timing.lasting.Go(func() {
		// The plugin is stopped again and again, since the end of another freeze would let it continue.
		replaced := waitUntil(ctx, waitTimeout/2, 50*time.Millisecond, func() bool { return !plugin.signal(syscall.SIGSTOP) })
		if !replaced {
			f.journal.addProblem("%s, process %d, was frozen and never replaced", plugin.name, plugin.pid)
		}
		f.journal.addFreeze(time.Since(frozenAt))
	})
	return nil
}
