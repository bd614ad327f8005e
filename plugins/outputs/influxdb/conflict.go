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
	measurement, field, fieldType string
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
	c[key.measurement][key] = &conflict{key, reason}
}

func (c conflicts) forget(key conflictKey) {
	delete(c[key.measurement], key)
}

var (
	namesConflict      = regexp.MustCompile(`field type conflict|invalid column type|type mismatch`)
	conflictOfVersion1 = regexp.MustCompile(`field type conflict: input field (".*") on measurement (".*") is type (\w+), already exists as type (\w+)`)
	conflictOfVersion3 = regexp.MustCompile(`invalid column type for column '(.*)', expected (?:\w+::)*(\w+), got`)
	// TDengine quotes the line from the field on.
	conflictOfTDengine = regexp.MustCompile(`point type and db type mismatch.*? key: ?(.*)`)
)

// learnConflicts reports whether the answer names a field of these lines that is not yet set aside.
func (o *output) learnConflicts(j *job, lines []line, a answer) (found bool) {
	var names func(conflictKey, field) bool
	var storedType string
	for i, l := range lines {
		// Only version 3 has a message for each line.
		if i == 0 || len(a.lines) > 0 {
			names, storedType = parseConflict(a.about(i+1).message, len(lines))
		}
		if names == nil || l.conflict != nil {
			continue
		}
		for _, f := range splitLine(l.text).Fields {
			key := conflictKey{j.origins[l.origin].Measurement, f.Name, f.Type()}
			if names(key, f) {
				o.conflicts.remember(key, storedType)
				found = true
			}
		}
	}
	return found
}

// parseConflict returns a test for the field that a message about so many lines names, or nil.
func parseConflict(message string, lines int) (names func(conflictKey, field) bool, storedType string) {
	if m := conflictOfVersion1.FindStringSubmatch(message); m != nil {
		return func(key conflictKey, _ field) bool {
			return key.fieldType == m[3] && isQuoted(m[1], key.field) && isQuoted(m[2], key.measurement)
		}, m[4]
	}
	if m := conflictOfVersion3.FindStringSubmatch(message); m != nil {
		return func(key conflictKey, _ field) bool { return key.field == m[1] }, m[2]
	}
	// TDengine does not name the table, so the line must be alone.
	if m := conflictOfTDengine.FindStringSubmatch(message); m != nil && lines == 1 {
		return func(_ conflictKey, f field) bool {
			return m[1] == f.Name || strings.HasPrefix(m[1], string(f.Key)+"=")
		}, ""
	}
	return nil, ""
}

// isQuoted allows for both ways of quoting: older versions escape nothing.
func isQuoted(quoted, name string) bool {
	return quoted == `"`+name+`"` || quoted == strconv.Quote(name)
}

// setAsideQueued covers the whole queue, so that no revision of a field overtakes an earlier one.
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
		conflictOf := func(f field) *conflict { return known[conflictKey{origin.Measurement, f.Name, f.Type()}] }
		parts := splitLine(l.text)
		kept := slices.DeleteFunc(slices.Clone(parts.Fields), func(f field) bool { return conflictOf(f) != nil })

		// A reading's quality goes with its values, so that no slot is Good without one.
		var beside []field
		if hasContent(origin.Line, kept) {
			rest = append(rest, line{text: parts.withFields(kept), origin: l.origin})
		} else {
			beside = kept
		}
		for _, f := range parts.Fields {
			if c := conflictOf(f); c != nil {
				text := parts.withFields(append([]field{f}, beside...))
				j.aside = append(j.aside, line{text: text, origin: l.origin, conflict: c})
			}
		}
	}
	return rest
}

// hasContent reports whether a line is worth writing with only these fields.
func hasContent(l lineproto.Line, fields []field) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return !l.HasPoints() || !lineproto.DescribesReading(f.Name) })
}

// refuseConflict refuses a field that was set aside. TDengine does not count the
// lines that it refuses, but a type holds for its whole table, so one stands for all.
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

// noteAccepted notes the conflicts that these stored lines no longer had.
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
