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

// upTo returns the revisions of a reading, up to and including this one.
func (h history) upTo(latest rig.Line) []rig.Line {
	var revisions []rig.Line
	for _, line := range h[keyOf(latest)] {
		if line.Revision < latest.Revision {
			revisions = append(revisions, line)
		}
	}
	return append(revisions, latest)
}

// readHistory reads the output's file. It requires whole lines, and each revision once and in order.
func (r *Report) readHistory(text []byte) history {
	h := history{}
	for raw := range bytes.Lines(text) {
		var line rig.Line
		err := json.Unmarshal(raw, &line)
		if err != nil || !bytes.HasSuffix(raw, []byte("\n")) {
			r.breach(Torn, "the file has the line %q", raw)
			continue
		}
		k := keyOf(line)
		last := 0
		if n := len(h[k]); n > 0 {
			last = h[k][n-1].Revision
			if line.Revision <= last {
				r.breach(Doubled, "the file has %v at revision %d, after revision %d", k, line.Revision, last)
				continue
			}
		}
		if line.Revision > last+1 {
			r.breach(Lost, "the file lacks revision %d of %v", last+1, k)
		}
		h[k] = append(h[k], line)
	}
	return h
}

// checkSeen requires that what the store once showed is still there, or was revised.
func (r *Report) checkSeen(e Evidence, store records, h history) {
	for _, seen := range e.Seen {
		r.Seen++
		k := keyOf(seen)
		final, ok := store[k]
		isSeen := func(revision rig.Line) bool { return equalContent(seen, revision) }
		if !ok || !slices.ContainsFunc(h.upTo(final), isSeen) {
			r.breach(Lost, "the store showed %v at revision %d, and it is gone or changed", k, seen.Revision)
		}
	}
}

// equalContent compares what two records with the same key hold.
func equalContent(a, b rig.Line) bool {
	return a.Site == b.Site && a.Revision == b.Revision && a.Quality == b.Quality && a.Reason == b.Reason &&
		a.To.Equal(b.To) && a.CollectedAt.Equal(b.CollectedAt) && a.DeviceTime.Equal(b.DeviceTime) &&
		slices.Equal(a.Flags, b.Flags) && maps.Equal(a.Tags, b.Tags) && maps.Equal(a.Values, b.Values) &&
		(len(a.Problems)+len(b.Problems) == 0 || reflect.DeepEqual(a.Problems, b.Problems))
}

// checkOutputs requires that each output has what the store has, and no more. No command
// lists every event, so for those the outputs must agree with the file.
func (r *Report) checkOutputs(e Evidence, store records, h history) {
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
	for k, stored := range want {
		delivered, ok := got[k]
		if !ok {
			r.breach(Lost, "%s lacks %v", output, k)
			continue
		}
		if !equalContent(stored, delivered) {
			r.breach(Differs, "%s has %v as %+v, and the store as %+v", output, k, delivered, stored)
		}
	}

	for k := range got {
		if _, ok := want[k]; ok {
			continue
		}
		if k.kind == "event" {
			r.breach(Lost, "%s has %v, and the file does not", output, k)
		} else {
			r.breach(Invented, "%s has %v, and the store does not", output, k)
		}
	}
}

// asInflux lays records out as docs/outputs.md says. Anomalies outlast the revisions that correct them.
func asInflux(all records, h history) records {
	rows := records{}
	for k, line := range all {
		switch line.Kind {
		case "outage":
			line.Tags = nil
			rows[k] = line
		case "reading":
			for _, revision := range h.upTo(line) {
				addAnomalies(rows, k, line.Site, revision)
			}
			line.Revision = 0
			line.Problems = nil
			line.Reason = ""
			if len(line.Values) > 0 {
				rows[k] = line
			}
		default:
			rows[k] = line
		}
	}
	return rows
}

// addAnomalies adds a row for a revision that failed as a whole, and one for each of its points that is not Good.
func addAnomalies(rows records, reading key, site string, revision rig.Line) {
	k := key{kind: "problem", device: reading.device, at: reading.at}
	if revision.Reason != "" {
		rows[k] = rig.Line{Site: site, Quality: revision.Quality, Reason: revision.Reason}
	}
	for point, problem := range revision.Problems {
		k.name = point
		if problem.Value == nil {
			// InfluxDB merges the fields of two writes, so an earlier value stays.
			problem.Value = rows[k].Problems[point].Value
		}
		rows[k] = rig.Line{Site: site, Problems: map[string]rig.Problem{point: problem}}
	}
}
