// Package web serves the console, its JSON API, /metrics and /healthz.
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
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	defaultAddress = "127.0.0.1:8470"
	longestHeader  = 16 << 10 // with the URL
	longestBody    = 64 << 10
	// writePatience is how long a client may take to accept an answer, or the next part of one.
	writePatience = 30 * time.Second
	// MostRows bounds a report, which is held in memory.
	MostRows = 200_000
	// mostReading is how many requests read the store at once, so that looking never starves collecting.
	mostReading = 3
)

// Agent is what a server shows and controls.
type Agent struct {
	// Source answers for status, gaps, the roll call, reports, devices and alerts.
	Source view.Source
	// Local answers for the rest.
	Local   view.Local
	Actions api.Agent
	// Peer answers the other members of a fleet, and is nil without one.
	Peer func(context.Context, peer.Call) (any, error)
	// Sources returns the devices of the pipeline, whichever member of a fleet polls them.
	Sources func() []*sdk.Source
	// Tail returns nil if there is no such stream.
	Tail func(input string) *stream.Tail
	// Credentials stand in for the token and the certificate, where the pipeline gives none.
	Credentials *credentials.Keeper
}

// Server listens at the pipeline's `listen`.
type Server struct {
	agent    Agent
	listener net.Listener
	url      string
	http     *http.Server
	cancel   context.CancelFunc
	serving  sync.WaitGroup
	requests sync.RWMutex // read-locked by each one
	closed   bool
	reading  turns
	watchers atomic.Int64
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
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{listener: listener, cancel: cancel, reading: make(turns, mostReading), http: &http.Server{
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: longestHeader,
		// What it logs is clients' failures, with which a stranger could fill the log.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug), BaseContext: func(net.Listener) context.Context { return ctx },
	}}
	at := *listener.Addr().(*net.TCPAddr)
	if !at.IP.IsLoopback() && !settings.Access.TLS {
		log.Warn("`plain_http` is set, so the console's token is not encrypted on its way to this address", "listen", settings.Listen)
	}
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	s.url = "http://" + at.String()
	if settings.Access.TLS {
		s.url = "https://" + at.String()
		s.listener = tlsOnlyListener{listener}
		s.http.TLSConfig = &tls.Config{GetCertificate: s.certificate}
	}
	return s, nil
}

// certificate is asked at each handshake, so that a reload or a renewal needs no restart.
func (s *Server) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	reached := hello.Conn.LocalAddr().(*net.TCPAddr)
	return s.agent.Credentials.Certificate(s.agent.Local.Settings(), reached.IP)
}

// URL returns where a browser on this machine finds the console.
func (s *Server) URL() string { return s.url }

// Serve answers in the background until Close.
func (s *Server) Serve(agent Agent) {
	s.agent = agent
	routes := s.guard(s.routes())
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.RLock()
		defer s.requests.RUnlock()
		if s.closed {
			refuse(w, http.StatusServiceUnavailable, "the agent is stopping")
			return
		}
		routes.ServeHTTP(w, r)
	})
	s.serving.Go(func() { // these return when Close is called
		if s.http.TLSConfig != nil {
			_ = s.http.ServeTLS(s.listener, "", "")
		} else {
			_ = s.http.Serve(s.listener)
		}
	})
}

// Close ends the requests in progress and waits for them. It can be called again.
func (s *Server) Close() {
	s.cancel()
	s.http.Close()
	s.listener.Close()
	s.serving.Wait()
	s.requests.Lock()
	defer s.requests.Unlock()
	s.closed = true
}
