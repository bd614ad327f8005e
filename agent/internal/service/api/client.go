package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ErrNotRunning reports that no agent owns the data folder.
var ErrNotRunning = errors.New("the agent is not running")

// Client is the [Agent] that runs on a data folder.
type Client struct{ DataDir string }

// Status asks the agent for its state.
func (c Client) Status(ctx context.Context) (status Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = c.call(ctx, http.MethodGet, "status", nil, &status, nil)
	return status, err
}

// Read has the agent poll devices over the connections that it holds.
func (c Client) Read(ctx context.Context, q ReadRequest, tell Tell) (ReadResult, error) {
	return post[ReadResult](ctx, c, "read", q, tell)
}

// Command starts or stops a stream's run.
func (c Client) Command(ctx context.Context, q StreamCommand, tell Tell) (StreamAnswer, error) {
	return post[StreamAnswer](ctx, c, "stream", q, tell)
}

// Backfill fetches a period from devices' logs.
func (c Client) Backfill(ctx context.Context, q BackfillRequest, tell Tell) (BackfillResult, error) {
	return post[BackfillResult](ctx, c, "backfill", q, tell)
}

// Import loads a table.
func (c Client) Import(ctx context.Context, q ImportRequest, tell Tell) (ImportResult, error) {
	return Import(ctx, c, q, tell)
}

// BeginImport asks what a table for an input may hold.
func (c Client) BeginImport(ctx context.Context, q ImportQuestion, tell Tell) (ImportTarget, error) {
	return post[ImportTarget](ctx, c, "import/begin", q, tell)
}

// RecordedSlots asks on which slots a device has records.
func (c Client) RecordedSlots(ctx context.Context, q RecordedQuestion, tell Tell) ([]importer.Stretch, error) {
	return post[[]importer.Stretch](ctx, c, "import/recorded", q, tell)
}

// ImportPiece stores one piece of a table.
func (c Client) ImportPiece(ctx context.Context, piece ImportPiece, tell Tell) (revise.Tally, error) {
	return post[revise.Tally](ctx, c, "import/piece", piece, tell)
}

// Replay sends records to an output again.
func (c Client) Replay(ctx context.Context, q ReplayRequest, tell Tell) (deliver.Replayed, error) {
	return post[deliver.Replayed](ctx, c, "replay", q, tell)
}

// Discard gives up the backlog of an output that has left the pipeline.
func (c Client) Discard(ctx context.Context, output string, tell Tell) (struct{}, error) {
	return post[struct{}](ctx, c, "discard", output, tell)
}

// Correct checks a correction and records it.
func (c Client) Correct(ctx context.Context, q correction.Request, tell Tell) (correction.Receipt, error) {
	return post[correction.Receipt](ctx, c, "correct", q, tell)
}

// UndoCorrection takes a correction back.
func (c Client) UndoCorrection(ctx context.Context, q correction.UndoRequest, tell Tell) (correction.Receipt, error) {
	return post[correction.Receipt](ctx, c, "correct/undo", q, tell)
}

// Sources asks for every device of the running pipeline.
func (c Client) Sources(ctx context.Context, q struct{}, tell Tell) ([]*sdk.Source, error) {
	return post[[]*sdk.Source](ctx, c, "sources", q, tell)
}

// Reload has the agent read its pipeline again.
func (c Client) Reload(ctx context.Context, q struct{}, tell Tell) (Reloaded, error) {
	return post[Reloaded](ctx, c, "reload", q, tell)
}

// Tool runs an input's own command.
func (c Client) Tool(ctx context.Context, q ToolRequest, tell Tell) (bool, error) {
	return post[bool](ctx, c, "tool", q, tell)
}

// Relay puts a call to another member of the fleet.
func (c Client) Relay(ctx context.Context, q peer.Call, tell Tell) (json.RawMessage, error) {
	return post[json.RawMessage](ctx, c, "relay", q, tell)
}

func post[A any](ctx context.Context, c Client, route string, q any, tell Tell) (answer A, err error) {
	err = c.call(ctx, http.MethodPost, route, q, &answer, tell)
	return answer, err
}

func (c Client) call(ctx context.Context, method, route string, question, answer any, tell Tell) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	var agent card
	text, err := os.ReadFile(cardPath(c.DataDir))
	if errors.Is(err, fs.ErrNotExist) || err == nil && json.Unmarshal(text, &agent) != nil {
		return ErrNotRunning
	} else if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+agent.Address+"/api/v1/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+agent.Token)
	// A transport of its own, so that no proxy from the environment sees the token.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	// An agent that was killed leaves its card, and another may have its port.
	if refused, ok := errors.AsType[*net.OpError](err); ok && refused.Op == "dial" {
		return ErrNotRunning
	} else if err != nil {
		return fmt.Errorf("asking the agent at %s: %w", agent.Address, err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return listen(response.Body, answer, tell)
	case http.StatusUnauthorized:
		return ErrNotRunning
	case http.StatusNotFound:
		return errors.New("the running agent is of another version, and does not know this command; restart it")
	}
	text, _ = io.ReadAll(io.LimitReader(response.Body, 1<<16)) // the status says enough without it
	return errors.New(cmp.Or(string(bytes.TrimSpace(text)), response.Status))
}

func listen(body io.Reader, answer any, tell Tell) error {
	for lines := json.NewDecoder(body); ; {
		var m message
		switch err := lines.Decode(&m); {
		case err != nil:
			return fmt.Errorf("the agent broke off its answer: %w", err)
		case m.Wrong:
			return WrongCall(m.Error)
		case m.Error != "":
			return errors.New(m.Error)
		case m.Update == nil:
			return json.Unmarshal(m.Answer, answer)
		case tell != nil:
			tell(*m.Update)
		}
	}
}
