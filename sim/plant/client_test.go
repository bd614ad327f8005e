package plant

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// testTime is the time on the clocks of the devices under test.
var testTime = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

// never is a delay that outlasts any test.
const never = time.Hour

func start(t testing.TB, c Config) *Plant {
	t.Helper()
	c.Now = func() time.Time { return testTime }
	p, err := Start(c)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// client speaks raw frames, spelled in hex.
type client struct {
	t    testing.TB
	conn net.Conn
}

func dial(t testing.TB, d *Device) client {
	t.Helper()
	conn, err := net.Dial("tcp", d.Address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return client{t: t, conn: conn}
}

func (c client) unhex(text string) []byte {
	c.t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	must(c.t, err)
	return b
}

func (c client) write(b []byte) {
	c.t.Helper()
	_, err := c.conn.Write(b)
	must(c.t, err)
}

func (c client) send(id, unit byte, pdu string) {
	c.t.Helper()
	body := c.unhex(pdu)
	c.write(append([]byte{0, id, 0, 0, 0, byte(1 + len(body)), unit}, body...))
}

func (c client) receive() []byte {
	c.t.Helper()
	frame := make([]byte, 6)
	_, err := io.ReadFull(c.conn, frame)
	must(c.t, err)
	frame = append(frame, make([]byte, binary.BigEndian.Uint16(frame[4:]))...)
	_, err = io.ReadFull(c.conn, frame[6:])
	must(c.t, err)
	return frame
}

// expect sends a request to a unit, and checks the next frame's id, unit and PDU.
func (c client) expect(unit byte, request, answer string) {
	c.t.Helper()
	const id = 0xEE
	c.send(id, unit, request)
	if got := c.receive(); got[1] != id || got[6] != unit || string(got[7:]) != string(c.unhex(answer)) {
		c.t.Errorf("%s got the frame % X, want the answer %s", request, got, answer)
	}
}
