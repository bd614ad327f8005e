package influxdb

import (
	"fmt"
	"log"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk/lineproto"
)

// A database keeps one type for a field, and drops every line that has another.
// Such a field is taken out of its lines, so that the other points arrive. It is
// still sent, in a line of its own, because InfluxDB 1.x and 2.x keep the types
// of each shard apart and may store it.

// conflictKey is a field with a type that the database has refused.
type conflictKey struct {
	measurement string
	field       string
	fieldType   string
}

func keyOf(measurement string, f field) conflictKey {
	return conflictKey{measurement: measurement, field: f.name, fieldType: f.influxType()}
}

type conflict struct {
	conflictKey
	reason string
}

// conflicts are kept by measurement, so that the lines of the others need not be taken apart.
type conflicts map[string]map[conflictKey]*conflict

// remember adds a conflict with the type that the database has, which may be "" for unknown.
func (c conflicts) remember(key conflictKey, storedType string) {
	if c[key.measurement][key] != nil {
		return
	}
	if storedType == "" {
		storedType = "of another type"
	}
	reason := fmt.Sprintf("field type conflict: %q of %q is %s in the database, which takes the rest of each record but not this %s. "+
		"To store it, give this output rename = [{ measurement = %[2]q, field = %[1]q, type = %[4]q, to = %[5]q }], "+
		"reload, and run `rollcall replay --output NAME --dead-letters`",
		key.field, key.measurement, storedType, key.fieldType, key.field+"_"+key.fieldType)
	log.Print(reason)
	if c[key.measurement] == nil {
		c[key.measurement] = map[conflictKey]*conflict{}
	}
	c[key.measurement][key] = &conflict{conflictKey: key, reason: reason}
}

func (c conflicts) forget(key conflictKey) {
	delete(c[key.measurement], key)
}

var (
	conflictPattern    = regexp.MustCompile(`field type conflict|invalid column type|type mismatch`)
	conflictOfVersion1 = regexp.MustCompile(`field type conflict: input field (".*") on measurement (".*") ` +
		`is type (\w+), already exists as type (\w+)`)
	conflictOfVersion3 = regexp.MustCompile(`invalid column type for column '(.*)', expected (?:\w+::)*(\w+), got`)
	// TDengine quotes the line from the field on.
	conflictOfTDengine = regexp.MustCompile(`point type and db type mismatch.*? key: ?(.*)`)
)

// learnConflicts remembers the fields of these lines that the response names, and reports whether
// there is one that is not yet set aside.
func (o *output) learnConflicts(j *job, lines []line, resp response) bool {
	var matches fieldMatcher
	var storedType string
	found := false
	for i, l := range lines {
		// Only version 3 has a message for each line.
		if i == 0 || len(resp.lines) > 0 {
			matches, storedType = parseConflict(resp.forLine(i+1).message, len(lines))
		}
		if matches == nil || l.conflict != nil {
			continue
		}
		measurement := j.origins[l.origin].Measurement
		for _, f := range splitLine(l.text).fields {
			if matches(measurement, f) {
				o.conflicts.remember(keyOf(measurement, f), storedType)
				found = true
			}
		}
	}
	return found
}

// fieldMatcher reports whether a field is the one that a server's message names.
type fieldMatcher func(measurement string, f field) bool

// parseConflict reads the message for a request of so many lines. The matcher is nil if it names no field.
func parseConflict(message string, lineCount int) (matches fieldMatcher, storedType string) {
	if match := conflictOfVersion1.FindStringSubmatch(message); match != nil {
		quotedField := match[1]
		quotedMeasurement := match[2]
		sentType := match[3]
		matches = func(measurement string, f field) bool {
			return f.influxType() == sentType && isQuoted(quotedField, f.name) && isQuoted(quotedMeasurement, measurement)
		}
		return matches, match[4]
	}
	if match := conflictOfVersion3.FindStringSubmatch(message); match != nil {
		matches = func(_ string, f field) bool { return f.name == match[1] }
		return matches, match[2]
	}
	// TDengine does not name the table, so the line must be alone.
	if match := conflictOfTDengine.FindStringSubmatch(message); match != nil && lineCount == 1 {
		matches = func(_ string, f field) bool {
			return match[1] == f.name || strings.HasPrefix(match[1], string(f.key)+"=")
		}
		return matches, ""
	}
	return nil, ""
}

// isQuoted allows for both ways of quoting: older versions escape nothing.
func isQuoted(quoted, name string) bool {
	return quoted == `"`+name+`"` || quoted == strconv.Quote(name)
}

// setAsideQueued applies setAside to the whole queue, so that no revision of a field overtakes an earlier one.
func (o *output) setAsideQueued(j *job) {
	groups := j.queue
	j.queue = nil
	for _, group := range groups {
		if rest := o.setAside(j, group); len(rest) > 0 {
			j.queue = append(j.queue, rest)
		}
	}
}

// setAside moves each field with a known conflict to a line of its own, and returns what is left of the lines.
func (o *output) setAside(j *job, lines []line) []line {
	rest := lines[:0]
	for _, l := range lines {
		origin := j.origins[l.origin]
		known := o.conflicts[origin.Measurement]
		if len(known) == 0 || l.conflict != nil {
			rest = append(rest, l)
			continue
		}
		conflictOf := func(f field) *conflict { return known[keyOf(origin.Measurement, f)] }
		parts := splitLine(l.text)
		kept := slices.DeleteFunc(slices.Clone(parts.fields), func(f field) bool { return conflictOf(f) != nil })

		// If no value is left, the reading's quality moves to the set-aside lines, so that the database never shows a
		// Good slot without a value.
		var beside []field
		if hasContent(origin.Line, kept) {
			rest = append(rest, line{text: parts.withFields(kept), origin: l.origin})
		} else {
			beside = kept
		}
		for _, f := range parts.fields {
			if c := conflictOf(f); c != nil {
				text := parts.withFields(append([]field{f}, beside...))
				j.aside = append(j.aside, line{text: text, origin: l.origin, conflict: c})
			}
		}
	}
	return rest
}

// hasContent reports whether a line is worth writing with only these fields.
// A reading's line needs a value besides the fields that describe it.
func hasContent(l lineproto.Line, fields []field) bool {
	if !l.HasPoints() {
		return len(fields) > 0
	}
	return slices.ContainsFunc(fields, func(f field) bool { return !lineproto.DescribesReading(f.name) })
}

// refuseConflict refuses a field that was set aside. TDengine does not say how many lines it refused, but a type holds
// for its whole table, so all queued lines with the same conflict are refused too.
func (o *output) refuseConflict(j *job, refused line) {
	j.refuse(refused, refused.conflict.reason)
	if o.server != tdengine {
		return
	}
	groups := j.queue
	j.queue = nil
	for _, group := range slices.Backward(groups) {
		var rest []line
		for _, l := range group {
			if l.conflict == refused.conflict {
				j.refuse(l, l.conflict.reason)
			} else {
				rest = append(rest, l)
			}
		}
		j.push(rest)
	}
}

// noteAccepted records that the database has stored these lines, so that any conflicts they were set aside for can be
// forgotten.
func (j *job) noteAccepted(lines []line) {
	for _, l := range lines {
		if l.conflict != nil && !slices.Contains(j.accepted, l.conflict.conflictKey) {
			j.accepted = append(j.accepted, l.conflict.conflictKey)
		}
	}
}

// asideField returns the name of the field that was set aside into this line, or "".
func (l line) asideField() string {
	if l.conflict == nil {
		return ""
	}
	return l.conflict.field
}
