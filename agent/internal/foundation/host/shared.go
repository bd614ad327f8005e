package host

import (
	"errors"
	"sync"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// shared is the one process that serves every stream or processor of a type.
type shared struct {
	host   *Host
	plugin *supervisor
	// checking is held for the length of a Check, which can outlast its caller.
	checking sync.Mutex

	// These are guarded by the supervisor's telling.
	told map[uint32]func(*process) error
	next uint32
}

// instance is one stream or processor in its type's process.
type instance struct {
	*shared
	id uint32
}

// Close takes the instance out of its process.
func (in instance) Close() {
	in.plugin.remove([]uint32{in.id}, func() { delete(in.told, in.id) })
}

// share adds an instance to the process for its type, unless it has mistakes.
// configure is given the instance's id, and is called again for each new process.
func share[A configured](h *Host, kind, name string, configure func(p *process, id uint32) (A, error)) (in instance, answer A, err error) {
	key := program(kind, name)
	if h.shared[key] == nil {
		s := &shared{host: h, told: map[uint32]func(*process) error{}}
		s.plugin, err = h.supervise(kind, name, "", s.restore)
		if err != nil {
			return in, answer, err
		}
		h.shared[key] = s
	}
	s := h.shared[key]
	err = s.plugin.tell(func(p *process) (err error) {
		id := s.next
		in = instance{s, id}
		s.next = id + 1
		answer, err = configure(p, id)
		if stillValid(answer, err) == nil {
			s.told[id] = func(p *process) error { return stillValid(configure(p, id)) }
		}
		return err
	})
	return in, answer, err
}

func (s *shared) count() int {
	s.plugin.telling.Lock()
	defer s.plugin.telling.Unlock()
	return len(s.told)
}

func (s *shared) restore(p *process) error {
	for _, configure := range s.told {
		if err := configure(p); err != nil {
			return err
		}
	}
	return nil
}

// configured is a plugin's answer to its settings.
type configured interface{ GetMistakes() []*wire.Mistake }

func stillValid[A configured](answer A, err error) error {
	if mistakes := answer.GetMistakes(); err == nil && len(mistakes) > 0 {
		return errors.New("it no longer takes its settings: " + mistakes[0].Message)
	}
	return err
}
