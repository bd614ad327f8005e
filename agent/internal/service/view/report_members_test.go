package view

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lossOfMain declares the virtual meter loss, which is main less the meters that match a pattern.
func lossOfMain(subtract string) func() (config.Billing, error) {
	loss := config.VirtualMeter{
		Name:     "loss",
		Input:    "meters",
		Point:    "energy",
		Add:      []string{"main"},
		Subtract: []string{subtract},
	}
	return func() (config.Billing, error) { return config.Billing{VirtualMeters: []config.VirtualMeter{loss}}, nil }
}

func TestAVirtualMeterIsMadeOfEveryMembersReadings(t *testing.T) {
	main := hourlyMeter("main", someKWh)
	hall := hourlyMeter("hall", someKWh)
	a := newTestAgent(t, "a", main)
	b := newTestAgent(t, "b", hall)
	joinMembers(a, b)
	a.store(main, 0, 25, tenAnHourFrom(1000))
	b.store(hall, 0, 25, func(hour float64) float64 { return 500 + 4*hour })
	a.folder.Billing = lossOfMain("h*")
	b.correct("scale hall from=2026-03-01 to=2026-03-03 factor=2")

	var q ReportQuery
	q.Devices = []string{"loss"}
	q.Points = []string{"energy"}
	q.To = "2026-03-02"
	made, err := a.site().Report(t.Context(), q)
	if err != nil || len(made.Rows) != 1 {
		t.Fatalf("the rows are %+v, with the error %v", made.Rows, err)
	}
	if r := made.Rows[0]; fmt.Sprint(r.Device, " ", r.Consumption, r.Good, r.Members) != "loss 48 48 2" {
		t.Errorf("the row is %+v", r)
	}
}

func TestAVirtualMeterFollowsItsMembersThroughRenames(t *testing.T) {
	main := hourlyMeter("main", someKWh)
	old := hourlyMeter("ws-1", someKWh)
	next := hourlyMeter("paint", someKWh)
	a := newTestAgent(t, "a", main, old)
	b := newTestAgent(t, "b", next)
	joinMembers(a, b)
	fourAnHour := func(hour float64) float64 { return 500 + 4*hour }
	a.store(main, 0, 25, tenAnHourFrom(1000))
	a.store(old, 0, 10, fourAnHour)
	b.store(next, 10, 25, fourAnHour)
	a.correct("rename ws-1 new_name=paint")
	a.correct("rename main new_name=incomer")
	for _, subtract := range []string{"ws-*", "ws-1", "paint", "*"} {
		for _, member := range a.peers {
			member.folder.Billing = lossOfMain(subtract)
			member.folder.Sources = func(context.Context) ([]*sdk.Source, error) { return []*sdk.Source{main, next}, nil }
			member.expectMarch("loss", "144 with 50 slots")
		}
	}
}

func TestAReportKnowsThePipelinesNames(t *testing.T) {
	read := hourlyMeter("read", someKWh)
	unread := hourlyMeter("unread", someKWh)
	a := newTestAgent(t, "a", read)
	a.store(read, 0, 25, tenAnHourFrom(1000))
	a.folder.Sources = func(context.Context) ([]*sdk.Source, error) { return []*sdk.Source{read, unread}, nil }
	var q ReportQuery
	q.Devices = []string{"unread"}
	if made, err := a.site().Report(t.Context(), q); err != nil || len(made.Missing) != 1 {
		t.Errorf("missing are %v, with the error %v", made.Missing, err)
	}

	for want, q := range map[string]ReportQuery{
		"needs [[shifts]]":      {By: []string{"shift"}},
		"needs [[tariffs]]":     {By: []string{"month", "tariff"}},
		"no device has the tag": {GroupBy: "workshop"},
	} {
		_, err := a.site().Report(t.Context(), q)
		if !api.IsWrongCall(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a wrong call with %q", err, want)
		}
	}
}
