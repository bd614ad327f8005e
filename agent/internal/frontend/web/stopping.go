package web

import (
	"net/http"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// newStoppingHandler returns what an agent serves while it stops: only the calls by which its peers copy its store. It
// returns nil for an agent that has no peers.
func newStoppingHandler(agent Agent) http.Handler {
	endpoint := agent.Handlers.StoppingEndpoint(agent.Service)
	if endpoint == nil {
		return nil
	}
	call := func(req *http.Request, decode func(any) error) (any, error) {
		return endpoint(req.Context(), decode, nil)
	}
	access := newAccessRules(agent)
	mux := http.NewServeMux()
	mux.Handle("POST "+peer.Route, access.require(service.Member, jsonHandler(call)))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, http.StatusServiceUnavailable, api.ErrStopping.Error())
	})
	return access.guard(mux)
}
