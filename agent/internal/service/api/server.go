package api

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// maxRequestBytes has room for the largest piece of an import, in base64.
	maxRequestBytes = 8 << 20
	// maxActions bounds the memory that commands take together. Further ones wait.
	maxActions = 16
	// defaultStallTimeout ends the request of a command that has been suspended, which
	// could otherwise hold a device's link, or the agent's stop, for ever.
	defaultStallTimeout = 10 * time.Second
)

var errStopping = errors.New("the agent is stopping")

// Server is the agent's side.
type Server struct {
	listener     net.Listener
	http         *http.Server
	dataDir      string
	token        string
	log          *slog.Logger
	stallTimeout time.Duration
	actions      chan struct{} // has an entry for each that runs
	serving      sync.WaitGroup

	cancel   context.CancelFunc
	requests sync.RWMutex // read-locked by each one
	drained  bool
}

// Listen takes a free port and announces it in the data folder. It is not the
// console's, so that what only the owner may do is never offered to a network.
func Listen(dataDir string, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for commands: %w", err)
	}
	s := &Server{
		listener:     listener,
		dataDir:      dataDir,
		token:        rand.Text(),
		log:          log,
		stallTimeout: defaultStallTimeout,
		actions:      make(chan struct{}, maxActions),
		http: &http.Server{
			ReadHeaderTimeout: 10 * time.Second,
			ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	text, _ := json.Marshal(card{listener.Addr().String(), s.token}) // two strings
	if err := os.WriteFile(cardPath(dataDir), text, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return s, nil
}

// Serve answers in the background until Close.
func (s *Server) Serve(agent Agent) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v1/status", func(w http.ResponseWriter, r *http.Request) {
		s.answer(w, r, func(Tell) (any, error) { return agent.Status(r.Context()) })
	})
	for route, do := range map[string]action{
		"read":            newAction(agent.Read),
		"stream":          newAction(agent.Command),
		"backfill":        newAction(agent.Backfill),
		"import/begin":    newAction(agent.BeginImport),
		"import/recorded": newAction(agent.RecordedSlots),
		"import/piece":    newAction(agent.ImportPiece),
		"replay":          newAction(agent.Replay),
		"discard":         newAction(agent.Discard),
		"correct":         newAction(agent.Correct),
		"correct/undo":    newAction(agent.UndoCorrection),
		"reload":          newAction(agent.Reload),
		"tool":            newAction(agent.Tool),
		"relay":           newAction(agent.Relay),
		"sources":         newAction(agent.Sources),
	} {
		routes.HandleFunc("POST /api/v1/"+route, func(w http.ResponseWriter, r *http.Request) {
			s.answer(w, r, func(tell Tell) (any, error) { return s.run(w, r, do, tell) })
		})
	}
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			http.Error(w, "This is a Rollcall agent. Ask it with `rollcall status`.", http.StatusUnauthorized)
			return
		}
		s.requests.RLock()
		defer s.requests.RUnlock()
		if s.drained {
			http.Error(w, errStopping.Error(), http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	})
	s.serving.Go(func() { _ = s.http.Serve(s.listener) }) // it returns when Close is called
}

// action is a method of [Agent] that takes its question as JSON.
type action func(ctx context.Context, question []byte, tell Tell) (any, error)

func newAction[Q, A any](method func(context.Context, Q, Tell) (A, error)) action {
	return func(ctx context.Context, question []byte, tell Tell) (any, error) {
		var q Q
		if err := json.Unmarshal(question, &q); err != nil {
			return nil, WrongCall("reading the request: " + err.Error())
		}
		return method(ctx, q, tell)
	}
}

// run waits for its turn, and only then reads the request.
func (s *Server) run(w http.ResponseWriter, r *http.Request, do action, tell Tell) (any, error) {
	select {
	case s.actions <- struct{}{}:
		defer func() { <-s.actions }()
	case <-r.Context().Done():
		return nil, errStopping
	}
	// A deadline fails only on a connection that is closed, as the read then does.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(s.stallTimeout))
	question, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		return nil, WrongCall("reading the request: " + err.Error())
	}
	_ = connection.SetReadDeadline(time.Time{})
	return do(r.Context(), question, tell)
}

// answer writes a line for each update, and then the result. A write fails only
// when the caller has gone or stalled, and that ends the request's context.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, do func(Tell) (any, error)) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	lines := json.NewEncoder(w)
	connection := http.NewResponseController(w)
	send := func(m message) {
		_ = connection.SetWriteDeadline(time.Now().Add(s.stallTimeout))
		_ = lines.Encode(m)
		_ = connection.Flush()
	}
	defer func() {
		if failure := recover(); failure != nil {
			s.log.Error("a command failed on a fault in Rollcall", "path", r.URL.Path, "panic", failure, "stack", string(debug.Stack()))
			send(message{Error: fmt.Sprintf("the command failed on a fault in Rollcall (%v); the agent's log has the details", failure)})
		}
	}()
	result, err := do(func(u Update) { send(message{Update: &u}) })
	var last message
	if err == nil {
		last.Answer, err = json.Marshal(result)
	}
	if err != nil {
		last.Error = err.Error()
		_, last.Wrong = errors.AsType[WrongCall](err)
	}
	send(last)
}

// Drain ends the requests in progress and waits for them. Until Close, later
// ones are told that the agent is stopping, so that none takes it for stopped.
func (s *Server) Drain() {
	s.cancel()
	s.requests.Lock()
	defer s.requests.Unlock()
	s.drained = true
}

// Close stops answering and withdraws the announcement.
func (s *Server) Close() {
	s.cancel()
	s.http.Close()
	s.listener.Close()
	s.serving.Wait()
	os.Remove(cardPath(s.dataDir))
}
