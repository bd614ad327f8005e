package convert

import (
	"slices"
	"strings"
	"unicode"
)

// report gathers what the user must know. It names keys and never quotes a
// value that it does not understand, which might be a secret.
type report struct {
	file        string
	dropped     []note  // what is not carried over
	differences []note  // what is carried over, but will behave differently
	mistakes    []error // with one of these there is no pipeline
}

// note is one message for all the places that it concerns.
type note struct {
	message string
	places  []string
}

func addNote(notes []note, place, message string) []note {
	at := slices.IndexFunc(notes, func(n note) bool { return n.message == message })
	if at < 0 {
		return append(notes, note{message: message, places: []string{place}})
	}
	if !slices.Contains(notes[at].places, place) {
		notes[at].places = append(notes[at].places, place)
	}
	return notes
}

// text returns the notes, with a prefix before each line.
func (r *report) text(prefix string) string {
	lines := slices.Concat(noteLines("Not carried over:", r.dropped), noteLines("Will differ:", r.differences))
	var text strings.Builder
	for _, line := range lines {
		// A line break in a name must not end the comment.
		text.WriteString(prefix + strings.Map(controlToSpace, line) + "\n")
	}
	return text.String()
}

func noteLines(title string, notes []note) []string {
	if len(notes) == 0 {
		return nil
	}
	lines := []string{title}
	for _, n := range notes {
		lines = append(lines, "  - "+n.message)
		for _, place := range n.places {
			if place != "" {
				lines = append(lines, "      "+place)
			}
		}
	}
	return lines
}

func controlToSpace(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
