package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// Selector picks inputs, devices or points by name. The zero value picks all.
type Selector struct {
	patterns []pattern
}

type pattern struct {
	text string
	glob *glob.Pattern // nil if the text is only a name
}

// Select makes a Selector from names and globs, in which * also crosses "/".
// A name equal to a pattern always matches it, so "flow[1]" needs no escapes.
func Select(patterns ...string) Selector {
	var s Selector
	for _, text := range patterns {
		p := pattern{text: text}
		if g, err := glob.Compile(text); err == nil {
			p.glob = g
		}
		s.patterns = append(s.patterns, p)
	}
	return s
}

func (s Selector) String() string { return fmt.Sprintf("%q", s.Patterns()) }

// Patterns returns the names and globs, and none for a selector that picks all.
func (s Selector) Patterns() []string {
	texts := make([]string, len(s.patterns))
	for i, p := range s.patterns {
		texts[i] = p.text
	}
	return texts
}

// Match says whether the selector picks this name.
func (s Selector) Match(name string) bool {
	return len(s.patterns) == 0 || slices.ContainsFunc(s.patterns, func(p pattern) bool { return p.match(name) })
}

func (p pattern) match(name string) bool {
	return name == p.text || p.glob != nil && p.glob.Match(name)
}

// refused says whether a refused pattern has left its place empty.
func (s Selector) refused() bool {
	return slices.ContainsFunc(s.patterns, func(p pattern) bool { return p.text == "" })
}

// Miss is a pattern that matches nothing.
type Miss struct {
	Index   int
	Message string
}

// Misses returns each pattern that matches none of the names, which are those of a noun such as "device".
func (s Selector) Misses(noun string, names []string) (found []Miss) {
	const shown = 8
	known := "; there are " + cmp.Or(strings.Join(names[:min(len(names), shown)], ", "), "none")
	if len(names) > shown {
		known += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	for i, p := range s.patterns {
		if !slices.ContainsFunc(names, p.match) {
			hint := cmp.Or(suggest.Hint(strings.Trim(p.text, "*"), names), known)
			found = append(found, Miss{i, fmt.Sprintf("%q matches no %s%s", p.text, noun, hint)})
		}
	}
	return found
}

// unmatched reports each pattern under key that matches none of the names.
func (s Selector) unmatched(settings *Settings, key string, names []string) Mistakes {
	return s.unmatchedAs(settings, key, strings.TrimSuffix(key, "s"), names)
}

func (s Selector) unmatchedAs(settings *Settings, key, noun string, names []string) (found Mistakes) {
	for _, miss := range s.Misses(noun, names) {
		found = append(found, settings.MistakesAt(fmt.Sprintf("%s[%d]", key, miss.Index), miss.Message)...)
	}
	return found
}
