package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// transparentGateway starts a gateway that passes every answer on its bus to all
// its clients, and returns its port. Holding registers 100 and 200 hold their addresses.
func transparentGateway(t *testing.T) int {
	t.Helper()
	p, err := plant.Start(plant.Config{Blanks: 1, RTU: true, Delay: 150 * time.Millisecond})
	must(t, err)
	t.Cleanup(p.Close)
	unit := p.Devices()[0]
	unit.Pin(plant.Holding, 100, 100)
	unit.Pin(plant.Holding, 200, 200)
	bus, err := net.Dial("tcp", unit.Address)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)

	var (
		running sync.WaitGroup
		mu      sync.Mutex
		clients []net.Conn
	)
	t.Cleanup(func() {
		listener.Close()
		bus.Close()
		running.Wait() // The agents have been killed, which ends their connections.
	})

	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			mu.Lock()
			clients = append(clients, client)
			mu.Unlock()
			running.Go(func() {
				defer client.Close()
				_, _ = io.Copy(bus, client) // Either end is free to hang up.
			})
		}
	})

	running.Go(func() {
		buffer := make([]byte, 256)
		for {
			n, err := bus.Read(buffer)
			if err != nil {
				return
			}
			mu.Lock()
			for _, client := range clients {
				_, _ = client.Write(buffer[:n])
			}
			mu.Unlock()
		}
	})
	return listener.Addr().(*net.TCPAddr).Port
}

// registerInput reads one register, in a device that is named after it.
func registerInput(address string, register int) string {
	return fmt.Sprintf(`[[inputs.modbus]]
name = "r%[2]d"
interval = "1s"
timeout = "5s"
framing = "rtu"
devices = [{ name = "%[2]d", address = %[1]q }]
points = [{ name = "v", register = "holding:%[2]d", type = "uint16" }]
`, address, register)
}

// masterSite is one Modbus master on a shared bus. Its inputs are those of registerInput.
type masterSite struct {
	*site
}

func newMasterSite(t *testing.T, pipeline string) *masterSite {
	return &masterSite{site: newSite(t, pipeline)}
}

// checkedReadings returns the stored readings, and fails if a value is not its register's address.
func (s *masterSite) checkedReadings() []rig.Line {
	s.t.Helper()
	readings := slices.DeleteFunc(s.outputRecords(), func(l rig.Line) bool { return l.Kind != "reading" })
	for _, l := range readings {
		if v, ok := l.Values["v"]; ok && fmt.Sprint(v) != l.Device {
			s.t.Fatalf("register %s reads %v, which is %s", l.Device, v, l.Quality)
		}
	}
	return readings
}

// awaitReading waits until the site has stored a reading whose quality or reason has this text.
func (s *masterSite) awaitReading(text string) {
	s.t.Helper()
	testserver.Eventually(s.t, "a reading with "+text, func() bool {
		return slices.ContainsFunc(s.checkedReadings(), func(l rig.Line) bool {
			return strings.Contains(fmt.Sprint(l.Quality, l.Reason, l.Problems), text)
		})
	})
}

func TestTwoAgentsBehindOneTransparentGateway(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", transparentGateway(t))
	first := newMasterSite(t, registerInput(address, 100)+toFile)
	second := newMasterSite(t, registerInput(address, 200)+toFile)
	first.start()
	second.start()
	first.collect(3 * time.Second)
	second.collect(0)
	testserver.Eventually(t, "a reason that names another master", func() bool {
		return strings.Contains(fmt.Sprint(first.checkedReadings(), second.checkedReadings()),
			"another master is on the bus")
	})
}

func TestOneGatewayUnderTwoNames(t *testing.T) {
	t.Parallel()
	port := transparentGateway(t)
	s := newMasterSite(t, registerInput(fmt.Sprint("127.0.0.1:", port),
		100)+registerInput(fmt.Sprint("localhost:", port), 200)+toFile)
	s.start()
	s.collect(2 * time.Second)
	s.awaitReading("Good")
	if all := fmt.Sprint(s.checkedReadings()); strings.Contains(all, "another master") {
		t.Errorf("the agent takes itself for another master: %s", all)
	}
}

func TestTwoAgentsOnOneSerialPort(t *testing.T) {
	t.Parallel()
	port := testserver.PymodbusSerial(t)
	alias := filepath.Join(t.TempDir(), "by-id")
	must(t, os.Symlink(port, alias))
	first := newMasterSite(t, registerInput(port, 100)+toFile)
	second := newMasterSite(t, registerInput(alias, 200)+toFile)
	holder := first.start()
	first.awaitReading("Good")
	second.start()
	second.awaitReading("another program has the port")

	must(t, first.Write("rollcall.toml",
		strings.Replace(registerInput(port, 100), "framing", "baud = 19200\nframing", 1)+toFile))
	first.expect(0, "reload")
	holder.Kill()
	second.awaitReading("Good")
}
