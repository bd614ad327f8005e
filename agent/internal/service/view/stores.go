package view

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// Holdings answers [peer.CallStores].
func (f Folder) Holdings(context.Context) (peer.Holdings, error) {
	return peer.ReadHoldings(f.Settings().DataDir), nil
}

// Copy returns the folder's copy of another store. The id may come from a peer.
func (f Folder) Copy(id string) (Folder, error) {
	dir, err := copies.Dir(f.Settings().DataDir, id)
	if err != nil {
		return Folder{}, api.WrongCall(err.Error())
	}
	return f.copyIn(dir), nil
}

// copyIn returns the copy in a directory, which is read with this folder's pipeline.
func (f Folder) copyIn(dir string) Folder {
	settings := f.Settings()
	settings.DataDir = dir
	return Folder{
		Settings: func() config.Agent { return settings },
		Billing:  f.Billing,
		Live:     func(context.Context) (api.Status, error) { return api.Status{}, api.ErrNotRunning },
		Sources:  f.Sources,
		MaxRows:  f.MaxRows,
		Cursors:  f.Cursors,
		holder:   &f,
	}
}

func (f Folder) isCopy() bool { return f.holder != nil }

// findStores returns the stores that a question goes to, apart from the folder's own. A question calls it once.
func (s Site) findStores(ctx context.Context) *peer.Stores {
	return peer.FindStores(ctx, s.Peers, s.Folder.Settings().DataDir)
}

// newQuestion returns a call for [peer.AskStores] or [peer.AskStore]. answer is the method that answers it, with which
// the copies in this folder are read.
func newQuestion[Request, Result any](
	ctx context.Context, f Folder, call string, request Request,
	answer func(Folder, context.Context, Request) (Result, error),
) peer.Question[Result] {
	return peer.Question[Result]{
		Name:     call,
		Request:  request,
		ReadCopy: func(dir string) (Result, error) { return answer(f.copyIn(dir), ctx, request) },
	}
}
