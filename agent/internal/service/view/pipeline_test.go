package view

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

func TestTheForecastGoesByAMembersOwnDevicesAndTheLargestBacklog(t *testing.T) {
	p := Pipeline{
		Inputs: []Input{{Name: "env", Devices: 3, IntervalSeconds: 2}},
		Disk:   Disk{Readings: store.Usage{Bytes: 10_000, Records: 1000, Limit: 50_000}},
		Status: Status{
			Store:   StoreStatus{FreeBytes: -1},
			Devices: []DeviceStatus{{Device: api.Device{Input: "env", Device: "own"}}},
			Outputs: []OutputStatus{{Backlog: 100}, {Backlog: 500}},
		},
	}
	p.forecast()
	if *p.Disk.BytesPerDay != 432_000 || *p.Disk.OutageSeconds != 9000 {
		t.Errorf("%d bytes a day, and an outage of %d s", *p.Disk.BytesPerDay, *p.Disk.OutageSeconds)
	}
}
