package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/socket"
)

type greeting struct {
	Name string `json:"name"`
}

func greet(_ context.Context, _ *service.Service, request greeting, progress api.Progress) (string, error) {
	if request.Name == "" {
		return "", api.WrongCall("give a name")
	}
	progress.Report(api.Update{Done: 1, Total: 2})
	return "hello " + request.Name, nil
}

func TestOneNewHandlerIsReachedByCommandsTheAPIAndPeers(t *testing.T) {
	scope := service.Owner | service.Reader | service.Member
	hello := service.NewHandler(service.Spec{Name: "hello", Scope: scope, Needs: service.NeedsFolder}, greet)
	agent := newTestAgent(t, config.Agent{}, onlyMember{}, hello)
	settings := agent.Service.Settings()

	t.Run("a command with no agent running", func(t *testing.T) {
		got, err := hello.Call(t.Context(), &service.Command{Settings: settings}, greeting{Name: "Ada"}, nil)
		if got != "hello Ada" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})

	t.Run("a command through the agent", func(t *testing.T) {
		listener, err := socket.Listen(settings.DataDir, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		listener.Serve(agent.Handlers.Endpoints(agent.Service, service.Owner))

		running := service.Running{DataDir: settings.DataDir}
		var last api.Update
		got, err := hello.Call(t.Context(), running, greeting{Name: "Ada"}, func(update api.Update) { last = update })
		if got != "hello Ada" || err != nil || last.Total != 2 {
			t.Errorf("got %q, %v, after the update %+v", got, err, last)
		}
		if _, err := hello.Call(t.Context(), running, greeting{}, nil); !errors.Is(err, api.WrongCall("give a name")) {
			t.Errorf("a wrong call gives %v", err)
		}
	})

	handler := newHandler(agent)
	key := peer.Key(agent.Credentials.Token())
	for name, request := range map[string]*http.Request{
		"the API": newRequest("POST /api/v1/call/hello", "", `{"name":"Ada"}`),
		"a peer":  newRequest("POST "+peer.Route, key, peerCall("hello", `{"name":"Ada"}`)),
	} {
		t.Run(name, func(t *testing.T) {
			response := respond(handler, request)
			if response.Code != http.StatusOK || strings.TrimSpace(response.Body.String()) != `"hello Ada"` {
				t.Errorf("got %d %s", response.Code, response.Body)
			}
		})
	}
}

func TestTheGenericRouteGoesByAHandlersScope(t *testing.T) {
	const (
		ok      = http.StatusOK
		refused = http.StatusUnauthorized
		missing = http.StatusNotFound
	)
	for scope, want := range map[service.Scope]struct{ nothing, token, key int }{
		service.Owner:                     {missing, missing, missing},
		service.Member:                    {missing, missing, missing},
		service.Reader:                    {ok, ok, ok},
		service.Operator:                  {refused, ok, refused},
		service.Operator | service.Member: {refused, ok, refused},
	} {
		hello := service.NewHandler(service.Spec{Name: "hello", Scope: scope, Needs: service.NeedsFolder}, greet)
		agent := newTestAgent(t, config.Agent{}, onlyMember{}, hello)
		handler := newHandler(agent)
		token := agent.Credentials.Token()
		for presented, status := range map[string]int{"": want.nothing, token: want.token, peer.Key(token): want.key} {
			response := respond(handler, newRequest("POST /api/v1/call/hello", presented, `{"name":"Ada"}`))
			if response.Code != status {
				t.Errorf("the scope %q answers %d to the token %q, want %d", scope, response.Code, presented, status)
			}
		}
	}
}
