package format

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
)

// IsOpen reports whether a note is of a step that is not booked.
func IsOpen(n report.Note) bool { return n.Kind == string(counter.Unexplained) }

// OpenQuestions counts a row's unexplained steps. The row's Unbooked does not show whether there are any, since steps
// can cancel out.
func OpenQuestions(r *report.Row) int {
	open := 0
	for _, n := range r.Notes {
		if IsOpen(n) {
			open++
		}
	}
	return open
}

// MeterNote is a note with the meter that it is about.
type MeterNote struct {
	Meter report.Series
	report.Note
}

// Notes returns the notes of these rows by meter and time, without the open questions.
// A note that a virtual meter repeats from one of its real meters is given once.
func Notes(rows iter.Seq[*report.Row]) []MeterNote {
	list := noteList{steps: map[step]bool{}, pointSteps: map[pointStep]bool{}}
	// Real meters come first, so that a repeated note is listed under the meter that it is about.
	var virtual []report.Row
	for row := range rows {
		if !row.Virtual {
			list.addRow(row)
		} else if len(row.Notes) > 0 {
			virtual = append(virtual, *row)
		}
	}
	for i := range virtual {
		list.addRow(&virtual[i])
	}
	SortNotes(list.notes)
	return list.notes
}

// step identifies a note by the fields that are the same in a virtual meter's copy of it.
type step struct {
	device, kind, text string
	time               int64
}

// pointStep adds the point, which the row of a real meter or a group knows even if its note does not.
type pointStep struct {
	step
	input, point string
}

// noteList gathers notes, and leaves out those that it has already.
type noteList struct {
	notes      []MeterNote
	steps      map[step]bool
	pointSteps map[pointStep]bool
}

func (l *noteList) addRow(row *report.Row) {
	for _, note := range row.Notes {
		if IsOpen(note) {
			continue
		}
		meter := row.Series
		meter.Device = cmp.Or(note.Device, row.Device, row.Group)
		meter.Input = cmp.Or(note.Input, row.Input)
		meter.Point = cmp.Or(note.Point, row.Point)
		if row.Virtual {
			meter.Unit = "" // The amount is in the real meter's unit.
		}

		key := pointStep{
			step:  step{device: meter.Device, kind: note.Kind, text: note.Text, time: note.Time.UnixNano()},
			input: meter.Input,
			point: meter.Point,
		}
		if l.pointSteps[key] || (row.Virtual && l.steps[key.step]) {
			continue
		}
		l.steps[key.step] = true
		l.pointSteps[key] = true
		l.notes = append(l.notes, MeterNote{Meter: meter, Note: note})
	}
}

// SortNotes orders notes by meter, and then by time.
func SortNotes(notes []MeterNote) {
	slices.SortStableFunc(notes, func(a, b MeterNote) int {
		return cmp.Or(
			cmp.Compare(a.Meter.Input, b.Meter.Input),
			cmp.Compare(a.Meter.Device, b.Meter.Device),
			cmp.Compare(a.Meter.Point, b.Meter.Point),
			a.Time.Compare(b.Time),
		)
	})
}
