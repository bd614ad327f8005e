package web

import (
	"cmp"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file turns the body of each POST route into its handler's request.

type backfillBody struct {
	api.Selection
	From string `json:"from"`
	To   string `json:"to"`
}

func backfillConverter(settings func() config.Agent) func(backfillBody, *http.Request) (api.BackfillRequest, error) {
	return func(body backfillBody, _ *http.Request) (api.BackfillRequest, error) {
		if body.From == "" {
			return api.BackfillRequest{}, api.WrongCall(`say how far back to fetch with "from", such as "-7d"`)
		}
		period, err := view.Period{From: body.From, To: body.To}.ResolveUTC(time.Now(), settings().Timezone)
		return api.BackfillRequest{Selection: body.Selection, Period: period}, err
	}
}

func convertCorrection(request correction.Request, r *http.Request) (correction.Request, error) {
	sign(&request.Signature, r)
	return request, nil
}

func convertUndo(request correction.UndoRequest, r *http.Request) (correction.UndoRequest, error) {
	sign(&request.Signature, r)
	return request, nil
}

// sign adds the address of the connection, since the caller can claim any name.
func sign(signature *correction.Signature, r *http.Request) {
	signature.Address, _, _ = net.SplitHostPort(r.RemoteAddr) // a TCP connection has a host and a port
	signature.By = cmp.Or(strings.TrimSpace(signature.By), "API")
}

type startBody struct {
	Input   string   `json:"input"`
	Start   *float64 `json:"start_mm"`
	Spacing *float64 `json:"spacing_mm"`
	Length  *float64 `json:"length_mm"`
}

func convertStart(body startBody, _ *http.Request) (api.StreamCommand, error) {
	if body.Spacing != nil && *body.Spacing == 0 {
		return api.StreamCommand{}, api.WrongCall("spacing_mm cannot be 0")
	}
	if body.Length != nil && *body.Length <= 0 {
		return api.StreamCommand{}, api.WrongCall("length_mm must be above 0")
	}

	start := &host.StreamStart{StartOptions: sdk.StartOptions{Start: body.Start, Step: body.Spacing}}
	if body.Length != nil {
		start.Length = *body.Length
	}
	return api.StreamCommand{Input: body.Input, Start: start}, nil
}

type stopBody struct {
	Input string `json:"input"`
}

func convertStop(body stopBody, _ *http.Request) (api.StreamCommand, error) {
	return api.StreamCommand{Input: body.Input}, nil
}
