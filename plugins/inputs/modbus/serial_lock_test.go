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

	// A lock belongs to an open file, so two fleets meet it as two processes do.
	t.Run("another agent is locked out until the last device goes", func(t *testing.T) {
		plugIn(t)
		holder := configure(t, newPlugin(nil), at(port), words(100))
		other := configure(t, newPlugin(nil), at(alias), words(101))
		expect(t, holder, patience, "100")
		if _, err := read(other, patience); sdk.QualityOf(err) != sdk.BadNoCommunication || !strings.Contains(err.Error(), "another program") {
			t.Errorf("got %v", err)
		}
		expect(t, holder, patience, "100")
		holder.Close()
		expect(t, other, patience, "101")
	})

	t.Run("two paths are one link", func(t *testing.T) {
		f := newPlugin(nil)
		first := &master{devices: []*device{configure(t, f, at(port), words(100))}}
		second := &master{devices: []*device{configure(t, f, at(alias), words(101))}}
		plugIn(t)
		polls := func(m *master, want string) func() {
			return func() {
				for range 20 {
					if got := outcome(read(m.devices[0], patience)); got != want {
						t.Errorf("got %s, want %s", got, want)
						return
					}
				}
			}
		}
		together(polls(first, "100"), polls(second, "101"))
	})

	t.Run("a reload changes the line", func(t *testing.T) {
		f := newPlugin(nil)
		old := configure(t, f, at(port), words(100))
		expect(t, old, patience, "100")
		changed := configure(t, f, at(port), words(100), `"baud":19200`)
		if _, _, err := describe(t, f, at(port)+","+words(101)+`,"baud":38400`); err == nil {
			t.Error("the new devices need not agree with each other")
		}
		old.Close()
		expect(t, changed, patience, "100")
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
		expect(t, configure(t, newPlugin(nil), at(port), words(100)), patience, "100")
	})
}
