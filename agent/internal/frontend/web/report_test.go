package web

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// oneRow answers every report with a row of one device.
type oneRow struct {
	view.Source
	device string
	err    error
	asked  view.ReportQuery
}

func (o *oneRow) Report(_ context.Context, q view.ReportQuery) (view.Report, error) {
	o.asked = q
	return view.Report{Rows: []report.Row{{Series: report.Series{Device: o.device}}}}, o.err
}

func (o *oneRow) get(t *testing.T, query string) *httptest.ResponseRecorder {
	dataDir := t.TempDir()
	empty, err := store.Open(dataDir, store.Options{Limits: store.Limits{Retention: time.Hour, MaxDisk: 1 << 24}, Clock: clock.System{}, Log: slog.Default()})
	if err == nil {
		err = empty.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	local := view.Local{
		Settings: func() config.Agent { return config.Agent{Timezone: time.UTC, DataDir: dataDir} },
		Billing:  func() (config.Billing, error) { return config.Billing{}, nil },
	}
	s := &Server{agent: Agent{Source: o, Local: local}}
	response := httptest.NewRecorder()
	p := newParams(query)
	do := s.report(p)
	if err := p.check(); err != nil {
		answer(response, nil, err)
		return response
	}
	result, err := do(t.Context())
	answer(response, result, err)
	return response
}

func TestTheReportTakesTheFlagsOfTheCommand(t *testing.T) {
	source := &oneRow{}
	response := source.get(t, "by=month&by=tariff&tag=line=a%3Db&tag=floor=2&group_by=workshop&present_tags=true&full=1")
	want := view.ReportQuery{By: []string{"month", "tariff"}, Tags: map[string]string{"line": "a=b", "floor": "2"}, GroupBy: "workshop", PresentTags: true, Full: true}
	if diff := cmp.Diff(want, source.asked); diff != "" || !strings.Contains(response.Body.String(), `"totals":[]`) {
		t.Errorf("%s\n%s", diff, response.Body)
	}
	source.get(t, "format=xlsx")
	if !source.asked.Full {
		t.Error("a workbook is made without the totals")
	}
	for _, query := range []string{"tag=line", "full=maybe", "format=pdf", "group_by=a&group_by=b"} {
		if response := source.get(t, query); response.Code != http.StatusBadRequest {
			t.Errorf("%s: %d %s", query, response.Code, response.Body)
		}
	}
}

func TestADownloadIsMarkedForExcelIfItNeedsThat(t *testing.T) {
	for device, start := range map[string]string{"m1": "site,", "一号表": format.BOM + "site,"} {
		if body := (&oneRow{device: device}).get(t, "format=csv").Body.String(); !strings.HasPrefix(body, start) {
			t.Errorf("with %s it begins %.10q", device, body)
		}
	}
}

func TestOnlyJSONIsSentWithoutAMember(t *testing.T) {
	source := &oneRow{err: peer.Unreachable{{Member: "b", Reason: "no answer"}}}
	for name, status := range map[string]int{"json": http.StatusOK, "csv": http.StatusInternalServerError, "xlsx": http.StatusInternalServerError} {
		if response := source.get(t, "format="+name); response.Code != status || !strings.Contains(response.Body.String(), "no answer") {
			t.Errorf("%s: %d %s", name, response.Code, response.Body)
		}
	}
}
