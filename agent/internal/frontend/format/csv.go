package format

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/plugins/sdk/csvrows"
)

// WriteCSV writes the rows under a header, in UTF-8 with no byte-order mark.
func WriteCSV(w io.Writer, d *Document) error {
	columns := rowShape(&d.Report).columns(mainColumns, detailColumns)
	out := csv.NewWriter(w)
	cells := mapSlice(columns, func(c column) string { return c.name })
	if err := out.Write(cells); err != nil {
		return err
	}
	for row := range d.AllRows() {
		for i, c := range columns {
			cells[i] = csvCell(flatten(c.value(row)))
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return errors.Join(d.Err(), out.Error())
}

// CSVNeedsBOM reports whether Excel would garble the text that [WriteCSV] writes.
func CSVNeedsBOM(d *Document) bool {
	var text []byte
	for r := range d.AllRows() {
		text = fmt.Append(text[:0], r.Site, r.Input, r.Device, r.Group, r.Point, r.Unit, r.Shift, r.Tariff, r.Parent,
			tagsText(r.Tags), notesText(r.Notes), strings.Join(r.Missing, ""))
		if NeedsBOM(text) {
			return true
		}
	}
	return false
}

func csvCell(value any) string {
	switch v := value.(type) {
	case string:
		return csvrows.Text(v)
	case json.Number:
		return string(v)
	case bool:
		return strconv.FormatBool(v)
	case time.Time:
		return v.Format(time.RFC3339)
	}
	return ""
}

// flatten turns a list or a map into the text of one cell, and leaves any other value as it is.
func flatten(value any) any {
	switch v := value.(type) {
	case []string:
		return strings.Join(v, "; ")
	case map[string]string:
		return tagsText(v)
	case []report.Note:
		return notesText(v)
	}
	return value
}

func tagsText(tags map[string]string) string {
	if len(tags) == 0 {
		return ""
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		pairs = append(pairs, name+"="+tags[name])
	}
	return strings.Join(pairs, "; ")
}

// maxNotesInCell keeps a cell far below the 32,767 characters that a spreadsheet takes.
const maxNotesInCell = 10

// notesText lists a row's notes, or counts them by kind if they are many.
func notesText(notes []report.Note) string {
	var parts []string
	if len(notes) > maxNotesInCell {
		counts := map[string]int{}
		for _, n := range notes {
			counts[n.Kind]++
		}
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
		return strings.Join(parts, "; ")
	}
	for _, n := range notes {
		part := fmt.Sprintf("%s %s at %s", n.Kind, n.Amount, n.Time.Format(time.RFC3339))
		if n.Device != "" {
			part += " on " + n.Device
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
