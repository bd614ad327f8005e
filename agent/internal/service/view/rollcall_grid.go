package view

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Span is a range of consecutive columns whose worst slots have the same quality. A column in no span has no slot.
type Span struct {
	First   int         `json:"first"`
	Count   int         `json:"count"`
	Quality sdk.Quality `json:"quality"`
	// Unknown says that the columns cut an old day that has only counts. Quality is then the worst of that day.
	Unknown bool `json:"unknown,omitempty"`
}

// grid cuts time into columns. Their edges are multiples of their width, so that
// a slot stays in its column from one roll call to the next.
type grid struct {
	from    int64 // in Unix nanoseconds
	width   int64 // in nanoseconds, and a whole number of seconds
	columns int
}

func newGrid(from, to time.Time, maxColumns int) grid {
	// One column is kept spare, since moving the start back to an edge lengthens the period.
	width := divideRoundingUp(int64(to.Sub(from)), int64(maxColumns-1))
	width = divideRoundingUp(width, int64(time.Second)) * int64(time.Second)

	g := grid{from: from.UnixNano() / width * width, width: width}
	g.columns = g.column(to.Add(-time.Nanosecond)) + 1
	return g
}

func divideRoundingUp(dividend, divisor int64) int64 { return (dividend + divisor - 1) / divisor }

// edge returns the time at which a column begins.
func (g grid) edge(column int) time.Time { return time.Unix(0, g.from+int64(column)*g.width).UTC() }

func (g grid) start() time.Time { return g.edge(0) }

func (g grid) end() time.Time { return g.edge(g.columns) }

func (g grid) column(t time.Time) int { return int((t.UnixNano() - g.from) / g.width) }

// layOut returns a device's count and spans, and adds its slots to the totals of the columns in which they start.
func (g grid) layOut(slots *completeness.Slots, totals []completeness.Count) (completeness.Count, []Span) {
	var worst [MaxColumns]sdk.Quality
	for part := range slots.Parts() {
		last := min(g.column(part.To.Add(-time.Nanosecond)), g.columns-1)
		for column := g.column(part.From); column <= last; column++ {
			worst[column] = sdk.WorseQuality(worst[column], part.Worst)
		}
	}

	spans := []Span{}
	for column, quality := range worst[:g.columns] {
		if quality == 0 {
			continue
		}
		count := slots.Count("", g.edge(column), g.edge(column+1))
		totals[column].Add(count)

		span := Span{First: column, Count: 1, Quality: quality, Unknown: count.Unknown > 0}
		if last := len(spans) - 1; last >= 0 && spans[last].continuesIn(span) {
			spans[last].Count++
		} else {
			spans = append(spans, span)
		}
	}
	return slots.Count("", g.start(), g.end()), spans
}

func (s Span) continuesIn(next Span) bool {
	return s.First+s.Count == next.First && s.Quality == next.Quality && s.Unknown == next.Unknown
}
