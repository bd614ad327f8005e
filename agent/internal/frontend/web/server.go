// Package web serves the console, the public API, /metrics and /healthz, and takes the calls of peers.
//
// It computes nothing: each route is an adapter onto a handler of package service.
// Start with routes.go. access.go decides who a request is from.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const (
	defaultAddress = "127.0.0.1:8470"
	// maxHeaderBytes includes the URL.
	maxHeaderBytes    = 16 << 10
	maxBodyBytes      = 64 << 10
	readHeaderTimeout = 10 * time.Second
	idleTimeout       = 2 * time.Minute
	// maxPeerBodyBytes allows for a pulse that lists every link of the largest device list.
	maxPeerBodyBytes = 8 << 20
	// transferTimeout is how long a client may take to send a body, or to accept an answer or the next part of one.
	transferTimeout = 30 * time.Second
)

// connKey is the key of a request's connection in its context.
type connKey struct{}

// Agent is what a server shows and controls.
type Agent struct {
	Service *service.Service
	// Handlers are those that peers and the generic route reach, within their scopes.
	Handlers service.Table
	// Credentials stand in for the token and the certificate, where the pipeline gives none.
	Credentials *credentials.Keeper
}

// Server listens at the pipeline's `listen`.
type Server struct {
	listener net.Listener
	url      string
	useTLS   bool
	http     *http.Server
	serving  sync.WaitGroup

	cancelRequests context.CancelFunc
	// draining ends when only the requests of the handler stopping may go on.
	draining   context.Context
	startDrain context.CancelFunc
	// stopping is nil for an agent that has no peers.
	stopping http.Handler
	// requests is read-locked by each request in progress, and guards closed.
	requests sync.RWMutex
	closed   bool
}

// Listen takes the address. With none it takes the default or, since a machine
// can run several agents, any free port.
func Listen(settings config.Agent, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", cmp.Or(settings.Listen, defaultAddress))
	if err != nil && settings.Listen == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set another address with `listen` in [agent]", err)
	}
	address := *listener.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() && !settings.Access.TLS {
		log.Warn("`plain_http` is set, so the console's token is not encrypted on its way to this address",
			"listen", settings.Listen)
	}

	ctx, cancel := context.WithCancel(context.Background())
	draining, startDrain := context.WithCancel(ctx)
	return &Server{
		listener:       listener,
		url:            localURL(address, settings.Access.TLS),
		useTLS:         settings.Access.TLS,
		cancelRequests: cancel,
		draining:       draining,
		startDrain:     startDrain,
		http: &http.Server{
			ReadHeaderTimeout: readHeaderTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
			// The server logs only clients' failures, with which a stranger could fill the log, so they go to the debug
			// level.
			ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelDebug),
			BaseContext: func(net.Listener) context.Context { return ctx },
			ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
				return context.WithValue(ctx, connKey{}, conn)
			},
		},
	}, nil
}

func localURL(address net.TCPAddr, useTLS bool) string {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if useTLS {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// URL returns where a browser on this machine finds the console.
func (s *Server) URL() string { return s.url }

// Serve answers in the background until Close.
func (s *Server) Serve(agent Agent) {
	s.stopping = newStoppingHandler(agent)
	s.http.Handler = s.untilClosed(newHandler(agent))
	// Serve and ServeTLS return when Close is called.
	if !s.useTLS {
		s.serving.Go(func() { _ = s.http.Serve(s.listener) })
		return
	}

	// The certificate is fetched at each handshake, so that a reload or a renewal needs no restart.
	s.http.TLSConfig = &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			reached := hello.Conn.LocalAddr().(*net.TCPAddr)
			return agent.Credentials.Certificate(agent.Service.Settings(), reached.IP)
		},
	}
	s.serving.Go(func() { _ = s.http.ServeTLS(tlsOnlyListener{Listener: s.listener}, "", "") })
}

func (s *Server) untilClosed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.RLock()
		defer s.requests.RUnlock()
		if s.closed {
			writeError(w, http.StatusServiceUnavailable, api.ErrStopping.Error())
			return
		}
		if s.stopping != nil && s.draining.Err() != nil {
			s.stopping.ServeHTTP(w, r)
			return
		}

		// Closing the connection also ends a request whose client has stopped reading.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		stop := context.AfterFunc(s.draining, func() {
			cancel()
			ctx.Value(connKey{}).(net.Conn).Close()
		})
		defer stop()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Drain ends the requests in progress and waits for them. From then on, the server answers only the calls by which
// the agent's peers copy its store.
func (s *Server) Drain() {
	if s.stopping == nil {
		s.Close()
		return
	}
	s.startDrain()
	// The lock is free once every earlier request has ended.
	s.requests.Lock()
	defer s.requests.Unlock()
}

// Close ends the requests in progress and waits for them. It can be called again.
func (s *Server) Close() {
	s.cancelRequests()
	s.http.Close()
	s.listener.Close()
	s.serving.Wait()

	s.requests.Lock()
	defer s.requests.Unlock()
	s.closed = true
}
