// Package csvrows lays records out as a table whose columns never change, so
// that one header serves every device and outlives any change of configuration.
package csvrows

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/escape"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	kind = iota
	site
	input
	device
	slot // of an outage, its first; of an event, its time
	to
	point
	value
	unit
	valueType
	quality
	reason
	suspect
	collectedAt
	deviceTime
	revision
	flags
	tags
	columns
)

// Header returns the names of the columns.
func Header() []string {
	return []string{
		kind:        "kind",
		site:        "site",
		input:       "input",
		device:      "device",
		slot:        "slot",
		to:          "to",
		point:       "point",
		value:       "value",
		unit:        "unit",
		valueType:   "type",
		quality:     "quality",
		reason:      "reason",
		suspect:     "suspect",
		collectedAt: "collected_at",
		deviceTime:  "device_time",
		revision:    "revision",
		flags:       "flags",
		tags:        "tags",
	}
}

// Rows returns a row for each point of a reading or field of an event, or one
// row for an outage. Of a reading, the value column holds Good values only. A
// block has no place in the table, and no rows.
func Rows(r sdk.Record) [][]string {
	switch r := r.(type) {
	case *sdk.Reading:
		return readingRows(r)
	case *sdk.Outage:
		row := newRow(r.Kind(), r.Source)
		row[slot] = timeCell(r.From)
		row[to] = timeCell(r.To)
		row[quality] = r.Quality.String()
		row[reason] = Text(r.Reason)
		return [][]string{row}
	case *sdk.Event:
		return eventRows(r)
	}
	return nil
}

// eventRows puts what names the event among the tags, since new columns would
// not fit the files that are already being appended to.
func eventRows(e *sdk.Event) [][]string {
	names := map[string]string{"type": e.Type, "id": e.ID}
	if e.Run != "" {
		names["run"] = e.Run
	}
	shared := newRow(e.Kind(), &sdk.Source{Site: e.Site, Input: e.Input, Device: e.Device, Tags: names})
	shared[slot] = timeCell(e.Time)
	if len(e.Fields) == 0 {
		return [][]string{shared}
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		row := slices.Clone(shared)
		v := e.Fields[name]
		row[point] = Text(name)
		row[value] = valueCell(v)
		row[valueType] = v.Type().String()
		rows = append(rows, row)
	}
	return rows
}

func readingRows(r *sdk.Reading) [][]string {
	shared := newRow(r.Kind(), r.Source)
	if r.Flags&sdk.ClockSuspect != 0 {
		shared[kind] = "anomaly" // as in the JSON line: it occupies no slot
	}
	shared[slot] = timeCell(r.Slot)
	shared[collectedAt] = timeCell(r.CollectedAt)
	shared[deviceTime] = timeCell(r.DeviceTime)
	shared[revision] = strconv.Itoa(r.Revision)
	shared[flags] = strings.Join(r.Flags.Names(), ",")
	shared[quality] = sdk.Quality(0).String() // a point is Good only once it shows a value

	rows := make([][]string, len(r.Source.Points))
	for i, p := range r.Source.Points {
		row := slices.Clone(shared)
		row[point] = Text(p.Name)
		row[unit] = Text(p.Unit)
		row[valueType] = p.Type.String()
		if i < len(r.Values) && !r.Values[i].IsZero() {
			row[value] = valueCell(r.Values[i])
			row[quality] = sdk.Good.String()
		}
		rows[i] = row
	}
	for _, p := range r.Problems {
		affected := rows
		if p.Point != sdk.AllPoints {
			affected = rows[p.Point : p.Point+1]
		}
		for _, row := range affected {
			row[value] = ""
			row[suspect] = valueCell(p.Suspect)
			row[quality] = p.Quality.String()
			row[reason] = Text(p.Reason)
		}
	}
	return rows
}

func newRow(k sdk.Kind, s *sdk.Source) []string {
	row := make([]string, columns)
	row[kind] = string(k)
	row[site] = Text(s.Site)
	row[input] = Text(s.Input)
	row[device] = Text(s.Device)
	if len(s.Tags) > 0 {
		object, _ := json.Marshal(s.Tags) // a map of strings always marshals
		row[tags] = escape.Line(string(object))
	}
	return row
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func valueCell(v sdk.Value) string {
	if v.Type() == sdk.String {
		return Text(v.String())
	}
	return v.String()
}

// Text puts an apostrophe before text that a spreadsheet would run as a
// formula. Text that starts with an apostrophe gets one too, so that a program
// recovers the text by taking one leading apostrophe off. Control characters
// other than tabs and line breaks are spelled out.
func Text(s string) string {
	s = escape.Lines(s)
	if start := strings.TrimLeft(s, " "); start != "" && strings.IndexByte("=+-@'\t\r\n", start[0]) >= 0 {
		return "'" + s
	}
	return s
}
