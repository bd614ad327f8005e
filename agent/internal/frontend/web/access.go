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
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

// securityHeaders are sent with every response.
var securityHeaders = map[string]string{
	// A page may run and load only what the agent serves, and never make markup of text.
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// accessRules decide which requests are answered. They read the settings
// anew for each, since a reload can change the token and the hosts.
type accessRules struct {
	settings func() config.Agent
	// generatedToken returns the agent's own token, which counts only while the pipeline sets none.
	generatedToken func() string
	// hostname is the machine's, or "" if it has none.
	hostname string
}

func newAccessRules(agent Agent) accessRules {
	hostname, _ := os.Hostname() // without it, the machine's name is not an allowed host
	return accessRules{settings: agent.Service.Settings, generatedToken: agent.Credentials.Token, hostname: hostname}
}

// guard sets the security headers, and refuses on every route the requests that another site's page makes a browser
// send.
func (a accessRules) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		extendWriteDeadline(w)

		switch {
		case !a.allowsHost(r):
			writeError(w, http.StatusForbidden, "the agent does not go by that name; add it to `allowed_hosts` in [agent]")
			return
		case !allowsOrigin(r):
			writeError(w, http.StatusForbidden, "requests from other sites' pages are refused")
			return
		case len(r.RequestURI) > maxHeaderBytes:
			writeError(w, http.StatusRequestURITooLong, "the URL is too long")
			return
		}

		if r.ContentLength != 0 { // a body that never comes must not hold a connection
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout))
		}
		next.ServeHTTP(w, r)
	})
}

// allowsHost reports whether the request names this agent as its host. That stops DNS rebinding, in which an attacker's
// domain name is made to resolve to this machine.
func (a accessRules) allowsHost(r *http.Request) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if config.IsLoopback(host) {
		return true
	}
	settings := a.settings()
	if settings.Access.Token == "" || host == "" {
		return false
	}

	listen, _, _ := net.SplitHostPort(settings.Listen) // it is empty if none is set
	if strings.EqualFold(host, a.hostname) || strings.EqualFold(host, listen) {
		return true
	}
	if slices.Contains(settings.Access.Hosts, host) {
		return true
	}
	reached, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if ok && reached.IP.Equal(net.ParseIP(host)) {
		return true
	}
	certificate := settings.Access.Certificate
	return certificate != nil && certificate.Leaf != nil && certificate.Leaf.VerifyHostname(host) == nil
}

// allowsOrigin lets through programs, the console's own requests, and a link to the console.
//
// [http.CrossOriginProtection] allows too much for this. It lets every GET through, though here one
// can cost much work and needs no token on loopback. It also ignores a foreign Origin, such as that of
// a browser's extension, if Sec-Fetch-Site is "none" or "same-origin".
func allowsOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		parsed, err := url.Parse(origin)
		return err == nil && strings.EqualFold(parsed.Host, r.Host)
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "same-origin", "none":
		return true
	}
	return r.Method == http.MethodGet && r.URL.Path == "/"
}

// callerOf returns the scopes that a request has with its token, or without one. They never include [service.Owner].
func (a accessRules) callerOf(r *http.Request) service.Scope {
	if token := a.settings().Access.Token; token != "" {
		if hasToken(r, token) {
			return service.Anyone | service.Reader | service.Operator | service.Member
		}
		return service.Anyone
	}

	// With no token in the pipeline the agent is on loopback, where everyone may read.
	caller := service.Anyone | service.Reader
	generated := a.generatedToken()
	if hasToken(r, generated) {
		caller |= service.Operator
	}
	if hasToken(r, peer.Key(generated)) {
		caller |= service.Member
	}
	return caller
}

func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests are compared, so that the time taken does not tell the token's length.
	want := sha256.Sum256([]byte(token))
	got := sha256.Sum256([]byte(given))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// require refuses the requests of callers outside a scope, and says what they lack.
func (a accessRules) require(scope service.Scope, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if scope.Includes(a.callerOf(r)) {
			next.ServeHTTP(w, r)
			return
		}
		advice := "send the agent's token, as `Authorization: Bearer TOKEN`"
		if a.settings().Access.Token == "" {
			advice += "; it is in access/token in the data folder, and `rollcall status` prints a link that signs a browser in"
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="rollcall"`)
		writeError(w, http.StatusUnauthorized, advice)
	})
}

// describe tells the console whether it must ask for a token.
func (a accessRules) describe(w http.ResponseWriter, r *http.Request) {
	caller := a.callerOf(r)
	writeResult(w, map[string]bool{
		"granted": caller.Includes(service.Reader),
		"may_act": caller.Includes(service.Operator),
	}, nil)
}
