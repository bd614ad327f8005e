package importer

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
)

const (
	// mistakesShown keeps a column that is wrong throughout from filling the screen.
	mistakesShown = 25
	// maxMessageBytes shortens a message that quotes a long cell or header.
	maxMessageBytes = 600
)

// mistakes gathers what makes a file bad. It keeps only those that it will show.
type mistakes struct {
	file  string
	notes []Note // in the order of their lines
	more  int
}

func (m *mistakes) add(line int, column, format string, args ...any) {
	at := sort.Search(len(m.notes), func(i int) bool { return m.notes[i].Line > line })
	if at == mistakesShown {
		m.more++
		return
	}
	message := fmt.Sprintf(format, args...)
	if column != "" {
		message = fmt.Sprintf("column %q: %s", column, message)
	}
	m.notes = slices.Insert(m.notes, at, Note{line, shorten(message)})
	if len(m.notes) > mistakesShown {
		m.notes = m.notes[:mistakesShown]
		m.more++
	}
}

func (m *mistakes) err() error {
	var errs []error
	for _, n := range m.notes {
		where := m.file
		if n.Line > 0 {
			where = fmt.Sprintf("%s:%d", m.file, n.Line)
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, n.Message))
	}
	if m.more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more", m.file, m.more))
	}
	return errors.Join(errs...)
}

// shorten cuts out the middle, since the end of a message says what to do.
func shorten(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	const half = maxMessageBytes / 2
	return strings.ToValidUTF8(message[:half]+"…"+message[len(message)-half:], "")
}

func byLine(a, b Note) int { return a.Line - b.Line }
