package format

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
)

type jsonSeries struct {
	Site   string `json:"site"`
	Input  string `json:"input"`
	Device string `json:"device"`
	Point  string `json:"point"`
	Unit   string `json:"unit"`
}

type jsonNote struct {
	Time       time.Time   `json:"time"`
	Kind       string      `json:"kind"`
	Amount     json.Number `json:"amount"`
	Text       string      `json:"text"`
	Device     string      `json:"device,omitempty"`
	Input      string      `json:"input,omitempty"`
	Point      string      `json:"point,omitempty"`
	Correction string      `json:"correction,omitempty"`
}

type jsonQuestion struct {
	jsonSeries
	Time     time.Time      `json:"time"`
	Kind     string         `json:"kind"`
	Amount   json.Number    `json:"amount"`
	Text     string         `json:"text"`
	Before   float64        `json:"before"`
	After    float64        `json:"after"`
	Remedy   counter.Remedy `json:"remedy"`
	Commands []string       `json:"commands"`
}

// WriteJSON writes one object. It writes the rows one by one, since there can be millions.
func WriteJSON(w io.Writer, d *Document) error {
	out := &jsonWriter{out: bufio.NewWriter(w)}
	asked := rowShape(&d.Report)
	out.text(`{"from":`)
	out.value(optionalTime(d.From))
	out.field("to", optionalTime(d.To))
	out.rowSeq("rows", asked, d.AllRows())
	if err := d.Err(); err != nil {
		return err // The object stays open, so that no program takes it for a whole report.
	}
	out.field("questions", mapSlice(d.Questions, questionToJSON))
	out.field("missing", mapSlice(d.Missing, seriesToJSON))
	out.field("notices", d.Notices)
	if d.Full {
		charges := newCharges(d)
		billedLine := billedColumn(lineCharge)
		billedAccount := billedColumn(charges.of)
		billedTotal := billedColumn(charges.ofTotal)
		out.rows("totals", shape{cost: true}, d.Totals, billedTotal)
		out.rows("totals_by_period", shape{}, d.TotalsByPeriod)
		out.rows("totals_by_tariff", shape{tariff: true, cost: true}, d.TotalsByTariff, billedLine)
		out.rows("meters", shape{device: true, cost: true}, d.Meters, billedAccount)
		out.rows("groups", shape{group: true, cost: true}, d.Groups, billedAccount)
		out.rows("costs", shape{device: asked.device, group: asked.group, tariff: true, cost: true}, d.Costs, billedLine)
		out.field("corrections", orEmpty(d.Corrections))
	}
	if len(d.Unreachable) > 0 {
		out.field("unreachable", d.Unreachable)
	}
	if !d.WholeFrom.IsZero() {
		out.field("whole_from", d.WholeFrom.In(d.Made.Location()))
	}
	out.text("}\n")
	return out.flush()
}

// billedColumn has the cost as the workbook rounds it, so that a page can show the same.
func billedColumn(chargeOf func(*report.Row) charge) column {
	return column{
		name:    "billed",
		value:   func(r *report.Row) any { return decimalNumber(chargeOf(r).amount) },
		applies: isCounter,
	}
}

func seriesToJSON(s report.Series) jsonSeries {
	return jsonSeries{Site: s.Site, Input: s.Input, Device: s.Device, Point: s.Point, Unit: s.Unit}
}

func noteToJSON(n report.Note) jsonNote {
	return jsonNote{
		Time:       n.Time,
		Kind:       n.Kind,
		Amount:     json.Number(n.Amount.String()),
		Text:       n.Text,
		Device:     n.Device,
		Input:      n.Input,
		Point:      n.Point,
		Correction: n.Correction,
	}
}

func questionToJSON(q report.Question) jsonQuestion {
	return jsonQuestion{
		jsonSeries: seriesToJSON(q.Series),
		Time:       q.Note.Time,
		Kind:       q.Note.Kind,
		Amount:     json.Number(q.Note.Amount.String()),
		Text:       q.Note.Text,
		Before:     q.Before,
		After:      q.After,
		Remedy:     q.Remedy,
		Commands:   orEmpty(q.Commands),
	}
}

// mapSlice converts each item. It never returns nil, which JSON would show as null.
func mapSlice[From, To any](list []From, one func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = one(item)
	}
	return converted
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// jsonWriter keeps the first failure to encode. A failure to write shows in Flush.
type jsonWriter struct {
	out *bufio.Writer
	err error
}

func (w *jsonWriter) flush() error {
	writeErr := w.out.Flush()
	if w.err != nil {
		return w.err
	}
	return writeErr
}

func (w *jsonWriter) text(text string) { _, _ = w.out.WriteString(text) }

func (w *jsonWriter) key(separator, name string) {
	w.text(separator)
	w.text(`"`)
	w.text(name)
	w.text(`":`)
}

// field writes any field of an object but its first.
func (w *jsonWriter) field(name string, value any) {
	w.key(",", name)
	w.value(value)
}

func (w *jsonWriter) value(value any) {
	switch v := value.(type) {
	case nil:
		w.text("null")
	case json.Number:
		w.text(string(v))
	case bool:
		w.text(strconv.FormatBool(v))
	case []string:
		w.marshal(orEmpty(v))
	case []report.Note:
		w.marshal(mapSlice(v, noteToJSON))
	case map[string]string:
		if len(v) == 0 {
			w.text("{}")
			return
		}
		w.marshal(v)
	default:
		w.marshal(v)
	}
}

func (w *jsonWriter) marshal(value any) {
	encoded, err := json.Marshal(value)
	if w.err == nil {
		w.err = err
	}
	_, _ = w.out.Write(encoded)
}

func (w *jsonWriter) rows(name string, s shape, rows []report.Row, more ...column) {
	w.rowSeq(name, s, eachRow(rows), more...)
}

func eachRow(rows []report.Row) iter.Seq[*report.Row] { return (&report.Report{Rows: rows}).AllRows() }

func (w *jsonWriter) rowSeq(name string, s shape, rows iter.Seq[*report.Row], more ...column) {
	columns := s.columns(mainColumns, detailColumns, more)
	w.key(",", name)
	w.text("[")
	opening := "{"
	for row := range rows {
		separator := opening
		opening = ",{"
		for _, c := range columns {
			if c.appliesTo(row) {
				w.key(separator, c.name)
				w.value(c.value(row))
				separator = ","
			}
		}
		w.text("}")
	}
	w.text("]")
}
