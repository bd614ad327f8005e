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

// columns returns those of the lists that rows of this shape have.
func (s shape) columns(lists ...[]column) []column {
	return slices.DeleteFunc(slices.Concat(lists...), s.lacks)
}

// mainColumns keep their positions, on which scripts and spreadsheets rely.
// A new column goes at the end of detailColumns.
var mainColumns = []column{
	{"site", func(r *report.Row) any { return r.Site }, nil},
	{"input", func(r *report.Row) any { return r.Input }, nil},
	{"device", func(r *report.Row) any { return r.Device }, nil},
	{"group", func(r *report.Row) any { return r.Group }, nil},
	{"point", func(r *report.Row) any { return r.Point }, nil},
	{"unit", func(r *report.Row) any { return r.Unit }, nil},
	{"from", func(r *report.Row) any { return r.From }, nil},
	{"to", func(r *report.Row) any { return r.To }, nil},
	{"tariff", func(r *report.Row) any { return r.Tariff }, nil},
	{"consumption", func(r *report.Row) any { return decimalNumber(r.Consumption) }, isCounter},
	{"price", func(r *report.Row) any { return floatNumber(r.Price) }, isCounter},
	{"cost", func(r *report.Row) any { return decimalNumber(r.Cost) }, isCounter},
	{"min", func(r *report.Row) any { return floatNumber(r.Min) }, isNotCounter},
	{"mean", func(r *report.Row) any { return floatNumber(r.Mean) }, isNotCounter},
	{"max", func(r *report.Row) any { return floatNumber(r.Max) }, isNotCounter},
	{"good", func(r *report.Row) any { return wholeNumber(r.Good) }, nil},
	{"expected", func(r *report.Row) any { return wholeNumber(r.Expected) }, nil},
	{"completeness", func(r *report.Row) any { return floatNumber(&r.Completeness) }, nil},
	{"estimated", func(r *report.Row) any { return r.Estimated }, nil},
}

var detailColumns = []column{
	{"shift", func(r *report.Row) any { return r.Shift }, nil},
	{"partial", func(r *report.Row) any { return r.Partial }, nil},
	{"opening", func(r *report.Row) any { return decimalNumber(r.Opening) }, isCounter},
	{"closing", func(r *report.Row) any { return decimalNumber(r.Closing) }, isCounter},
	{"unbooked", func(r *report.Row) any { return decimalNumber(&r.Unbooked) }, nil},
	{"open_questions", func(r *report.Row) any { return wholeNumber(int64(OpenQuestions(r))) }, nil},
	{"peak_demand", func(r *report.Row) any { return decimalNumber(r.PeakDemand) }, isCounter},
	{"peak_at", func(r *report.Row) any { return optionalTime(r.PeakAt) }, isCounter},
	{"ratio", ratioNumber, nil},
	{"parent", func(r *report.Row) any { return r.Parent }, nil},
	{"virtual", func(r *report.Row) any { return r.Virtual }, nil},
	{"missing", func(r *report.Row) any { return r.Missing }, nil},
	{"tags", func(r *report.Row) any { return r.Tags }, nil},
	{"notes", func(r *report.Row) any { return r.Notes }, nil},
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
