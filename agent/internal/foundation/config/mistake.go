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

// restUnreadMessage ends the mistakes of a list that was given up.
// It is never left out, since the count lacks those of the rest.
const restUnreadMessage = "the rest of the list is read once the mistakes above are mended"

// Mistake is one thing wrong with a pipeline, and where it stands.
type Mistake struct {
	File    string `json:"file"` // as the user would type it
	Line    int    `json:"line"` // 0 when it concerns the whole file
	Message string `json:"message"`
}

// omittedCount returns the count in the last entry of a long list, which has no file, or 0 for any other.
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
	at := place{file: m.File, line: m.Line}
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

// place is a line of a file, or with the line 0 the whole file.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

func (p place) mistake(message string) Mistake {
	return Mistake{File: truncate(p.file), Line: p.line, Message: truncate(message)}
}

// truncate marks its cut, by which the start of a secret is still recognized and masked.
func truncate(text string) string {
	if len(text) <= maxMistakeBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxMistakeBytes], "") + "…"
}
