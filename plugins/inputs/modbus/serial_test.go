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
	f := newPlugin(nil)
	for _, c := range []struct{ members, want string }{
		{at(port) + `,"baud":19200,"parity":"even"`, port},
		{at(port) + `,"baud":19200,"parity":"even","unit_id":2,"framing":"rtu"`, port},
		{at(port) + `,"parity":"even"`, `baud: ` + port + ` is already used with baud = 19200, parity = "even", stop_bits = 1`},
		{at(port) + `,"baud":19200`, "parity: "},
		{at(port) + `,"baud":19200,"parity":"even","stop_bits":2`, "stop_bits: "},
		{at(alias) + `,"baud":19200,"parity":"even"`, "use one name"},
		{at(port) + `,"framing":"tcp"`, "framing: "},
		{at(port) + `,"baud":9500`, "baud: 9500 is not one of 300, 600"},
		{at(port) + `,"data_bits":7`, "Modbus ASCII"},
		{at(port) + `,"port":502`, "takes no TCP port"},
		{at("a.test") + `,"port":5020`, "a.test:5020"},
		{at("a.test:5020") + `,"port":5020`, "a.test:5020"},
		{at("a.test:5020") + `,"port":502`, "keep one of them"},
		{at("a.test:5020") + `,"framing":"rtu"`, "differ in framing"},
		{at("b.test") + `,"baud":19200`, "no effect on a network address"},
		{at("c.test") + `,"framing":"rtu","unit_id":0`, "a broadcast"},
		{at("c.test") + `,"framing":"rtu","check_unit_id":false`, "check_unit_id: "},
		{at("c.test") + `,"framing":"rtu","check_transaction_id":false`, "check_transaction_id: "},
	} {
		_, described, err := describe(t, f, c.members+","+words(1))
		got := described.Link
		if err != nil || len(described.Warnings) > 0 {
			got = fmt.Sprint("complains: ", err, described.Warnings)
		}
		if complains := strings.Contains(c.want, " "); complains != (got != described.Link) || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.members, got, c.want)
		}
	}
}

func TestASerialPollIsBusyForItsCharacters(t *testing.T) {
	// 8 bytes out, 7 back and two silences of 3.5, at 11 bits each.
	_, described, err := describe(t, newPlugin(nil), at(filepath.Join(t.TempDir(), "port"))+`,"baud":1200,"parity":"even",`+words(1))
	if want := 22 * 11 * time.Second / 1200; err != nil || described.Busy != want {
		t.Errorf("got %v and %v, want %v", described.Busy, err, want)
	}
}

func TestASerialPortThatIsPluggedInLater(t *testing.T) {
	path := filepath.Join(t.TempDir(), "adapter")
	d := configure(t, newPlugin(nil), at(path), words(100))
	if _, err := read(d, patience); sdk.QualityOf(err) != sdk.BadNoCommunication || err.Error() != "opening "+path+": no such file or directory" {
		t.Errorf("got %v", err)
	}
	for range 2 {
		t.Run("and unplugged again", func(t *testing.T) {
			if err := os.Symlink(testserver.PymodbusSerial(t), path); err != nil {
				t.Fatal(err)
			}
			defer os.Remove(path)
			expect(t, d, patience, "100", "100")
		})
		expect(t, d, patience, "BadNoCommunication")
	}
}
