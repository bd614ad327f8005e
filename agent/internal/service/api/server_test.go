package api

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"
)

// faultyAgent has only the methods that the tests call.
type faultyAgent struct {
	Agent
	toolEnded chan struct{}
}

func (faultyAgent) Status(context.Context) (Status, error) { return Status{PID: 7}, nil }

func (faultyAgent) Reload(context.Context, struct{}, Tell) (Reloaded, error) { panic("oops") }

// Tool prints until its request ends.
func (a faultyAgent) Tool(ctx context.Context, _ ToolRequest, tell Tell) (bool, error) {
	defer close(a.toolEnded)
	for ctx.Err() == nil {
		tell(Update{Stdout: make([]byte, 1<<20)})
	}
	return true, ctx.Err()
}

func serve(t *testing.T, agent Agent, stallTimeout time.Duration) Client {
	dir := t.TempDir()
	server, err := Listen(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	server.stallTimeout = stallTimeout
	server.Serve(agent)
	t.Cleanup(func() {
		server.Drain()
		server.Close()
	})
	return Client{DataDir: dir}
}

func TestAPanicOrAHugeRequestFailsOnlyItsCommand(t *testing.T) {
	client := serve(t, faultyAgent{}, time.Minute)
	// More than can run at once, to show that each gives up its turn.
	for range maxActions + 1 {
		if _, err := client.Reload(t.Context(), struct{}{}, nil); err == nil || !strings.Contains(err.Error(), "a fault in Rollcall (oops)") {
			t.Fatalf("a panic gave %v", err)
		}
	}
	huge := ToolRequest{Settings: json.RawMessage(`"` + strings.Repeat("x", maxRequestBytes) + `"`)}
	if _, err := client.Tool(t.Context(), huge, nil); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("a huge request gave %v", err)
	}
	if status, err := client.Status(t.Context()); err != nil || status.PID != 7 {
		t.Errorf("afterwards the status is %+v, %v", status, err)
	}
}

func TestACommandThatStopsReadingLosesItsRequest(t *testing.T) {
	agent := faultyAgent{toolEnded: make(chan struct{})}
	client := serve(t, agent, 2*time.Second)
	_, err := client.Tool(t.Context(), ToolRequest{}, func(Update) { <-agent.toolEnded })
	if err == nil || !strings.Contains(err.Error(), "broke off") {
		t.Errorf("got %v", err)
	}
}
