package lineproto

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

const (
	anomalies = "anomalies"
	outages   = "outages"
	events    = "events"
)

// fragment is an escaped part of a line, or the reason why there can be none.
type fragment struct {
	text []byte
	err  error
}

// sourceNames holds what is the same in every line of one source.
type sourceNames struct {
	source  *sdk.Source
	reading fragment
	fields  []fragment // `name=`, for each point
}

type anomalyKey struct {
	source       *sdk.Source
	point        int
	clockSuspect bool
}

// newSourceNames shares the fields of the previous source, if that has the same points.
func newSourceNames(s *sdk.Source, previous *sourceNames) *sourceNames {
	tags := map[string]string{"site": s.Site, "device": s.Device}
	var clash error
	for key, value := range s.Tags {
		if _, taken := tags[key]; taken || key == "time" {
			clash = fmt.Errorf("a tag cannot be named %q", key)
		}
		tags[key] = value
	}
	n := &sourceNames{source: s, reading: lineHead(s.Input, tags)}
	n.reading.err = cmp.Or(clash, n.reading.err)
	if previous != nil && slices.Equal(previous.source.Points, s.Points) {
		n.fields = previous.fields
		return n
	}
	for _, p := range s.Points {
		n.fields = append(n.fields, pointKey(p.Name))
	}
	return n
}

func keyTags(s *sdk.Source) map[string]string {
	return map[string]string{"site": s.Site, "input": s.Input, "device": s.Device}
}

// anomalyHead returns the measurement and tags of an anomaly's line. They are built on first use, since most points
// never have an anomaly.
func (e *Encoder) anomalyHead(key anomalyKey) fragment {
	p, ok := e.anomalies[key]
	if ok {
		return p
	}
	tags := keyTags(key.source)
	if key.point != sdk.AllPoints {
		tags["point"] = key.source.Points[key.point].Name
	}
	if key.clockSuspect {
		tags["flags"] = "clock_suspect" // This keeps it apart from the slot's real anomaly.
	}
	if e.anomalies == nil || len(e.anomalies) >= maxCachedAnomalies {
		e.anomalies = map[anomalyKey]fragment{}
	}
	p = lineHead(anomalies, tags)
	e.anomalies[key] = p
	return p
}

// lineHead returns a line up to its first field.
func lineHead(measurement string, tags map[string]string) fragment {
	err := checkName("input", measurement)
	if strings.HasPrefix(measurement, "#") {
		err = fmt.Errorf("the input %q starts with #, which makes its lines comments; rename it", measurement)
	}
	var e lineprotocol.Encoder
	e.StartLine(measurement)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		err = cmp.Or(err, checkName("tag", key), checkName(key, tags[key]))
		e.AddTag(key, tags[key])
	}
	return fragment{text: append(e.Bytes(), ' '), err: cmp.Or(err, e.Err())}
}

// DescribesReading reports whether a field of this name describes a reading, as "quality" does, and so is no point.
func DescribesReading(name string) bool {
	return name == "quality" || name == "flags" || name == "collected_at" || name == "device_time"
}

func pointKey(name string) fragment {
	if name == "time" || DescribesReading(name) {
		// InfluxDB silently drops a field named "time", and our own fields would overwrite the others.
		return fragment{err: fmt.Errorf("a point cannot be named %q", name)}
	}
	return escapeKey("point", name)
}

// escapeKey returns `name=`.
func escapeKey(what, name string) fragment {
	// The library escapes a key only as part of a line.
	var e lineprotocol.Encoder
	e.StartLine("m")
	e.AddField(name, lineprotocol.BoolValue(true))
	key := bytes.TrimSuffix(bytes.TrimPrefix(e.Bytes(), []byte("m ")), []byte("true"))
	return fragment{text: key, err: cmp.Or(checkName(what, name), e.Err())}
}

// checkName refuses a name that a database would reject, or would return altered.
func checkName(what, name string) error {
	var fault string
	switch {
	case name == "":
		fault = "is empty"
	case !utf8.ValidString(name):
		fault = "is not UTF-8"
	case strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f }):
		fault = "has a line break or another control character"
	default:
		err := naming.CheckBackslashes(name)
		if err == nil {
			return nil
		}
		fault = err.Error()
	}
	return fmt.Errorf("line protocol cannot carry the %s %q, which %s; rename it", what, name, fault)
}

// FieldKey returns a name as it stands before the "=" of a field, or the reason why no field
// of a reading can have this name.
func FieldKey(name string) ([]byte, error) {
	if name == "time" || DescribesReading(name) {
		return nil, fmt.Errorf("a field cannot be named %q", name)
	}
	key := escapeKey("field", name)
	return bytes.TrimSuffix(key.text, []byte("=")), key.err
}
