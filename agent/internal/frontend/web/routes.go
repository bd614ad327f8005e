package web

import (
	"net/http"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

// maxQuestions is how many requests read the store at once, so that they never starve collecting.
const maxQuestions = 3

// newHandler returns all routes, behind the access rules. docs/api.md describes them.
func newHandler(agent Agent) http.Handler {
	hostname, _ := os.Hostname() // without it, the agent goes by one name fewer
	r := &router{
		mux:     http.NewServeMux(),
		service: agent.Service,
		adapted: map[string]bool{},
		access: accessRules{
			settings:       agent.Service.Settings,
			generatedToken: agent.Credentials.Token,
			hostname:       hostname,
		},
	}
	turns := semaphore.NewWeighted(maxQuestions)
	r.addQuestions(turns)
	r.addActions()
	r.addMonitoring()
	r.addGenericRoutes(agent.Handlers, turns)
	r.addPeerRoute(agent.Handlers)
	r.mux.HandleFunc("GET /api/v1/access", r.access.describe)
	addPages(r.mux)
	return r.access.guard(r.mux)
}

func (r *router) addQuestions(turns *semaphore.Weighted) {
	get(r, "/api/v1/status", service.Status, turns, noParams)
	get(r, "/api/v1/gaps", service.Gaps, turns, (*params).query)
	get(r, "/api/v1/roll-call", service.RollCall, turns, parseRollCall)
	get(r, "/api/v1/device", service.Device, turns, parseDevice)
	get(r, "/api/v1/alerts", service.Alerts, turns, parseAlerts)
	get(r, "/api/v1/corrections", service.Corrections, turns, noParams)
	getAndRender(r, "/api/v1/report", service.Report, turns, reportParser(r.service.Settings))
	getAndRender(r, "/api/v1/dead-letters", service.DeadLetters, turns, parseDeadLetters)

	get(r, "/api/v1/stream/runs", service.Runs, turns, parseRuns)
	get(r, "/api/v1/stream/run-ids", service.RunIDs, turns, parseInput)
	get(r, "/api/v1/stream/run", service.Run, turns, parseRun)
	get(r, "/api/v1/stream/curve", service.Curve, turns, parseCurve)
	get(r, "/api/v1/stream/compare", service.Compare, turns, parseCompare)
	get(r, "/api/v1/stream/growth", service.Growth, turns, parseRun)
	r.mux.Handle("GET /api/v1/stream/live", r.access.require(service.Reader, newLiveCurves(r.service)))

	// These have turns of their own. By the first a console tells whether the agent lives, so
	// it must not wait for long reports. The second waits for members that may not answer.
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
