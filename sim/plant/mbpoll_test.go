package plant

import (
	"math"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// mbpoll reads a device once with a client that we did not write.
func mbpoll(t *testing.T, d *Device, args string) (string, error) {
	t.Helper()
	host, port, err := net.SplitHostPort(d.Address)
	must(t, err)
	all := append(strings.Fields(args), "-1", "-0", "-o", "10", "-a", strconv.Itoa(int(d.Unit)), "-p", port, host)
	out, err := exec.CommandContext(t.Context(), testserver.Need(t, "mbpoll"), all...).CombinedOutput()
	return string(out), err
}

// A register with its top bit set is printed as "65474 (-62)".
var mbpollValue = regexp.MustCompile(`(?m)^\[\d+\]:\s+(?:\d+ \()?(-?[\d.e+]+)`)

func TestMbpollReadsTheExpectedValues(t *testing.T) {
	p := start(t, Config{Transmitters: 1, Meters: 1, Blanks: 1, Units: 3})
	th := p.Device("th-001")
	em := p.Device("em-001")
	blank := p.Device("dev-001")
	blank.Pin(Coil, 3, 1, 0, 1, 1, 0, 0, 0, 0, 1, 0)
	blank.Pin(Discrete, 0, 0, 1, 1)
	values := func(d *Device, factor float64, names ...string) (out []float64) {
		for _, name := range names {
			out = append(out, factor*d.Value(name, testTime))
		}
		return out
	}
	for _, tt := range []struct {
		device *Device
		args   string
		want   []float64
	}{
		{th, "-t 0 -r 0", values(th, 1, "fan")},
		{th, "-t 1 -r 0", values(th, 1, "door")},
		{blank, "-t 0 -r 3 -c 10", []float64{1, 0, 1, 1, 0, 0, 0, 0, 1, 0}},
		{blank, "-t 1 -r 0 -c 3", []float64{0, 1, 1}},
		{th, "-t 4 -r 0 -c 4", values(th, 10, "temperature", "humidity", "dew_point", "pressure")},
		{th, "-t 4 -r 9", values(th, 1, "signal")},
		{th, "-t 4:int -B -r 10", []float64{float64(testTime.Unix())}},
		{em, "-t 3:float -B -r 0 -c 4", values(em, 1, "voltage_l1", "voltage_l2", "voltage_l3", "current_l1")},
		{em, "-t 3:float -B -r 70 -c 2", values(em, 1, "frequency", "energy")},
		{em, "-t 3:float -B -r 342", values(em, 1, "energy_total")},
	} {
		out, err := mbpoll(t, tt.device, tt.args)
		found := mbpollValue.FindAllStringSubmatch(out, -1)
		if err != nil || len(found) != len(tt.want) {
			t.Fatalf("%s: %v, want %v\n%s", tt.args, err, tt.want, out)
		}
		for i, want := range tt.want {
			tolerance := 1e-6
			if strings.Contains(tt.args, "float") {
				tolerance = 1e-5 * want // mbpoll prints six digits
			}
			if got, err := strconv.ParseFloat(found[i][1], 64); err != nil || math.Abs(got-want) > tolerance {
				t.Errorf("%s: value %d is %s, want %v", tt.args, i, found[i][1], want)
			}
		}
	}
}

func TestMbpollUnderstandsExceptions(t *testing.T) {
	d := start(t, Config{Transmitters: 1}).Device("th-001")
	if out, _ := mbpoll(t, d, "-t 4 -r 11 -c 2"); !strings.Contains(out, "Illegal data address") {
		t.Errorf("past the last register:\n%s", out)
	}
	must(t, d.Set(Exception(4)))
	if out, _ := mbpoll(t, d, "-t 4 -r 0"); !strings.Contains(out, "server failure") {
		t.Errorf("with exception 04:\n%s", out)
	}
}
