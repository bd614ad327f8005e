package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	mostPoints = 5000
	// mostWatchers bounds the live curves that are open at once.
	mostWatchers = 32
	// liveEvery is the least time between two updates of a live curve.
	liveEvery = 15 * time.Millisecond
	// quietFor is after how long a live curve is told that nothing has happened.
	quietFor = 2 * time.Second
)

// shape is what a page needs to place and name samples.
type shape struct {
	Unit     string    `json:"unit"`
	Start    float64   `json:"start"`
	Step     float64   `json:"step"`
	Channels []channel `json:"channels"`
}

type channel struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
}

func shapeOf(s sdk.Shape) *shape {
	out := &shape{Unit: s.Axis.Unit, Start: s.Axis.Start, Step: s.Axis.Step}
	for _, c := range s.Channels {
		out.Channels = append(out.Channels, channel{c.Name, c.Unit})
	}
	return out
}

// curve is buckets, column by column. Min and Max have a list for each channel.
type curve struct {
	First  []int64        `json:"first_sample"`
	End    []int64        `json:"end_sample"`
	Stored []int64        `json:"stored"`
	Min    []view.Numbers `json:"min"`
	Max    []view.Numbers `json:"max"`
}

func curveOf(buckets []store.Bucket) curve {
	c := curve{[]int64{}, []int64{}, []int64{}, []view.Numbers{}, []view.Numbers{}}
	if len(buckets) > 0 {
		c.Min, c.Max = make([]view.Numbers, len(buckets[0].Min)), make([]view.Numbers, len(buckets[0].Min))
	}
	for _, b := range buckets {
		c.First = append(c.First, b.First)
		c.End = append(c.End, b.End)
		c.Stored = append(c.Stored, b.Stored)
		for i := range b.Min {
			c.Min[i], c.Max[i] = append(c.Min[i], b.Min[i]), append(c.Max[i], b.Max[i])
		}
	}
	return c
}

// withRuns answers from the runs of the stream that the request names, oldest first.
func (s *Server) withRuns(p *params, use func(*store.Reader, []*store.Run) (any, error)) work {
	input := p.text("input")
	return func(context.Context) (any, error) { return s.readRuns(input, use) }
}

func (s *Server) readRuns(input string, use func(*store.Reader, []*store.Run) (any, error)) (result any, err error) {
	err = s.agent.Local.Read(func(reader *store.Reader) error {
		runs, err := reader.Events.Runs()
		if err == nil {
			result, err = use(reader, slices.DeleteFunc(runs, func(r *store.Run) bool { return input != "" && r.Input != input }))
		}
		return err
	})
	return result, err
}

func findRun(runs []*store.Run, id string) (*store.Run, error) {
	switch found := slices.DeleteFunc(slices.Clone(runs), func(r *store.Run) bool { return r.ID != id }); len(found) {
	case 0:
		return nil, notFound(fmt.Sprintf("there is no run %q", id))
	case 1:
		return found[0], nil
	}
	return nil, api.WrongCall("several streams have that run; name one with input")
}

func factsOf(reader *store.Reader, runs []*store.Run, id string) (*inspection.Run, error) {
	run, err := findRun(runs, id)
	if err != nil {
		return nil, err
	}
	return inspection.Load(reader, run)
}

func (s *Server) runs(p *params) work {
	offset := int(p.whole("offset", 0, 0, math.MaxInt32))
	limit := int(p.whole("limit", 10, 0, 100))
	return s.withRuns(p, func(reader *store.Reader, runs []*store.Run) (any, error) {
		slices.Reverse(runs)
		list := []map[string]any{}
		for _, run := range runs[min(offset, len(runs)):min(offset+limit, len(runs))] {
			facts, err := inspection.Load(reader, run)
			if err != nil {
				return nil, err
			}
			list = append(list, facts.Entry())
		}
		return map[string]any{"total": len(runs), "runs": list}, nil
	})
}

func (s *Server) runIDs(p *params) work {
	return s.withRuns(p, func(_ *store.Reader, runs []*store.Run) (any, error) {
		ids := []string{}
		for _, run := range slices.Backward(runs) {
			ids = append(ids, run.ID)
		}
		return map[string]any{"runs": ids}, nil
	})
}

func (s *Server) run(p *params) work {
	id := p.text("run")
	return s.withRuns(p, func(reader *store.Reader, runs []*store.Run) (any, error) {
		facts, err := factsOf(reader, runs, id)
		if err != nil {
			return nil, err
		}
		detail := facts.Detail()
		detail["site"], detail["axis"], detail["extent"] = facts.Site, shapeOf(facts.Shape), facts.Extent
		return detail, nil
	})
}

func (s *Server) curve(p *params) work {
	const far = 1 << 50
	id := p.text("run")
	points := int(p.whole("points", 1000, 1, mostPoints))
	want := store.Stretch{First: p.whole("first_sample", 0, 0, far), End: p.whole("end_sample", far, 0, far)}
	return s.withRuns(p, func(reader *store.Reader, runs []*store.Run) (any, error) {
		run, err := findRun(runs, id)
		if err != nil {
			return nil, err
		}
		run.Extent, err = reader.Blocks.Extent(run)
		if err != nil {
			return nil, err
		}
		buckets, err := reader.Blocks.Envelope(run, store.Stretch{First: want.First, End: min(want.End, run.Extent)}, points)
		if n := len(buckets); n > 0 {
			buckets[n-1].End = min(buckets[n-1].End, run.Extent)
		}
		return curveOf(buckets), err
	})
}

func (s *Server) compare(p *params) work {
	ids, shift := [2]string{p.text("before"), p.text("after")}, p.number("shift_mm")
	return s.withRuns(p, func(reader *store.Reader, runs []*store.Run) (_ any, err error) {
		var pair [2]*inspection.Run
		for i, id := range ids {
			pair[i], err = factsOf(reader, runs, id)
			if err != nil {
				return nil, err
			}
			if !pair[i].Searched() || pair[i].Coverage() == 0 {
				return nil, api.WrongCall(fmt.Sprintf("run %s has no whole list of flaws to compare", id))
			}
		}
		if pair[0].Input != pair[1].Input || !pair[0].Started.Before(pair[1].Started) {
			return nil, api.WrongCall("before must be an earlier run of the same stream as after")
		}
		alignment, err := inspection.Align(reader, pair[0], pair[1], shift)
		if err != nil {
			return nil, err
		}
		if run := alignment.Unplaced(pair[0], pair[1]); run != nil {
			return nil, api.WrongCall(fmt.Sprintf("the distances of run %s are not the rope's; align the runs with shift_mm", run.ID))
		}
		return inspection.Compare(pair[0], pair[1], alignment, inspection.DefaultTolerance, inspection.DefaultGrowth).Detail(), nil
	})
}

func (s *Server) growth(p *params) work {
	input := p.text("input")
	id := p.text("run")
	return func(ctx context.Context) (any, error) {
		return s.readRuns(input, func(reader *store.Reader, runs []*store.Run) (any, error) {
			reference, err := factsOf(reader, runs, id)
			if err != nil {
				return nil, err
			}
			if !reference.Analyzed {
				return nil, api.WrongCall(fmt.Sprintf("run %s has not been analyzed to its end", id))
			}
			growth, err := inspection.LoadGrowth(ctx, reader, runs, reference)
			if err != nil {
				return nil, err
			}
			return growth.Detail(), nil
		})
	}
}

// live sends a line for each change of a stream's tail, until the client goes.
func (s *Server) live(w http.ResponseWriter, r *http.Request) {
	p := newParams(r.URL.RawQuery)
	input := p.text("input")
	tail := s.agent.Tail(input)
	token := s.agent.Local.Settings().Access.Token
	if err := p.check(); err != nil || tail == nil {
		answer(w, nil, cmp.Or[error](err, notFound(fmt.Sprintf("the pipeline has no stream %q", input))))
		return
	}
	defer s.watchers.Add(-1)
	if s.watchers.Add(1) > mostWatchers {
		refuse(w, http.StatusServiceUnavailable, fmt.Sprintf("%d live curves are open already", mostWatchers))
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	// A reload can replace the input, or the token that let this client in.
	for mark := (stream.Cursor{}); r.Context().Err() == nil && s.agent.Tail(input) == tail && s.agent.Local.Settings().Access.Token == token; {
		u := tail.Since(mark)
		line := struct {
			Axis *shape `json:"axis,omitempty"`
			Open bool   `json:"open"`
			curve
		}{Open: u.Open, curve: curveOf(u.Buckets)}
		mark = u.Cursor
		if u.Shape != nil {
			line.Axis = shapeOf(*u.Shape)
		}
		allowWriting(w)
		if json.NewEncoder(w).Encode(line) != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		time.Sleep(liveEvery)
		select {
		case <-u.Changed:
		case <-time.After(quietFor):
		case <-r.Context().Done():
		}
	}
}
