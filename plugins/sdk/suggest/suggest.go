// Package suggest finds the name that a person meant to type.
package suggest

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work of a comparison, which is quadratic.
const longest = 256

// Fold reduces a name to what people agree on when they spell it: "Unit ID",
// "unit-id" and "unit_id" all become "unitid".
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Nearest returns the candidate most like name, or "" if none is near. It is
// for a name that is known to be wrong, and so is generous. The first of
// equally near candidates wins.
func Nearest(name string, candidates []string) string {
	name = Fold(name)
	if name == "" || len(name) > longest {
		return ""
	}
	best := ""
	least := 0
	for _, candidate := range candidates {
		c := Fold(candidate)
		if len(c) > longest {
			continue
		}
		d := distance(name, c)
		near := d <= max(length(name), length(c))/3 || abbreviates(name, c) || abbreviates(c, name)
		if near && (best == "" || d < least) {
			best = candidate
			least = d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` for the nearest candidate, or "".
func Hint(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// Typo returns the candidate of which name is very likely a misspelling, or "".
// It is for a name that may well be right, and so is strict: short words are
// often one letter apart ("mode", "model"), and longer ones two ("retries", "series").
func Typo(name string, candidates []string) string {
	name = Fold(name)
	if name == "" || len(name) > longest {
		return ""
	}
	for _, candidate := range candidates {
		c := Fold(candidate)
		allowed := 0
		switch n := length(c); {
		case n >= 7 && name[0] == c[0]:
			allowed = 2
		case n >= 6:
			allowed = 1
		}
		if swapped(name, c) || distance(name, c) <= allowed {
			return candidate
		}
	}
	return ""
}

func length(s string) int { return utf8.RuneCountInString(s) }

func abbreviates(short, long string) bool {
	return length(short) >= 3 && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short))
}

// distance counts two swapped neighbours as one slip, where Levenshtein counts two.
func distance(a, b string) int {
	if swapped(a, b) {
		return 1
	}
	return levenshtein.ComputeDistance(a, b)
}

func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
