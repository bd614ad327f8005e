package alert

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAlertsNameTheirOrigin(t *testing.T) {
	r := newRig(t, nil, "gateway:502")
	r.SetOrigin("a")
	r.outputs = []Output{{Name: "db", Failure: "401", Proven: true}}
	r.slots(2, sdk.Good)
	events := r.expect("firing output_failing db: on a, output db is failing: 401")
	r.crash()
	r.SetOrigin("a")
	r.outputs[0].Failure = ""
	r.slots(3, sdk.BadTimeout)
	later := r.expect(
		"resolved output_failing db: on a, output db works again",
		"firing device_down env/d0: env/d0 is down")
	for _, e := range append(events, later...) {
		if e.Fields["member"].String() != "a" {
			t.Errorf("%s has the member %q", e.ID, e.Fields["member"])
		}
	}
}
