package merge

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Slot takes the records of one key. It returns one reading for those that fill the slot, and then the others.
// A reading with a suspect clock that several stores have is there once.
func Slot(records []sdk.Record) []sdk.Record {
	if len(records) == 1 {
		return records
	}
	var readings []*sdk.Reading
	var others []sdk.Record
	for _, record := range records {
		reading, isReading := record.(*sdk.Reading)
		switch {
		case isReading && reading.Flags&sdk.ClockSuspect == 0:
			readings = append(readings, reading)
		case !isReading || !hasEqual(others, record):
			others = append(others, record)
		}
	}
	if len(readings) == 0 {
		return others
	}
	return slices.Insert(others, 0, sdk.Record(joinReadings(readings)))
}

func hasEqual(records []sdk.Record, record sdk.Record) bool {
	line := record.AppendJSON(nil)
	return slices.ContainsFunc(records, func(other sdk.Record) bool { return bytes.Equal(other.AppendJSON(nil), line) })
}

// choice is the reading from which a point is taken, and the point's index there.
type choice struct {
	reading *sdk.Reading
	index   int
}

func (c choice) point() sdk.Point { return c.reading.Source.Points[c.index] }

// problem returns one of quality Good if the point has none.
func (c choice) problem() sdk.Problem {
	for _, problem := range c.reading.Problems {
		if problem.Point == c.index || problem.Point == sdk.AllPoints {
			return problem
		}
	}
	return sdk.Problem{Quality: sdk.Good}
}

// joinReadings takes each point from the reading that has it in the best quality, so a failure never replaces a Good
// value. Among equals it does as the databases do: the higher revision wins, and then the one that came first.
func joinReadings(readings []*sdk.Reading) *sdk.Reading {
	slices.SortStableFunc(readings, func(a, b *sdk.Reading) int {
		return cmp.Or(cmp.Compare(b.Revision, a.Revision), a.CollectedAt.Compare(b.CollectedAt))
	})
	choices := choosePoints(readings)

	var used []*sdk.Reading
	for _, reading := range readings {
		if slices.ContainsFunc(choices, func(c choice) bool { return c.reading == reading }) {
			used = append(used, reading)
		}
	}
	switch len(used) {
	case 0: // The device has no points.
		return readings[0]
	case 1:
		return used[0]
	}
	return assemble(choices, used)
}

func choosePoints(readings []*sdk.Reading) []choice {
	var choices []choice
	indexOf := map[string]int{}
	for _, reading := range readings {
		for i, point := range reading.Source.Points {
			offered := choice{reading: reading, index: i}
			at, known := indexOf[point.Name]
			if !known {
				indexOf[point.Name] = len(choices)
				choices = append(choices, offered)
			} else if choices[at].problem().Quality.WorseThan(offered.problem().Quality) {
				choices[at] = offered
			}
		}
	}
	return choices
}

// assemble makes a reading of points from several, which are in their order of precedence. It has the highest of
// their revisions, and the times of the first that gives a Good value.
func assemble(choices []choice, used []*sdk.Reading) *sdk.Reading {
	timed := slices.IndexFunc(used, func(reading *sdk.Reading) bool {
		return slices.ContainsFunc(choices, func(c choice) bool {
			return c.reading == reading && c.problem().Quality == sdk.Good
		})
	})
	joined := *used[max(timed, 0)]
	joined.Revision = used[0].Revision
	for _, reading := range used {
		joined.Flags |= reading.Flags & (sdk.Backfilled | sdk.Imported)
	}

	points := make([]sdk.Point, len(choices))
	joined.Values = make([]sdk.Value, len(choices))
	joined.Problems = nil
	for i, c := range choices {
		points[i] = c.point()
		joined.Values[i] = c.reading.Values[c.index]
		if problem := c.problem(); problem.Quality != sdk.Good {
			problem.Point = i
			joined.Problems = append(joined.Problems, problem)
		}
	}
	joined.Source = joined.Source.WithPoints(points)
	for i, c := range choices {
		joined.Source = joined.Source.WithSum(i, c.reading.Source.Meter.Point(c.index).Sum)
	}
	return &joined
}
