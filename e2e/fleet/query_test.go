//go:build linux

package fleet

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const queryFileOutput = `
[[outputs.file]]
path = "out/records.jsonl"
format = "jsonl"
`

// slotsIn returns the device and the slot of each reading in [from, to), in the order of the lines.
func slotsIn(lines []rig.Line, from, to time.Time) []string {
	var slots []string
	for _, line := range lines {
		if line.Kind == "reading" && !line.Slot.Before(from) && line.Slot.Before(to) {
			slots = append(slots, line.Slot.Format(time.TimeOnly)+" "+line.Device)
		}
	}
	return slots
}

// slotsInFiles returns the sorted slots that some members have written to their file outputs.
func slotsInFiles(t *testing.T, members []*fleetrig.Member, from, to time.Time) []string {
	var slots []string
	for _, m := range members {
		text, _ := os.ReadFile(filepath.Join(m.Dir, "out", "records.jsonl")) // There may be none yet.
		lines, err := rig.Lines(string(text))
		if err != nil {
			t.Fatal(err)
		}
		slots = append(slots, slotsIn(lines, from, to)...)
	}
	slices.Sort(slots)
	return slots
}

func TestQueryAndOutputsHaveTheReadingsOfAMemberThatIsGone(t *testing.T) {
	const slots = 3
	f := newFleet(t, fleetrig.Config{Members: 3, Meters: 3, Extra: queryFileOutput})
	a := f.Members[0]
	gone := f.Members[2]
	// This member cannot write its file, so all that it stores stays in its backlog.
	if err := gone.Write("out", "not a folder"); err != nil {
		t.Fatal(err)
	}
	f.Start()
	from := f.NextSlot()
	to := f.AwaitSlots(slots)
	period := fleetrig.Period(from, to)

	var want []string
	testserver.Eventually(t, "every slot in the query", func() bool {
		lines, status := a.Query(period...)
		want = slotsIn(lines, from, to)
		return status == 0 && len(want) >= slots*len(f.Meters)
	})
	if !slices.IsSorted(want) || len(slices.Compact(slices.Clone(want))) != slots*len(f.Meters) {
		t.Fatalf("the query has %v", want)
	}
	requireQuery := func(m *fleetrig.Member, when string, wantStatus int) {
		t.Helper()
		lines, status := m.Query(period...)
		if got := slotsIn(lines, from, to); status != wantStatus || !slices.Equal(got, want) {
			t.Fatalf("%s, the query on %s exits %d with %v, want %d with %v", when, m.Name, status, got, wantStatus, want)
		}
	}
	countLocal := func(m *fleetrig.Member) int {
		lines, _ := m.Query(append(period, "--local")...)
		return len(lines)
	}
	ownCount := countLocal(a)
	goneCount := countLocal(gone)
	if ownCount == 0 || goneCount == 0 || ownCount+goneCount >= len(want) {
		t.Fatalf("--local gives %d and %d of the %d records", ownCount, goneCount, len(want))
	}

	gone.Stop()
	requireQuery(gone, "with its agent stopped", 0)
	requireQuery(a, "with a member stopped", 1)
	if result := a.Do("events"); result.Status != 1 || !strings.Contains(result.Stderr, gone.Name+": ") {
		t.Errorf("events exits %d, and says %q", result.Status, result.Stderr)
	}

	gone.LoseDisk()
	if result := a.Do("fleet", "forget", gone.Name); result.Status != 0 {
		t.Fatalf("forget: %s", result.Stderr)
	}
	rest := f.Others(gone)
	testserver.Eventually(t, "the backlog in the files", func() bool { return len(slotsInFiles(t, rest, from, to)) >= len(want) })
	for _, m := range rest {
		requireQuery(m, "with a member forgotten", 0)
	}

	// Both members come to keep the store, and neither sends it again.
	testserver.Eventually(t, "both keepers to know what was sent", func() bool {
		return !slices.ContainsFunc(rest, func(m *fleetrig.Member) bool {
			_, err := os.Stat(filepath.Join(m.DataDir(), "former_backlogs.json"))
			return err != nil
		})
	})
	if got := slotsInFiles(t, rest, from, to); !slices.Equal(got, want) {
		t.Fatalf("the files have %v, want %v", got, want)
	}

	var replayed struct {
		FormerStores []string `json:"former_stores"`
	}
	before := len(slotsInFiles(t, rest, from, to))
	status := a.RunJSON(&replayed, append([]string{"replay", "--output", "file"}, period...)...)
	added := len(slotsInFiles(t, rest, from, to)) - before
	if status != 0 || added != ownCount+goneCount || !slices.Equal(replayed.FormerStores, []string{gone.Name}) {
		t.Errorf("replay exits %d, adds %d readings, and names the former stores %v", status, added, replayed.FormerStores)
	}
}
