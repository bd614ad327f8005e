package sdk

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"
)

// Records are written by hand because their keys have a fixed order, their
// points come from the source, and a file output writes one for every poll.

// AppendJSON appends the reading's JSON line. One that is flagged ClockSuspect
// has the kind "anomaly", so that a slot never has two lines of kind "reading"
// with the same revision.
func (r *Reading) AppendJSON(b []byte) []byte {
	kind := string(KindReading)
	if r.Flags&ClockSuspect != 0 {
		kind = "anomaly"
	}
	b = appendHead(b, kind, r.Source)
	b = appendTime(b, "slot", r.Slot)
	b = appendTime(b, "collected_at", r.CollectedAt)
	b = appendTime(b, "device_time", r.DeviceTime)
	b = strconv.AppendInt(appendKey(b, "revision"), int64(r.Revision), 10)
	b = appendText(b, "quality", r.Quality().String())
	problems := r.Problems
	if len(problems) == 1 && problems[0].Point == AllPoints {
		b = appendText(b, "reason", problems[0].Reason)
		problems = nil
	}
	b = append(appendKey(b, "flags"), '[')
	for _, name := range r.Flags.Names() {
		b = appendString(appendComma(b), name)
	}
	b = append(appendKey(append(b, ']'), "tags"), '{')
	for _, key := range slices.Sorted(maps.Keys(r.Source.Tags)) {
		b = appendText(b, key, r.Source.Tags[key])
	}
	b = append(appendKey(append(b, '}'), "values"), '{')
	for i, v := range r.Values {
		if !v.IsZero() {
			b = v.appendJSON(appendKey(b, r.Source.Points[i].Name))
		}
	}
	b = append(b, '}')
	if len(problems) > 0 {
		b = appendProblems(b, problems, r.Source.Points)
	}
	return append(b, '}')
}

func appendProblems(b []byte, problems []Problem, points []Point) []byte {
	b = append(appendKey(b, "problems"), '{')
	for _, p := range problems {
		b = append(appendKey(b, points[p.Point].Name), '{')
		b = appendText(b, "quality", p.Quality.String())
		if !p.Suspect.IsZero() {
			b = p.Suspect.appendJSON(appendKey(b, "value"))
		}
		b = append(appendText(b, "reason", p.Reason), '}')
	}
	return append(b, '}')
}

// AppendJSON appends the outage's JSON line.
func (o *Outage) AppendJSON(b []byte) []byte {
	b = appendHead(b, string(KindOutage), o.Source)
	b = appendTime(b, "from", o.From)
	b = appendTime(b, "to", o.To)
	b = appendText(b, "quality", o.Quality.String())
	return append(appendText(b, "reason", o.Reason), '}')
}

// AppendJSON appends the event's JSON line.
func (e *Event) AppendJSON(b []byte) []byte {
	b = appendText(append(b, '{'), "kind", string(KindEvent))
	for _, pair := range [][2]string{{"type", e.Type}, {"id", e.ID}, {"site", e.Site}, {"input", e.Input}, {"device", e.Device}, {"run", e.Run}} {
		if pair[1] != "" {
			b = appendText(b, pair[0], pair[1])
		}
	}
	b = append(appendKey(appendTime(b, "time", e.Time), "fields"), '{')
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		b = e.Fields[name].appendJSON(appendKey(b, name))
	}
	return append(b, "}}"...)
}

// AppendJSON appends the block's JSON line. Its data has a row for each sample:
// the value of each channel, and then the position.
func (k *Block) AppendJSON(b []byte) []byte {
	run, positions := k.Run, k.Positions(nil)
	b = appendText(append(b, '{'), "kind", string(KindBlock))
	b = appendText(appendText(appendText(b, "site", run.Site), "input", run.Input), "run", run.ID)
	b = strconv.AppendInt(appendKey(b, "first_sample"), k.First, 10)
	b = strconv.AppendInt(appendKey(b, "count"), int64(len(positions)), 10)
	b = appendFloat(appendKey(b, "start_"+run.Axis.Unit), run.Axis.Position(k.First))
	b = appendFloat(appendKey(b, "end_"+run.Axis.Unit), run.Axis.Position(k.End()-1))
	b = appendTime(b, "created_at", k.Time)
	b = strconv.AppendUint(appendKey(b, "status"), uint64(k.Status), 10)
	b = append(appendKey(b, "channels"), '[')
	values := make([][]float64, len(run.Channels))
	for c, channel := range run.Channels {
		b = appendString(appendComma(b), channel.Name)
		values[c] = k.Values(c, nil)
	}
	b = append(appendKey(append(b, ']'), "data"), '[')
	for i, position := range positions {
		b = append(appendComma(b), '[')
		for _, channel := range values {
			b = append(appendFloat(b, channel[i]), ',')
		}
		b = append(appendFloat(b, position), ']')
	}
	return append(b, "]}"...)
}

func appendHead(b []byte, kind string, s *Source) []byte {
	b = appendText(append(b, '{'), "kind", kind)
	b = appendText(b, "site", s.Site)
	b = appendText(b, "input", s.Input)
	return appendText(b, "device", s.Device)
}

func appendComma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

func appendKey(b []byte, key string) []byte {
	return append(appendString(appendComma(b), key), ':')
}

func appendText(b []byte, key, text string) []byte { return appendString(appendKey(b, key), text) }

func appendTime(b []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return b
	}
	return append(t.UTC().AppendFormat(append(appendKey(b, key), '"'), time.RFC3339Nano), '"')
}

func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // a string always marshals
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}
