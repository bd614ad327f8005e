package plant

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestPublishedFrameHoweverItIsCut(t *testing.T) {
	d := start(t, Config{Transmitters: 1}).Device("th-001")
	d.Pin(Holding, 0, 300, 538)
	c := dial(t, d)
	request := c.unhex("00 01 00 00 00 06 01 03 00 00 00 02")
	want := c.unhex("00 01 00 00 00 07 01 03 04 01 2C 02 1A")
	for _, b := range request {
		c.write([]byte{b})
	}
	c.write(bytes.Repeat(request, 30))
	for range 31 {
		if got := c.receive(); !bytes.Equal(got, want) {
			t.Fatalf("got % X, want % X", got, want)
		}
	}
}

func TestAnswersAndExceptions(t *testing.T) {
	d := start(t, Config{Blanks: 1}).Device("dev-001")
	d.Pin(Coil, 0, 1, 0, 1, 1, 0, 0, 1, 1, 1, 0)
	d.Pin(Discrete, 0, make([]uint16, 2001)...)
	d.Pin(Holding, 0, make([]uint16, 126)...)
	d.Pin(Input, 0, 1)
	d.Pin(Input, 0xFFFF, 0xBEEF)
	for _, tt := range []struct{ name, request, answer string }{
		{"bits fill bytes from the low end", "01 0000 000A", "01 02 CD 01"},
		{"bits from the middle", "01 0001 0003", "01 01 06"},
		{"the most bits", "02 0000 07D0", "02 FA" + strings.Repeat("00", 250)},
		{"the most registers", "03 0000 007D", "03 FA" + strings.Repeat("00", 250)},
		{"the last address", "04 FFFF 0001", "04 02 BEEF"},
		{"addresses do not wrap", "04 FFFF 0002", "84 02"},
		{"a read that runs into a hole", "04 0000 0002", "84 02"},
		{"too many bits", "02 0000 07D1", "82 03"},
		{"too many registers", "03 0000 007E", "83 03"},
		{"the count is checked before the address", "03 9000 0000", "83 03"},
		{"a short request", "03 0000", "83 03"},
		{"a write", "06 0000 0001", "86 01"},
		{"function zero", "00", "80 01"},
	} {
		t.Run(tt.name, func(t *testing.T) { dial(t, d).expect(1, tt.request, tt.answer) })
	}
}

func TestAnotherProtocolEndsTheConnection(t *testing.T) {
	d := start(t, Config{Transmitters: 1}).Device("th-001")
	for _, frame := range []string{"0001 0001 0006 01 03 0000 0001", "0001 0000 0000 01", "0001 0000 0001 01", "0001 0000 FFFF 01 03"} {
		c := dial(t, d)
		c.write(c.unhex(frame))
		if n, err := c.conn.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: read %d bytes and %v, want a closed connection", frame, n, err)
		}
	}
}

func TestUnitsShareAnAddress(t *testing.T) {
	all := start(t, Config{Blanks: 3, Units: 2}).Devices()
	if all[0].Address != all[1].Address || all[1].Address == all[2].Address || all[1].Unit != 2 || all[2].Unit != 1 {
		t.Fatalf("the devices are at\n%s", DevicesCSV(all))
	}
	all[0].Pin(Holding, 0, 0x11)
	all[1].Pin(Holding, 0, 0x22)
	c := dial(t, all[0])
	c.expect(1, "03 0000 0001", "03 02 0011")
	c.expect(2, "03 0000 0001", "03 02 0022")
	c.expect(3, "03 0000 0001", "83 0B")
	c.expect(0, "03 0000 0001", "83 0B")
	want := Counters{Requests: 1, Peak: 1, LinkPeak: 1, Connections: 1}
	if got := all[1].Counters(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnAnswerAllocatesNothing(t *testing.T) {
	d := start(t, Config{Transmitters: 1}).Device("th-001")
	buffer := make([]byte, 0, maxFrame)
	request := []byte{0, 1, 0, 0, 0, 6, 1, 3, 0, 0, 0, 12}
	n := testing.AllocsPerRun(100, func() {
		d.beginRequest(buffer, request)
		d.endRequest()
	})
	if n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkTenRegisters(b *testing.B) {
	d := start(b, Config{Transmitters: 1}).Device("th-001")
	buffer := make([]byte, 0, maxFrame)
	request := []byte{0, 1, 0, 0, 0, 6, 1, 3, 0, 0, 0, 10}
	for b.Loop() {
		d.beginRequest(buffer, request)
		d.endRequest()
	}
}

func TestPublishedRTUFrames(t *testing.T) {
	d := start(t, Config{Blanks: 1, RTU: true}).Device("dev-001")
	d.Pin(Input, 1, 263)
	d.Pin(Holding, 0, 273, 626)
	c := dial(t, d)
	exchange := func(request, answer string) {
		t.Helper()
		c.write(c.unhex(request))
		want := c.unhex(answer)
		got := make([]byte, len(want))
		if _, err := io.ReadFull(c.conn, got); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s got % X and %v, want %s", request, got, err, answer)
		}
	}
	exchange("01 04 00 01 00 01 60 0A", "01 04 02 01 07 F9 62")
	exchange("02 03 00 00 00 02 C4 38", "") // no such unit
	exchange("01 03 00 00 00 02 C4 0B", "01 03 04 01 11 02 72 2A 8F")
	must(t, d.Set(Exception(4)))
	exchange("01 04 00 01 00 01 60 0A", "01 84 04 42 C3")
}

func TestIdentification(t *testing.T) {
	p := start(t, Config{Meters: 1, Blanks: 1})
	c := dial(t, p.Device("em-001"))
	names := fmt.Sprintf("03 0008 %X 0106 %X 0203 %X", "Rollcall", "SIM-EM", "1.0")
	c.expect(1, "2B 0E 01 00", "2B 0E 01 81 00 00"+names)
	c.expect(1, "2B 0E 01 09", "2B 0E 01 81 00 00"+names)
	c.expect(1, "2B 0E 04 02", "2B 0E 04 81 00 00 01 0203 312E30")
	c.expect(1, "2B 0E 04 03", "AB 02")
	c.expect(1, "2B 0E 05 00", "AB 03")
	dial(t, p.Device("dev-001")).expect(1, "2B 0E 01 00", "AB 01")
}

// An input hides some of these faults, so its tests would pass without them.
func TestFaultsOnTheWire(t *testing.T) {
	for name, want := range map[string]string{
		"wrong-unit":     "0007 0000 0007 02 03 04 0001 0002",
		"wrong-id":       "0000 0000 0007 01 03 04 0001 0002",
		"wrong-function": "0007 0000 0007 01 04 04 0001 0002",
		"short":          "0007 0000 0005 01 03 02 0001",
		"cut":            "0007 0000 0007 01 03 04 0001",
		"trickle":        "0007 0000 0007 01 03 04 0001 0002",
		"doubled":        "0007 0000 0007 01 03 04 0001 0002 0007 0000 0007 01 03 04 0001 0002",
		"keep-alive":     "FE00FE 0007 0000 0007 01 03 04 0001 0002",
		"length:65535":   "0007 0000 FFFF 01 03 04 0001 0002",
		"busy:1":         "0007 0000 0003 01 83 06",
		"hole:1":         "0007 0000 0003 01 83 02",
		"limit:1":        "0007 0000 0003 01 83 03",
		"only-unit:0":    "",
		"wake:1h":        "",
	} {
		d := start(t, Config{Blanks: 1}).Device("dev-001")
		d.Pin(Holding, 0, 1, 2)
		fault, err := parseFault(name)
		must(t, err)
		must(t, d.Set(fault))
		c := dial(t, d)
		c.send(7, 1, "03 0000 0002")
		must(t, c.conn.(*net.TCPConn).CloseWrite())
		if got, err := io.ReadAll(c.conn); err != nil || !bytes.Equal(got, c.unhex(want)) {
			t.Errorf("%s: got % X and %v, want %s", name, got, err, want)
		}
	}
}

func TestAnIdleConnectionIsClosedOrReset(t *testing.T) {
	for want, fault := range map[error]Fault{
		io.EOF:             IdleClose(time.Millisecond),
		syscall.ECONNRESET: IdleReset(time.Millisecond),
	} {
		d := start(t, Config{Blanks: 1}).Device("dev-001")
		must(t, d.Set(fault))
		conn, err := net.Dial("tcp", d.Address)
		if err == nil { // the reset may come before Dial returns
			_, err = conn.Read(make([]byte, 1))
			conn.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
