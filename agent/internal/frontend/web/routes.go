package web

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// work answers a request whose parameters have been read.
type work = func(context.Context) (any, error)

func (s *Server) routes() http.Handler {
	routes := http.NewServeMux()
	for route, prepare := range map[string]func(*params) work{
		"status": s.status, "gaps": s.gaps, "roll-call": s.rollCall, "report": s.report,
		"device": s.device, "alerts": s.alerts, "dead-letters": s.deadLetters, "corrections": s.corrections,
		"stream/runs": s.runs, "stream/run-ids": s.runIDs, "stream/run": s.run, "stream/curve": s.curve,
		"stream/compare": s.compare, "stream/growth": s.growth,
	} {
		routes.Handle("GET /api/v1/"+route, s.get(s.reading, prepare))
	}
	// By this a console tells whether the agent lives, so it does not wait for long reports.
	routes.Handle("GET /api/v1/pipeline", s.get(make(turns, 1), s.pipeline))
	routes.Handle("GET /api/v1/members", s.get(make(turns, mostReading), s.members))
	routes.Handle("POST /api/v1/backfill", post(s, s.mayAct, s.backfill))
	routes.HandleFunc("POST /api/v1/corrections", s.correct)
	routes.HandleFunc("POST /api/v1/corrections/undo", s.undoCorrection)
	routes.Handle("POST /api/v1/stream/start", post(s, s.mayAct, s.startStream))
	routes.Handle("POST /api/v1/stream/stop", post(s, s.mayAct, s.stopStream))
	if s.agent.Peer != nil {
		routes.Handle("POST "+peer.Route, post(s, s.isMember, s.agent.Peer))
	}
	routes.HandleFunc("GET /api/v1/access", func(w http.ResponseWriter, r *http.Request) {
		answer(w, map[string]bool{"granted": s.mayRead(r), "may_act": s.mayAct(r)}, nil)
	})
	routes.HandleFunc("GET /healthz", s.health)
	routes.Handle("GET /api/v1/stream/live", s.require(s.mayRead, http.HandlerFunc(s.live)))
	routes.Handle("GET /metrics", s.require(s.mayRead, s.metrics()))
	addPages(routes)
	return routes
}

// health is about the agent, and not the plant: no restart cures a dead device or database.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if _, err := s.agent.Local.Live(ctx); err != nil {
		refuse(w, http.StatusServiceUnavailable, "the poller does not answer")
	} else if s.agent.Local.Store.Health().Failure != "" {
		refuse(w, http.StatusServiceUnavailable, "the store cannot be written")
	} else {
		answer(w, map[string]bool{"ok": true}, nil)
	}
}

func (s *Server) status(*params) work {
	return func(ctx context.Context) (any, error) { return s.agent.Source.Status(ctx) }
}

func (s *Server) gaps(p *params) work {
	q := p.query()
	return func(ctx context.Context) (any, error) { return s.agent.Source.Gaps(ctx, q) }
}

func (s *Server) rollCall(p *params) work {
	q := view.RollQuery{
		Query:   view.Query{Selection: p.selection(), Period: p.period()},
		Search:  p.text("search"),
		Tags:    p.tags(),
		Columns: int(p.whole("columns", 120, 2, view.MostColumns)),
		Offset:  int(p.whole("offset", 0, 0, math.MaxInt32)),
		Limit:   int(p.whole("limit", 50, 0, view.MostDevices)),
	}
	return func(ctx context.Context) (any, error) { return s.agent.Source.RollCall(ctx, q) }
}

func (s *Server) device(p *params) work {
	name, period := api.Device{Input: p.text("input"), Device: p.text("device")}, p.period()
	return func(ctx context.Context) (any, error) {
		source := view.Find(s.agent.Sources(), name)
		if source == nil {
			return nil, notFound(fmt.Sprintf("the pipeline has no device %q in the input %q", name.Device, name.Input))
		}
		return s.agent.Source.Device(ctx, source, period)
	}
}

func (s *Server) pipeline(*params) work {
	return func(ctx context.Context) (any, error) {
		p, err := s.agent.Local.Pipeline(ctx, s.agent.Sources())
		p.InFleet = s.agent.Peer != nil
		return p, err
	}
}

// members is apart from pipeline, since it waits for members that may not answer.
func (s *Server) members(*params) work {
	return func(ctx context.Context) (any, error) {
		if s.agent.Peer == nil {
			return nil, notFound("the agent is in no fleet")
		}
		status, err := s.agent.Source.Status(ctx)
		return map[string]any{"fleet": status.Fleet, "alerts": status.Alerts}, err
	}
}

func (s *Server) alerts(p *params) work {
	limit := int(p.whole("limit", 100, 0, 1000))
	return func(ctx context.Context) (any, error) { return s.agent.Source.Alerts(ctx, limit) }
}

func (s *Server) deadLetters(p *params) work {
	output := p.text("output")
	limit := int(p.whole("limit", 20, 0, 1000))
	return func(context.Context) (any, error) {
		var letters []store.Refusal
		err := s.agent.Local.Read(func(reader *store.Reader) (err error) {
			letters, err = reader.Outputs.Refusals(output)
			return err
		})
		slices.Reverse(letters)
		return map[string]any{"total": len(letters), "dead_letters": letters[:min(limit, len(letters))]}, err
	}
}

type backfillRequest struct {
	api.Selection
	From string `json:"from"`
	To   string `json:"to"`
}

func (s *Server) backfill(ctx context.Context, q backfillRequest) (any, error) {
	if q.From == "" {
		return nil, api.WrongCall(`say how far back to fetch with "from", such as "-7d"`)
	}
	from, to, err := view.Period{From: q.From, To: q.To}.Resolve(time.Now(), s.agent.Local.Settings().Timezone)
	if err != nil {
		return nil, err
	}
	return s.agent.Actions.Backfill(ctx, api.BackfillRequest{
		Selection: q.Selection,
		Period:    api.Period{From: from.UTC(), To: to.UTC()},
	}, func(api.Update) {})
}

type stopRequest struct {
	Input string `json:"input"`
}

type startRequest struct {
	Input   string   `json:"input"`
	Start   *float64 `json:"start_mm"`
	Spacing *float64 `json:"spacing_mm"`
	Length  *float64 `json:"length_mm"`
}

func (s *Server) startStream(ctx context.Context, q startRequest) (any, error) {
	if q.Spacing != nil && *q.Spacing == 0 {
		return nil, api.WrongCall("spacing_mm cannot be 0")
	}
	start := &host.StreamStart{StartOptions: sdk.StartOptions{Start: q.Start, Step: q.Spacing}}
	if q.Length != nil {
		if *q.Length <= 0 {
			return nil, api.WrongCall("length_mm must be above 0")
		}
		start.Length = *q.Length
	}
	return s.agent.Actions.Command(ctx, api.StreamCommand{Input: q.Input, Start: start}, nil)
}

func (s *Server) stopStream(ctx context.Context, q stopRequest) (any, error) {
	return s.agent.Actions.Command(ctx, api.StreamCommand{Input: q.Input}, nil)
}
