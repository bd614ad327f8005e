package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// file is an answer that is not a value to marshal.
type file struct {
	contentType string
	name        string // under which to save it, if any
	write       func(io.Writer) error
}

// notFound is an error for something that is named and is not there.
type notFound string

func (e notFound) Error() string { return string(e) }

// allowWriting gives the client its time, from now, to take what is written next.
func allowWriting(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writePatience)) // every connection has deadlines
}

func refuse(w http.ResponseWriter, status int, message string) {
	sendRefusal(w, status, refusal{Error: message})
}

// refusal is the body of an answer that is an error.
type refusal struct {
	Error string `json:"error"`
	// Doubt says what speaks against a correction that can be forced.
	Doubt correction.Improbable `json:"doubt,omitempty"`
}

func sendRefusal(w http.ResponseWriter, status int, body refusal) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails if the client has gone
}

// answer sends all of a result or an error, and never part of one.
func answer(w http.ResponseWriter, result any, err error) {
	f, isFile := result.(file)
	if !isFile {
		f = file{
			contentType: "application/json",
			write:       func(w io.Writer) error { return json.NewEncoder(w).Encode(result) },
		}
	}
	var body bytes.Buffer
	if err == nil {
		err = f.write(&body)
	}
	allowWriting(w)
	if _, ok := errors.AsType[api.WrongCall](err); ok {
		doubt, _ := errors.AsType[correction.Improbable](err)
		sendRefusal(w, http.StatusBadRequest, refusal{Error: err.Error(), Doubt: doubt})
	} else if _, ok := errors.AsType[notFound](err); ok {
		refuse(w, http.StatusNotFound, err.Error())
	} else if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
	} else {
		w.Header().Set("Content-Type", f.contentType)
		if f.name != "" {
			w.Header().Set("Content-Disposition", `attachment; filename="`+f.name+`"`)
		}
		w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
		_, _ = body.WriteTo(w)
	}
}

// get answers a question. Its function first takes the parameters, and returns
// the work, which is done only if they are all sound.
func (s *Server) get(t turns, prepare func(*params) work) http.Handler {
	return s.require(s.mayRead, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := newParams(r.URL.RawQuery)
		do := prepare(p)
		if err := p.check(); err != nil {
			answer(w, nil, err)
			return
		}
		result, err := t.take(r.Context(), do)
		answer(w, result, err)
	}))
}

// turns bounds how much work is done at once.
type turns chan struct{}

func (t turns) take(ctx context.Context, do work) (any, error) {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return do(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// post does an action. It takes only JSON, which no other site's form can send.
func post[Q any](s *Server, allowed func(*http.Request) bool, do func(context.Context, Q) (any, error)) http.Handler {
	return s.require(allowed, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
			refuse(w, http.StatusUnsupportedMediaType, "send `Content-Type: application/json`")
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, longestBody))
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a request has at most %d bytes", longestBody))
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // which would end a long action
		var q Q
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err = cmp.Or(err, decoder.Decode(&q)); err != nil {
			refuse(w, http.StatusBadRequest, "reading the request: "+err.Error())
			return
		}
		result, err := do(r.Context(), q)
		answer(w, result, err)
	}))
}
