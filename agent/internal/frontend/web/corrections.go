package web

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
)

func (s *Server) corrections(*params) work {
	return func(ctx context.Context) (any, error) { return s.agent.Source.Corrections(ctx) }
}

func (s *Server) correct(w http.ResponseWriter, r *http.Request) {
	post(s, s.mayAct, func(ctx context.Context, q correction.Request) (any, error) {
		sign(&q.Signature, r)
		return s.agent.Actions.Correct(ctx, q, nil)
	}).ServeHTTP(w, r)
}

func (s *Server) undoCorrection(w http.ResponseWriter, r *http.Request) {
	post(s, s.mayAct, func(ctx context.Context, q correction.UndoRequest) (any, error) {
		sign(&q.Signature, r)
		return s.agent.Actions.UndoCorrection(ctx, q, nil)
	}).ServeHTTP(w, r)
}

// sign adds the address of the connection, since the name is only the caller's word.
func sign(signature *correction.Signature, r *http.Request) {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // a TCP connection has both
	signature.Address = host
	signature.By = cmp.Or(strings.TrimSpace(signature.By), "API")
}
