package service

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// The handlers that answer questions about stored data. Package view computes and describes each.
var (
	Status      = NewHandler(question("status", NeedsPeers), onSite(noRequest(view.Site.Status)))
	Members     = NewHandler(question("members", NeedsPeers), onSite(noRequest(view.Site.Members)))
	Pipeline    = NewHandler(question("pipeline", NeedsAgent), onSite(noRequest(view.Site.Pipeline)))
	Gaps        = NewHandler(question("gaps", NeedsPeers), onSite(view.Site.Gaps))
	RollCall    = NewHandler(question("roll-call", NeedsPeers), onSite(view.Site.RollCall))
	Report      = NewHandler(question("report", NeedsPeers), onSite(view.Site.Report))
	Device      = NewHandler(question("device", NeedsPeers), onSite(view.Site.Device))
	Alerts      = NewHandler(question("alerts", NeedsPeers), onSite(view.Site.Alerts))
	Corrections = NewHandler(question("corrections", NeedsPeers), onSite(noRequest(view.Site.Corrections)))
	DeadLetters = NewHandler(question("dead-letters", NeedsFolder), onFolder(view.Folder.DeadLetters))

	Runs    = NewHandler(question("stream/runs", NeedsFolder), onRuns(view.Runs.List))
	RunIDs  = NewHandler(question("stream/run-ids", NeedsFolder), onRuns(view.Runs.IDs))
	Run     = NewHandler(question("stream/run", NeedsFolder), onRuns(view.Runs.Show))
	Curve   = NewHandler(question("stream/curve", NeedsFolder), onRuns(view.Runs.Curve))
	Compare = NewHandler(question("stream/compare", NeedsFolder), onRuns(view.Runs.Compare))
	Growth  = NewHandler(question("stream/growth", NeedsFolder), onRuns(view.Runs.Growth))
)

// question returns the spec of a handler that changes nothing, and is open to every caller that may read.
func question(name string, needs Needs) Spec {
	return Spec{Name: name, Scope: Owner | Reader, Needs: needs}
}

// viewMethod is a method of a type of package view, with its receiver as the first argument.
type viewMethod[Receiver, Request, Result any] = func(Receiver, context.Context, Request) (Result, error)

func onSite[Request, Result any](method viewMethod[view.Site, Request, Result]) Func[Request, Result] {
	return func(ctx context.Context, s *Service, request Request, _ api.Progress) (Result, error) {
		return method(s.site, ctx, request)
	}
}

func onFolder[Request, Result any](method viewMethod[view.Folder, Request, Result]) Func[Request, Result] {
	return func(ctx context.Context, s *Service, request Request, _ api.Progress) (Result, error) {
		return method(s.site.Folder, ctx, request)
	}
}

func onRuns[Request, Result any](method viewMethod[view.Runs, Request, Result]) Func[Request, Result] {
	return func(ctx context.Context, s *Service, request Request, _ api.Progress) (Result, error) {
		return method(view.Runs{Folder: s.site.Folder}, ctx, request)
	}
}

// noRequest gives an empty request to a method that takes none.
func noRequest[Receiver, Result any](
	method func(Receiver, context.Context) (Result, error),
) viewMethod[Receiver, struct{}, Result] {
	return func(receiver Receiver, ctx context.Context, _ struct{}) (Result, error) {
		return method(receiver, ctx)
	}
}
