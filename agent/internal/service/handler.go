package service

import (
	"context"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// Scope is the set of callers that may use a handler.
type Scope uint8

// The callers. Each listener decides which of them a request is from.
const (
	// Owner is a command of the user who owns the data folder.
	Owner Scope = 1 << iota
	// Anyone is whoever reaches the public API, with or without a token.
	Anyone
	// Reader is a client of the public API that may read. A handler in this scope must change nothing.
	Reader
	// Operator is a client of the public API that has the token for actions.
	Operator
	// Member is another agent that shares the pipeline.
	Member
)

// Includes reports whether the scope has any of these callers.
func (s Scope) Includes(callers Scope) bool { return s&callers != 0 }

func (s Scope) String() string {
	var names []string
	for bit, name := range []string{"owner", "anyone", "reader", "operator", "member"} {
		if s.Includes(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

// Needs is what a handler works with. It decides where a [Command] runs the handler.
type Needs uint8

const (
	// NeedsAgent is for a handler that only makes sense in an agent that is already running.
	NeedsAgent Needs = iota
	// NeedsStore is for a handler that writes to the store. With no agent running, the command starts an offline agent.
	NeedsStore
	// NeedsDevices is for a handler that reaches devices and stores nothing. It goes through the agent if one is
	// running, since many devices accept only one connection.
	NeedsDevices
	// NeedsFolder is for a handler that only reads the data folder. A command does that in its own process, so that it
	// works while the agent is frozen, and a large answer costs the agent no memory.
	NeedsFolder
	// NeedsPeers is NeedsFolder for a handler that also asks the other agents.
	NeedsPeers
)

// Spec is what listeners and commands must know of a handler.
type Spec struct {
	Name  string
	Scope Scope
	Needs Needs
}

// Func carries out a use case. progress can be nil.
type Func[Request, Result any] func(ctx context.Context, s *Service, request Request, progress api.Progress) (Result, error)

// Handler is one use case. Its request and its result cross processes as JSON.
type Handler[Request, Result any] struct {
	Spec
	run Func[Request, Result]
}

// NewHandler declares a use case. Listing it in [Handlers] offers it to the callers in its scope.
func NewHandler[Request, Result any](spec Spec, run Func[Request, Result]) *Handler[Request, Result] {
	return &Handler[Request, Result]{Spec: spec, run: run}
}

// Caller is a way to run handlers: a [*Service] in this process, the [Running] agent, or a [*Command].
type Caller interface {
	call(ctx context.Context, call invocation) error
}

// invocation is one call of a handler, without its types.
type invocation struct {
	Spec
	request any
	// result points to where the result of a remote call is decoded.
	result   any
	progress api.Progress
	// runIn makes the call in this process, and sets the result.
	runIn func(*Service) error
}

// Call runs the handler. Only a call that runs in this process can return a result beside an error.
func (h *Handler[Request, Result]) Call(
	ctx context.Context, caller Caller, request Request, progress api.Progress,
) (Result, error) {
	var result Result
	err := caller.call(ctx, invocation{
		Spec:     h.Spec,
		request:  request,
		result:   &result,
		progress: progress,
		runIn: func(s *Service) error {
			if !s.provides(h.Needs) {
				return api.ErrNotRunning
			}
			var err error
			result, err = h.run(ctx, s, request, progress)
			return err
		},
	})
	return result, err
}

// Describe implements [Entry].
func (h *Handler[Request, Result]) Describe() Spec { return h.Spec }

// Endpoint implements [Entry].
func (h *Handler[Request, Result]) Endpoint(s *Service) api.Endpoint {
	return func(ctx context.Context, decode func(any) error, progress api.Progress) (any, error) {
		var request Request
		if err := decode(&request); err != nil {
			return nil, err
		}
		return h.Call(ctx, s, request, progress)
	}
}
