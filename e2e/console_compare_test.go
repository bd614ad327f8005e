package e2e

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

func TestTheConsoleAlignsRunsAndShowsHowFlawsGrew(t *testing.T) {
	b := newTab(t)
	// The second pass begins 300 mm further on, and the third runs backwards and
	// has a wider flaw. The fourth has a dead channel from 10 m.
	change := func(run int, r ropemodel.Rope) ropemodel.Rope {
		r.NoiseSeed += uint64(run)
		switch run {
		case 1:
			return r.Offset(300)
		case 2:
			r.Breaks[1].LengthMM = 47
			return r.Reversed(20_000)
		case 3:
			r.Faults = []ropemodel.ChannelFault{
				{Channel: ropemodel.FaultChannel, Kind: ropemodel.Dead, FromMM: 10_000, ToMM: 20_000},
			}
		}
		return r
	}

	config := plant.RopeConfig{Rope: reportRope(), Samples: reportSamples, Change: change, Runs: 4, Pause: time.Second}
	s := newHoistSite(t, hoist{name: "hoist-1", settings: "idle_timeout = '500ms'", config: config})
	runs := s.analyzedRuns("hoist-1", 4)
	b.open(s)
	compare := func(shown, overlaid int) {
		b.navigate("run?input=hoist-1&run=" + runs[shown].Run + "&against=" + runs[overlaid].Run)
	}

	// rows waits until so many rows of the comparison match a regular expression.
	rows := func(n int, pattern string) {
		t.Helper()
		b.awaitJS(`[...document.querySelectorAll(".card:has(> .comparison) > .scroll tbody tr")]
			.filter((row) => new RegExp(%q).test(row.innerText.replace(/\s+/g, " "))).length === %d`, pattern, n)
	}

	t.Log("an offset, at the distances of the run that is shown")
	compare(1, 0)
	b.awaitText(".alignment", "Aligned by the rope's signal.")
	b.awaitJS(`/Shift: (299|300)\.\d mm/.test(document.querySelector(".alignment").innerText)`)
	rows(3, `^(4|11|16)\.(69|70)\d m Same`)
	b.awaitCharts(".plot", 2, otherOrange)
	b.assertNoText("main", "Incomplete. ")

	t.Log("a shift that is entered overrides it, even if it is 0")
	b.enter("input[aria-label='Shift, mm']", "0")
	b.awaitText(".alignment", "Aligned by the shift that you entered. Shift: 0.0 mm.")
	rows(3, "New")
	b.enter("input[aria-label='Shift, mm']", "")
	rows(3, "Same")

	t.Log("a reversed pass with a wider flaw, from either side")
	compare(2, 0)
	b.awaitText(".alignment", "The later run went the other way.")
	rows(1, `^(7\.99|8\.00)\d m Grew .* 1\d mm [34]\d mm`)
	compare(0, 2)
	rows(1, `^(11\.99|12\.00)\d m Grew .* 1\d mm [34]\d mm`)
	rows(2, "Same")

	t.Log("growth over all runs")
	b.awaitJS(`/Grew Local fault \S+ 1\d mm \S+ 1\d mm \S+ [34]\d mm Not inspected/.test(document.querySelector(".growth").innerText.replace(/\s+/g, " "))`)
	b.awaitText(".growth th:last-child", "Incomplete")
	b.checkPage()

	t.Log("an incomplete run")
	compare(0, 3)
	b.awaitText(".comparison > :first-child", "Incomplete · The later run")
	b.awaitText(".comparison", "Not inspected: check by other means", "The channel is dead")
	rows(2, "Not seen again")
	b.assertNoText(".comparison", "different ropes")

	t.Log("runs of different ropes")
	b.interceptFetch("stream/compare",
		`async (url, init) => Response.json({ ...await (await plainFetch(url, init)).json(), same_rope: false })`)
	compare(1, 0)
	b.awaitText(".comparison", "tagged as different ropes")
	b.checkPage()
}
