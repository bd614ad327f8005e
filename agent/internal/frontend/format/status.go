package format

import (
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// status says in words why a counter's figure is not whole and exact. There are no words if it is.
func status(r *report.Row) ([]string, tone) {
	var words []string
	switch {
	case len(r.Missing) > 0:
		words = append(words, "no figure for "+JoinNames(r.Missing))
	case r.Consumption == nil:
		words = append(words, "no figure")
	}
	if open := OpenQuestions(r); open > 0 {
		words = append(words, english.Plural(open, "open question", ""))
	}

	t := plain
	if len(words) > 0 {
		t = bad
	}
	if r.Consumption == nil || !r.Estimated {
		return words, t
	}
	if r.Partial {
		return append(words, "only part of the period"), max(t, warning)
	}
	return append(words, "estimated"), max(t, warning)
}

// statusCell describes both a row's consumption and its charge.
func statusCell(r *report.Row, c charge) cell {
	words, t := status(r)
	if c.priced && c.amount == nil && r.Consumption != nil {
		words = append(words, "cost unknown")
		t = bad
	}
	if c.estimated && c.amount != nil && !r.Estimated {
		words = append(words, "cost estimated")
		t = max(t, warning)
	}
	if c.partial {
		words = append(words, "some of it has no price")
		t = max(t, warning)
	}
	if len(words) == 0 {
		return textCell("exact")
	}

	result := paragraphCell(strings.Join(words, "; "))
	result.tone = t
	return result
}
