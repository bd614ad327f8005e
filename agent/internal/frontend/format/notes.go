package format

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
)

// IsOpen reports whether a note is of a step that is not booked.
func IsOpen(n report.Note) bool { return n.Kind == string(counter.Unexplained) }

// OpenQuestions counts a row's unexplained steps. Its Unbooked cannot tell, since steps can cancel out.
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

// Notes returns the notes of these rows by meter and time, without the open
// questions. A note that a virtual meter repeats from its member is given once.
func Notes(rows []report.Row) []MeterNote {
	// A note does not say of which of a member's points it is, but the row of a real meter or a group does.
	type step struct {
		device, kind, text string
		time               int64
	}
	type stepOfPoint struct {
		step
		input, point string
	}
	var notes []MeterNote
	listed := map[step]bool{}
	listedOfPoint := map[stepOfPoint]bool{}
	for _, virtual := range []bool{false, true} {
		for i := range rows {
			row := &rows[i]
			if row.Virtual != virtual {
				continue
			}
			for _, n := range row.Notes {
				meter := row.Series
				meter.Device = cmp.Or(n.Device, row.Device, row.Group)
				meter.Input = cmp.Or(n.Input, row.Input)
				meter.Point = cmp.Or(n.Point, row.Point)
				key := stepOfPoint{step{meter.Device, n.Kind, n.Text, n.Time.UnixNano()}, meter.Input, meter.Point}
				if IsOpen(n) || listedOfPoint[key] || virtual && listed[key.step] {
					continue
				}
				listed[key.step] = true
				listedOfPoint[key] = true
				if virtual {
					meter.Unit = "" // the amount is in the member's own
				}
				notes = append(notes, MeterNote{meter, n})
			}
		}
	}
	SortNotes(notes)
	return notes
}

// SortNotes orders notes by meter, and then by time.
func SortNotes(notes []MeterNote) {
	slices.SortStableFunc(notes, func(a, b MeterNote) int {
		return cmp.Or(cmp.Compare(a.Meter.Input, b.Meter.Input), cmp.Compare(a.Meter.Device, b.Meter.Device),
			cmp.Compare(a.Meter.Point, b.Meter.Point), a.Time.Compare(b.Time))
	})
}
