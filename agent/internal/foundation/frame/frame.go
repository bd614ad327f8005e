// Package frame holds many readings in a few flat lists. Polled values travel in a [Frame] from the input's message,
// through the checks and the store, to the output's message, and are never built one by one on the way.
//
// Code that handles few readings uses [sdk.Reading], which is easier. [Of] and [Frame.Records] convert.
package frame

import (
	"slices"
	"unsafe"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Frame is readings and outages. Its outages count as coming before its readings.
// The zero value is empty and ready to use. A Frame is not safe for concurrent use.
type Frame struct {
	Rows []Row
	// Values has the values of all rows. Each row says which are its own.
	Values  Values
	Outages []*sdk.Outage
}

// Row is one reading. Its fields mean what those of [sdk.Reading] do.
type Row struct {
	Source *sdk.Source
	// The times are Unix nanoseconds. CollectedAt and DeviceTime are 0 if there is none.
	Slot, CollectedAt, DeviceTime int64
	Revision                      int
	Flags                         sdk.Flags
	// The value of point p is at Start+p in the frame's Values, and End is the index after the last.
	Start, End int
	Problems   []sdk.Problem
}

// Points returns the number of the row's points.
func (r *Row) Points() int { return r.End - r.Start }

// Quality returns the worst quality of the row's points.
func (r *Row) Quality() sdk.Quality {
	worst := sdk.Good
	for _, problem := range r.Problems {
		worst = sdk.WorseQuality(worst, problem.Quality)
	}
	return worst
}

// Len returns the number of records.
func (f *Frame) Len() int { return len(f.Rows) + len(f.Outages) }

// Add appends a row with this many points, none of which has a value yet. It sets the row's Start and End.
// The pointer is valid until the next row is added.
func (f *Frame) Add(row Row, points int) *Row {
	row.Start = f.Values.Len()
	row.End = row.Start + points
	f.Values.Extend(points)
	f.Rows = append(f.Rows, row)
	return &f.Rows[len(f.Rows)-1]
}

// AddFrom appends a copy of a row of another frame. The two rows share their Problems.
// The pointer is valid until the next row is added.
func (f *Frame) AddFrom(other *Frame, row *Row) *Row {
	added := *row
	added.Start = f.Values.Len()
	added.End = added.Start + row.Points()
	f.Values.AppendRange(&other.Values, row.Start, row.End)
	f.Rows = append(f.Rows, added)
	return &f.Rows[len(f.Rows)-1]
}

// AddClone is [Frame.AddFrom] for a copy that shares nothing, and so can outlive the other frame's next use.
func (f *Frame) AddClone(other *Frame, row *Row) {
	f.AddFrom(other, row).Problems = slices.Clone(row.Problems)
}

// AddAll appends a copy of every row of another frame, and its outages.
func (f *Frame) AddAll(other *Frame) {
	for i := range other.Rows {
		f.AddFrom(other, &other.Rows[i])
	}
	f.Outages = append(f.Outages, other.Outages...)
}

// Value returns the value of a row's point, which is the zero Value unless it is Good.
func (f *Frame) Value(row *Row, point int) sdk.Value { return f.Values.At(row.Start + point) }

// SetProblem says why a row's point has no Good value. The value that it had becomes the problem's suspect.
func (f *Frame) SetProblem(row *Row, point int, quality sdk.Quality, reason string) {
	problem := sdk.Problem{Point: point, Quality: quality, Reason: reason, Suspect: f.Value(row, point)}
	f.Values.Set(row.Start+point, sdk.Value{})

	byPoint := func(p sdk.Problem, point int) int { return p.Point - point }
	at, found := slices.BinarySearchFunc(row.Problems, point, byPoint)
	if found {
		row.Problems[at] = problem
	} else {
		row.Problems = slices.Insert(row.Problems, at, problem)
	}
}

// Bytes returns about how much memory the records take. It takes time in proportion to the rows.
func (f *Frame) Bytes() int {
	total := len(f.Rows)*int(unsafe.Sizeof(Row{})) + f.Values.Bytes()
	for i := range f.Rows {
		for _, problem := range f.Rows[i].Problems {
			total += int(unsafe.Sizeof(problem)) + len(problem.Reason)
		}
	}
	for _, outage := range f.Outages {
		total += int(unsafe.Sizeof(*outage)) + len(outage.Reason)
	}
	return total
}

// ValueBytes returns about how much memory a row's values take, with the texts of its problems.
func (f *Frame) ValueBytes(row *Row) int {
	total := row.Points() * bytesPerValue
	for _, problem := range row.Problems {
		total += len(problem.Reason)
		if problem.Suspect.Type() == sdk.String {
			total += len(problem.Suspect.String())
		}
	}
	if len(f.Values.Texts) == 0 {
		return total
	}
	for i := row.Start; i < row.End; i++ {
		if f.Values.Types[i] == sdk.String {
			total += len(f.Values.Texts[f.Values.Bits[i]])
		}
	}
	return total
}

// Reset empties the frame, and keeps its memory for the next records.
func (f *Frame) Reset() {
	clear(f.Rows)
	clear(f.Outages)
	f.Rows = f.Rows[:0]
	f.Outages = f.Outages[:0]
	f.Values.Reset()
}
