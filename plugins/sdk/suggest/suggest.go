// Package suggest finds the name that a person meant to type. Most callers
// need only [Hint], which goes at the end of an error about an unknown name.
package suggest

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxNameBytes bounds the work of a comparison, which is quadratic.
const maxNameBytes = 256

// Fold removes the differences in case and separators from a name: "Unit ID", "unit-id" and "unit_id" all become
// "unitid".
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
	if name == "" || len(name) > maxNameBytes {
		return ""
	}
	best := ""
	bestDistance := 0
	for _, candidate := range candidates {
		folded := Fold(candidate)
		if len(folded) > maxNameBytes {
			continue
		}
		d := distance(name, folded)
		near := d <= max(length(name), length(folded))/3 || abbreviates(name, folded) || abbreviates(folded, name)
		if near && (best == "" || d < bestDistance) {
			best = candidate
			bestDistance = d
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
	if name == "" || len(name) > maxNameBytes {
		return ""
	}
	for _, candidate := range candidates {
		folded := Fold(candidate)
		if isTransposition(name, folded) || distance(name, folded) <= allowedEdits(name, folded) {
			return candidate
		}
	}
	return ""
}

// allowedEdits returns how far a name may be from a candidate and still be taken for a typo of it.
func allowedEdits(name, candidate string) int {
	n := length(candidate)
	if n >= 7 && name[0] == candidate[0] {
		return 2
	}
	if n >= 6 {
		return 1
	}
	return 0
}

func length(s string) int { return utf8.RuneCountInString(s) }

func abbreviates(short, long string) bool {
	return length(short) >= 3 && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short))
}

// distance is the Levenshtein distance, except that a single swap of neighbouring letters counts as one edit and not
// two.
func distance(a, b string) int {
	if isTransposition(a, b) {
		return 1
	}
	return levenshtein.ComputeDistance(a, b)
}

// isTransposition reports whether two names differ only by two neighbouring letters that are swapped.
func isTransposition(a, b string) bool {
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
