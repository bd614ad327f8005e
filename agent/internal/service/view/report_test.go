package view

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

func TestARenamedDeviceKeepsItsTariff(t *testing.T) {
	tariffs := []config.Tariff{
		{Window: tariff.Window{Name: "workshops"}, Devices: config.Select("ws-*")},
		{Window: tariff.Window{Name: "tenants"}, Devices: config.Select("tenant-*")},
	}
	for present, want := range map[string]string{"press-shop": "workshops", "tenant-1": "tenants"} {
		windows, err := windowsOf(report.Series{Device: present}, []string{"ws-1"}, tariffs)
		if err != nil || len(windows) != 1 || windows[0].Name != want {
			t.Errorf("ws-1, renamed to %s, has %v, %v; want %s", present, windows, err, want)
		}
	}
}
