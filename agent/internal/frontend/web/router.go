package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// callPrefix begins the generic route, by which a handler that has no adapter is called by its name.
const callPrefix = "/api/v1/call/"

// router puts handlers on routes. The handler's scope decides who may use a route.
type router struct {
	mux     *http.ServeMux
	service *service.Service
	access  accessRules
	// adapted has the names of the handlers that have routes of their own. The generic route
	// leaves them out, since it would bypass their limits on parameters.
	adapted map[string]bool
}

// adapt adds a route that calls a handler.
func (r *router) adapt(pattern string, spec service.Spec, adapter http.Handler) {
	r.adapted[spec.Name] = true
	r.mux.Handle(pattern, r.access.require(spec.Scope, adapter))
}

// get adds a GET route. parse turns the URL's parameters into the handler's request, and the response is the result's
// JSON. limiter bounds how many requests run at once.
func get[Request, Result any](
	r *router, path string, handler *service.Handler[Request, Result], limiter *semaphore.Weighted,
	parse func(*params) Request,
) {
	getAndRender(r, path, handler, limiter, func(p *params) (Request, renderer[Result]) {
		return parse(p), func(result Result) (any, error) { return result, nil }
	})
}

// renderer turns a handler's result into the response: a [file], or a value to marshal.
type renderer[Result any] = func(Result) (any, error)

// getAndRender is [get] for a route whose parameters also choose the form of the response.
func getAndRender[Request, Result any](
	r *router, path string, handler *service.Handler[Request, Result], limiter *semaphore.Weighted,
	parse func(*params) (Request, renderer[Result]),
) {
	r.adapt("GET "+path, handler.Spec, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		p := newParams(req.URL.RawQuery)
		request, render := parse(p)
		if err := p.check(); err != nil {
			writeFailure(w, err)
			return
		}
		response, err := withLimiter(req.Context(), limiter, func() (any, error) {
			result, err := handler.Call(req.Context(), r.service, request, nil)
			if err != nil {
				return nil, err
			}
			return render(result)
		})
		writeResult(w, response, err)
	}))
}

func withLimiter(ctx context.Context, limiter *semaphore.Weighted, work func() (any, error)) (any, error) {
	if err := limiter.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer limiter.Release(1)
	return work()
}

// post adds a POST route. convert turns the JSON body into the handler's request.
func post[Body, Request, Result any](
	r *router, path string, handler *service.Handler[Request, Result],
	convert func(Body, *http.Request) (Request, error),
) {
	r.adapt("POST "+path, handler.Spec, jsonHandler(func(req *http.Request, decode func(any) error) (any, error) {
		var body Body
		if err := decode(&body); err != nil {
			return nil, err
		}
		request, err := convert(body, req)
		if err != nil {
			return nil, err
		}
		return handler.Call(req.Context(), r.service, request, nil)
	}))
}

// addGenericRoutes offers each handler that has no route of its own and that a client of the API may call. The handlers
// that readers may call share the limiter.
func (r *router) addGenericRoutes(handlers service.Table, limiter *semaphore.Weighted) {
	for _, entry := range handlers {
		spec := entry.Describe()
		scope := spec.Scope & (service.Anyone | service.Reader | service.Operator)
		if scope == 0 || r.adapted[spec.Name] {
			continue
		}

		endpoint := entry.Endpoint(r.service)
		call := func(req *http.Request, decode func(any) error) (any, error) {
			work := func() (any, error) { return endpoint(req.Context(), decode, nil) }
			if scope.Includes(service.Anyone | service.Reader) {
				return withLimiter(req.Context(), limiter, work)
			}
			return work()
		}
		r.mux.Handle("POST "+callPrefix+spec.Name, r.access.require(scope, jsonHandler(call)))
	}
}

// jsonHandler answers a POST. It is given a function that decodes the body.
type jsonHandler func(r *http.Request, decode func(any) error) (any, error)

func (h jsonHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	limit := int64(maxBodyBytes)
	if r.URL.Path == peer.Route {
		limit = maxPeerBodyBytes
	}
	body, err := readJSONBody(w, r, limit)
	if err != nil {
		writeFailure(w, err)
		return
	}
	decode := func(request any) error {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(request); err != nil {
			return api.WrongCallf("reading the request: %v", err)
		}
		return nil
	}
	result, err := h(r, decode)
	writeResult(w, result, err)
}

// readJSONBody takes only JSON, which no other site's form can send.
func readJSONBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != jsonType {
		return nil, statusError{status: http.StatusUnsupportedMediaType, message: "send `Content-Type: application/json`"}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		message := fmt.Sprintf("a request has at most %d bytes", limit)
		return nil, statusError{status: http.StatusRequestEntityTooLarge, message: message}
	}
	if err != nil {
		return nil, api.WrongCallf("reading the request: %v", err)
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // the body's deadline would end a long action
	return body, nil
}
