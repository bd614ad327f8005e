package alert

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// One damaged file gives an event for each stretch between two holes of a run, and one for the file.
func TestTheAlertCountsEveryStretchOfALoss(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		r := newRig(t, nil)
		damage := sdk.StringValue("damage")
		for _, samples := range []int64{20, 300, 4000} {
			r.record("1", store.EventLost, map[string]sdk.Value{"samples": sdk.IntValue(samples), "reason": damage})
		}
		r.record("1", store.EventLost, map[string]sdk.Value{"file": sdk.StringValue("streams/1.db"), "records": sdk.IntValue(3), "reason": damage})
		if crashes {
			r.crash()
		}
		r.advance(CheckInterval)
		r.expect("firing data_lost store: the store has lost at least 4320 samples of hoist: damage; `rollcall events --type data_lost` lists every loss")
	}
}

func TestTheAlertCountsSamplesThatTwoOutputsLackOnce(t *testing.T) {
	r := newRig(t, nil)
	for _, output := range []string{"a", "b"} {
		r.record("1", store.EventLost, map[string]sdk.Value{"samples": sdk.IntValue(50), "output": sdk.StringValue(output), "reason": sdk.StringValue("limit")})
	}
	r.advance(CheckInterval)
	r.expect("firing data_lost store: the store has lost at least 50 samples of hoist: limit")
}
