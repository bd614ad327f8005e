package socket

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

func serve(t *testing.T, endpoints map[string]api.Endpoint, stallTimeout time.Duration) (*Server, Client) {
	t.Helper()
	dir := t.TempDir()
	server, err := Listen(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	server.stallTimeout = stallTimeout
	server.Serve(endpoints)
	t.Cleanup(func() {
		server.Drain()
		server.Close()
	})
	return server, Client{DataDir: dir}
}

func status(context.Context, func(any) error, api.Progress) (any, error) {
	return api.Status{PID: 7}, nil
}

func echo(_ context.Context, decode func(any) error, _ api.Progress) (any, error) {
	var text string
	err := decode(&text)
	return text, err
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestAPanicOrAHugeRequestFailsOnlyItsCommand(t *testing.T) {
	_, client := serve(t, map[string]api.Endpoint{
		StatusHandler: status,
		"echo":        echo,
		"panic":       func(context.Context, func(any) error, api.Progress) (any, error) { panic("oops") },
	}, time.Minute)

	// These are more calls than can run at once, to show that each releases the semaphore.
	for range maxCalls + 1 {
		err := client.Invoke(t.Context(), "panic", nil, new(string), nil)
		expectError(t, err, "a fault in Rollcall (oops)")
	}

	err := client.Invoke(t.Context(), "echo", strings.Repeat("x", MaxRequestBytes), new(string), nil)
	expectError(t, err, "too large")

	var got api.Status
	err = client.Invoke(t.Context(), StatusHandler, nil, &got, nil)
	if err != nil || got.PID != 7 {
		t.Errorf("afterwards the status is %+v, %v", got, err)
	}
}

func TestACommandThatStopsReadingLosesItsRequest(t *testing.T) {
	ended := make(chan struct{})
	printForever := func(ctx context.Context, decode func(any) error, progress api.Progress) (any, error) {
		defer close(ended)
		if err := decode(new(string)); err != nil {
			return nil, err
		}
		for ctx.Err() == nil {
			progress.Report(api.Update{Stdout: make([]byte, 1<<20)})
		}
		return true, ctx.Err()
	}
	_, client := serve(t, map[string]api.Endpoint{"print": printForever}, 2*time.Second)

	err := client.Invoke(t.Context(), "print", "", new(bool), func(api.Update) { <-ended })
	expectError(t, err, "broke off")
}

func TestARequestNeedsTheAnnouncedToken(t *testing.T) {
	server, _ := serve(t, map[string]api.Endpoint{StatusHandler: status}, time.Minute)
	transport := &http.Transport{DisableKeepAlives: true}
	for authorization, want := range map[string]int{
		"":                             http.StatusUnauthorized,
		"Bearer " + server.token + "x": http.StatusUnauthorized,
		"Bearer " + server.token:       http.StatusOK,
	} {
		url := "http://" + server.listener.Addr().String() + statusRoute
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", authorization)
		response, err := transport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("with %q: got %s, want %d", authorization, response.Status, want)
		}
	}
}

func TestAnAgentIsStoppingUntilItHasClosed(t *testing.T) {
	server, client := serve(t, map[string]api.Endpoint{"echo": echo}, time.Minute)
	err := client.Invoke(t.Context(), "unknown", "", new(string), nil)
	expectError(t, err, "of another version")

	server.Drain()
	err = client.Invoke(t.Context(), "echo", "", new(string), nil)
	expectError(t, err, "the agent is stopping")

	server.Close()
	err = client.Invoke(t.Context(), "echo", "", new(string), nil)
	if !errors.Is(err, api.ErrNotRunning) {
		t.Errorf("after the close, a call gives %v", err)
	}
}
