// Package host finds plugins, runs each as a process through hashicorp/go-plugin,
// and replaces one that exits or hangs.
package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Host owns every plugin process. Plugins are described, configured and tidied
// from one goroutine at a time; Status is safe from any.
type Host struct {
	censor
	log     *slog.Logger
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	where   atomic.Pointer[config.Plugins]

	// spare holds the processes that were started for their description and
	// have no work yet. All are keyed by the program's name.
	spare  map[string]*process
	inputs map[string]*Input
	shared map[string]*shared

	mu      sync.Mutex
	plugins []*supervisor

	hiding sync.Mutex // guards hidden and inputCensors
	hidden Secrets
	// inputCensors are by type of input. The other plugins use the host's own.
	inputCensors map[string]*censor
}

// New returns a host that looks for plugins where it is told, and then beside the agent.
func New(where config.Plugins, log *slog.Logger) *Host {
	h := &Host{log: log, spare: map[string]*process{}, inputs: map[string]*Input{}, shared: map[string]*shared{}}
	h.hidden.CommandWords = map[string][]string{}
	h.inputCensors = map[string]*censor{}
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.SetPluginConfig(where)
	return h
}

// SetPluginConfig says where the plugins that start from now on are found.
func (h *Host) SetPluginConfig(where config.Plugins) {
	if self, err := os.Executable(); err == nil {
		where.Dirs = append(slices.Clone(where.Dirs), filepath.Dir(self))
	}
	h.where.Store(&where)
}

func program(kind, name string) string { return "rollcall-" + kind + "-" + name }

// Find returns the path of one of Rollcall's programs.
func (h *Host) Find(program string) (string, error) {
	dirs := h.where.Load().Dirs
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.Base(program) == program {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no program %s in %s", program, strings.Join(dirs, " or "))
}

// Names lists the plugins of one kind.
func (h *Host) Names(kind string) []string {
	var names []string
	for _, dir := range h.where.Load().Dirs {
		files, _ := os.ReadDir(dir) // a folder that cannot be read has no plugins
		for _, file := range files {
			name, ok := strings.CutPrefix(strings.TrimSuffix(file.Name(), ".exe"), program(kind, ""))
			if _, err := h.Find(program(kind, name)); ok && err == nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Describe returns a plugin's description, from the process that would do its work.
func (h *Host) Describe(kind, name string) (*wire.Description, error) {
	key := program(kind, name)
	if s := h.serving(key); s != nil {
		_, err := h.verified(key) // so that a wrong pin shows now, and not at its next restart
		return s.description(), err
	}
	if h.spare[key] == nil {
		p, err := h.launch(kind, name)
		if err != nil {
			return nil, err
		}
		h.spare[key] = p
	}
	return h.spare[key].description, nil
}

// serving returns the process that all instances of a program share, or nil.
func (h *Host) serving(program string) *supervisor {
	if in := h.inputs[program]; in != nil {
		return in.plugin
	} else if s := h.shared[program]; s != nil {
		return s.plugin
	}
	return nil
}

// verified returns the path of a plugin that has the checksum it is pinned to, if any.
func (h *Host) verified(program string) (string, error) {
	path, err := h.Find(program)
	pin := h.where.Load().Checksums[program]
	if err != nil || pin == "" {
		return path, err
	}
	sum, err := config.Checksum(path)
	if err == nil && sum != pin {
		err = fmt.Errorf("%s has the SHA-256 %s, and plugin_sha256 pins it to %s", path, sum, pin)
	}
	return path, err
}

func (h *Host) launch(kind, name string) (*process, error) {
	path, err := h.verified(program(kind, name))
	if err != nil {
		return nil, err
	}
	p, err := h.start(path, h.censorOf(kind, name), h.log.With("plugin", kind+" "+name))
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}
	if d := p.description; d.Kind != kind || d.Name != name {
		err := fmt.Errorf("%s says that it is the %s %q; its file should be named %s", path, h.clip(d.Kind), h.clip(d.Name), h.clip(program(d.Kind, d.Name)))
		p.kill(err)
		return nil, err
	}
	return p, nil
}

// supervise returns a running plugin that is restarted, and restored, when it ends.
func (h *Host) supervise(kind, name, instance string, restore func(*process) error) (*supervisor, error) {
	p := h.spare[program(kind, name)]
	delete(h.spare, program(kind, name))
	if p == nil {
		var err error
		p, err = h.launch(kind, name)
		if err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(h.ctx)
	s := &supervisor{
		status:  Status{Kind: kind, Type: name, Instance: instance},
		process: p,
		log:     h.log.With("plugin", kind+" "+cmp.Or(instance, name)),
		launch:  func() (*process, error) { return h.launch(kind, name) },
		restore: restore,
		stop:    stop,
		stopped: make(chan struct{}),
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.plugins = append(h.plugins, s)
	h.running.Go(func() { s.run(ctx) })
	return s, nil
}

// dismiss ends a plugin for good, and waits for it.
func (h *Host) dismiss(s *supervisor) {
	h.mu.Lock()
	h.plugins = slices.DeleteFunc(h.plugins, func(other *supervisor) bool { return other == s })
	h.mu.Unlock()
	s.stop()
	<-s.stopped
}

// StopIdle ends the processes that have no work.
func (h *Host) StopIdle() {
	for _, p := range h.spare {
		p.kill(errDismissed)
	}
	clear(h.spare)
	idle := func(s *supervisor, instances int) bool {
		if instances == 0 {
			h.dismiss(s)
		}
		return instances == 0
	}
	maps.DeleteFunc(h.inputs, func(_ string, in *Input) bool { return idle(in.plugin, in.count()) })
	maps.DeleteFunc(h.shared, func(_ string, s *shared) bool { return idle(s.plugin, s.count()) })
}

// Status returns the state of every plugin that has work.
func (h *Host) Status() []Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	states := make([]Status, len(h.plugins))
	for i, s := range h.plugins {
		states[i] = s.state()
	}
	return states
}

// Close ends every plugin and waits for it.
func (h *Host) Close() {
	h.stop()
	h.running.Wait()
}
