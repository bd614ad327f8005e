package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

const pipelineToken = "the token of the pipeline"

// onlyMember is the group of the one member of a site.
type onlyMember struct{ peer.Alone }

func (onlyMember) Roster() peer.Roster { return peer.Roster{Site: "plant", Self: "north"} }

// newTestAgent returns an agent that is not running, with the real handlers and some more.
func newTestAgent(t *testing.T, settings config.Agent, peers peer.Group, more ...service.Entry) Agent {
	settings.DataDir = t.TempDir()
	settings.Timezone = time.UTC
	folder := view.Folder{
		Settings: func() config.Agent { return settings },
		Live:     func(context.Context) (api.Status, error) { return api.Status{}, api.ErrNotRunning },
	}
	return Agent{
		Service:     service.NewReader(view.Site{Folder: folder, Peers: peers}),
		Handlers:    append(service.Handlers(), more...),
		Credentials: credentials.New(settings.DataDir, slog.New(slog.DiscardHandler)),
	}
}

// newRequest takes a route as "METHOD /path", and sends it to a loopback name.
func newRequest(route, token, body string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Host = "localhost:8470"
	request.Header.Set("Content-Type", jsonType)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request
}

func respond(handler http.Handler, request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func peerCall(name, question string) string {
	return fmt.Sprintf(`{"site":"plant","member":"north","name":%q,"question":%s}`, name, question)
}

// routesByCaller has the routes under the kind of caller that each is for. An unknown
// parameter, or an empty body, makes a request that is let in stop short of its handler.
var routesByCaller = map[string][]string{
	"anyone": {"GET /", "GET /healthz", "GET /api/v1/access"},
	"reader": {
		"GET /metrics", "GET /api/v1/status?x", "GET /api/v1/gaps?x", "GET /api/v1/roll-call?x", "GET /api/v1/report?x",
		"GET /api/v1/device?x", "GET /api/v1/alerts?x", "GET /api/v1/corrections?x", "GET /api/v1/dead-letters?x",
		"GET /api/v1/pipeline?x", "GET /api/v1/members?x", "GET /api/v1/stream/runs?x", "GET /api/v1/stream/run-ids?x",
		"GET /api/v1/stream/run?x", "GET /api/v1/stream/curve?x", "GET /api/v1/stream/compare?x",
		"GET /api/v1/stream/growth?x", "GET /api/v1/stream/live?x",
	},
	"operator": {
		"POST /api/v1/backfill", "POST /api/v1/corrections", "POST /api/v1/corrections/undo",
		"POST /api/v1/stream/start", "POST /api/v1/stream/stop",
	},
	"member": {"POST /api/v1/fleet"},
}

func TestWhoMayUseWhichRoute(t *testing.T) {
	for _, test := range []struct{ configured, presented, want string }{
		{"", "nothing", "anyone reader"},
		{"", "a wrong token", "anyone reader"},
		{"", "the agent's token", "anyone reader operator"},
		{"", "the member's key", "anyone reader member"},
		{pipelineToken, "nothing", "anyone"},
		{pipelineToken, "a wrong token", "anyone"},
		{pipelineToken, "the agent's token", "anyone"},
		{pipelineToken, "the member's key", "anyone"},
		{pipelineToken, "the pipeline's token", "anyone reader operator member"},
	} {
		agent := newTestAgent(t, config.Agent{Access: config.Access{Token: test.configured}}, onlyMember{})
		handler := newHandler(agent)
		token := map[string]string{
			"a wrong token":        pipelineToken + "x",
			"the agent's token":    agent.Credentials.Token(),
			"the member's key":     peer.Key(agent.Credentials.Token()),
			"the pipeline's token": pipelineToken,
		}[test.presented]

		for caller, routes := range routesByCaller {
			for _, route := range routes {
				status := respond(handler, newRequest(route, token, "")).Code
				admitted := status != http.StatusUnauthorized
				if admitted != strings.Contains(test.want, caller) || status == http.StatusNotFound {
					t.Errorf("with the token %q, %s with %s gets %d", test.configured, route, test.presented, status)
				}
			}
		}

		var got map[string]bool
		err := json.NewDecoder(respond(handler, newRequest("GET /api/v1/access", token, "")).Body).Decode(&got)
		want := map[string]bool{
			"granted": strings.Contains(test.want, "reader"),
			"may_act": strings.Contains(test.want, "operator"),
		}
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("with the token %q, %s is said to give %v, %v", test.configured, test.presented, got, err)
		}
	}
}

func TestNoTokenOpensAHandlerByAnotherWayThanItsRoute(t *testing.T) {
	settings := config.Agent{Access: config.Access{Token: pipelineToken}}
	agent := newTestAgent(t, settings, onlyMember{})
	handler := newHandler(agent)
	forMembers := agent.Handlers.Endpoints(agent.Service, service.Member)
	for _, entry := range service.Handlers() {
		name := entry.Describe().Name
		response := respond(handler, newRequest("POST "+callPrefix+name, pipelineToken, "{}"))
		if response.Code != http.StatusNotFound {
			t.Errorf("the generic route answers %d for %s", response.Code, name)
		}
		if forMembers[name] != nil {
			continue
		}
		response = respond(handler, newRequest("POST "+peer.Route, pipelineToken, peerCall(name, "{}")))
		if !strings.Contains(response.Body.String(), "it does not know the call") {
			t.Errorf("a member that calls %s gets %s", name, response.Body)
		}
	}
}

func TestAnAgentTakesOnlyTheCallsThatAreAddressedToIt(t *testing.T) {
	settings := config.Agent{Access: config.Access{Token: pipelineToken}}
	for _, test := range []struct {
		peers peer.Group
		call  string
		want  int
	}{
		{onlyMember{}, peerCall("status", "null"), http.StatusOK},
		{onlyMember{}, `{"site":"plant","member":"south","name":"status","question":null}`, http.StatusBadRequest},
		{onlyMember{}, `{"site":"mine","member":"north","name":"status","question":null}`, http.StatusBadRequest},
		{peer.Alone{}, peerCall("status", "null"), http.StatusNotFound},
		{peer.Alone{}, `{"name":"status","question":null}`, http.StatusNotFound},
	} {
		handler := newHandler(newTestAgent(t, settings, test.peers))
		response := respond(handler, newRequest("POST "+peer.Route, pipelineToken, test.call))
		if response.Code != test.want {
			t.Errorf("%T answers %s with %d %s", test.peers, test.call, response.Code, response.Body)
		}
	}
}

func TestALoneAgentHasNoRouteForPeers(t *testing.T) {
	handler := newHandler(newTestAgent(t, config.Agent{}, peer.Alone{}))
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		response := respond(handler, newRequest(method+" "+peer.Route, "", ""))
		if response.Code != http.StatusNotFound {
			t.Errorf("%s gets %d %s", method, response.Code, response.Body)
		}
	}
}

func TestWhichHostsAreTheAgents(t *testing.T) {
	for _, test := range []struct {
		host                    string
		withoutToken, withToken bool
	}{
		{"localhost:8470", true, true},
		{"LOCALHOST", true, true},
		{"127.0.0.9:8470", true, true},
		{"[::1]:8470", true, true},
		{"Gateway:8470", false, true},
		{"listen.example", false, true},
		{"allowed.example", false, true},
		{"certified.example", false, true},
		{"192.0.2.1:8470", false, true},
		{"192.0.2.2:8470", false, false},
		{"localhost.other.example", false, false},
		{"", false, false},
	} {
		for token, want := range map[string]bool{"": test.withoutToken, pipelineToken: test.withToken} {
			settings := config.Agent{Listen: "listen.example:8470", Access: config.Access{
				Token:       token,
				Hosts:       []string{"allowed.example"},
				Certificate: &tls.Certificate{Leaf: &x509.Certificate{DNSNames: []string{"certified.example"}}},
			}}
			rules := accessRules{settings: func() config.Agent { return settings }, hostname: "gateway"}
			reached := &net.TCPAddr{IP: net.ParseIP("192.0.2.1")}
			ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, reached)
			request := newRequest("GET /", "", "").WithContext(ctx)
			request.Host = test.host
			if got := rules.allowsHost(request); got != want {
				t.Errorf("with the token %q, the host %q is allowed: %v", token, test.host, got)
			}
		}
	}
}

func TestOtherSitesPagesMayOnlyLinkToTheConsole(t *testing.T) {
	handler := newHandler(newTestAgent(t, config.Agent{}, peer.Alone{}))
	for _, test := range []struct {
		route, origin, fetchSite string
		allowed                  bool
	}{
		{"GET /api/v1/access", "", "", true},
		{"GET /api/v1/access", "", "none", true},
		{"GET /api/v1/access", "", "same-origin", true},
		{"POST /api/v1/backfill", "http://localhost:8470", "", true},
		{"POST /api/v1/backfill", "http://localhost:8470", "same-origin", true},
		{"GET /", "", "cross-site", true},
		{"GET /", "https://other.example", "cross-site", false},
		{"GET /main.js", "", "cross-site", false},
		{"GET /api/v1/access", "", "cross-site", false},
		{"GET /api/v1/access", "", "same-site", false},
		{"GET /api/v1/access", "http://localhost:9000", "", false},
		{"POST /api/v1/backfill", "https://other.example", "", false},
		{"POST /api/v1/backfill", "null", "", false},
		{"POST /api/v1/backfill", "http://LOCALHOST:8470", "", true},
		{"POST /api/v1/backfill", "https://other.example", "same-origin", false},
		{"GET /api/v1/access", "chrome-extension://abcdef", "none", false},
	} {
		request := newRequest(test.route, "", "")
		request.Header.Set("Origin", test.origin)
		request.Header.Set("Sec-Fetch-Site", test.fetchSite)
		status := respond(handler, request).Code
		if allowed := status != http.StatusForbidden; allowed != test.allowed {
			t.Errorf("%+v gets %d", test, status)
		}
	}
}
