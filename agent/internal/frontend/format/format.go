// Package format writes a report as JSON, as CSV and as a workbook.
// docs/reports.md describes the three.
//
// Start reading at [Document], and then at [WriteJSON], [WriteCSV] or [WriteWorkbook]. The three
// share the columns in columns.go. Each sheet of a workbook has a file named sheet_*.go.
//
// The files named wide_*.go write stored readings with a column for each point, which docs/export.md describes.
package format

import (
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// Document is a report with what a reader must know of how it was made.
type Document struct {
	report.Report
	// Full says that the report was made with its totals, which a workbook needs.
	Full bool
	// Unreachable has the other agents whose records the report lacks.
	Unreachable peer.Unreachable
	// WholeFrom is set if the report lacks readings from before this time, which the store once had.
	WholeFrom time.Time

	Site string
	// Made is in the site's time zone.
	Made time.Time
	// Selection is the devices and points that were asked for, in words. It is empty for all of them.
	Selection string
}

// NewDocument returns the document for the answer to a query.
func NewDocument(answer view.Report, q view.ReportQuery, agent config.Agent, now time.Time) *Document {
	return &Document{
		Report:      answer.Report,
		Unreachable: answer.Unreachable,
		WholeFrom:   answer.WholeFrom,
		Full:        q.Full,
		Site:        agent.Site,
		Made:        now.In(agent.Timezone),
		Selection:   describeSelection(q),
	}
}

func describeSelection(q view.ReportQuery) string {
	var parts []string
	add := func(label, names string) {
		if names != "" {
			parts = append(parts, label+": "+names)
		}
	}
	add("inputs", strings.Join(q.Inputs, ", "))
	add("devices", strings.Join(q.Devices, ", "))
	add("points", strings.Join(q.Points, ", "))
	add("tags", tagsText(q.Tags))
	if q.PresentTags {
		parts = append(parts, "with the pipeline's present tags for all time")
	}
	return strings.Join(parts, "\n")
}
