package format

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// column is a field of a row, under the name that it has in every format.
type column struct {
	name string
	// value returns a string, a json.Number, a bool, a time.Time, a list of names
	// or of notes, a map of tags, or nil for what is not known.
	value func(*report.Row) any
	// applies says which rows have the field. If it is nil, all do.
	applies func(*report.Row) bool
}

func (c column) appliesTo(r *report.Row) bool { return c.applies == nil || c.applies(r) }

func isCounter(r *report.Row) bool    { return r.Counter }
func isNotCounter(r *report.Row) bool { return !r.Counter }

// shape says which of the optional columns a list of rows has.
type shape struct {
	device, group, shift, tariff, cost bool
}

// rowShape returns the shape of the rows that were asked for.
func rowShape(r *report.Report) shape {
	grouped := r.GroupBy != ""
	return shape{device: !grouped, group: grouped, shift: r.By.Shift, tariff: r.By.Tariff, cost: r.By.Tariff}
}

func (s shape) lacks(c column) bool {
	switch c.name {
	case "device":
		return !s.device
	case "group":
		return !s.group
	case "shift":
		return !s.shift
	case "tariff", "price":
		return !s.tariff
	case "cost":
		return !s.cost
	}
	return false
}

// columns joins the lists, and leaves out the columns that rows of this shape do not have.
func (s shape) columns(lists ...[]column) []column {
	return slices.DeleteFunc(slices.Concat(lists...), s.lacks)
}

// mainColumns keep their positions, on which scripts and spreadsheets rely.
// A new column goes at the end of detailColumns.
var mainColumns = []column{
	{name: "site", value: func(r *report.Row) any { return r.Site }},
	{name: "input", value: func(r *report.Row) any { return r.Input }},
	{name: "device", value: func(r *report.Row) any { return r.Device }},
	{name: "group", value: func(r *report.Row) any { return r.Group }},
	{name: "point", value: func(r *report.Row) any { return r.Point }},
	{name: "unit", value: func(r *report.Row) any { return r.Unit }},
	{name: "from", value: func(r *report.Row) any { return r.From }},
	{name: "to", value: func(r *report.Row) any { return r.To }},
	{name: "tariff", value: func(r *report.Row) any { return r.Tariff }},
	{name: "consumption", value: func(r *report.Row) any { return decimalNumber(r.Consumption) }, applies: isCounter},
	{name: "price", value: func(r *report.Row) any { return floatNumber(r.Price) }, applies: isCounter},
	{name: "cost", value: func(r *report.Row) any { return decimalNumber(r.Cost) }, applies: isCounter},
	{name: "min", value: func(r *report.Row) any { return floatNumber(r.Min) }, applies: isNotCounter},
	{name: "mean", value: func(r *report.Row) any { return floatNumber(r.Mean) }, applies: isNotCounter},
	{name: "max", value: func(r *report.Row) any { return floatNumber(r.Max) }, applies: isNotCounter},
	{name: "good", value: func(r *report.Row) any { return ifGoodKnown(r, wholeNumber(r.Good)) }},
	{name: "expected", value: func(r *report.Row) any { return wholeNumber(r.Expected) }},
	{name: "completeness", value: func(r *report.Row) any { return ifGoodKnown(r, floatNumber(&r.Completeness)) }},
	{name: "estimated", value: func(r *report.Row) any { return r.Estimated }},
}

var detailColumns = []column{
	{name: "shift", value: func(r *report.Row) any { return r.Shift }},
	{name: "partial", value: func(r *report.Row) any { return r.Partial }},
	{name: "opening", value: func(r *report.Row) any { return decimalNumber(r.Opening) }, applies: isCounter},
	{name: "closing", value: func(r *report.Row) any { return decimalNumber(r.Closing) }, applies: isCounter},
	{name: "unbooked", value: func(r *report.Row) any { return decimalNumber(&r.Unbooked) }},
	{name: "open_questions", value: func(r *report.Row) any { return wholeNumber(int64(OpenQuestions(r))) }},
	{name: "peak_demand", value: func(r *report.Row) any { return decimalNumber(r.PeakDemand) }, applies: isCounter},
	{name: "peak_at", value: func(r *report.Row) any { return optionalTime(r.PeakAt) }, applies: isCounter},
	{name: "ratio", value: ratioNumber},
	{name: "parent", value: func(r *report.Row) any { return r.Parent }},
	{name: "virtual", value: func(r *report.Row) any { return r.Virtual }},
	{name: "missing", value: func(r *report.Row) any { return r.Missing }},
	{name: "tags", value: func(r *report.Row) any { return r.Tags }},
	{name: "notes", value: func(r *report.Row) any { return r.Notes }},
}

func ifGoodKnown(r *report.Row, value any) any {
	if r.GoodUnknown {
		return nil
	}
	return value
}

func decimalNumber(d *decimal.Decimal) any {
	if d == nil {
		return nil
	}
	if d.IsZero() { // most rows have one, and printing a decimal is slow
		return json.Number("0")
	}
	return json.Number(d.String())
}

func floatNumber(f *float64) any {
	if f == nil {
		return nil
	}
	return json.Number(strconv.FormatFloat(*f, 'f', -1, 64))
}

func wholeNumber(n int64) any { return json.Number(strconv.FormatInt(n, 10)) }

// ratioNumber returns nil for a sum or a virtual meter, which has no ratio.
func ratioNumber(r *report.Row) any {
	if r.Ratio == 0 {
		return nil
	}
	return floatNumber(&r.Ratio)
}

func optionalTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t
}
