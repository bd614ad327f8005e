package importer

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
)

const (
	// maxMistakes keeps a column that is wrong throughout from filling the screen.
	maxMistakes = 25
	// maxMessageBytes shortens a message that quotes a long cell or header.
	maxMessageBytes = 600
	maxListedNames  = 8
)

// mistakeList gathers what makes a file bad. It keeps only those that it will show.
type mistakeList struct {
	file    string
	notes   []Note // in the order of their lines
	omitted int
}

// add notes a mistake. The line is 0, or the column empty, for one that has none.
func (m *mistakeList) add(line int, column, format string, args ...any) {
	at := sort.Search(len(m.notes), func(i int) bool { return m.notes[i].Line > line })
	if at == maxMistakes {
		m.omitted++
		return
	}

	message := fmt.Sprintf(format, args...)
	if column != "" {
		message = fmt.Sprintf("column %q: %s", column, message)
	}
	m.notes = slices.Insert(m.notes, at, Note{Line: line, Message: shorten(message)})
	if len(m.notes) > maxMistakes {
		m.notes = m.notes[:maxMistakes]
		m.omitted++
	}
}

// err returns the mistakes, one on each line, or nil.
func (m *mistakeList) err() error {
	var errs []error
	for _, n := range m.notes {
		where := m.file
		if n.Line > 0 {
			where = fmt.Sprintf("%s:%d", m.file, n.Line)
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, n.Message))
	}
	if m.omitted > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more", m.file, m.omitted))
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

// listFirstFew lists names for a message.
func listFirstFew(names []string) string {
	if len(names) > maxListedNames {
		return strings.Join(names[:maxListedNames], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
