package plant

import (
	"errors"
	"fmt"
	"math"
	"net"
	"syscall"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestFaultsChangeTheAnswerUntilCleared(t *testing.T) {
	p := start(t, Config{Transmitters: 1, Meters: 1})
	th := p.Device("th-001")
	em := p.Device("em-001")
	temperature := int(math.Round(th.Value("temperature", testTime) * 10))
	humidity := int(math.Round(th.Value("humidity", testTime) * 10))
	volts := math.Float32bits(float32(em.Value("voltage_l1", testTime)))
	requests := map[*Device]string{th: "03 0000 0002", em: "04 0000 0002"}
	healthy := map[*Device]string{
		th: fmt.Sprintf("03 04 %04X %04X", temperature, humidity),
		em: fmt.Sprintf("04 04 %08X", volts),
	}
	for _, tt := range []struct {
		name   string
		device *Device
		fault  Fault
		answer string
	}{
		{"exception", th, Exception(4), "83 04"},
		{"marker", th, Marker(), fmt.Sprintf("03 04 %04X FFFF", temperature)},
		{"spike", th, Spike(), fmt.Sprintf("03 04 %04X %04X", temperature+300, humidity)},
		{"out of range", th, OutOfRange(), fmt.Sprintf("03 04 2134 %04X", humidity)},
		{"a short delay", th, Delay(1), healthy[th]},
		{"a meter's marker", em, Marker(), "04 04 7FC0 0000"},
		{"a meter out of range", em, OutOfRange(), "04 04 4454 8000"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := dial(t, tt.device)
			must(t, tt.device.Set(tt.fault))
			c.expect(1, requests[tt.device], tt.answer)
			must(t, tt.device.Clear(tt.fault))
			c.expect(1, requests[tt.device], healthy[tt.device])
		})
	}
}

func TestFaultsCombineAndOverridePins(t *testing.T) {
	d := start(t, Config{Transmitters: 1}).Device("th-001")
	d.Pin(Holding, 0, 1, 2, 3)
	must(t, d.Set(Marker()))
	must(t, d.Set(OutOfRange()))
	c := dial(t, d)
	c.expect(1, "03 0000 0003", "03 06 2134 FFFF 0003")
	must(t, d.Heal())
	c.expect(1, "03 0000 0003", "03 06 0001 0002 0003")
}

func TestSilentDeviceNeverAnswersWhatItHeard(t *testing.T) {
	d := start(t, Config{Blanks: 1}).Device("dev-001")
	d.Pin(Holding, 0, 7)
	must(t, d.Set(Silent()))
	c := dial(t, d)
	c.send(1, 1, "03 0000 0001")
	c.expect(9, "03 0000 0001", "83 0B") // requests are taken in order, so the first has been heard
	must(t, d.Clear(Silent()))
	c.expect(1, "03 0000 0001", "03 02 0007")
	want := Counters{Requests: 2, Peak: 1, LinkPeak: 1, Connections: 1}
	if got := d.Counters(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRefusingClosesThePortAndReopensIt(t *testing.T) {
	all := start(t, Config{Blanks: 2, Units: 2}).Devices()
	all[0].Pin(Holding, 0, 7)
	for range 3 {
		c := dial(t, all[0])
		c.expect(1, "03 0000 0001", "03 02 0007")
		must(t, all[0].Set(Refuse()))
		must(t, all[1].Set(Refuse()))
		must(t, all[0].Clear(Refuse()))
		if _, err := c.conn.Read(make([]byte, 1)); err == nil {
			t.Error("the old connection is still open")
		}
		if _, err := net.Dial("tcp", all[0].Address); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("while one unit still refuses, dialling gives %v", err)
		}
		must(t, all[1].Heal())
	}
}

func TestDelaysGoByTurnsAndOverlapIsCounted(t *testing.T) {
	p := start(t, Config{Blanks: 1})
	d := p.Device("dev-001")
	d.Pin(Holding, 0, 7)
	must(t, d.Set(Delay(never, 0)))
	c := dial(t, d)
	for range 2 {
		c.send(1, 1, "03 0000 0001")
		c.expect(1, "03 0000 0001", "03 02 0007")
	}
	want := Counters{Requests: 4, Peak: 3, LinkPeak: 3, Connections: 1}
	if got := d.Counters(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	c.conn.Close()
	testserver.Eventually(t, "abandoned requests to end", func() bool { return p.requests.now.Load() == 0 })
	p.ResetCounters()
	if got := d.Counters(); got != (Counters{}) || p.PeakRequests() != 0 {
		t.Errorf("after a reset: %+v, and a peak of %d", got, p.PeakRequests())
	}
}

func TestWeakNetworkLosesWhatIsBeyondItsLimit(t *testing.T) {
	p := start(t, Config{Blanks: 3, Delay: never})
	p.LimitRequests(2)
	all := p.Devices()
	for _, d := range all[:2] {
		dial(t, d).send(1, 1, "03 0000 0001")
	}
	testserver.Eventually(t, "two requests at once", func() bool { return p.PeakRequests() == 2 })
	last := all[2]
	last.Pin(Holding, 0, 7)
	must(t, last.Set(Delay(0)))
	c := dial(t, last)
	c.send(1, 1, "03 0000 0001")
	testserver.Eventually(t, "the third to be lost", func() bool { return last.Counters().Lost == 1 })
	p.LimitRequests(3)
	c.expect(1, "03 0000 0001", "03 02 0007")
	if got := p.PeakRequests(); got != 3 {
		t.Errorf("the peak is %d, want 3", got)
	}
}
