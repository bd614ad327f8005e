package modbus

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// fleet holds what devices share, across all inputs in the process.
type fleet struct {
	links link.Pool
	maps  layoutCache

	mu sync.Mutex
	// claims has the devices at each place, in the order in which they came.
	claims map[string][]*claim
}

// claim is one device's use of a place.
type claim struct {
	place   string
	address string
	line    link.Line
	// running is set once its place has been polled with its line. Whatever
	// claims the place after that comes from a reload, and may replace it.
	running bool
}

func newFleet(dial link.Dialer) *fleet {
	return &fleet{links: link.Pool{Dial: dial}, claims: map[string][]*claim{}}
}

// placeOf returns what an address leads to, as far as is known without a name server.
func placeOf(address string) string {
	if link.IsSerial(address) {
		return link.RealPath(address)
	}
	return link.Name(address)
}

// claim notes that a device is at an address. It also returns the first claim
// there and the first that is not running, either of which may be the new one.
func (f *fleet) claim(address string, line link.Line) (own *claim, first, firstNew claim) {
	own = &claim{place: placeOf(address), address: address, line: line}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.claims[own.place] = append(f.claims[own.place], own)
	claims := f.claims[own.place]
	return own, *claims[0], *claims[slices.IndexFunc(claims, func(c *claim) bool { return !c.running })]
}

// markRunning notes that a claim's device is polled.
func (f *fleet) markRunning(own *claim) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if own.running {
		return
	}
	for _, c := range f.claims[own.place] {
		c.running = c.running || c.line == own.line
	}
}

// release undoes claim.
func (f *fleet) release(own *claim) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.claims[own.place] = slices.DeleteFunc(f.claims[own.place], func(c *claim) bool { return c == own })
	if len(f.claims[own.place]) == 0 {
		delete(f.claims, own.place)
	}
}

// claimed returns the first claim on what an address leads to, if there is one.
func (f *fleet) claimed(address string) (first claim, ok bool) {
	place := placeOf(address)
	f.mu.Lock()
	defer f.mu.Unlock()
	if claims := f.claims[place]; len(claims) > 0 {
		return *claims[0], true
	}
	return claim{}, false
}

// checkLine refuses to use a serial port in another way than a device does.
func checkLine(line link.Line, other claim) error {
	key := "baud"
	switch {
	case line == other.line:
		return nil
	case line.Parity != other.line.Parity:
		key = "parity"
	case line.StopBits != other.line.StopBits:
		key = "stop_bits"
	}
	return sdk.Invalid(key, "%s is already used with %v; all on one port must agree", other.address, other.line)
}

// portWarnings says how a device differs from the first on its serial port.
func portWarnings(address string, line link.Line, first claim) []string {
	var warnings []string
	if address != first.address {
		warnings = append(warnings, fmt.Sprintf("%s is the port that a device calls %s; use one name, so that their polls are planned together", address, first.address))
	}
	if first.running && line != first.line {
		warnings = append(warnings, fmt.Sprintf("%s was used with %v; change every device on it, or the next start will refuse the pipeline", address, first.line))
	}
	return warnings
}
