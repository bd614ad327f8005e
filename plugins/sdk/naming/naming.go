// Package naming has the agent's rules for the names of points, tags, devices, inputs and outputs.
//
// The agent applies them to every pipeline. A plugin needs them only if it reads names
// from a file of its own, and wants to report a bad one together with its line.
package naming

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxBytes is the length limit of a name. It leaves room for a suffix in a file's name, which can have 255 bytes.
const MaxBytes = 200

var (
	reservedColumns      = []string{"time", "quality", "site", "input", "device", "flags", "collected_at", "device_time"}
	reservedMeasurements = []string{"anomalies", "outages", "events"}
	// ambiguousEscapes are what a reader of line protocol would take for escapes.
	ambiguousEscapes = []string{`\\`, `\,`, `\=`, `\"`, `\ `}
)

// IsReservedColumn reports whether outputs write a column of this name, in any letter case, beside points and tags.
func IsReservedColumn(name string) bool {
	return slices.Contains(reservedColumns, strings.ToLower(name))
}

// HasReservedPrefix reports whether a name starts with an underscore, which databases keep for themselves.
func HasReservedPrefix(name string) bool {
	return strings.HasPrefix(name, "_")
}

// ReservedMeasurements returns the names of the measurements that outputs write beside the inputs' own.
func ReservedMeasurements() []string {
	return slices.Clone(reservedMeasurements)
}

// CheckBackslashes refuses a backslash that line protocol cannot carry. The protocol has no escape for one,
// so a server takes it for the escape of the character that follows. The error does not repeat the text.
func CheckBackslashes(text string) error {
	if strings.HasSuffix(text, `\`) {
		return errors.New("ends in a backslash")
	}
	for _, escape := range ambiguousEscapes {
		if strings.Contains(text, escape) {
			return errors.New("has a backslash before a space, a comma, a quote, = or another backslash")
		}
	}
	return nil
}

// CheckText refuses a text, such as a tag's value, that not every output can carry.
func CheckText(text string) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%q holds a line break, a tab or another control character", text)
	}
	if err := CheckBackslashes(text); err != nil {
		return fmt.Errorf("%q %w", text, err)
	}
	return nil
}

// Check applies the rules that hold for every name. No further rules apply to the name of a device or a site.
func Check(name string) error {
	if strings.TrimSpace(name) == "" {
		return errors.New("the name is empty")
	}
	if len(name) > MaxBytes {
		return fmt.Errorf("the name is longer than the limit of %d bytes", MaxBytes)
	}
	return CheckText(name)
}

// CheckColumn checks the name of a point or a tag, which becomes a column in outputs.
func CheckColumn(name string) error {
	if IsReservedColumn(name) {
		return fmt.Errorf("%q is reserved, because outputs write a column of that name; choose another", name)
	}
	if HasReservedPrefix(name) {
		return fmt.Errorf("%q starts with _, which databases reserve; choose another name", name)
	}
	return Check(name)
}

// CheckInput checks the name of an input, which becomes a measurement in outputs.
func CheckInput(name string) error {
	if slices.Contains(reservedMeasurements, strings.ToLower(name)) {
		return fmt.Errorf("%q is reserved, because outputs write a measurement of that name; choose another", name)
	}
	if strings.HasPrefix(name, "#") || HasReservedPrefix(name) {
		return fmt.Errorf("%q starts with %s, which the name of a measurement must not", name, name[:1])
	}
	return Check(name)
}

// CheckOutput checks the name of an output, which becomes a folder in the store.
func CheckOutput(name string) error {
	if strings.ContainsAny(name, `/\:*?"<>|`) || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".") {
		return fmt.Errorf(`%q cannot name a folder; use none of / \ : * ? " < > |, and no dot at either end`, name)
	}
	return Check(name)
}
