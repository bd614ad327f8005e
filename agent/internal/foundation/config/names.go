package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxName leaves room for a suffix in a file's name, which can have 255 bytes.
const maxName = 200

var (
	// reserved are the columns that outputs write beside points and tags.
	reserved = []string{"time", "quality", "site", "input", "device", "flags", "collected_at", "device_time"}
	// measurements are those that outputs write beside the inputs' own.
	measurements = []string{"anomalies", "outages", "events"}
	// Line protocol would read these as escapes.
	ambiguousBackslash = regexp.MustCompile(`\\[\\,=" ]`)
)

// Each of the functions below says what is wrong with a name, or returns "".

// textProblem finds what line protocol cannot carry.
func textProblem(text string) string {
	switch {
	case strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Sprintf("%q holds a line break, a tab or another control character", text)
	case strings.HasSuffix(text, `\`):
		return fmt.Sprintf("%q ends in a backslash", text)
	case ambiguousBackslash.MatchString(text):
		return fmt.Sprintf("%q has a backslash before a space, a comma, a quote, = or another backslash", text)
	}
	return ""
}

func nameProblem(name string) string {
	switch {
	case strings.TrimSpace(name) == "":
		return "the name is empty"
	case len(name) > maxName:
		return fmt.Sprintf("the name is longer than the limit of %d bytes", maxName)
	}
	return textProblem(name)
}

// columnProblem is for the name of a point or a tag.
func columnProblem(name string) string {
	switch {
	case slices.Contains(reserved, strings.ToLower(name)):
		return fmt.Sprintf("%q is reserved, because outputs write a column of that name; choose another", name)
	case strings.HasPrefix(name, "_"):
		return fmt.Sprintf("%q starts with _, which databases reserve; choose another name", name)
	}
	return nameProblem(name)
}

func inputNameProblem(name string) string {
	switch {
	case slices.Contains(measurements, strings.ToLower(name)):
		return fmt.Sprintf("%q is reserved, because outputs write a measurement of that name; choose another", name)
	case strings.HasPrefix(name, "#"), strings.HasPrefix(name, "_"):
		return fmt.Sprintf("%q starts with %s, which the name of a measurement must not", name, name[:1])
	}
	return nameProblem(name)
}

func outputNameProblem(name string) string {
	if strings.ContainsAny(name, `/\:*?"<>|`) || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".") {
		return fmt.Sprintf(`%q cannot name a folder; use none of / \ : * ? " < > |, and no dot at either end`, name)
	}
	return nameProblem(name)
}

// names remembers where each name was first used.
type names map[string]place

// claim refuses the table's name if it has a problem or is taken. It says
// whether the name is the one that the user meant.
func (taken names) claim(c checker, name, problem string) bool {
	if problem != "" {
		c.refuseKey("name", "%s", problem)
	}
	if c.node.failed("name") {
		return false
	}
	first, twice := taken[name]
	switch field := c.node.fields["name"]; {
	case twice:
		c.refuseKey("name", "the name is already used at %s; give each a name of its own", first)
	case field != nil:
		taken[name] = field.place
	default:
		taken[name] = c.node.place
	}
	return !twice
}
