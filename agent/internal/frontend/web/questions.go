package web

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// This file turns the parameters of each GET route into its handler's request.

// maxSample is beyond the end of any run.
const maxSample = 1 << 50

// The whole-number parameters, with their defaults and limits.
var (
	offsetParam      = intParam{name: "offset", max: math.MaxInt32}
	columnsParam     = intParam{name: "columns", fallback: 120, min: view.MinColumns, max: view.MaxColumns}
	deviceLimitParam = intParam{name: "limit", fallback: 50, max: view.MaxDevices}
	gapLimitParam    = intParam{name: "limit", fallback: gaps.MaxListed, max: gaps.MaxListed}
	alertLimitParam  = intParam{name: "limit", fallback: 100, max: 1000}
	letterLimitParam = intParam{name: "limit", fallback: 20, max: 1000}
	runLimitParam    = intParam{name: "limit", fallback: 10, max: 100}
	pointsParam      = intParam{name: "points", fallback: 1000, min: 1, max: 5000}
	firstSampleParam = intParam{name: "first_sample", max: maxSample}
	endSampleParam   = intParam{name: "end_sample", fallback: maxSample, max: maxSample}
)

func noParams(*params) struct{} { return struct{}{} }

func parseGaps(p *params) view.GapQuery {
	query := view.GapQuery{Query: p.query()}
	page := gaps.Page{Offset: p.integer(offsetParam), Limit: p.integer(gapLimitParam)}
	// A caller that has not asked for a page must not take one for the whole list.
	if p.values.Get(offsetParam.name) != "" || p.values.Get(gapLimitParam.name) != "" {
		query.Page = &page
	}
	return query
}

func parseRollCall(p *params) view.RollQuery {
	return view.RollQuery{
		Query:   view.Query{Selection: p.selection(), Period: p.period()},
		Search:  p.text("search"),
		Tags:    p.tags(),
		Columns: int(p.integer(columnsParam)),
		Offset:  int(p.integer(offsetParam)),
		Limit:   int(p.integer(deviceLimitParam)),
	}
}

func parseDevice(p *params) view.DeviceQuery {
	return view.DeviceQuery{
		Device: api.Device{Input: p.text("input"), Device: p.text("device")},
		Period: p.period(),
	}
}

func parseAlerts(p *params) int { return int(p.integer(alertLimitParam)) }

func parseDeadLetters(p *params) (view.DeadLetterQuery, renderer[*view.DeadLetters]) {
	query := view.DeadLetterQuery{Output: p.text("output")}
	limit := int(p.integer(letterLimitParam))
	return query, func(found *view.DeadLetters) (any, error) {
		letters := found.Letters
		slices.Reverse(letters)
		return map[string]any{"total": len(letters), "dead_letters": letters[:min(limit, len(letters))]}, nil
	}
}

func parseInput(p *params) string { return p.text("input") }

func parseRuns(p *params) view.RunListQuery {
	return view.RunListQuery{
		Page:  &view.Page{Offset: int(p.integer(offsetParam)), Limit: int(p.integer(runLimitParam))},
		Input: p.text("input"),
	}
}

func parseRun(p *params) view.RunQuery {
	return view.RunQuery{Input: p.text("input"), ID: p.text("run"), Exact: true}
}

func parseCurve(p *params) view.CurveQuery {
	return view.CurveQuery{
		RunQuery: parseRun(p),
		Points:   int(p.integer(pointsParam)),
		Samples:  store.Stretch{First: p.integer(firstSampleParam), End: p.integer(endSampleParam)},
	}
}

func parseCompare(p *params) view.CompareQuery {
	return view.CompareQuery{
		First:     p.text("before"),
		Second:    p.text("after"),
		Shift:     p.number("shift_mm"),
		Input:     p.text("input"),
		Exact:     true,
		Tolerance: inspection.DefaultTolerance,
		Growth:    inspection.DefaultGrowth,
	}
}
