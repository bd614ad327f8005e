package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func oneRow(device string) view.Report {
	return view.Report{Report: report.Report{Rows: []report.Row{{Series: report.Series{Device: device}}}}}
}

// getReport returns what the route asks its handler, and how it sends this result.
func getReport(rawQuery string, result view.Report) (view.ReportQuery, *httptest.ResponseRecorder) {
	parse := reportParser(func() config.Agent { return config.Agent{Timezone: time.UTC} })
	response := httptest.NewRecorder()
	p := newParams(rawQuery)
	query, render := parse(p)
	if err := p.check(); err != nil {
		writeFailure(response, err)
		return query, response
	}
	rendered, err := render(result)
	writeResult(response, rendered, err)
	return query, response
}

func TestTheReportTakesTheFlagsOfTheCommand(t *testing.T) {
	const everyFlag = "by=month&by=tariff&tag=line=a%3Db&tag=floor=2&group_by=workshop&present_tags=true&full=1"
	got, response := getReport(everyFlag, oneRow(""))
	want := view.ReportQuery{
		By:          []string{"month", "tariff"},
		Tags:        map[string]string{"line": "a=b", "floor": "2"},
		GroupBy:     "workshop",
		PresentTags: true,
		Full:        true,
	}
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(response.Body.String(), `"totals":[]`) {
		t.Errorf("%s\n%s", diff, response.Body)
	}

	if got, _ := getReport("format=xlsx", oneRow("")); !got.Full {
		t.Error("a workbook is made without the totals")
	}
	for _, query := range []string{"tag=line", "full=maybe", "format=pdf", "group_by=a&group_by=b"} {
		if _, response := getReport(query, oneRow("")); response.Code != http.StatusBadRequest {
			t.Errorf("%s: %d %s", query, response.Code, response.Body)
		}
	}
}

func TestADownloadIsMarkedForExcelIfItNeedsThat(t *testing.T) {
	for device, start := range map[string]string{"m1": "site,", "一号表": format.BOM + "site,"} {
		_, response := getReport("format=csv", oneRow(device))
		if body := response.Body.String(); !strings.HasPrefix(body, start) {
			t.Errorf("with %s it begins %.10q", device, body)
		}
	}
}

func TestOnlyJSONIsSentWithoutAMember(t *testing.T) {
	partial := oneRow("")
	partial.Unreachable = peer.Unreachable{{Member: "b", Reason: "no answer"}}
	for name, status := range map[string]int{
		"json": http.StatusOK,
		"csv":  http.StatusInternalServerError,
		"xlsx": http.StatusInternalServerError,
	} {
		_, response := getReport("format="+name, partial)
		if response.Code != status || !strings.Contains(response.Body.String(), "no answer") {
			t.Errorf("%s: %d %s", name, response.Code, response.Body)
		}
	}
}
