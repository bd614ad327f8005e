package modbus

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"weak"
)

func TestWhatARemovedDeviceUsedIsFreed(t *testing.T) {
	withMock(t, answerCorrectly, func(t *testing.T, m *mock) {
		var kept []func() bool
		for i := range 20 {
			d, _, err := describeDevice(t, m.plugin, addressField(fmt.Sprintf("plc-%d.test", i))+","+uint16Points(i))
			if err != nil {
				t.Fatal(err)
			}
			expectPolls(t, d, time.Second, fmt.Sprint(i))
			link := weak.Make(d.link)
			layout := weak.Make(d.layout)
			kept = append(kept, func() bool { return link.Value() != nil || layout.Value() != nil })
			d.Close()
		}
		m.running.Wait() // for each socket to be closed
		runtime.GC()
		for i, isKept := range kept {
			if isKept() {
				t.Fatalf("the link or the layout of device %d is still held", i)
			}
		}
		runtime.KeepAlive(m.plugin)
	})
}
