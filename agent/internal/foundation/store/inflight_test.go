package store

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestALossDoesNotDenyThatAnOutputHasWhatWasOnItsWay(t *testing.T) {
	r := newTightRig(t, 1100<<10)
	a := textSource()
	db := r.output("db", Readings)
	r.add(bulkyReading(a, 0))
	ends, _ := r.Ends()
	if !db.Sending(ends) {
		t.Fatal("the batch cannot be sent")
	}
	for slot := 1; slot < 25; slot++ {
		r.add(bulkyReading(a, slot))
	}
	runs := r.runs(a)
	if runs[0].Quality != sdk.BadDataLost || runs[0].Reason != "removed at max_disk before db had confirmed it" {
		t.Errorf("the ledger has %+v", runs)
	}
}
