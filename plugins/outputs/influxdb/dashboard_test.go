package influxdb

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Annotations struct {
		List []struct {
			Name   string
			Target struct {
				Query, TextColumn string
				FromAnnotations   bool
			}
		}
	}
	Panels []struct {
		Title   string
		Targets []struct{ Query string }
	}
}

func readDashboard(t *testing.T) (d dashboard) {
	text, err := os.ReadFile("../../../conf/grafana/rollcall.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &d); err != nil {
		t.Fatal(err)
	}
	return d
}

// Grafana runs only an annotation's target, and makes annotations of its rows only if it has fromAnnotations.
func TestEachAnnotationHasATargetThatGrafanaRuns(t *testing.T) {
	annotations := readDashboard(t).Annotations.List
	if len(annotations) == 0 {
		t.Error("there is no annotation")
	}
	for _, a := range annotations {
		if !a.Target.FromAnnotations || !strings.HasPrefix(a.Target.Query, fmt.Sprintf("SELECT %q ", a.Target.TextColumn)) {
			t.Errorf("%s has the target %+v", a.Name, a.Target)
		}
	}
}

// These names need escaping in a query.
const (
	oddSite   = "1/north"
	oddInput  = "env (a)"
	oddDevice = "d+1"
	oddPoint  = "temp.in"
)

// dashboardRecords returns something for each panel to show, and outages before, across and after slots 0 to 60.
func dashboardRecords() []sdk.Record {
	r := reading(10, sdk.FloatValue(21.5), sdk.FloatValue(900))
	r.Source.Site = oddSite
	r.Source.Input = oddInput
	r.Source.Device = oddDevice
	r.Source.Points[0].Name = oddPoint
	good := *r
	good.Values = []sdk.Value{sdk.FloatValue(21.5), sdk.FloatValue(1)}
	good.Slot = outputtest.Slot(11)
	failed := &sdk.Reading{
		Source:   r.Source,
		Slot:     outputtest.Slot(12),
		Problems: []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout}},
	}
	r.SetProblem(1, sdk.Uncertain, "too high")
	alert := alerttest.Alert(10, "firing", "it is down")
	alert.Site = oddSite
	outage := func(from, to int) *sdk.Outage {
		o := outputtest.Outage(from, to)
		o.Source = r.Source
		o.Reason = fmt.Sprint("from ", from)
		return o
	}
	return []sdk.Record{r, &good, failed, alert, outage(-90, -60), outage(-30, 5), outage(100, 200)}
}

// Versions of Grafana differ in whether they escape a variable that names no format, so each one must name its own.
func TestTheDashboardWorksWithNamesThatNeedEscaping(t *testing.T) {
	s := testserver.Influx(t)
	open(t, s.URL, nil).Store(dashboardRecords()...)

	escape := func(name string) string { return strings.ReplaceAll(regexp.QuoteMeta(name), "/", `\/`) }
	from := outputtest.Slot(0).UnixMilli()
	to := outputtest.Slot(60).UnixMilli()
	fill := strings.NewReplacer(
		"${site:regex}", escape(oddSite), "${input:regex}", escape(oddInput), "${device:regex}", escape(oddDevice),
		"${point:doublequote}", `"`+oddPoint+`"`, "$__interval", "1m", "${__from}", fmt.Sprint(from), "${__to}", fmt.Sprint(to),
		"$timeFilter", fmt.Sprintf("time >= %dms and time <= %dms", from, to))
	check := func(name, query string) {
		query = fill.Replace(query)
		if regexp.MustCompile(`\$[{\w]`).MatchString(query) {
			t.Errorf("%s has a variable without a format: %s", name, query)
			return
		}
		rows := s.Query("plant", query)
		if len(rows) == 0 {
			t.Errorf("%s has no rows: %s", name, query)
		}
		if name == "Outages" && (len(rows) != 1 || rows[0]["reason"] != "from -30") {
			t.Errorf("the outages are %v, want the one that reaches into the period", rows)
		}
	}
	d := readDashboard(t)
	for _, v := range d.Templating.List {
		if v.Type == "query" {
			check(v.Name, v.Query)
		}
	}
	for _, a := range d.Annotations.List {
		check(a.Name, a.Target.Query)
	}
	for _, p := range d.Panels {
		for _, target := range p.Targets {
			check(p.Title, target.Query)
		}
	}
}
