package view

import (
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
)

func TestAnotherMembersCriticalAlertComesBeforeOwnWarnings(t *testing.T) {
	spike := alert.Alert{Key: alert.Key{Name: "spike"}, Severity: alert.Warning}
	down := alert.Alert{Key: alert.Key{Name: "device_down"}, Severity: alert.Critical}
	var got []string
	statuses := map[string]Status{"a": {Alerts: []alert.Alert{down, spike}}, "b": {Alerts: []alert.Alert{spike}}}
	for _, a := range mergeAlerts(statuses, "b") {
		got = append(got, a.Name+"@"+a.Origin)
	}
	if want := []string{"device_down@a", "spike@"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
