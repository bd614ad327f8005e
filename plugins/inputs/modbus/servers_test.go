package modbus

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// longTimeout is a timeout that only a broken test reaches.
const longTimeout = time.Minute

func addressField(address string) string { return fmt.Sprintf(`"address":%q`, address) }

func newRealPlugin() *plugin { return newPlugin(link.Dial) }

func TestRealServers(t *testing.T) {
	for name, start := range map[string]func(testing.TB) string{
		"pymodbus":               func(t testing.TB) string { return addressField(testserver.Pymodbus(t)) },
		"libmodbus":              func(t testing.TB) string { return addressField(testserver.Libmodbus(t)) },
		"pymodbus, RTU over TCP": func(t testing.TB) string { return addressField(testserver.PymodbusRTU(t)) + "," + asRTU },
		"pymodbus, serial":       func(t testing.TB) string { return addressField(testserver.PymodbusSerial(t)) + `,"baud":115200` },
	} {
		t.Run(name, func(t *testing.T) {
			address := start(t)
			t.Run("every type and order", func(t *testing.T) { testTypes(t, address) })
			t.Run("the largest requests", func(t *testing.T) { testLargestRequests(t, address) })
			t.Run("holes", func(t *testing.T) { testHoles(t, address) })
			t.Run("device time", func(t *testing.T) { testDeviceTime(t, address) })
			t.Run("words that are not adjacent", func(t *testing.T) {
				const points = `"points":[{"registers":["holding:13","holding:11"],"type":"uint32"}]`
				expectPolls(t, newDevice(t, newRealPlugin(), address, points), longTimeout, "123456789")
			})
			t.Run("modicon numbers", func(t *testing.T) {
				expectPolls(t, newDevice(t, newRealPlugin(), address, `"addressing":"modicon","points":[
					{"register":"40001","type":"int16"},{"register":"400002","type":"int16"},{"register":"3x0003","type":"int16"},
					{"register":"00004"},{"register":"10004"}]`), longTimeout, "300 538 1002 true false")
			})
		})
	}
}

func testTypes(t *testing.T, address string) {
	cases := []struct{ register, rest, want string }{
		{"holding:0", `"type":"int16","scale":0.1`, "30.0"},
		{"holding:1", `"type":"uint16","scale":0.1,"invalid":["65535"]`, "53.8"},
		{"holding:2", `"type":"int16","scale":0.1,"offset":273.15`, "267.65"},
		{"holding:3", `"type":"int16","scale":0.1`, "-0.1"},
		{"holding:3", `"type":"int16","scale":0.1,"invalid":["65535"]`, "BadSensorFailure"},
		{"holding:4", `"type":"int16","invalid":["0xFFFF","0x8000"]`, "BadSensorFailure"},
		{"holding:5", `"bit":0`, "true"},
		{"holding:5", `"bit":1`, "false"},
		{"holding:5", `"bit":15,"type":"bool"`, "true"},
		{"holding:3", `"bit":0,"invalid":["0xFFFF"]`, "BadSensorFailure"},
		{"holding:12", `"bit":26,"type":"uint32","order":"CDAB"`, "true"},
		{"holding:6", `"type":"uint16","scale":0.1`, "21.9"},
		{"holding:7", `"type":"uint16","order":"BADC"`, "219"},
		{"holding:8", `"type":"float16"`, "1.5"},
		{"holding:18", `"type":"int32"`, "-123456789"},
		{"holding:28", `"type":"float32"`, "BadSensorFailure"},
		{"holding:30", `"type":"float32"`, "BadSensorFailure"},
		{"holding:48", `"type":"int64"`, "-9007199254740993"},
		{"holding:52", `"type":"uint64"`, "18446744073709551615"},
		{"holding:52", `"type":"uint64","invalid":["0xFFFFFFFFFFFFFFFF"]`, "BadSensorFailure"},
		{"holding:56", `"type":"float64"`, "3.141592653589793"},
		{"holding:3", `"type":"signmag16"`, "-32767"},
		{"holding:33", `"type":"uint48"`, "76310993685999"},
		{"holding:18", `"type":"udecexp32"`, "0.10760939"},
		{"input:1", `"type":"uint16"`, "1001"},
		{"input:0x48", `"type":"float32","order":"CDAB"`, "12345.6"},
		{"coil:3", `"type":"bool"`, "true"},
		{"discrete:3", `"type":"bool"`, "false"},
	}
	for i, order := range []string{"ABCD", "CDAB", "BADC", "DCBA"} {
		cases = append(cases, []struct{ register, rest, want string }{
			{fmt.Sprint("holding:", 10+2*i), `"type":"uint32","order":"` + order + `"`, "123456789"},
			{fmt.Sprint("holding:", 20+2*i), `"type":"float32","order":"` + order + `"`, "230.1"},
			{fmt.Sprint("holding:", 32+4*i), `"type":"uint64","order":"` + order + `"`, "81985529216486895"},
		}...)
	}
	var points []string
	for _, tc := range cases {
		points = append(points, fmt.Sprintf(`{"register":%q,%s}`, tc.register, tc.rest))
	}
	shared := newRealPlugin()
	for _, settings := range []string{`"unit_id":0`, `"unit_id":255,"max_gap":100`, `"max_registers":4,"keep_open":false`} {
		d := newDevice(t, shared, address, settings, `"points":[`+strings.Join(points, ",")+`]`)
		r, err := pollOnce(d, longTimeout)
		if err != nil {
			t.Fatalf("with %s: %v", settings, err)
		}
		got := make([]string, len(cases))
		for _, p := range r.Problems {
			got[p.Point] = p.Quality.String()
		}
		for i, tc := range cases {
			v := r.Values[i]
			got[i] += v.String()
			if got[i] != tc.want || !v.IsZero() && v.Type() != d.layout.described[i].Type {
				t.Errorf("with %s, %s is the %v %s, want %s", settings, points[i], v.Type(), got[i], tc.want)
			}
		}
	}
}

func testLargestRequests(t *testing.T, address string) {
	var (
		points []string
		want   []sdk.Value
	)
	for a := 1; a < 2100; a++ {
		points = append(points, fmt.Sprintf(`{"register":"coil:%d"},{"register":"discrete:%[1]d"}`, a))
		want = append(want, sdk.BoolValue(a%3 == 0), sdk.BoolValue(a%5 == 0))
		if a >= 100 && a < 300 {
			points = append(points, fmt.Sprintf(`{"register":"holding:%d","type":"int16"},{"register":"input:%[1]d","type":"int16"}`, a))
			want = append(want, sdk.IntValue(int64(a)), sdk.IntValue(int64(1000+a)))
		}
	}
	d := newDevice(t, newRealPlugin(), address, `"points":[`+strings.Join(points, ",")+`]`)
	r, err := pollOnce(d, longTimeout)
	if err != nil || len(d.requests) != 8 {
		t.Fatalf("%v, with the requests %v", err, d.requests)
	}
	for i, v := range r.Values {
		if v != want[i] {
			t.Fatalf("%s is %v, want %v", d.Points[i].Register, v, want[i])
		}
	}
}

func testHoles(t *testing.T, address string) {
	shared := newRealPlugin()
	for _, tc := range []struct{ points, want, learned string }{
		{uint16Points(89, 100, 101, 102), "0 100 101 102", "[holding:89 holding:100..102]"},
		{uint16Points(99, 100, 101, 102), "BadConfigurationError 100 101 102", "[holding:99 holding:100 holding:101..102]"},
		{uint16Points(298, 299, 300), "298 299 BadConfigurationError", "[holding:298 holding:299 holding:300]"},
	} {
		d := newDevice(t, shared, address, tc.points, `"max_gap":20`)
		twin := newDevice(t, shared, address, tc.points, `"max_gap":20`)
		expectPolls(t, d, longTimeout, tc.want, tc.want)
		if got := fmt.Sprint(d.requests); got != tc.learned || len(twin.requests) != 1 || twin.requests[0].Count < 3 {
			t.Errorf("the device has learned %s, want %s; its twin asks for %v", got, tc.learned, twin.requests)
		}
	}
}

func testDeviceTime(t *testing.T, address string) {
	shared := newRealPlugin()
	for point, want := range map[string]string{
		`"register":"holding:60","type":"uint32","device_time":"unix"`:                 "2026-01-05T08:00:00Z",
		`"register":"holding:60","type":"uint32","device_time":"unix","offset":-28800`: "2026-01-05T00:00:00Z",
		`"register":"holding:62","type":"uint64","device_time":"unix_ms"`:              "2026-01-05T08:00:00.25Z",
		`"register":"holding:80","type":"uint32","device_time":"unix"`:                 "",
	} {
		r, err := pollOnce(newDevice(t, shared, address, `"points":[{`+point+`}]`), longTimeout)
		got := r.DeviceTime.Format(time.RFC3339Nano)
		if r.DeviceTime.IsZero() {
			got = ""
		}
		if err != nil || got != want || (r.Quality() == sdk.Good) != (want != "") {
			t.Errorf("%s: got %q, %v, %v; want %q", point, got, r.Quality(), err, want)
		}
	}
}

// A pipe cannot reset or refuse, so this takes a real socket.
func TestAResetIsHiddenAndARefusalIsNot(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer listener.Close()
	accepted := make(chan *net.TCPConn, 10)
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c := &call{Conn: conn, frame: make([]byte, 12), unit: 1, start: 1, count: 1}
			if _, err := io.ReadFull(conn, c.frame); err == nil {
				answerCorrectly(c)
			}
			accepted <- conn.(*net.TCPConn)
		}
	})
	d := newDevice(t, newRealPlugin(), addressField(listener.Addr().String()), uint16Points(1), `"retries":0`)
	for _, linger := range []int{-1, 0, -1} {
		expectPolls(t, d, longTimeout, "1")
		conn := <-accepted
		if err := conn.SetLinger(linger); err != nil {
			t.Fatal(err)
		}
		conn.Close()
	}
	listener.Close()
	running.Wait()
	want := "connecting to " + listener.Addr().String() + ": connection refused"
	if _, err := pollOnce(d, longTimeout); sdk.QualityOf(err) != sdk.BadNoCommunication || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

// BenchmarkPoll sets a poll of ten scaled points beside the bare exchange of its frames.
func BenchmarkPoll(b *testing.B) {
	address := testserver.Libmodbus(b)
	b.Run("input", func(b *testing.B) {
		points := strings.ReplaceAll(uint16Points(100, 101, 102, 103, 104, 105, 106, 107, 108, 109), `"type"`, `"scale":0.1,"type"`)
		d := newDevice(b, newRealPlugin(), addressField(address), points)
		r := &sdk.Reading{Values: make([]sdk.Value, 10)}
		for b.Loop() {
			ctx, cancel := context.WithTimeout(context.Background(), longTimeout)
			if err := d.Read(ctx, r); err != nil {
				b.Fatal(err)
			}
			cancel()
		}
	})
	b.Run("socket", func(b *testing.B) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			b.Fatal(err)
		}
		defer conn.Close()
		request := []byte{0, 1, 0, 0, 0, 6, 1, 3, 0, 100, 0, 10}
		answer := make([]byte, 29)
		for b.Loop() {
			if _, err := conn.Write(request); err != nil {
				b.Fatal(err)
			}
			if _, err := io.ReadFull(conn, answer); err != nil {
				b.Fatal(err)
			}
		}
	})
}
