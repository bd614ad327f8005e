// Package lineproto writes records as InfluxDB line protocol, in the layout of Rollcall's own outputs.
//
// A reading's Good values go in a measurement that is named after its input. Problems go in
// "anomalies", outages in "outages" and events in "events". Start at [Encoder.Add].
package lineproto

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxCachedSources bounds the cache, to which every change of configuration adds.
const maxCachedSources = 100_000

// maxCachedAnomalies bounds another, since every point has an anomaly while a processor is down.
const maxCachedAnomalies = 2000

// Line is one line of [Encoder.Text], with its newline.
type Line struct {
	Start, End  int // offsets in the text
	Measurement string
	Time        int64 // Unix nanoseconds
}

// HasPoints reports whether the line holds a reading's values.
func (l Line) HasPoints() bool {
	return l.Measurement != anomalies && l.Measurement != outages && l.Measurement != events
}

// ValueError says that line protocol cannot carry the value of one point.
type ValueError struct {
	Point int // its index in the reading
	name  string
	cause error
}

func (e *ValueError) Error() string { return fmt.Sprintf("the point %q: %v", e.name, e.cause) }

// Encoder collects the lines of records. Its zero value is ready to use.
type Encoder struct {
	// Unsigned writes a Uint as an unsigned field, which InfluxDB 1.x refuses.
	// Otherwise it is a signed one.
	Unsigned bool
	// TagEvents adds the nanoseconds of an event's time as a tag. Events can be
	// 1 ns apart, and a database that keeps less of a time would merge them.
	TagEvents bool

	// Text holds all the lines since the last Reset, and Lines says where each one is.
	Text  []byte
	Lines []Line

	// These are caches. latest is the source that was cached last, whose escaped point names the next source may share.
	sources   map[*sdk.Source]*sourceNames
	latest    *sourceNames
	anomalies map[anomalyKey]fragment
	flags     map[sdk.Flags]string
}

// Reset forgets the lines, and keeps their memory.
func (e *Encoder) Reset() {
	e.Text = e.Text[:0]
	e.Lines = e.Lines[:0]
}

// Add adds all of a record's lines. If the record can never be written, Add adds none and returns the reason.
func (e *Encoder) Add(r sdk.Record) error {
	textLen := len(e.Text)
	lineCount := len(e.Lines)
	var err error
	switch r := r.(type) {
	case *sdk.Reading:
		err = e.addReading(r)
	case *sdk.Outage:
		err = e.addOutage(r)
	case *sdk.Event:
		err = e.addEvent(r)
	default:
		err = fmt.Errorf("a record of the kind %q has no line protocol", r.Kind())
	}
	if err != nil {
		e.Text = e.Text[:textLen]
		e.Lines = e.Lines[:lineCount]
	}
	return err
}

func (e *Encoder) addReading(r *sdk.Reading) error {
	if r.Flags&sdk.ClockSuspect == 0 {
		if err := e.addValues(r, e.namesOf(r.Source)); err != nil {
			return err
		}
	}
	for _, p := range r.Problems {
		if err := e.addAnomaly(r, p); err != nil {
			return err
		}
	}
	return nil
}

// addValues adds no line for a slot without a Good value, so that backfill has nothing to overwrite.
func (e *Encoder) addValues(r *sdk.Reading, names *sourceNames) error {
	b := e.beginLine(names.reading)
	hasValue := false
	for i, v := range r.Values {
		if v.IsZero() {
			continue
		}
		if err := names.fields[i].err; err != nil {
			return err
		}
		b = append(b, names.fields[i].text...)
		var err error
		b, err = e.appendValue(b, v)
		if err != nil {
			return &ValueError{Point: i, name: r.Source.Points[i].Name, cause: err}
		}
		b = append(b, ',')
		hasValue = true
	}
	if !hasValue {
		return nil
	}
	if names.reading.err != nil {
		return names.reading.err
	}

	b = appendTextField(b, "quality=", r.Quality().String())
	// The flags are written even when empty. InfluxDB merges the fields of lines with the same key, so an earlier
	// revision's flags would otherwise remain.
	b = appendTextField(b, ",flags=", e.flagNames(r.Flags))
	b = appendMillis(b, ",collected_at=", r.CollectedAt)
	b = appendMillis(b, ",device_time=", r.DeviceTime)
	return e.endLine(b, r.Source.Input, r.Slot)
}

func (e *Encoder) addAnomaly(r *sdk.Reading, p sdk.Problem) error {
	clockSuspect := r.Flags&sdk.ClockSuspect != 0
	head := e.anomalyHead(anomalyKey{source: r.Source, point: p.Point, clockSuspect: clockSuspect})
	if head.err != nil {
		return head.err
	}
	b := e.beginLine(head)
	b = appendCause(b, p.Quality, p.Reason)
	b = appendSuspect(b, p.Suspect)

	at := r.Slot
	if clockSuspect && !r.CollectedAt.IsZero() {
		// A board without a battery-backed clock repeats the same slots after every boot, so the slot is no unique key.
		b = appendMillis(b, ",slot=", r.Slot)
		at = r.CollectedAt
	}
	return e.endLine(b, anomalies, at)
}

func (e *Encoder) addOutage(o *sdk.Outage) error {
	head := lineHead(outages, keyTags(o.Source))
	if head.err != nil {
		return head.err
	}
	b := e.beginLine(head)
	b = appendCause(b, o.Quality, o.Reason)
	b = appendMillis(b, ",to=", o.To)
	return e.endLine(b, outages, o.From)
}

// beginLine returns e.Text followed by the start of a new line. e.Text itself is not updated until endLine, so a line
// can be abandoned.
func (e *Encoder) beginLine(head fragment) []byte { return append(e.Text, head.text...) }

// endLine ends the line that b holds beyond e.Text.
func (e *Encoder) endLine(b []byte, measurement string, at time.Time) error {
	ns := at.UnixNano()
	if !time.Unix(0, ns).Equal(at) {
		return fmt.Errorf("the time %s is outside the years that InfluxDB holds", at.UTC().Format(time.RFC3339))
	}
	b = append(b, ' ')
	b = strconv.AppendInt(b, ns, 10)
	b = append(b, '\n')
	e.Lines = append(e.Lines, Line{Start: len(e.Text), End: len(b), Measurement: measurement, Time: ns})
	e.Text = b
	return nil
}

func (e *Encoder) appendValue(b []byte, v sdk.Value) ([]byte, error) {
	switch v.Type() {
	case sdk.Float:
		f, finite := lineprotocol.FloatValue(v.Float())
		if !finite {
			return nil, fmt.Errorf("line protocol cannot carry %v", v.Float())
		}
		return f.AppendBytes(b), nil
	case sdk.Int:
		return lineprotocol.IntValue(v.Int()).AppendBytes(b), nil
	case sdk.Uint:
		if e.Unsigned {
			return lineprotocol.UintValue(v.Uint()).AppendBytes(b), nil
		}
		if v.Uint() > math.MaxInt64 {
			return nil, fmt.Errorf("%d does not fit a signed integer field; InfluxDB 2 and 3 take it with unsigned = true", v.Uint())
		}
		return lineprotocol.IntValue(int64(v.Uint())).AppendBytes(b), nil
	case sdk.Bool:
		return lineprotocol.BoolValue(v.Bool()).AppendBytes(b), nil
	}
	return appendText(b, v.String()), nil
}

func appendCause(b []byte, q sdk.Quality, reason string) []byte {
	b = appendTextField(b, "quality=", q.String())
	return appendTextField(b, ",reason=", strings.ToValidUTF8(reason, "\uFFFD"))
}

// appendSuspect writes as text whatever a float cannot hold exactly, because
// all points share the field `value`, which has one type.
func appendSuspect(b []byte, v sdk.Value) []byte {
	const maxExactInteger = 1<<53 - 1
	if v.IsZero() {
		return b
	}
	f, finite := lineprotocol.FloatValue(v.Float())
	if v.Type() == sdk.Float && !finite {
		return appendTextField(b, ",text=", strconv.FormatFloat(v.Float(), 'g', -1, 64))
	}
	inexact := v.Type() != sdk.Float && math.Abs(v.Float()) > maxExactInteger
	if v.Type() == sdk.String || inexact {
		return appendTextField(b, ",text=", v.String())
	}
	b = append(b, ",value="...)
	return f.AppendBytes(b)
}

// appendTextField appends a string field. key must include the "=" and any comma before it.
func appendTextField(b []byte, key, text string) []byte {
	b = append(b, key...)
	return appendText(b, text)
}

// appendText does not use the library, which writes a newline as \n and a tab
// as \t. InfluxDB stores those as a backslash and a letter.
func appendText(b []byte, s string) []byte {
	b = append(b, '"')
	for i := range len(s) {
		if s[i] == '"' || s[i] == '\\' {
			b = append(b, '\\')
		}
		b = append(b, s[i])
	}
	return append(b, '"')
}

// appendMillis appends a time as Unix milliseconds, or nothing for the zero time. key is as for appendTextField.
func appendMillis(b []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return b
	}
	b = append(b, key...)
	return lineprotocol.IntValue(t.UnixMilli()).AppendBytes(b)
}

func (e *Encoder) namesOf(s *sdk.Source) *sourceNames {
	if names := e.sources[s]; names != nil {
		return names
	}
	if e.sources == nil || len(e.sources) >= maxCachedSources {
		e.sources = map[*sdk.Source]*sourceNames{}
	}
	names := newSourceNames(s, e.latest)
	e.sources[s] = names
	e.latest = names
	return names
}

func (e *Encoder) flagNames(f sdk.Flags) string {
	if text, ok := e.flags[f]; ok {
		return text
	}
	if e.flags == nil {
		e.flags = map[sdk.Flags]string{}
	}
	text := strings.Join(f.Names(), ",")
	e.flags[f] = text
	return text
}
