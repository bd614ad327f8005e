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
		return Record{Run: &store.Run{Run: &sdk.Run{Input: "hoist", ID: "R", Shape: sdk.Shape{Axis: sdk.Axis{Unit: "mm", Step: 1}}}, Extent: 10_000, Ended: time.Unix(1, 0)}}
	}
	earlier := run()
	later := run()
	earlier.Interrupted = true
	earlier.Axis.Step = -1
	later.Started = time.Unix(5, 0)
	runs := []*store.Run{earlier.Run, later.Run}
	if brokenOff(runs, later.Run, 250) != nil {
		t.Error("a new pass that lacks its first frame is taken for the old one")
	}
	later.Follows = brokenOff(runs, later.Run, 12_000)
	if notes := strings.Join(Judge(later).Notes(), ""); !strings.Contains(notes, "stepped by -1 mm; if so, the distances here are wrong") {
		t.Errorf("the notes are %q", notes)
	}
}
