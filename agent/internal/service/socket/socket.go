// Package socket is how commands reach the agent that owns a data folder: HTTP on
// loopback, with the address and a token in a file that only the folder's owner
// can read. The listener for everyone else is in package web.
//
// A call is a POST of its request, as JSON, to the handler's name. The response
// has a line of JSON for each progress update, and a last one with the result or
// the error. [Server] and [Client] are the two ends, and know no handler's types.
package socket

import (
	"encoding/json"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const (
	// StatusHandler names the handler by which a command tells whether the agent lives.
	// It takes no request, and does not wait for other calls.
	StatusHandler = "live-status"

	// MaxRequestBytes has room for the largest piece of an import, in base64.
	MaxRequestBytes = 8 << 20

	routePrefix = "/api/v1/"
	statusRoute = routePrefix + "status"
)

// message is one line of a response. The last has the answer or the error.
type message struct {
	Update    *api.Update     `json:"update,omitempty"`
	Answer    json.RawMessage `json:"answer,omitempty"`
	Error     string          `json:"error,omitempty"`
	WrongCall bool            `json:"wrong_call,omitempty"`
}

// announcement is the content of the file by which commands find the agent.
type announcement struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

func announcementPath(dataDir string) string {
	return filepath.Join(dataDir, "agent.json")
}
