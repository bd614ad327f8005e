package modbus

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// claimTable records which devices use each place, which is a network address or a
// serial port, so that a device or a tool can be checked against the others there.
type claimTable struct {
	mu sync.Mutex
	// byPlace has the claims on each place, in the order in which they came.
	byPlace map[string][]*claim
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

// placeOf returns what an address leads to, as far as is known without a name server.
func placeOf(address string) string {
	if link.IsSerial(address) {
		return link.RealPath(address)
	}
	return link.Name(address)
}

func newClaim(address string, line link.Line) *claim {
	return &claim{place: placeOf(address), address: address, line: line}
}

// add records a new claim. It returns the first claim on its place and the first
// that is not running, either of which may be the new one.
func (t *claimTable) add(added *claim) (first, firstNew claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPlace == nil {
		t.byPlace = map[string][]*claim{}
	}
	t.byPlace[added.place] = append(t.byPlace[added.place], added)

	claims := t.byPlace[added.place]
	i := slices.IndexFunc(claims, func(c *claim) bool { return !c.running })
	return *claims[0], *claims[i]
}

// markRunning notes that a claim's device is polled.
func (t *claimTable) markRunning(polled *claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if polled.running {
		return
	}
	for _, c := range t.byPlace[polled.place] {
		c.running = c.running || c.line == polled.line
	}
}

// remove undoes add.
func (t *claimTable) remove(removed *claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byPlace[removed.place] = slices.DeleteFunc(t.byPlace[removed.place], func(c *claim) bool { return c == removed })
	if len(t.byPlace[removed.place]) == 0 {
		delete(t.byPlace, removed.place)
	}
}

// first returns the first claim on what an address leads to, if there is one.
func (t *claimTable) first(address string) (claim, bool) {
	place := placeOf(address)
	t.mu.Lock()
	defer t.mu.Unlock()
	if claims := t.byPlace[place]; len(claims) > 0 {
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
