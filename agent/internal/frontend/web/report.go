package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

var reportFormats = map[string]struct {
	contentType, fileName string
	write                 func(io.Writer, *format.Document) error
}{
	"json": {"application/json", "", format.WriteJSON},
	"csv":  {"text/csv; charset=utf-8", "report.csv", writeReportCSV},
	"xlsx": {"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "report.xlsx", format.WriteWorkbook},
}

func writeReportCSV(w io.Writer, d *format.Document) error {
	table := format.CSV(d)
	if format.NeedsBOM(table) {
		table = append([]byte(format.BOM), table...)
	}
	_, err := w.Write(table)
	return err
}

func (s *Server) report(p *params) work {
	q := view.ReportQuery{
		Query:       p.query(),
		By:          p.list("by"),
		Tags:        p.tags(),
		GroupBy:     p.text("group_by"),
		PresentTags: p.flag("present_tags"),
		Full:        p.flag("full"),
	}
	name := cmp.Or(p.text("format"), "json")
	chosen, known := reportFormats[name]
	if !known {
		p.fail("format must be json, csv or xlsx")
	}
	q.By = slices.DeleteFunc(q.By, func(word string) bool { return word == "" }) // as a form sends a field that is not set
	q.Full = q.Full || name == "xlsx"
	return func(ctx context.Context) (any, error) {
		made, err := s.agent.Source.Report(ctx, q)
		absent, partial := errors.AsType[peer.Unreachable](err)
		// A download that lacks a member would be taken for the whole, so only JSON is sent then.
		if err != nil && (!partial || name != "json") {
			return nil, err
		}
		d := format.NewDocument(made, q, s.agent.Local.Settings(), time.Now())
		d.Unreachable = absent
		if name != "csv" { // which has no place to say so
			d.WholeFrom, err = s.agent.Local.ReportWholeFrom(ctx, q.Query)
			if err != nil {
				return nil, err
			}
		}
		return file{chosen.contentType, chosen.fileName, func(w io.Writer) error { return chosen.write(w, d) }}, nil
	}
}
