package modbus

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestConnectionSettings(t *testing.T) {
	dir := t.TempDir()
	port := filepath.Join(dir, "port")
	alias := filepath.Join(dir, "alias")
	if err := os.WriteFile(port, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(port, alias); err != nil {
		t.Fatal(err)
	}
	shared := newPlugin(nil)
	for _, tc := range []struct{ fields, want string }{
		{addressField(port) + `,"baud":19200,"parity":"even"`, port},
		{addressField(port) + `,"baud":19200,"parity":"even","unit_id":2,"framing":"rtu"`, port},
		{addressField(port) + `,"parity":"even"`, `baud: ` + port + ` is already used with baud = 19200, parity = "even", stop_bits = 1`},
		{addressField(port) + `,"baud":19200`, "parity: "},
		{addressField(port) + `,"baud":19200,"parity":"even","stop_bits":2`, "stop_bits: "},
		{addressField(alias) + `,"baud":19200,"parity":"even"`, "use one name"},
		{addressField(port) + `,"framing":"tcp"`, "framing: "},
		{addressField(port) + `,"baud":9500`, "baud: 9500 is not one of 300, 600"},
		{addressField(port) + `,"data_bits":7`, "Modbus ASCII"},
		{addressField(port) + `,"port":502`, "takes no TCP port"},
		{addressField("a.test") + `,"port":5020`, "a.test:5020"},
		{addressField("a.test:5020") + `,"port":5020`, "a.test:5020"},
		{addressField("a.test:5020") + `,"port":502`, "keep one of them"},
		{addressField("a.test:5020") + `,"framing":"rtu"`, "differ in framing"},
		{addressField("b.test") + `,"baud":19200`, "no effect on a network address"},
		{addressField("c.test") + `,"framing":"rtu","unit_id":0`, "a broadcast"},
		{addressField("c.test") + `,"framing":"rtu","check_unit_id":false`, "check_unit_id: "},
		{addressField("c.test") + `,"framing":"rtu","check_transaction_id":false`, "check_transaction_id: "},
	} {
		_, described, err := describeDevice(t, shared, tc.fields+","+uint16Points(1))
		got := described.Link
		if err != nil || len(described.Warnings) > 0 {
			got = fmt.Sprint("complains: ", err, described.Warnings)
		}
		wantMessage := strings.Contains(tc.want, " ")
		if wantMessage != (got != described.Link) || !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", tc.fields, got, tc.want)
		}
	}
}

func TestASerialPollIsBusyForItsCharacters(t *testing.T) {
	// 8 bytes out, 7 back and two silences of 3.5, at 11 bits each.
	port := addressField(filepath.Join(t.TempDir(), "port"))
	_, described, err := describeDevice(t, newPlugin(nil), port+`,"baud":1200,"parity":"even",`+uint16Points(1))
	if want := 22 * 11 * time.Second / 1200; err != nil || described.Busy != want {
		t.Errorf("got %v and %v, want %v", described.Busy, err, want)
	}
}

func TestASerialPortThatIsPluggedInLater(t *testing.T) {
	path := filepath.Join(t.TempDir(), "adapter")
	d := newDevice(t, newPlugin(nil), addressField(path), uint16Points(100))
	_, err := pollOnce(d, longTimeout)
	if sdk.QualityOf(err) != sdk.BadNoCommunication || err.Error() != "opening "+path+": no such file or directory" {
		t.Errorf("got %v", err)
	}
	for range 2 {
		t.Run("and unplugged again", func(t *testing.T) {
			if err := os.Symlink(testserver.PymodbusSerial(t), path); err != nil {
				t.Fatal(err)
			}
			defer os.Remove(path)
			expectPolls(t, d, longTimeout, "100", "100")
		})
		expectPolls(t, d, longTimeout, "BadNoCommunication")
	}
}
