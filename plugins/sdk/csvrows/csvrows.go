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

// The indexes of the columns.
const (
	colKind = iota
	colSite
	colInput
	colDevice
	colSlot // of an outage, its first; of an event, its time
	colTo
	colPoint
	colValue
	colUnit
	colType
	colQuality
	colReason
	colSuspect
	colCollectedAt
	colDeviceTime
	colRevision
	colFlags
	colTags
	columnCount
)

// Header returns the names of the columns.
func Header() []string {
	return []string{
		colKind:        "kind",
		colSite:        "site",
		colInput:       "input",
		colDevice:      "device",
		colSlot:        "slot",
		colTo:          "to",
		colPoint:       "point",
		colValue:       "value",
		colUnit:        "unit",
		colType:        "type",
		colQuality:     "quality",
		colReason:      "reason",
		colSuspect:     "suspect",
		colCollectedAt: "collected_at",
		colDeviceTime:  "device_time",
		colRevision:    "revision",
		colFlags:       "flags",
		colTags:        "tags",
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
		row[colSlot] = timeCell(r.From)
		row[colTo] = timeCell(r.To)
		row[colQuality] = r.Quality.String()
		row[colReason] = Text(r.Reason)
		return [][]string{row}
	case *sdk.Event:
		return eventRows(r)
	}
	return nil
}

// eventRows returns a row for each field of an event. The event's type, ID and run go in the tags column, since new
// columns would not match the header of files that are already being appended to.
func eventRows(e *sdk.Event) [][]string {
	names := map[string]string{"type": e.Type, "id": e.ID}
	if e.Run != "" {
		names["run"] = e.Run
	}
	shared := newRow(e.Kind(), &sdk.Source{Site: e.Site, Input: e.Input, Device: e.Device, Tags: names})
	shared[colSlot] = timeCell(e.Time)
	if len(e.Fields) == 0 {
		return [][]string{shared}
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		row := slices.Clone(shared)
		v := e.Fields[name]
		row[colPoint] = Text(name)
		row[colValue] = valueCell(v)
		row[colType] = v.Type().String()
		rows = append(rows, row)
	}
	return rows
}

func readingRows(r *sdk.Reading) [][]string {
	shared := newRow(r.Kind(), r.Source)
	if r.Flags&sdk.ClockSuspect != 0 {
		shared[colKind] = "anomaly" // It occupies no slot, and its JSON line says the same.
	}
	shared[colSlot] = timeCell(r.Slot)
	shared[colCollectedAt] = timeCell(r.CollectedAt)
	shared[colDeviceTime] = timeCell(r.DeviceTime)
	shared[colRevision] = strconv.Itoa(r.Revision)
	shared[colFlags] = strings.Join(r.Flags.Names(), ",")
	shared[colQuality] = sdk.Quality(0).String() // A point is Good only once it shows a value.

	rows := make([][]string, len(r.Source.Points))
	for i, p := range r.Source.Points {
		row := slices.Clone(shared)
		row[colPoint] = Text(p.Name)
		row[colUnit] = Text(p.Unit)
		row[colType] = p.Type.String()
		if i < len(r.Values) && !r.Values[i].IsZero() {
			row[colValue] = valueCell(r.Values[i])
			row[colQuality] = sdk.Good.String()
		}
		rows[i] = row
	}
	for _, p := range r.Problems {
		affected := rows
		if p.Point != sdk.AllPoints {
			affected = rows[p.Point : p.Point+1]
		}
		for _, row := range affected {
			row[colValue] = ""
			row[colSuspect] = valueCell(p.Suspect)
			row[colQuality] = p.Quality.String()
			row[colReason] = Text(p.Reason)
		}
	}
	return rows
}

func newRow(k sdk.Kind, s *sdk.Source) []string {
	row := make([]string, columnCount)
	row[colKind] = string(k)
	row[colSite] = Text(s.Site)
	row[colInput] = Text(s.Input)
	row[colDevice] = Text(s.Device)
	if len(s.Tags) > 0 {
		object, _ := json.Marshal(s.Tags) // A map of strings always marshals.
		row[colTags] = escape.Line(string(object))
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

// Text returns a user's or a device's text as a cell that is safe to open in a spreadsheet.
//
// It puts an apostrophe before text that a spreadsheet would run as a
// formula. Text that starts with an apostrophe gets one too, so that a program
// recovers the text by taking one leading apostrophe off. Control characters
// other than tabs and line breaks are spelled out.
func Text(s string) string {
	s = escape.Lines(s)
	start := strings.TrimLeft(s, " ")
	if start != "" && strings.IndexByte("=+-@'\t\r\n", start[0]) >= 0 {
		return "'" + s
	}
	return s
}
