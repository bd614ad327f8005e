package postgres

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type row struct {
	table *table
	key   rowKey
	// rank decides between rows of one key, as [table.replaces] does.
	rank  [2]int64
	cells []any // one for each column; nil is NULL
}

// rowKey holds any table's primary key, with a time as exact as PostgreSQL keeps it.
type rowKey struct {
	names  [4]string
	micros int64
	digest string
}

func (k rowKey) compare(other rowKey) int {
	return cmp.Or(
		slices.Compare(k.names[:], other.names[:]),
		cmp.Compare(k.micros, other.micros),
		cmp.Compare(k.digest, other.digest),
	)
}

// bestRows keeps the best row of each key, or the first among equals, since one upsert cannot contain a key twice. It
// sorts the rows, so that all writers take their locks in the same order and cannot deadlock.
func bestRows(rows []row) []row {
	sorted := make([]*row, len(rows))
	for i := range rows {
		sorted[i] = &rows[i]
	}
	slices.SortStableFunc(sorted, func(a, b *row) int {
		return cmp.Or(a.key.compare(b.key), slices.Compare(b.rank[:], a.rank[:]))
	})
	kept := make([]row, 0, len(rows))
	for i, r := range sorted {
		if i == 0 || r.key != sorted[i-1].key {
			kept = append(kept, *r)
		}
	}
	return kept
}

// rowsOf returns a record's rows, or why it can never be stored.
func rowsOf(record sdk.Record) ([]row, error) {
	var rows []row
	switch r := record.(type) {
	case *sdk.Reading:
		rows = readingRows(r)
	case *sdk.Outage:
		rows = []row{outageRow(r)}
	case *sdk.Event:
		rows = []row{eventRow(r)}
	default:
		return nil, fmt.Errorf("a record of the kind %q has no table", r.Kind())
	}

	for _, r := range rows {
		for _, name := range r.key.names {
			// Replacing a character, as is done in other text, could make two different keys equal.
			if name != storableText(name) {
				return nil, fmt.Errorf("PostgreSQL cannot hold the name %q, which has a NUL or is not UTF-8; rename it", name)
			}
		}
	}
	return rows, nil
}

func outageRow(o *sdk.Outage) row {
	s := o.Source
	return row{
		table: outages,
		key:   rowKey{names: [4]string{s.Site, s.Input, s.Device}, micros: o.From.UnixMicro()},
		rank:  [2]int64{o.To.UnixMicro()},
		cells: []any{s.Site, s.Input, s.Device, o.From, o.To, o.Quality.String(), storableText(o.Reason)},
	}
}

func eventRow(e *sdk.Event) row {
	return row{
		table: events,
		key:   rowKey{names: [4]string{e.Site, e.Input, e.ID}},
		cells: []any{
			e.Site, e.Input, e.ID,
			storableText(e.Type), optionalText(e.Device), optionalText(e.Run),
			e.Time, e.Time.UnixNano(), jsonObject(e.Fields, storableValue),
		},
	}
}

// readingRows returns an anomaly for each problem, and a row for each point unless the clock is suspect.
func readingRows(r *sdk.Reading) []row {
	points := r.Source.Points
	shared := readingCells(r)
	rows := make([]row, 0, len(points)+len(r.Problems))
	problems := make([]sdk.Problem, len(points))
	for _, p := range r.Problems {
		// The anomaly of a whole poll has the point "", since NULL cannot be part of a key.
		var point sdk.Point
		if p.Point == sdk.AllPoints {
			problems = slices.Repeat([]sdk.Problem{p}, len(problems))
		} else {
			point = points[p.Point]
			problems[p.Point] = p
		}
		anomaly := newPointRow(anomalies, r, point.Name, digest(r, p))
		anomaly.cells = append(anomaly.cells, pointCells(point, p.Suspect, p.Quality, p.Reason)...)
		anomaly.cells = append(anomaly.cells, shared...)
		rows = append(rows, anomaly)
	}
	if r.Flags&sdk.ClockSuspect != 0 {
		return rows
	}

	for i, point := range points {
		quality := problems[i].Quality
		goodRank := int64(0)
		if !r.Values[i].IsZero() {
			quality = sdk.Good
			goodRank = 1
		}
		reading := newPointRow(readings, r, point.Name, "")
		reading.rank = [2]int64{goodRank, int64(r.Revision)}
		reading.cells = append(reading.cells, pointCells(point, r.Values[i], quality, problems[i].Reason)...)
		reading.cells = append(reading.cells, shared...)
		rows = append(rows, reading)
	}
	return rows
}

// newPointRow returns a row with only the cells of its key, and room for the others. Only an anomaly has a digest.
func newPointRow(t *table, r *sdk.Reading, point, digest string) row {
	s := r.Source
	cells := make([]any, 0, len(t.key)+len(t.rest)+len(lineageColumns))
	cells = append(cells, s.Site, s.Input, s.Device, point, r.Slot)
	if digest != "" {
		cells = append(cells, []byte(digest))
	}
	key := rowKey{names: [4]string{s.Site, s.Input, s.Device, point}, micros: r.Slot.UnixMicro(), digest: digest}
	return row{table: t, key: key, cells: cells}
}

// digest is the part of an anomaly's key that says what was wrong, so that a problem that outlasts a revision, or that
// two agents share, is stored once. It is a hash because a suspect text can be too long for an index.
func digest(r *sdk.Reading, p sdk.Problem) string {
	var collectedAt int64
	if r.Flags&sdk.ClockSuspect != 0 {
		// A board without a battery-backed clock repeats the same slots after every boot, so the slot is no unique key.
		collectedAt = r.CollectedAt.UnixMilli()
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", p.Quality, collectedAt, p.Suspect))
	return string(sum[:16])
}

func pointCells(p sdk.Point, v sdk.Value, q sdk.Quality, reason string) []any {
	var floatCell, intCell, boolCell, textCell any
	switch v.Type() {
	case sdk.Float:
		floatCell = v.Float()
	case sdk.Int, sdk.Uint:
		floatCell = v.Float()
		intCell = v.String()
	case sdk.Bool:
		floatCell = v.Float()
		boolCell = v.Bool()
	case sdk.String:
		textCell = storableText(v.String())
	}
	return []any{floatCell, intCell, boolCell, textCell, optionalText(p.Unit), q.String(), optionalText(reason)}
}

func readingCells(r *sdk.Reading) []any {
	flags := "{" + strings.Join(r.Flags.Names(), ",") + "}"
	tags := jsonObject(r.Source.Tags, storableText)
	return []any{optionalTime(r.CollectedAt), optionalTime(r.DeviceTime), r.Revision, flags, tags}
}

// storableText shows NUL, which neither text nor jsonb can hold, as its symbol.
func storableText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "␀")
}

func storableValue(v sdk.Value) sdk.Value {
	if v.Type() == sdk.String {
		return sdk.StringValue(storableText(v.String()))
	}
	return v
}

func jsonObject[V string | sdk.Value](m map[string]V, clean func(V) V) string {
	cleaned := make(map[string]V, len(m))
	for name, v := range m {
		cleaned[storableText(name)] = clean(v)
	}
	encoded, _ := json.Marshal(cleaned) // Both types always marshal.
	return string(encoded)
}

func optionalText(s string) any {
	if s == "" {
		return nil
	}
	return storableText(s)
}

func optionalTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t
}
