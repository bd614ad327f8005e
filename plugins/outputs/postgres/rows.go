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
	key   key
	// rank decides between rows of one key, as [table.replaces] does.
	rank  [2]int64
	cells []any // one for each column; nil is NULL
}

// key holds any table's primary key, with a time as exact as PostgreSQL keeps it.
type key struct {
	names  [4]string
	micros int64
	digest string
}

func (k key) compare(other key) int {
	return cmp.Or(slices.Compare(k.names[:], other.names[:]), cmp.Compare(k.micros, other.micros), cmp.Compare(k.digest, other.digest))
}

// winners keeps the best row of each key, or the first among equals, since an
// upsert cannot meet a key twice. It sorts them, so that all writers take their
// locks in one order and cannot deadlock.
func winners(rows []row) []row {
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
func rowsOf(record sdk.Record) (rows []row, err error) {
	switch r := record.(type) {
	case *sdk.Reading:
		rows = readingRows(r)
	case *sdk.Outage:
		s := r.Source
		rows = []row{{outages, key{
			names:  [4]string{s.Site, s.Input, s.Device},
			micros: r.From.UnixMicro(),
		}, [2]int64{r.To.UnixMicro()},
			[]any{s.Site, s.Input, s.Device, r.From, r.To, r.Quality.String(), text(r.Reason)}}}
	case *sdk.Event:
		rows = []row{{table: events, key: key{names: [4]string{r.Site, r.Input, r.ID}},
			cells: []any{r.Site, r.Input, r.ID, text(r.Type), optional(r.Device), optional(r.Run), r.Time, r.Time.UnixNano(), object(r.Fields, field)}}}
	default:
		return nil, fmt.Errorf("a record of the kind %q has no table", r.Kind())
	}
	for _, r := range rows {
		for _, name := range r.key.names {
			if name != text(name) { // a stand-in could make two keys one
				return nil, fmt.Errorf("PostgreSQL cannot hold the name %q, which has a NUL or is not UTF-8; rename it", name)
			}
		}
	}
	return rows, nil
}

func readingRows(r *sdk.Reading) []row {
	s, shared := r.Source, readingCells(r)
	newRow := func(t *table, point, digest string, cells []any) row {
		head := append(make([]any, 0, len(t.key)+len(t.rest)+len(lineageColumns)), s.Site, s.Input, s.Device, point, r.Slot)
		if digest != "" {
			head = append(head, []byte(digest))
		}
		return row{
			table: t,
			key:   key{[4]string{s.Site, s.Input, s.Device, point}, r.Slot.UnixMicro(), digest},
			cells: append(append(head, cells...), shared...),
		}
	}
	rows := make([]row, 0, len(s.Points)+len(r.Problems))
	problems := make([]sdk.Problem, len(s.Points))
	for _, p := range r.Problems {
		var point sdk.Point // without a name, as NULL cannot be part of a key
		if p.Point == sdk.AllPoints {
			problems = slices.Repeat([]sdk.Problem{p}, len(problems))
		} else {
			point = s.Points[p.Point]
			problems[p.Point] = p
		}
		rows = append(rows, newRow(anomalies, point.Name, digest(r, p), pointCells(point, p.Suspect, p.Quality, p.Reason)))
	}
	if r.Flags&sdk.ClockSuspect != 0 {
		return rows
	}
	for i, point := range s.Points {
		quality := problems[i].Quality
		good := int64(0)
		if !r.Values[i].IsZero() {
			quality = sdk.Good
			good = 1
		}
		added := newRow(readings, point.Name, "", pointCells(point, r.Values[i], quality, problems[i].Reason))
		added.rank = [2]int64{good, int64(r.Revision)}
		rows = append(rows, added)
	}
	return rows
}

// digest keys an anomaly by what was wrong, so that a problem that outlasts a
// revision, or that two agents share, counts once. A suspect text can be too
// long for an index.
func digest(r *sdk.Reading, p sdk.Problem) string {
	var taken int64
	if r.Flags&sdk.ClockSuspect != 0 {
		taken = r.CollectedAt.UnixMilli() // a board without a clock passes the same slots at every boot
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", p.Quality, taken, p.Suspect))
	return string(sum[:16])
}

func pointCells(p sdk.Point, v sdk.Value, q sdk.Quality, reason string) []any {
	var number, whole, truth, words any
	switch v.Type() {
	case sdk.Float:
		number = v.Float()
	case sdk.Int, sdk.Uint:
		number = v.Float()
		whole = v.String()
	case sdk.Bool:
		number = v.Float()
		truth = v.Bool()
	case sdk.String:
		words = text(v.String())
	}
	return []any{number, whole, truth, words, optional(p.Unit), q.String(), optional(reason)}
}

func readingCells(r *sdk.Reading) []any {
	flags := "{" + strings.Join(r.Flags.Names(), ",") + "}"
	return []any{optionalTime(r.CollectedAt), optionalTime(r.DeviceTime), r.Revision, flags, object(r.Source.Tags, text)}
}

// text shows NUL, which neither text nor jsonb can hold, as its symbol.
func text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "␀")
}

func field(v sdk.Value) sdk.Value {
	if v.Type() == sdk.String {
		return sdk.StringValue(text(v.String()))
	}
	return v
}

func object[V string | sdk.Value](m map[string]V, clean func(V) V) string {
	cleaned := make(map[string]V, len(m))
	for name, v := range m {
		cleaned[text(name)] = clean(v)
	}
	encoded, _ := json.Marshal(cleaned) // both types always marshal
	return string(encoded)
}

func optional(s string) any {
	if s == "" {
		return nil
	}
	return text(s)
}

func optionalTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t
}
