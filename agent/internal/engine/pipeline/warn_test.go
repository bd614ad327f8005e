package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
)

func TestTooFewOpenFilesForTheAddressesIsAWarning(t *testing.T) {
	p := &Pipeline{Inputs: map[string]*host.Input{"modbus": {}, "exec": {}}}
	for i := range 200 {
		p.Devices = append(p.Devices,
			&Device{Device: poll.Device{Input: p.Inputs["modbus"], Link: fmt.Sprintf("10.0.0.%d:502", i/2)}},
			&Device{Device: poll.Device{Input: p.Inputs["exec"], Link: fmt.Sprint("probe ", i)}})
	}
	p.warnOfFiles(100 + spareFiles)
	if len(p.Warnings) > 0 {
		t.Errorf("with enough: %v", p.Warnings)
	}
	p.warnOfFiles(100)
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "modbus plugin needs about 132 open files for its 100 addresses") {
		t.Errorf("with too few: %v", p.Warnings)
	}
}
