package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const jsonType = "application/json"

// file is a result that writes its own body. Any other result is marshaled as JSON.
type file struct {
	contentType string
	// name is the file name under which a browser saves the download. It is empty for a response that is no download.
	name  string
	write func(io.Writer) error
}

// errorBody is the body of a response that is an error.
type errorBody struct {
	Error string `json:"error"`
	// Doubt says what speaks against a correction that can be forced.
	Doubt correction.Improbable `json:"doubt,omitempty"`
}

// statusError is an error with a status that no other kind of error has.
type statusError struct {
	status  int
	message string
}

func (e statusError) Error() string { return e.message }

// extendWriteDeadline gives the client transferTimeout, from now, to receive what is written next.
func extendWriteDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) // every connection has deadlines
}

// maxHeldBodyBytes is the size above which a response waits in a temporary file until it is whole.
const maxHeldBodyBytes = 8 << 20

// writeResult sends all of a result or an error, and never part of one.
func writeResult(w http.ResponseWriter, result any, err error) {
	if err != nil {
		writeFailure(w, err)
		return
	}
	content, ok := result.(file)
	if !ok {
		content = file{contentType: jsonType, write: func(w io.Writer) error { return json.NewEncoder(w).Encode(result) }}
	}
	spooled := spool.New(maxHeldBodyBytes)
	defer spooled.Close()
	if err := content.write(spooled); err != nil {
		writeFailure(w, err)
		return
	}
	body, err := spooled.Reader()
	if err != nil {
		writeFailure(w, err)
		return
	}

	extendWriteDeadline(w)
	w.Header().Set("Content-Type", content.contentType)
	if content.name != "" {
		w.Header().Set("Content-Disposition", `attachment; filename="`+content.name+`"`)
	}
	w.Header().Set("Content-Length", strconv.FormatInt(body.Size(), 10))
	_, _ = io.Copy(w, body) // it fails if the client has gone
}

// writeFailure sends an error with the status of its kind.
func writeFailure(w http.ResponseWriter, err error) {
	body := errorBody{Error: err.Error()}
	if api.IsWrongCall(err) {
		body.Doubt, _ = errors.AsType[correction.Improbable](err)
	}
	writeErrorBody(w, statusOf(err), body)
}

func statusOf(err error) int {
	if withStatus, ok := errors.AsType[statusError](err); ok {
		return withStatus.status
	}
	if api.IsWrongCall(err) {
		return http.StatusBadRequest
	}
	if _, ok := errors.AsType[api.NotFound](err); ok {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeErrorBody(w, status, errorBody{Error: message})
}

func writeErrorBody(w http.ResponseWriter, status int, body errorBody) {
	extendWriteDeadline(w)
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails if the client has gone
}
