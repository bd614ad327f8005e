package socket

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

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const (
	statusTimeout = 10 * time.Second
	maxErrorBytes = 64 << 10
)

// Client calls the agent that runs on a data folder.
type Client struct {
	DataDir string
}

// Invoke calls the named handler, and decodes its result into the value that result
// points to. It returns [api.ErrNotRunning] if no agent owns the folder.
func (c Client) Invoke(ctx context.Context, name string, request, result any, progress api.Progress) error {
	if name == StatusHandler {
		ctx, cancel := context.WithTimeout(ctx, statusTimeout)
		defer cancel()
		return c.roundTrip(ctx, http.MethodGet, statusRoute, nil, result, progress)
	}

	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.roundTrip(ctx, http.MethodPost, routePrefix+name, body, result, progress)
}

func (c Client) roundTrip(
	ctx context.Context, method, route string, body []byte, result any, progress api.Progress,
) error {
	agent, err := c.findAgent()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+agent.Address+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+agent.Token)

	// The call has a transport of its own, so that no proxy from the environment sees the token.
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "dial" {
		return api.ErrNotRunning // an agent that was killed leaves its announcement behind
	}
	if err != nil {
		return fmt.Errorf("asking the agent at %s: %w", agent.Address, err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return errorOf(response)
	}
	return readMessages(response.Body, result, progress)
}

func (c Client) findAgent() (announcement, error) {
	text, err := os.ReadFile(announcementPath(c.DataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return announcement{}, api.ErrNotRunning
	}
	if err != nil {
		return announcement{}, err
	}

	var agent announcement
	if err := json.Unmarshal(text, &agent); err != nil {
		return announcement{}, api.ErrNotRunning
	}
	return agent, nil
}

func errorOf(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return api.ErrNotRunning // the agent was killed, and another one now has its port
	case http.StatusNotFound:
		return errors.New("the running agent is of another version, and does not know this command; restart it")
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status says enough without it
	return errors.New(cmp.Or(string(bytes.TrimSpace(text)), response.Status))
}

func readMessages(body io.Reader, result any, progress api.Progress) error {
	decoder := json.NewDecoder(body)
	for {
		var line message
		if err := decoder.Decode(&line); err != nil {
			return fmt.Errorf("the agent broke off its answer: %w", err)
		}
		switch {
		case line.WrongCall:
			return api.WrongCall(line.Error)
		case line.Error != "":
			return errors.New(line.Error)
		case line.Update == nil:
			return json.Unmarshal(line.Answer, result)
		}
		progress.Report(*line.Update)
	}
}
