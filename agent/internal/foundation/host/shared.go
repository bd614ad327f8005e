package host

import (
	"errors"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// sharedPlugin is the one process that serves every stream or processor of a type.
type sharedPlugin struct {
	host       *Host
	supervisor *supervisor
	// checkMu is held for the length of a processor's Check, which can outlast its caller.
	checkMu sync.Mutex

	// The supervisor's configMu guards these. A restorer configures one instance in a new process.
	restorers map[uint32]func(*process) error
	nextID    uint32
}

// sharedPluginFor returns the process for a type, which it starts if there is none.
func (h *Host) sharedPluginFor(kind, name string) (*sharedPlugin, error) {
	program := config.ProgramName(kind, name)
	if s := h.shared[program]; s != nil {
		return s, nil
	}

	s := &sharedPlugin{host: h, restorers: map[uint32]func(*process) error{}}
	var err error
	s.supervisor, err = h.supervise(kind, name, "", s.restore)
	if err != nil {
		return nil, err
	}
	h.shared[program] = s
	return s, nil
}

func (s *sharedPlugin) instanceCount() int {
	s.supervisor.configMu.Lock()
	defer s.supervisor.configMu.Unlock()
	return len(s.restorers)
}

func (s *sharedPlugin) restore(p *process) error {
	for _, restore := range s.restorers {
		if err := restore(p); err != nil {
			return err
		}
	}
	return nil
}

// instance is one stream or processor in its type's process.
type instance struct {
	*sharedPlugin
	id uint32
}

// Close takes the instance out of its process.
func (i instance) Close() {
	i.supervisor.remove([]uint32{i.id}, func() { delete(i.restorers, i.id) })
}

// configureResponse is a plugin's answer to its settings.
type configureResponse interface {
	GetMistakes() []*wire.Mistake
}

// addInstance adds an instance to the process for its type, unless its settings have mistakes.
// configure is given the instance's id, and is called again for each new process.
func addInstance[Response configureResponse](
	h *Host, kind, name string, configure func(p *process, id uint32) (Response, error),
) (added instance, response Response, err error) {
	s, err := h.sharedPluginFor(kind, name)
	if err != nil {
		return added, response, err
	}

	err = s.supervisor.configure(func(p *process) error {
		added = instance{sharedPlugin: s, id: s.nextID}
		s.nextID++
		var err error
		response, err = configure(p, added.id)
		if err != nil || len(response.GetMistakes()) > 0 {
			return err
		}
		s.restorers[added.id] = func(p *process) error { return reconfigureError(configure(p, added.id)) }
		return nil
	})
	return added, response, err
}

// reconfigureError also fails if a new process finds mistakes in settings that the last one took.
func reconfigureError[Response configureResponse](response Response, err error) error {
	if err != nil {
		return err
	}
	if mistakes := response.GetMistakes(); len(mistakes) > 0 {
		return errors.New("it no longer takes its settings: " + mistakes[0].Message)
	}
	return nil
}
