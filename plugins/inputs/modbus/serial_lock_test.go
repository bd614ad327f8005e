package modbus

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestSharingASerialPort(t *testing.T) {
	port := testserver.PymodbusSerial(t)
	alias := filepath.Join(t.TempDir(), "by-id")
	plugIn := func(t *testing.T) {
		t.Helper()
		if err := os.Symlink(port, alias); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.Remove(alias) })
	}

	// A lock belongs to an open file, so two plugins meet it as two processes do.
	t.Run("another agent is locked out until the last device goes", func(t *testing.T) {
		plugIn(t)
		holder := newDevice(t, newPlugin(nil), addressField(port), uint16Points(100))
		other := newDevice(t, newPlugin(nil), addressField(alias), uint16Points(101))
		expectPolls(t, holder, longTimeout, "100")
		_, err := pollOnce(other, longTimeout)
		if sdk.QualityOf(err) != sdk.BadNoCommunication || !strings.Contains(err.Error(), "another program") {
			t.Errorf("got %v", err)
		}
		expectPolls(t, holder, longTimeout, "100")
		holder.Close()
		expectPolls(t, other, longTimeout, "101")
	})

	t.Run("two paths are one link", func(t *testing.T) {
		shared := newPlugin(nil)
		first := &master{devices: []*device{newDevice(t, shared, addressField(port), uint16Points(100))}}
		second := &master{devices: []*device{newDevice(t, shared, addressField(alias), uint16Points(101))}}
		plugIn(t)
		polls := func(m *master, want string) func() {
			return func() {
				for range 20 {
					if got := formatOutcome(pollOnce(m.devices[0], longTimeout)); got != want {
						t.Errorf("got %s, want %s", got, want)
						return
					}
				}
			}
		}
		runConcurrently(polls(first, "100"), polls(second, "101"))
	})

	t.Run("a reload changes the line", func(t *testing.T) {
		shared := newPlugin(nil)
		old := newDevice(t, shared, addressField(port), uint16Points(100))
		expectPolls(t, old, longTimeout, "100")
		changed := newDevice(t, shared, addressField(port), uint16Points(100), `"baud":19200`)
		if _, _, err := describeDevice(t, shared, addressField(port)+","+uint16Points(101)+`,"baud":38400`); err == nil {
			t.Error("the new devices need not agree with each other")
		}
		old.Close()
		expectPolls(t, changed, longTimeout, "100")
	})

	t.Run("with over 1,024 files open", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("other systems may not allow so many")
		}
		for range 1030 {
			file, err := os.Open(os.DevNull)
			if err != nil {
				t.Skip("cannot open so many files: ", err)
			}
			t.Cleanup(func() { file.Close() })
		}
		expectPolls(t, newDevice(t, newPlugin(nil), addressField(port), uint16Points(100)), longTimeout, "100")
	})
}
