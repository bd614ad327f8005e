package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestSlotsThatAnAbsentMemberMayHaveAreNotCalledUnpolled(t *testing.T) {
	for want, absent := range map[string]peer.Unreachable{
		"22 slots of env th-004, from when it was not polled":                       nil,
		"22 slots of env th-004, which a member that could not be reached may have": {{Member: "b"}},
	} {
		var out strings.Builder
		devices := []gaps.Device{{Input: "env", Device: "th-004", Uncounted: 22}}
		printUncounted(&out, view.Gaps{Report: gaps.Report{Devices: devices, Unreachable: absent}})
		if !strings.Contains(out.String(), want) {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

// gapsText prints the gaps of one device under each of the sites.
func gapsText(t *testing.T, by string, sites ...string) string {
	t.Helper()
	var found gaps.Report
	spooled := newGapSpool()
	defer spooled.close()
	count := completeness.Count{Expected: 2, Good: 1}
	for _, site := range sites {
		found.Sites = append(found.Sites, gaps.Total{Site: site, Count: count})
		found.Inputs = append(found.Inputs, gaps.Total{Site: site, Input: "env", Count: count})
		found.Devices = append(found.Devices, gaps.Device{
			Site:      site,
			Input:     "env",
			Device:    "th-1",
			Count:     count,
			Points:    []gaps.Point{{Point: "level", Count: count}},
			TotalGaps: 1,
		})
		found.TotalGaps++
		must(t, spooled.Add(gaps.Name{}, gaps.Gap{Slots: 1, Quality: sdk.BadTimeout}))
	}
	var out strings.Builder
	must(t, printGaps(&out, found, spooled, by, time.UTC))
	return out.String()
}

// After `site` has changed, the store has each device twice.
func TestGapsNamesTheSiteWhenThereAreSeveral(t *testing.T) {
	for _, by := range []string{"input", "device", "point"} {
		// Each site has a row of totals and a gap.
		got := gapsText(t, by, "north", "south")
		if strings.Count(got, "\nnorth env") != 2 || strings.Count(got, "\nsouth env") != 2 {
			t.Errorf("two sites by %s:\n%s", by, got)
		}
		got = gapsText(t, by, "north")
		if strings.Count(got, "\nenv") != 2 {
			t.Errorf("one site by %s:\n%s", by, got)
		}
	}
}

func TestSpooledGapsArePrintedAsIfTheReportListedThem(t *testing.T) {
	spooled := newGapSpool()
	defer spooled.close()
	must(t, spooled.Add(gaps.Name{}, gaps.Gap{Quality: sdk.BadTimeout, Reason: "from a read that began again"}))
	spooled.Reset()

	var listed, unlisted gaps.Report
	for _, count := range []int64{2, 0, 1} {
		device := gaps.Device{Device: `"gaps":[`, Gaps: []gaps.Gap{}, TotalGaps: count}
		unlisted.Devices = append(unlisted.Devices, device)
		for slots := range count {
			gap := gaps.Gap{Slots: count + slots, Quality: sdk.BadTimeout, Reason: "two\nlines"}
			device.Gaps = append(device.Gaps, gap)
			must(t, spooled.Add(gaps.Name{}, gap))
		}
		listed.Devices = append(listed.Devices, device)
	}

	var got, want strings.Builder
	must(t, printGapsJSON(&got, unlisted, spooled))
	must(t, printJSON(&want, listed))
	if got.String() != want.String() {
		t.Errorf("got %s, want %s", got.String(), want.String())
	}
}
