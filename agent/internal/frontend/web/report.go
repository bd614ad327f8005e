package web

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// reportFormat is a value of the parameter `format`.
type reportFormat struct {
	contentType string
	// fileName is set for a download.
	fileName string
	write    func(io.Writer, *format.Document) error
}

var reportFormats = map[string]reportFormat{
	"json": {contentType: jsonType, write: format.WriteJSON},
	"csv":  {contentType: "text/csv; charset=utf-8", fileName: "report.csv", write: writeReportCSV},
	"xlsx": {
		contentType: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
		fileName:    "report.xlsx",
		write:       format.WriteWorkbook,
	},
}

func writeReportCSV(w io.Writer, document *format.Document) error {
	if format.CSVNeedsBOM(document) {
		if _, err := io.WriteString(w, format.BOM); err != nil {
			return err
		}
	}
	return format.WriteCSV(w, document)
}

func reportParser(settings func() config.Agent) func(*params) (view.ReportQuery, renderer[view.Report]) {
	return func(p *params) (view.ReportQuery, renderer[view.Report]) {
		query, chosen := parseReport(p)
		return query, func(report view.Report) (any, error) {
			return chosen.render(format.NewDocument(report, query, settings(), time.Now()), report.Close)
		}
	}
}

func parseReport(p *params) (view.ReportQuery, reportFormat) {
	query := view.ReportQuery{
		Query:       p.query(),
		By:          p.list("by"),
		Tags:        p.tags(),
		GroupBy:     p.text("group_by"),
		PresentTags: p.boolean("present_tags"),
		Full:        p.boolean("full"),
	}
	// A form sends a field that is not set as an empty one.
	query.By = slices.DeleteFunc(query.By, func(word string) bool { return word == "" })

	name := cmp.Or(p.text("format"), "json")
	chosen, ok := reportFormats[name]
	if !ok {
		p.fail("format must be json, csv or xlsx")
	}
	query.Full = query.Full || name == "xlsx"
	query.SkipWholeFrom = name == "csv"
	return query, chosen
}

func (f reportFormat) render(document *format.Document, release func()) (any, error) {
	// A download has no place to say that a member's records are missing, and would look complete. Only JSON is sent
	// then.
	if document.Unreachable != nil && f.fileName != "" {
		release()
		return nil, document.Unreachable
	}
	write := func(w io.Writer) error {
		defer release()
		return f.write(w, document)
	}
	return file{contentType: f.contentType, name: f.fileName, write: write}, nil
}
