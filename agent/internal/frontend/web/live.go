package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

const (
	// maxLiveCurves is the most live curves that can be open at once.
	maxLiveCurves = 32
	// minLiveInterval is the least time between two lines of a live curve.
	minLiveInterval = 15 * time.Millisecond
	// maxLiveInterval is the longest time between two lines. If nothing has changed by then, a line without samples is
	// sent.
	maxLiveInterval = 2 * time.Second
)

// liveCurves sends a line for each change of a stream's latest samples, until the client goes.
type liveCurves struct {
	service *service.Service
	open    *semaphore.Weighted
}

// liveLine has an axis if the client must start afresh.
type liveLine struct {
	Axis *view.Axis `json:"axis,omitempty"`
	Open bool       `json:"open"`
	view.Curve
}

func newLiveCurves(s *service.Service) liveCurves {
	return liveCurves{service: s, open: semaphore.NewWeighted(maxLiveCurves)}
}

func (l liveCurves) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := newParams(r.URL.RawQuery)
	input := p.text("input")
	if err := p.check(); err != nil {
		writeFailure(w, err)
		return
	}
	token := l.service.Settings().Access.Token
	tail := l.service.Tail(input)
	if tail == nil {
		writeError(w, http.StatusNotFound, fmt.Sprintf("the pipeline has no stream %q", input))
		return
	}
	if !l.open.TryAcquire(1) {
		writeError(w, http.StatusServiceUnavailable, fmt.Sprintf("%d live curves are open already", maxLiveCurves))
		return
	}
	defer l.open.Release(1)

	w.Header().Set("Content-Type", "application/x-ndjson")
	var cursor stream.Cursor
	// A reload can replace the input, or the token that let this client in.
	for l.service.Tail(input) == tail && l.service.Settings().Access.Token == token {
		update := tail.Since(cursor)
		cursor = update.Cursor
		if err := writeLiveLine(w, update); err != nil {
			return
		}

		time.Sleep(minLiveInterval)
		select {
		case <-update.Changed:
		case <-time.After(maxLiveInterval):
		case <-r.Context().Done():
			return
		}
	}
}

func writeLiveLine(w http.ResponseWriter, update stream.Update) error {
	line := liveLine{Open: update.Open, Curve: view.NewCurve(update.Buckets)}
	if update.Shape != nil {
		line.Axis = view.NewAxis(*update.Shape)
	}
	extendWriteDeadline(w)
	if err := json.NewEncoder(w).Encode(line); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
