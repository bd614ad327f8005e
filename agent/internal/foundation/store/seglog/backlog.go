package seglog

import "github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"

// Backlog is what one output lacks of one series: the records from From up to End.
type Backlog struct {
	Output    string
	Series    catalog.Series
	From, End catalog.Position
}

// Within returns the range of a segment's sequence numbers that the output lacks.
func (b Backlog) Within(e catalog.Entry) (from, end int64) {
	if b.Series != e.Series || b.From.Segment > e.ID || b.End.Segment < e.ID {
		return 0, 0
	}
	end = e.Count
	if b.End.Segment == e.ID {
		end = min(end, b.End.Sequence)
	}
	if b.From.Segment == e.ID {
		from = min(end, b.From.Sequence)
	}
	return from, end
}

// Count returns how many of a segment's records the output lacks.
func (b Backlog) Count(e catalog.Entry) int64 {
	from, end := b.Within(e)
	return end - from
}

// Lacking returns the backlogs that include any record of a segment.
func Lacking(backlogs []Backlog, e catalog.Entry) []Backlog {
	var lacking []Backlog
	for _, backlog := range backlogs {
		if backlog.Count(e) > 0 {
			lacking = append(lacking, backlog)
		}
	}
	return lacking
}
