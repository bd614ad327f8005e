package cli

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

func TestSlotsThatAnAbsentMemberMayHaveAreNotCalledUnpolled(t *testing.T) {
	for want, absent := range map[string]peer.Unreachable{
		"22 slots of env th-004, from when it was not polled":                       nil,
		"22 slots of env th-004, which a member that could not be reached may have": {{Member: "b"}},
	} {
		var said strings.Builder
		s := &session{stderr: &said}
		s.noteUncounted(gaps.Report{Devices: []gaps.Device{{Input: "env", Device: "th-004", Uncounted: 22}}, Unreachable: absent}, false)
		if !strings.Contains(said.String(), want) {
			t.Errorf("said %q, want %q", said.String(), want)
		}
	}
}
