package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func TestRunsThatAreNotNamedAreOfOneRope(t *testing.T) {
	st := openStore(t, store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30})
	for i, id := range []string{"A1", "B1", "A2", "C1", "B2"} {
		at := time.Unix(int64(i+1), 0)
		tags := map[string]string{"rope": id[:1]}
		run := &store.Run{Run: &sdk.Run{Input: "hoist", ID: id, Tags: tags}, Started: at, Ended: at}
		summary := eventlog.NewEvent(run.Run, findings.TypeSummary, "", at, nil)
		must(t, st.Events.Record([]*store.Run{run}, nil))
		must(t, st.Events.FinishAnalysis(run, []*sdk.Event{summary}))
	}
	reader := st.Reader()
	defer reader.Close()
	runs, err := storedRuns(reader, "")
	must(t, err)

	for query, want := range map[CompareQuery]string{
		{}:                          "B1 B2",
		{First: "A1"}:               "A1 A2",
		{First: "A2"}:               "A1 A2",
		{First: "B2", Second: "A1"}: "A1 B2",
		{First: "C1"}:               "two runs of one rope",
	} {
		earlier, later, err := query.loadLoosePair(reader, runs)
		got := fmt.Sprint(err)
		if err == nil {
			got = earlier.ID + " " + later.ID
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v gives %q, want %q", query, got, want)
		}
	}
}
