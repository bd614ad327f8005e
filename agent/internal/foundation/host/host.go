package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Host owns every plugin process. Plugins are described, configured and stopped
// from one goroutine at a time; Status is safe from any.
type Host struct {
	log      *slog.Logger
	programs programFinder
	secrets  *secretRegistry

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// These maps are keyed by the program's name. An idle process was started only to describe its plugin, and has no
	// work yet.
	idle   map[string]*process
	inputs map[string]*Input
	shared map[string]*sharedPlugin

	mu          sync.Mutex
	supervisors []*supervisor
}

// New returns a host that looks for plugins in the configured folders, and then beside the agent.
func New(plugins config.Plugins, log *slog.Logger) *Host {
	h := &Host{
		log:     log,
		secrets: newSecretRegistry(),
		idle:    map[string]*process{},
		inputs:  map[string]*Input{},
		shared:  map[string]*sharedPlugin{},
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.SetPluginConfig(plugins)
	return h
}

// SetPluginConfig sets the folders and the checksums for the plugins that start from now on.
func (h *Host) SetPluginConfig(plugins config.Plugins) {
	h.programs.configure(plugins)
}

// Find returns the path of one of Rollcall's programs.
func (h *Host) Find(program string) (string, error) {
	return h.programs.find(program)
}

// Names lists the plugins of one kind.
func (h *Host) Names(kind string) []string {
	return h.programs.list(kind)
}

// AddSecrets adds to the texts that are masked. Earlier secrets stay masked, since plugins that know them may still be
// running.
//
// A secret is also masked in the keys that identify links, so a new secret can change a key. If the pipeline with these
// secrets is discarded, restoreLinkKeys restores the previous keys. The secrets stay masked in everything that is
// shown.
func (h *Host) AddSecrets(secrets Secrets) (restoreLinkKeys func()) {
	return h.secrets.add(secrets)
}

// MaskLink returns the form of a link that may be shown. Two different links can have the same masked form.
func (h *Host) MaskLink(inputType, link string) string {
	return h.secrets.redactorFor(wire.KindInput, inputType).maskLink(link)
}

// Describe returns a plugin's description, from the process that would do its work.
func (h *Host) Describe(kind, name string) (*wire.Description, error) {
	program := config.ProgramName(kind, name)
	if s := h.sharedSupervisor(program); s != nil {
		// A wrong checksum should show now, and not at the plugin's next restart.
		_, err := h.programs.findVerified(program)
		return s.description(), err
	}

	if h.idle[program] == nil {
		p, err := h.launch(kind, name)
		if err != nil {
			return nil, err
		}
		h.idle[program] = p
	}
	return h.idle[program].description, nil
}

// sharedSupervisor returns the supervisor of the process that all instances of a program share, or nil.
func (h *Host) sharedSupervisor(program string) *supervisor {
	if in := h.inputs[program]; in != nil {
		return in.supervisor
	}
	if s := h.shared[program]; s != nil {
		return s.supervisor
	}
	return nil
}

// launch starts a new process, and makes sure that it is the plugin that its file's name promises.
func (h *Host) launch(kind, name string) (*process, error) {
	path, err := h.programs.findVerified(config.ProgramName(kind, name))
	if err != nil {
		return nil, err
	}
	log := h.log.With("plugin", kind+" "+name)
	p, err := h.startProcess(path, h.secrets.redactorFor(kind, name), log)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}

	if d := p.description; d.Kind != kind || d.Name != name {
		clean := h.secrets.common.cleanReason
		err := fmt.Errorf("%s says that it is the %s %q; its file should be named %s",
			path, clean(d.Kind), clean(d.Name), clean(config.ProgramName(d.Kind, d.Name)))
		p.kill(err)
		return nil, err
	}
	return p, nil
}

func (h *Host) takeIdleOrLaunch(kind, name string) (*process, error) {
	program := config.ProgramName(kind, name)
	if p := h.idle[program]; p != nil {
		delete(h.idle, program)
		return p, nil
	}
	return h.launch(kind, name)
}

// supervise returns a running plugin that is restarted when it ends. Each new process is passed to restore.
func (h *Host) supervise(kind, name, instance string, restore func(*process) error) (*supervisor, error) {
	p, err := h.takeIdleOrLaunch(kind, name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(h.ctx)
	s := &supervisor{
		status:  Status{Kind: kind, Type: name, Instance: instance},
		process: p,
		log:     h.log.With("plugin", kind+" "+cmp.Or(instance, name)),
		launch:  func() (*process, error) { return h.launch(kind, name) },
		restore: restore,
		cancel:  cancel,
		stopped: make(chan struct{}),
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.supervisors = append(h.supervisors, s)
	h.goroutines.Go(func() { s.run(ctx) })
	return s, nil
}

// stopPlugin ends a plugin for good, and waits for it.
func (h *Host) stopPlugin(s *supervisor) {
	h.mu.Lock()
	h.supervisors = slices.DeleteFunc(h.supervisors, func(other *supervisor) bool { return other == s })
	h.mu.Unlock()

	s.cancel()
	<-s.stopped
}

// StopIdle ends the processes that have no work.
func (h *Host) StopIdle() {
	for _, p := range h.idle {
		p.kill(errLeftPipeline)
	}
	clear(h.idle)

	for program, in := range h.inputs {
		if in.deviceCount() == 0 {
			h.stopPlugin(in.supervisor)
			delete(h.inputs, program)
		}
	}
	for program, s := range h.shared {
		if s.instanceCount() == 0 {
			h.stopPlugin(s.supervisor)
			delete(h.shared, program)
		}
	}
}

// Status returns the state of every plugin that has work.
func (h *Host) Status() []Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	statuses := make([]Status, len(h.supervisors))
	for i, s := range h.supervisors {
		statuses[i] = s.currentStatus()
	}
	return statuses
}

// Close ends every plugin and waits for it.
func (h *Host) Close() {
	h.cancel()
	h.goroutines.Wait()
}
