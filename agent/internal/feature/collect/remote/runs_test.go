package remote

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openUnwritableStore returns a store whose commits fail, because a file stands in the place of its folder of readings.
func openUnwritableStore(t *testing.T) *store.Store {
	dir := t.TempDir()
	s, err := store.Open(dir, store.Options{
		Limits: store.Limits{Retention: time.Hour, MaxDisk: 1 << 30},
		Clock:  clock.System{},
		Log:    slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	must(t, s.Begin(nil))

	readings := filepath.Join(dir, datadir.ReadingsDir)
	if err := os.Rename(readings, readings+".away"); err != nil {
		t.Skipf("this system cannot move a folder whose files are open: %v", err)
	}
	must(t, os.WriteFile(readings, nil, datadir.FileMode))
	return s
}

func TestAnAnswerHasTheReadingsThatWaitForTheDisk(t *testing.T) {
	s := openUnwritableStore(t)
	slot := time.Unix(3600, 0)
	var records []sdk.Record
	var keys []ledger.Key
	for i := range 2*devicesPerLock + 1 {
		source := &sdk.Source{Site: "s", Input: "meters", Device: fmt.Sprint("m", i), Interval: time.Second}
		records = append(records, &sdk.Reading{Source: source, Slot: slot, Revision: 1})
		keys = append(keys, ledger.KeyOf(source))
	}
	if err := s.Readings.Append(records); err == nil {
		t.Fatal("the commit was not refused")
	}

	for name, asked := range map[string][]ledger.Key{"by name": keys, "all": nil} {
		answer, err := AnswerRuns(s, RunsRequest{Keys: asked, From: slot, To: slot.Add(time.Second)})
		must(t, err)
		if len(answer) != len(keys) {
			t.Errorf("%s: the answer has %d of %d devices", name, len(answer), len(keys))
		}
	}
}

func TestRunsAreFoldedOnlyForACallerThatTakesThem(t *testing.T) {
	l := ledger.New()
	source := &sdk.Source{Device: "m", Interval: time.Second}
	const rows = 1000
	for i := range int64(rows) {
		must(t, l.Add(&sdk.Reading{Source: source, Slot: time.Unix(900*i, 0), Revision: 1}))
	}
	request := RunsRequest{From: time.Unix(1000, 0), To: time.Unix(800_000, 0)}
	plain, err := runsOfDevices(l, l.Keys(), request)
	must(t, err)
	request.Folded = true
	folded, err := runsOfDevices(l, l.Keys(), request)
	must(t, err)

	unfolded := slices.Collect(ledger.UnfoldWithin(folded[0].Runs, request.From, request.To))
	if len(folded[0].Runs) != 1 || !slices.Equal(unfolded, plain[0].Runs) {
		t.Errorf("%d folded runs stand for %d, and there are %d plain ones", len(folded[0].Runs), len(unfolded), len(plain[0].Runs))
	}
}
