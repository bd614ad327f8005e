package modbus

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/plan"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestADeviceTimeFarInTheFutureIsNotGood(t *testing.T) {
	l := newLayout(nil, []pointSettings{
		{Name: "clock", Register: "holding:0", Type: "uint32", Order: "ABCD", Scale: 1, DeviceTime: "unix"},
		{Name: "level", Register: "holding:2", Type: "uint16", Order: "ABCD", Scale: 1},
	}, layoutOptions{limits: plan.Limits{Registers: plan.MaxRegisters}})
	for _, tc := range []struct {
		clock time.Time
		want  sdk.Quality
	}{
		{time.Now().Add(14 * time.Hour), sdk.Good},
		{time.Now().Add(48 * time.Hour), sdk.BadSensorFailure},
		{time.Unix(0xFFFFFFFF, 0), sdk.BadSensorFailure},
	} {
		registers := append(binary.BigEndian.AppendUint32(nil, uint32(tc.clock.Unix())), 0, 7)
		r := &sdk.Reading{Values: make([]sdk.Value, 2)}
		l.decode(l.requests[0], registers, r)
		if r.Quality() != tc.want || r.DeviceTime.IsZero() == (tc.want == sdk.Good) || r.Values[1] != sdk.IntValue(7) {
			t.Errorf("a clock at %v gives %+v", tc.clock, r)
		}
	}
}
