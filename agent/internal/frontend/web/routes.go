package web

import (
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

// maxQuestions is how many requests read the store at once, so that they never starve collecting.
const maxQuestions = 3

// newHandler returns all routes, behind the access rules. docs/api.md describes them.
func newHandler(agent Agent) http.Handler {
	r := &router{
		mux:     http.NewServeMux(),
		service: agent.Service,
		adapted: map[string]bool{},
		access:  newAccessRules(agent),
	}
	limiter := semaphore.NewWeighted(maxQuestions)
	r.addQuestions(limiter)
	r.addActions()
	r.addMonitoring()
	r.addGenericRoutes(agent.Handlers, limiter)
	r.addPeerRoute(agent.Handlers)
	r.mux.HandleFunc("GET /api/v1/access", r.access.describe)
	addPages(r.mux)
	return r.access.guard(r.mux)
}

func (r *router) addQuestions(limiter *semaphore.Weighted) {
	get(r, "/api/v1/status", service.Status, limiter, noParams)
	get(r, "/api/v1/gaps", service.Gaps, limiter, parseGaps)
	get(r, "/api/v1/roll-call", service.RollCall, limiter, parseRollCall)
	get(r, "/api/v1/device", service.Device, limiter, parseDevice)
	get(r, "/api/v1/alerts", service.Alerts, limiter, parseAlerts)
	get(r, "/api/v1/corrections", service.Corrections, limiter, noParams)
	getAndRender(r, "/api/v1/report", service.Report, limiter, reportParser(r.service.Settings))
	getAndRender(r, "/api/v1/dead-letters", service.DeadLetters, limiter, parseDeadLetters)

	get(r, "/api/v1/stream/runs", service.Runs, limiter, parseRuns)
	get(r, "/api/v1/stream/run-ids", service.RunIDs, limiter, parseInput)
	get(r, "/api/v1/stream/run", service.Run, limiter, parseRun)
	get(r, "/api/v1/stream/curve", service.Curve, limiter, parseCurve)
	get(r, "/api/v1/stream/compare", service.Compare, limiter, parseCompare)
	get(r, "/api/v1/stream/growth", service.Growth, limiter, parseRun)
	r.mux.Handle("GET /api/v1/stream/live", r.access.require(service.Reader, newLiveCurves(r.service)))

	// These two routes have their own limiters. A console uses the first to tell whether the agent is alive, so it must
	// not wait behind long reports. The second waits for members that may not answer, and must not hold up other
	// routes.
	get(r, "/api/v1/pipeline", service.Pipeline, semaphore.NewWeighted(1), noParams)
	get(r, "/api/v1/members", service.Members, semaphore.NewWeighted(maxQuestions), noParams)
}

func (r *router) addActions() {
	post(r, "/api/v1/backfill", service.Backfill, backfillConverter(r.service.Settings))
	post(r, "/api/v1/corrections", service.Correct, convertCorrection)
	post(r, "/api/v1/corrections/undo", service.UndoCorrection, convertUndo)
	post(r, "/api/v1/stream/start", service.StreamCommand, convertStart)
	post(r, "/api/v1/stream/stop", service.StreamCommand, convertStop)
}

func (r *router) addMonitoring() {
	r.adapt("GET /metrics", service.Pipeline.Spec, newMetricsHandler(r.service))
	r.adapt("GET /healthz", service.Health.Spec, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		result, err := service.Health.Call(req.Context(), r.service, struct{}{}, nil)
		if err != nil {
			writeError(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		writeResult(w, result, nil)
	}))
}

func (r *router) addPeerRoute(handlers service.Table) {
	endpoint := handlers.PeerEndpoint(r.service)
	if endpoint == nil {
		return
	}
	call := func(req *http.Request, decode func(any) error) (any, error) {
		return endpoint(req.Context(), decode, nil)
	}
	r.mux.Handle("POST "+peer.Route, r.access.require(service.Member, jsonHandler(call)))
}
