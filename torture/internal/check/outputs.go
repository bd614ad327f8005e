package check

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// history has each record's revisions in order. Only the file shows the earlier ones.
type history map[key][]rig.Line

// with returns the revisions of a reading, up to this one.
func (h history) with(latest rig.Line) []rig.Line {
	earlier := slices.DeleteFunc(slices.Clone(h[keyOf(latest)]), func(l rig.Line) bool { return l.Revision >= latest.Revision })
	return append(earlier, latest)
}

// file requires whole lines, and each revision once and in order.
func (r *Report) file(text []byte) history {
	h := history{}
	for raw := range bytes.Lines(text) {
		var l rig.Line
		if json.Unmarshal(raw, &l) != nil || !bytes.HasSuffix(raw, []byte("\n")) {
			r.breach(Torn, "the file has the line %q", raw)
			continue
		}
		k := keyOf(l)
		last := 0
		if n := len(h[k]); n > 0 {
			last = h[k][n-1].Revision
			if l.Revision <= last {
				r.breach(Doubled, "the file has %v at revision %d, after revision %d", k, l.Revision, last)
				continue
			}
		}
		if l.Revision > last+1 {
			r.breach(Lost, "the file lacks revision %d of %v", last+1, k)
		}
		h[k] = append(h[k], l)
	}
	return h
}

// seen requires that what the store once showed is still there, or was revised.
func (r *Report) seen(e Evidence, store records, h history) {
	for _, l := range e.Seen {
		r.Seen++
		k := keyOf(l)
		final, kept := store[k]
		if !kept || !slices.ContainsFunc(h.with(final), func(revision rig.Line) bool { return same(l, revision) }) {
			r.breach(Lost, "the store showed %v at revision %d, and it is gone or changed", k, l.Revision)
		}
	}
}

func same(a, b rig.Line) bool {
	return a.Site == b.Site && a.Revision == b.Revision && a.Quality == b.Quality && a.Reason == b.Reason &&
		a.To.Equal(b.To) && a.CollectedAt.Equal(b.CollectedAt) && a.DeviceTime.Equal(b.DeviceTime) &&
		slices.Equal(a.Flags, b.Flags) && maps.Equal(a.Tags, b.Tags) && maps.Equal(a.Values, b.Values) &&
		(len(a.Problems)+len(b.Problems) == 0 || reflect.DeepEqual(a.Problems, b.Problems))
}

// outputs requires that each has what the store has, and no more. No command
// lists every event, so for those the outputs must agree with the file.
func (r *Report) outputs(e Evidence, store records, h history) {
	want := maps.Clone(store)
	file := records{}
	for k, revisions := range h {
		file[k] = revisions[len(revisions)-1]
		if k.kind == "event" {
			r.Events++
			file[k] = rig.Line{Kind: k.kind, ID: k.name}
			want[k] = file[k]
		}
	}
	r.compare("the file", want, file)
	r.compare("MongoDB", want, r.index("MongoDB", e.Mongo))
	r.compare("InfluxDB", asInflux(want, h), r.index("InfluxDB", e.Influx))
}

func (r *Report) compare(output string, want, got records) {
	for k, l := range want {
		if copied, ok := got[k]; !ok {
			r.breach(Lost, "%s lacks %v", output, k)
		} else if !same(l, copied) {
			r.breach(Differs, "%s has %v as %+v, and the store as %+v", output, k, copied, l)
		}
	}
	for k := range got {
		if _, ok := want[k]; !ok && k.kind == "event" {
			r.breach(Lost, "%s has %v, and the file does not", output, k)
		} else if !ok {
			r.breach(Invented, "%s has %v, and the store does not", output, k)
		}
	}
}

// asInflux lays records out as docs/outputs.md says. Anomalies outlast the revisions that mend them.
func asInflux(all records, h history) records {
	rows := records{}
	for k, l := range all {
		switch l.Kind {
		case "outage":
			l.Tags = nil
			rows[k] = l
		case "reading":
			for _, revision := range h.with(l) {
				problem := key{kind: "problem", device: k.device, at: k.at}
				if revision.Reason != "" {
					rows[problem] = rig.Line{Site: l.Site, Quality: revision.Quality, Reason: revision.Reason}
				}
				for point, p := range revision.Problems {
					problem.name = point
					row := rig.Line{Site: l.Site, Problems: maps.Clone(revision.Problems)}
					clear(row.Problems)
					if p.Value == nil { // fields merge
						p.Value = rows[problem].Problems[point].Value
					}
					row.Problems[point] = p
					rows[problem] = row
				}
			}
			l.Revision = 0
			l.Problems = nil
			l.Reason = ""
			if len(l.Values) > 0 {
				rows[k] = l
			}
		default:
			rows[k] = l
		}
	}
	return rows
}
