package format

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// notesSheet lists the open questions, then the corrections, and then every other step that was not ordinary.
func notesSheet(d *Document, amounts amounts) sheet {
	titles := []string{"Kind", "Time", "Input", "Device", "Point", ">Amount", "Unit", "What", "Why, or what would settle it"}
	if len(d.Corrections) > 0 {
		titles = append(titles, "Correction", "Recorded by", "Recorded", "Undone")
	}

	table := notesTable{amounts: amounts, zone: d.Made.Location()}
	lines := []line{headerLine(titles...)}
	for _, q := range d.Questions {
		lines = append(lines, table.questionLine(q))
	}
	for _, c := range d.Corrections {
		lines = append(lines, table.correctionLine(c))
	}
	notes := Notes(rowsWithNotes(d))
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
			return table.noteLine(notes[i-len(lines)])
		},
	}
}

// rowsWithNotes returns the rows with the shortest periods that each meter has, since one row holds a limited number of
// notes.
func rowsWithNotes(d *Document) iter.Seq[*report.Row] {
	if d.GroupBy == "" {
		return d.AllRows()
	}
	return eachRow(d.Meters)
}

// notesTable lays out the lines of the sheet of notes.
type notesTable struct {
	amounts amounts
	zone    *time.Location
}

func (t notesTable) noteCells(meter report.Series, n report.Note) []cell {
	return []cell{
		textCell(n.Kind),
		timeCell(n.Time, secondFormat),
		textCell(meter.Input),
		textCell(meter.Device),
		textCell(meter.Point),
		t.amounts.cell(&n.Amount),
		textCell(meter.Unit),
		paragraphCell(n.Text),
	}
}

func (t notesTable) noteLine(n MeterNote) line {
	cells := t.noteCells(n.Meter, n.Note)
	return line{cells: append(cells, cell{}, textCell(n.Correction))}
}

func (t notesTable) questionLine(q report.Question) line {
	cells := t.noteCells(q.Series, q.Note)
	cells[0] = textCell("open question")
	cells[0].tone = bad
	commands := paragraphCell(strings.Join(q.Commands, "\n"))
	return line{cells: append(cells, commands)}
}

func (t notesTable) correctionLine(c correction.Correction) line {
	kind := textCell("correction")
	var undone cell
	if c.Undone != nil {
		kind = textCell("undone correction")
		undoneAt := c.Undone.Recorded.In(t.zone).Format(time.DateTime)
		undone = paragraphCell(fmt.Sprintf("%s by %s: %s", undoneAt, c.Undone.By, c.Undone.Reason))
	}
	start := c.At
	if start.IsZero() {
		start = c.From
	}

	return lineOf(
		kind,
		timeCell(start.In(t.zone), secondFormat),
		textCell(c.Input),
		textCell(c.Device),
		textCell(cmp.Or(c.Point, "(all)")),
		cell{}, // amount
		cell{}, // unit
		paragraphCell(c.Describe(t.zone)),
		paragraphCell(c.Reason),
		textCell(c.ID),
		textCell(c.By),
		timeCell(c.Recorded.In(t.zone), minuteFormat),
		undone,
	)
}
