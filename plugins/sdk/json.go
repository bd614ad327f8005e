package sdk

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The JSON is written without package json because the keys have a fixed order, the names of the points come from the
// source, and speed matters: a file output writes a line for every poll.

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
	b = appendInt(b, "revision", int64(r.Revision))
	b = appendText(b, "quality", r.Quality().String())
	problems := r.Problems
	if len(problems) == 1 && problems[0].Point == AllPoints {
		b = appendText(b, "reason", problems[0].Reason)
		problems = nil
	}

	b = beginArray(b, "flags")
	for _, name := range r.Flags.Names() {
		b = appendComma(b)
		b = appendString(b, name)
	}
	b = append(b, ']')

	b = beginObject(b, "tags")
	for _, key := range slices.Sorted(maps.Keys(r.Source.Tags)) {
		b = appendText(b, key, r.Source.Tags[key])
	}
	b = append(b, '}')

	b = beginObject(b, "values")
	for i, v := range r.Values {
		if !v.IsZero() {
			b = appendKey(b, r.Source.Points[i].Name)
			b = v.appendJSON(b)
		}
	}
	b = append(b, '}')

	if len(problems) > 0 {
		b = appendProblems(b, problems, r.Source.Points)
	}
	return append(b, '}')
}

func appendProblems(b []byte, problems []Problem, points []Point) []byte {
	b = beginObject(b, "problems")
	for _, p := range problems {
		b = beginObject(b, points[p.Point].Name)
		b = appendText(b, "quality", p.Quality.String())
		if !p.Suspect.IsZero() {
			b = appendKey(b, "value")
			b = p.Suspect.appendJSON(b)
		}
		b = appendText(b, "reason", p.Reason)
		b = append(b, '}')
	}
	return append(b, '}')
}

// AppendJSON appends the outage's JSON line.
func (o *Outage) AppendJSON(b []byte) []byte {
	b = appendHead(b, string(KindOutage), o.Source)
	b = appendTime(b, "from", o.From)
	b = appendTime(b, "to", o.To)
	b = appendText(b, "quality", o.Quality.String())
	b = appendText(b, "reason", o.Reason)
	return append(b, '}')
}

// AppendJSON appends the event's JSON line.
func (e *Event) AppendJSON(b []byte) []byte {
	b = beginRecord(b, string(KindEvent))
	b = appendOptionalText(b, "type", e.Type)
	b = appendOptionalText(b, "id", e.ID)
	b = appendOptionalText(b, "site", e.Site)
	b = appendOptionalText(b, "input", e.Input)
	b = appendOptionalText(b, "device", e.Device)
	b = appendOptionalText(b, "run", e.Run)
	b = appendTime(b, "time", e.Time)

	b = beginObject(b, "fields")
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		b = appendKey(b, name)
		b = e.Fields[name].appendJSON(b)
	}
	return append(b, "}}"...)
}

// AppendJSON appends the block's JSON line. Its data has a row for each sample:
// the value of each channel, and then the position.
func (b *Block) AppendJSON(dst []byte) []byte {
	run := b.Run
	dst = beginRecord(dst, string(KindBlock))
	dst = appendText(dst, "site", run.Site)
	dst = appendText(dst, "input", run.Input)
	dst = appendText(dst, "run", run.ID)
	dst = appendInt(dst, "first_sample", b.First)
	dst = appendInt(dst, "count", int64(b.Count()))
	dst = appendKey(dst, "start_"+run.Axis.Unit)
	dst = appendFloat(dst, run.Axis.Position(b.First))
	dst = appendKey(dst, "end_"+run.Axis.Unit)
	dst = appendFloat(dst, run.Axis.Position(b.End()-1))
	dst = appendTime(dst, "created_at", b.Time)
	dst = appendInt(dst, "status", int64(b.Status))

	dst = beginArray(dst, "channels")
	values := make([][]float64, len(run.Channels))
	for c, channel := range run.Channels {
		dst = appendComma(dst)
		dst = appendString(dst, channel.Name)
		values[c] = b.Values(c, nil)
	}
	dst = append(dst, ']')

	dst = beginArray(dst, "data")
	for i, position := range b.Positions(nil) {
		dst = appendComma(dst)
		dst = append(dst, '[')
		for _, channel := range values {
			dst = appendFloat(dst, channel[i])
			dst = append(dst, ',')
		}
		dst = appendFloat(dst, position)
		dst = append(dst, ']')
	}
	return append(dst, "]}"...)
}

func beginRecord(b []byte, kind string) []byte {
	b = append(b, '{')
	return appendText(b, "kind", kind)
}

// appendHead begins the record of a device.
func appendHead(b []byte, kind string, s *Source) []byte {
	b = beginRecord(b, kind)
	b = appendText(b, "site", s.Site)
	b = appendText(b, "input", s.Input)
	return appendText(b, "device", s.Device)
}

// appendComma appends a comma, unless an object or an array has just begun.
func appendComma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

func appendKey(b []byte, key string) []byte {
	b = appendComma(b)
	b = appendString(b, key)
	return append(b, ':')
}

func beginObject(b []byte, key string) []byte { return append(appendKey(b, key), '{') }

func beginArray(b []byte, key string) []byte { return append(appendKey(b, key), '[') }

func appendInt(b []byte, key string, n int64) []byte {
	b = appendKey(b, key)
	return strconv.AppendInt(b, n, 10)
}

func appendText(b []byte, key, text string) []byte {
	b = appendKey(b, key)
	return appendString(b, text)
}

// appendOptionalText leaves out an empty text.
func appendOptionalText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	return appendText(b, key, text)
}

// appendTime leaves out the zero time.
func appendTime(b []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return b
	}
	b = appendKey(b, key)
	b = append(b, '"')
	b = t.UTC().AppendFormat(b, time.RFC3339Nano)
	return append(b, '"')
}

// appendString quotes plain ASCII itself, and leaves anything else to package json.
func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(s) // A string always marshals.
			return append(b, quoted...)
		}
	}
	b = append(b, '"')
	b = append(b, s...)
	return append(b, '"')
}
