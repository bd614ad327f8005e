package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// contentPolicy lets a page run and load only what the agent serves, and never make markup of text.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses what another site's page makes a browser send.
func (s *Server) guard(next http.Handler) http.Handler {
	machine, _ := os.Hostname() // without it, there is one name fewer
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		allowWriting(w)
		switch settings := s.agent.Local.Settings(); {
		case !ownHost(r, settings, machine):
			refuse(w, http.StatusForbidden, "the agent does not go by that name; add it to `allowed_hosts` in [agent]")
		case !ownOrigin(r):
			refuse(w, http.StatusForbidden, "requests from other sites' pages are refused")
		case len(r.RequestURI) > longestHeader:
			refuse(w, http.StatusRequestURITooLong, "the URL is too long")
		default:
			if r.ContentLength != 0 { // a body that never comes must not hold a connection
				_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(writePatience))
			}
			next.ServeHTTP(w, r)
		}
	})
}

// ownHost stops DNS rebinding, by which a foreign name comes to stand for this machine.
func ownHost(r *http.Request, settings config.Agent, machine string) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	access := settings.Access
	if config.IsLoopback(host) || access.Token == "" {
		return config.IsLoopback(host)
	}
	listen, _, _ := net.SplitHostPort(settings.Listen)
	reached, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return host != "" && (slices.Contains(access.Hosts, host) || strings.EqualFold(host, machine) || strings.EqualFold(host, listen) ||
		reached != nil && reached.IP.Equal(net.ParseIP(host)) ||
		access.Certificate != nil && access.Certificate.Leaf != nil && access.Certificate.Leaf.VerifyHostname(host) == nil)
}

// ownOrigin lets through programs, the console's own requests, and a link to the console.
func ownOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		from, err := url.Parse(origin)
		return err == nil && strings.EqualFold(from.Host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "" || site == "same-origin" || site == "none" || r.Method == http.MethodGet && r.URL.Path == "/"
}

// presents reports whether a request carries the token.
func presents(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests are compared, so that the time taken does not tell the token's length.
	want := sha256.Sum256([]byte(token))
	got := sha256.Sum256([]byte(given))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// mayRead is true for everyone if the pipeline has no token, since the agent is then on loopback.
func (s *Server) mayRead(r *http.Request) bool {
	token := s.agent.Local.Settings().Access.Token
	return token == "" || presents(r, token)
}

// mayAct asks for the pipeline's token or, if there is none, for the agent's own.
func (s *Server) mayAct(r *http.Request) bool {
	token := s.agent.Local.Settings().Access.Token
	if token == "" {
		token = s.agent.Credentials.Token()
	}
	return presents(r, token)
}

// isMember asks for the pipeline's token or, if there is none, for the key that this member has put in etcd.
func (s *Server) isMember(r *http.Request) bool {
	token := s.agent.Local.Settings().Access.Token
	if token == "" {
		token = peer.Key(s.agent.Credentials.Token())
	}
	return presents(r, token)
}

// require refuses the requests that are not allowed, and says what they lack.
func (s *Server) require(allowed func(*http.Request) bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if allowed(r) {
			next.ServeHTTP(w, r)
			return
		}
		advice := "send the agent's token, as `Authorization: Bearer TOKEN`"
		if s.agent.Local.Settings().Access.Token == "" {
			advice += "; it is in access/token in the data folder, and `rollcall status` prints a link that signs a browser in"
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="rollcall"`)
		refuse(w, http.StatusUnauthorized, advice)
	})
}
