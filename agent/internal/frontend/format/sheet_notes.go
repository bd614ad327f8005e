package format

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// notesSheet lists the open questions, then the corrections, and then every other step that was not ordinary.
func (b *bill) notesSheet() sheet {
	titles := []string{"Kind", "Time", "Input", "Device", "Point", ">Amount", "Unit", "What", "Why, or what would settle it"}
	if len(b.Corrections) > 0 {
		titles = append(titles, "Correction", "Recorded by", "Recorded", "Undone")
	}
	lines := []line{headerLine(titles...)}
	for _, q := range b.Questions {
		lines = append(lines, b.questionLine(q))
	}
	for _, c := range b.Corrections {
		lines = append(lines, b.correctionLine(c))
	}
	notes := Notes(b.rowsWithNotes())
	if len(lines) == 1 && len(notes) == 0 {
		lines = append(lines, sentenceLine(plain, "There are no notes and no corrections."))
	}
	return sheet{
		name:    notesSheetName,
		isTable: true,
		count:   len(lines) + len(notes),
		line: func(i int) line {
			if i < len(lines) {
				return lines[i]
			}
			n := notes[i-len(lines)]
			return lineOf(append(b.noteCells(n.Meter, n.Note), cell{}, textCell(n.Correction))...)
		},
	}
}

// rowsWithNotes returns the shortest rows that each meter has, since a row lists only so many notes.
func (b *bill) rowsWithNotes() []report.Row {
	if b.GroupBy == "" {
		return b.Rows
	}
	return b.Meters
}

func (b *bill) noteCells(meter report.Series, n report.Note) []cell {
	return []cell{textCell(n.Kind), timeCell(n.Time, secondFormat), textCell(meter.Input), textCell(meter.Device), textCell(meter.Point),
		b.cell(&n.Amount), textCell(meter.Unit), paragraphCell(n.Text)}
}

func (b *bill) questionLine(q report.Question) line {
	cells := b.noteCells(q.Series, q.Note)
	cells[0] = textCell("open question")
	cells[0].tone = bad
	return lineOf(append(cells, paragraphCell(strings.Join(q.Commands, "\n")))...)
}

func (b *bill) correctionLine(c correction.Correction) line {
	zone := b.Made.Location()
	kind := textCell("correction")
	var undone cell
	if u := c.Undone; u != nil {
		kind = textCell("undone correction")
		undone = paragraphCell(fmt.Sprintf("%s by %s: %s", u.Recorded.In(zone).Format(time.DateTime), u.By, u.Reason))
	}
	start := c.At
	if start.IsZero() {
		start = c.From
	}
	return lineOf(kind, timeCell(start.In(zone), secondFormat), textCell(c.Input), textCell(c.Device), textCell(cmp.Or(c.Point, "(all)")), cell{}, cell{},
		paragraphCell(c.Describe(zone)), paragraphCell(c.Reason), textCell(c.ID), textCell(c.By), timeCell(c.Recorded.In(zone), minuteFormat), undone)
}
