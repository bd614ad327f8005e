package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/internal/escape"
)

// One wrong column makes a mistake of each row of a list, and a mistake can quote a whole cell.
const (
	maxMistakes     = 100
	maxMistakeBytes = 1000
)

// restUnreadMessage ends the mistakes of a device list that had too many to read on. It is always shown, since the
// count of omitted mistakes does not include those in the unread rows.
const restUnreadMessage = "the rest of the list is read once the mistakes above are mended"

// Mistake is one thing wrong with a pipeline, and where it stands.
type Mistake struct {
	File    string `json:"file"` // as the user would type it
	Line    int    `json:"line"` // 0 when it concerns the whole file
	Message string `json:"message"`
}

// omittedCount returns N if m is the entry "and N more mistakes" that ends a long list, and otherwise 0.
func (m Mistake) omittedCount() int {
	var count int
	if m.File == "" {
		_, _ = fmt.Sscanf(m.Message, "and %d more", &count) // Any other message leaves it 0.
	}
	return count
}

func (m Mistake) String() string {
	if m.omittedCount() > 0 {
		return m.Message
	}
	at := location{file: m.File, line: m.Line}
	return escape.Lines(at.String() + ": " + m.Message)
}

// Mistakes is all that is wrong with a pipeline. An empty list is not a nil
// error, so test its length before returning it as one.
type Mistakes []Mistake

// Sorted returns the mistakes in the order of their places, each once. Of a long
// list it returns the first ones, and then an entry that counts the rest.
func (ms Mistakes) Sorted() Mistakes {
	var sorted, unread Mistakes
	omitted := 0
	for _, m := range ms {
		switch {
		case m.omittedCount() > 0:
			omitted += m.omittedCount()
		case m.Message == restUnreadMessage:
			unread = append(unread, m)
		default:
			sorted = append(sorted, m)
		}
	}

	slices.SortFunc(sorted, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	sorted = slices.Compact(sorted)
	if len(sorted) > maxMistakes {
		omitted += len(sorted) - maxMistakes
		sorted = slices.Clone(sorted[:maxMistakes])
	}
	if omitted > 0 {
		noun := english.PluralWord(omitted, "mistake", "")
		sorted = append(sorted, Mistake{Message: fmt.Sprintf("and %d more %s", omitted, noun)})
	}
	return append(sorted, unread...)
}

// Error returns a line for each of the sorted mistakes.
func (ms Mistakes) Error() string {
	var lines []string
	for _, m := range ms.Sorted() {
		lines = append(lines, m.String())
	}
	return strings.Join(lines, "\n")
}

// location is a line of a file, or the whole file if line is 0.
type location struct {
	file string
	line int
}

func (p location) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

func (p location) mistake(message string) Mistake {
	return Mistake{File: truncate(p.file), Line: p.line, Message: truncate(message)}
}

// truncate shortens a long text and ends it with an ellipsis. The redactor relies on the ellipsis to recognize and mask
// a secret that was cut off.
func truncate(text string) string {
	if len(text) <= maxMistakeBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxMistakeBytes], "") + "…"
}
