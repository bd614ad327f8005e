package socket

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const (
	// maxCalls bounds the memory that commands take together. Further calls wait.
	maxCalls = 16
	// defaultStallTimeout ends the request of a command that has been suspended, which
	// could otherwise hold a device's link, or the agent's stop, for ever.
	defaultStallTimeout = 10 * time.Second
	readHeaderTimeout   = 10 * time.Second
)

// Server is the agent's end of the socket.
type Server struct {
	listener     net.Listener
	http         *http.Server
	dataDir      string
	token        string
	log          *slog.Logger
	stallTimeout time.Duration
	calls        *semaphore.Weighted
	serving      sync.WaitGroup

	cancelRequests context.CancelFunc
	// requests is read-locked by each request in progress, and guards drained.
	requests sync.RWMutex
	drained  bool
}

// Listen takes a free port and announces it in the data folder. The port is not the
// console's, so that what only the owner may do is never offered to a network.
func Listen(dataDir string, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for commands: %w", err)
	}
	token := rand.Text()
	text, _ := json.Marshal(announcement{Address: listener.Addr().String(), Token: token}) // strings always marshal
	if err := os.WriteFile(announcementPath(dataDir), text, 0o600); err != nil {
		listener.Close()
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	return &Server{
		listener:       listener,
		dataDir:        dataDir,
		token:          token,
		log:            log,
		stallTimeout:   defaultStallTimeout,
		calls:          semaphore.NewWeighted(maxCalls),
		cancelRequests: cancel,
		http: &http.Server{
			ReadHeaderTimeout: readHeaderTimeout,
			ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
			BaseContext:       func(net.Listener) context.Context { return ctx },
		},
	}, nil
}

// Serve answers calls to the endpoints, given by name, in the background until Close.
func (s *Server) Serve(endpoints map[string]api.Endpoint) {
	routes := http.NewServeMux()
	for name, endpoint := range endpoints {
		if name == StatusHandler {
			routes.Handle("GET "+statusRoute, s.statusHandler(endpoint))
			continue
		}
		routes.Handle("POST "+routePrefix+name, s.callHandler(endpoint))
	}
	s.http.Handler = s.admit(routes)
	s.serving.Go(func() {
		_ = s.http.Serve(s.listener) // it returns when Close is called
	})
}

// admit passes on the requests that have the token, until the server is drained.
func (s *Server) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			http.Error(w, "This is a Rollcall agent. Ask it with `rollcall status`.", http.StatusUnauthorized)
			return
		}

		s.requests.RLock()
		defer s.requests.RUnlock()
		if s.drained {
			http.Error(w, api.ErrStopping.Error(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) statusHandler(endpoint api.Endpoint) http.HandlerFunc {
	noRequest := func(any) error { return nil }
	return func(w http.ResponseWriter, r *http.Request) {
		s.respond(w, r, func(progress api.Progress) (any, error) {
			return endpoint(r.Context(), noRequest, progress)
		})
	}
}

// callHandler reads the request body only once fewer than maxCalls are running, so that waiting calls take no memory.
func (s *Server) callHandler(endpoint api.Endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.respond(w, r, func(progress api.Progress) (any, error) {
			if err := s.calls.Acquire(r.Context(), 1); err != nil {
				return nil, api.ErrStopping
			}
			defer s.calls.Release(1)

			decode := func(request any) error { return s.readRequest(w, r, request) }
			return endpoint(r.Context(), decode, progress)
		})
	}
}

func (s *Server) readRequest(w http.ResponseWriter, r *http.Request, request any) error {
	// Setting a deadline fails only on a connection that is closed, and then the read fails too.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(s.stallTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequestBytes))
	if err != nil {
		return api.WrongCallf("reading the request: %v", err)
	}
	_ = connection.SetReadDeadline(time.Time{})

	if err := json.Unmarshal(body, request); err != nil {
		return api.WrongCallf("reading the request: %v", err)
	}
	return nil
}

// respond writes a line for each update, and then the result. A write fails only
// when the caller has gone or stalled, and that ends the request's context.
func (s *Server) respond(w http.ResponseWriter, r *http.Request, call func(api.Progress) (any, error)) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	encoder := json.NewEncoder(w)
	connection := http.NewResponseController(w)
	send := func(line message) {
		_ = connection.SetWriteDeadline(time.Now().Add(s.stallTimeout))
		_ = encoder.Encode(line)
		_ = connection.Flush()
	}

	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		s.log.Error("a command failed on a fault in Rollcall",
			"path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
		text := fmt.Sprintf("the command failed on a fault in Rollcall (%v); the agent's log has the details", cause)
		send(message{Error: text})
	}()

	result, err := call(func(update api.Update) { send(message{Update: &update}) })
	send(lastMessage(result, err))
}

func lastMessage(result any, err error) message {
	if err != nil {
		return message{Error: err.Error(), WrongCall: api.IsWrongCall(err)}
	}
	answer, err := json.Marshal(result)
	if err != nil {
		return message{Error: err.Error()}
	}
	return message{Answer: answer}
}

// Drain cancels the requests in progress and waits for them. Until Close, later requests are told that the agent is
// stopping, so that no command concludes that it has stopped while it still holds the data folder.
func (s *Server) Drain() {
	s.cancelRequests()
	s.requests.Lock()
	defer s.requests.Unlock()
	s.drained = true
}

// Close stops answering and withdraws the announcement.
func (s *Server) Close() {
	s.cancelRequests()
	s.http.Close()
	s.listener.Close()
	s.serving.Wait()
	os.Remove(announcementPath(s.dataDir))
}
