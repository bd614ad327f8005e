package inspection

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestARunThatJoinsAPassWithAnotherAxisSaysSo(t *testing.T) {
	run := func() Record {
		shape := sdk.Shape{Axis: sdk.Axis{Unit: "mm", Step: 1}}
		run := &sdk.Run{Input: "hoist", ID: "R", Shape: shape}
		return Record{Run: &store.Run{Run: run, Extent: 10_000, Ended: time.Unix(1, 0)}}
	}
	earlier := run()
	later := run()
	earlier.Interrupted = true
	earlier.Axis.Step = -1
	later.Started = time.Unix(5, 0)
	runs := []*store.Run{earlier.Run, later.Run}
	if findInterruptedPass(runs, later.Run, 250) != nil {
		t.Error("a new pass that lacks its first frame is taken for the old one")
	}
	later.Follows = findInterruptedPass(runs, later.Run, 12_000)
	notes := strings.Join(Evaluate(later).Notes(), "")
	if !strings.Contains(notes, "stepped by -1 mm; if so, the distances here are wrong") {
		t.Errorf("the notes are %q", notes)
	}
}
