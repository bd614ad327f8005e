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
		file := sdk.StringValue("streams/1.db")
		for _, samples := range []int64{20, 300, 4000} {
			r.record("1", store.EventLost, fields{"samples": sdk.IntValue(samples), "reason": damage})
		}
		r.record("1", store.EventLost, fields{"file": file, "records": sdk.IntValue(3), "reason": damage})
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
		r.record("1", store.EventLost, fields{
			"samples": sdk.IntValue(50),
			"output":  sdk.StringValue(output),
			"reason":  sdk.StringValue("limit"),
		})
	}
	r.advance(CheckInterval)
	r.expect("firing data_lost store: the store has lost at least 50 samples of hoist: limit")
}

func TestLossesCloseTogetherAreOneAlert(t *testing.T) {
	r := newRig(t, nil)
	for range 3 {
		r.record("1", store.EventLost, fields{"samples": sdk.IntValue(9), "reason": sdk.StringValue("damage")})
		r.advance(lossResolveAfter / 2)
		r.crash()
	}
	r.advance(CheckInterval)
	r.expect("firing data_lost store: the store has lost at least 9 samples of hoist: damage")
	r.advance(lossResolveAfter)
	r.crash()
	r.advance(CheckInterval)
	r.expect("resolved data_lost")
}
