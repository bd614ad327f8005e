// Package lineproto lays records out as InfluxDB line protocol.
package lineproto

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxSources bounds the cache, to which every change of configuration adds.
const maxSources = 100_000

// Line is one line of [Encoder.Text], with its newline.
type Line struct {
	Start, End  int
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

	Text  []byte
	Lines []Line

	sources map[*sdk.Source]*names
	latest  *names
	flags   map[sdk.Flags]string
}

// Reset forgets the lines, and keeps their memory.
func (e *Encoder) Reset() {
	e.Text = e.Text[:0]
	e.Lines = e.Lines[:0]
}

// Add adds all of a record's lines, or none and the reason why it can never be written.
func (e *Encoder) Add(r sdk.Record) error {
	text := len(e.Text)
	lines := len(e.Lines)
	var err error
	switch r := r.(type) {
	case *sdk.Reading:
		err = e.reading(r)
	case *sdk.Outage:
		err = e.outage(r)
	case *sdk.Event:
		err = e.event(r)
	default:
		err = fmt.Errorf("a record of the kind %q has no line protocol", r.Kind())
	}
	if err != nil {
		e.Text = e.Text[:text]
		e.Lines = e.Lines[:lines]
	}
	return err
}

func (e *Encoder) reading(r *sdk.Reading) error {
	n := e.namesOf(r.Source)
	if r.Flags&sdk.ClockSuspect == 0 {
		if err := e.values(r, n); err != nil {
			return err
		}
	}
	for _, p := range r.Problems {
		if err := e.anomaly(r, p, n); err != nil {
			return err
		}
	}
	return nil
}

// values adds no line for a slot without a Good value, so that backfill has nothing to overwrite.
func (e *Encoder) values(r *sdk.Reading, n *names) error {
	b, found := append(e.Text, n.reading.text...), false //nolint:gocritic // finish keeps b
	for i, v := range r.Values {
		if v.IsZero() {
			continue
		}
		if err := n.fields[i].err; err != nil {
			return err
		}
		var err error
		b, err = e.appendValue(append(b, n.fields[i].text...), v)
		if err != nil {
			return &ValueError{Point: i, name: r.Source.Points[i].Name, cause: err}
		}
		b = append(b, ',')
		found = true
	}
	if !found {
		return nil
	}
	b = appendText(append(b, "quality="...), r.Quality().String())
	// Even when there are none: fields merge, and an earlier revision's flags would stay.
	b = appendText(append(b, ",flags="...), e.flagNames(r.Flags))
	b = appendMillis(b, ",collected_at=", r.CollectedAt)
	b = appendMillis(b, ",device_time=", r.DeviceTime)
	return cmp.Or(n.reading.err, e.finish(b, r.Source.Input, r.Slot))
}

func (e *Encoder) anomaly(r *sdk.Reading, p sdk.Problem, n *names) error {
	clockSuspect := r.Flags&sdk.ClockSuspect != 0
	head := n.anomaly(anomalyKey{p.Point, clockSuspect})
	b := appendSuspect(appendCause(append(e.Text, head.text...), p.Quality, p.Reason), p.Suspect)
	at := r.Slot
	if clockSuspect && !r.CollectedAt.IsZero() {
		// A board without a clock passes the same slots at every boot.
		b = appendMillis(b, ",slot=", r.Slot)
		at = r.CollectedAt
	}
	return cmp.Or(head.err, e.finish(b, anomalies, at))
}

func (e *Encoder) outage(o *sdk.Outage) error {
	head := head(outages, keyTags(o.Source))
	b := appendMillis(appendCause(append(e.Text, head.text...), o.Quality, o.Reason), ",to=", o.To)
	return cmp.Or(head.err, e.finish(b, outages, o.From))
}

// finish ends the line that b holds beyond e.Text.
func (e *Encoder) finish(b []byte, measurement string, at time.Time) error {
	ns := at.UnixNano()
	if !time.Unix(0, ns).Equal(at) {
		return fmt.Errorf("the time %s is outside the years that InfluxDB holds", at.UTC().Format(time.RFC3339))
	}
	b = append(strconv.AppendInt(append(b, ' '), ns, 10), '\n')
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
	b = appendText(append(b, "quality="...), q.String())
	return appendText(append(b, ",reason="...), strings.ToValidUTF8(reason, "\uFFFD"))
}

// appendSuspect writes as text whatever a float cannot hold exactly, because
// all points share the field `value`, which has one type.
func appendSuspect(b []byte, v sdk.Value) []byte {
	f, finite := lineprotocol.FloatValue(v.Float())
	switch {
	case v.IsZero():
		return b
	case v.Type() == sdk.Float && !finite:
		return appendText(append(b, ",text="...), strconv.FormatFloat(v.Float(), 'g', -1, 64))
	case v.Type() == sdk.String, v.Type() != sdk.Float && math.Abs(v.Float()) >= 1<<53:
		return appendText(append(b, ",text="...), v.String())
	}
	return f.AppendBytes(append(b, ",value="...))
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

func appendMillis(b []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return b
	}
	return lineprotocol.IntValue(t.UnixMilli()).AppendBytes(append(b, key...))
}

func (e *Encoder) namesOf(s *sdk.Source) *names {
	n := e.sources[s]
	if n == nil {
		if e.sources == nil || len(e.sources) >= maxSources {
			e.sources = map[*sdk.Source]*names{}
		}
		n = newNames(s, e.latest)
		e.sources[s] = n
		e.latest = n
	}
	return n
}

func (e *Encoder) flagNames(f sdk.Flags) string {
	text, ok := e.flags[f]
	if !ok {
		if e.flags == nil {
			e.flags = map[sdk.Flags]string{}
		}
		text = strings.Join(f.Names(), ",")
		e.flags[f] = text
	}
	return text
}
