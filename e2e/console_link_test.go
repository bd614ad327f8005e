package e2e

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestASlowLinkNeverShowsOneRunUnderTheStateOfAnother(t *testing.T) {
	b := newTab(t)
	haltLaterRuns := func(run int, f plant.RopeFaults) plant.RopeFaults {
		if run > 0 {
			f.Halts = []plant.Halt{{AtSample: 2000, Duration: time.Hour}}
		}
		return f
	}

	s, _ := newRopeSite(t, plant.RopeConfig{Samples: ropePlan.Samples(), ChangeFaults: haltLaterRuns}, "")
	s.expect(0, "stream", "start")
	s.finishRun(1)
	b.signIn(s)
	const holdUp = "(url, init) => held.promise.then(() => plainFetch(url, init))"

	t.Log("the Rope page")
	b.click("nav a", "Rope")
	b.awaitText(".figures", "Flaws 5")
	b.awaitCharts(".worst", 5, lineBlue)
	b.awaitCharts("[data-live]", 2, lineBlue)
	b.awaitJS("window.held = Promise.withResolvers()")
	b.interceptFetch("stream/run", holdUp)
	s.expect(0, "stream", "start")
	b.awaitJS(`/Running|Halted/.test(document.querySelector("h1 + .state").innerText)`)
	b.assertNoText("main", "Flaws 5", "Length 20.00 m", "Local fault ·")
	b.awaitJS("held.resolve(), true")
	b.awaitText(".figures", "Flaws 0 so far", "Length 0.50 m")

	t.Log("a halted run, and one that is given a length")
	b.awaitText("h1 + .state", "Halted")
	b.awaitText(".verdict", "Halted")
	b.awaitText("tr", "Halted")
	b.assertNoText("main", "No flaw was found")
	b.awaitText("#start", "Start a new run")
	b.click("#stop")
	b.awaitText(".verdict", "Incomplete", "stopped by command")
	b.enter("input[aria-label='Length, mm']", "12500")
	b.click("#start")
	b.awaitText(".figures", "12.50 m expected")
	b.click("#stop")
	b.awaitText(".verdict", "Incomplete", "of the rope's 12.5 m")

	t.Log("the roll call's tile")
	b.click("nav a", "Roll call")
	b.awaitText(".glance", "Idle", "Incomplete")
	b.awaitJS("window.held = Promise.withResolvers()")
	b.interceptFetch("stream/", holdUp)
	s.expect(0, "stream", "start")
	b.awaitJS(`/Running|Halted/.test(document.querySelector(".glance header").innerText)`)
	b.assertNoText(".glance", "Incomplete", "Flaws:")
	b.awaitCount(".glance canvas", 0)
	b.awaitJS("held.resolve(), true")
	b.awaitText(".glance", "Flaws: 0 so far")
	b.checkPage()
}

func TestAPageThatCouldNotLoadTriesAgain(t *testing.T) {
	b := newTab(t)
	s, agent := newRopeSite(t, plant.RopeConfig{Samples: 8000}, `[agent]
		listen = '`+testserver.FreeAddress(t)+`'
		[[inputs.modbus]]
		name = 'meters'
		interval = '1h'
		devices = [{ name = 'meter', address = '`+testserver.FreeAddress(t)+`' }]
		points = [{ name = 'energy', register = 'input:0', type = 'uint32', counter = true }]`)
	s.expect(0, "stream", "start")
	run := "?input=hoist-1&run=" + s.finishRun(1).Run
	b.open(s)
	b.awaitText("nav a", "Rope")

	const refused = `() => Promise.reject(new TypeError("Failed to fetch"))`
	const badGateway = `async () => new Response("", { status: 502 })`
	for _, c := range []struct{ page, request, failure, shows string }{
		{"inspection" + run, "stream/curve", refused, ".signatures"},
		{"run" + run, "stream/curve", refused, "#showing"},
		{"inspection" + run, "stream/run", badGateway, ".signatures"},
		{"reports?by=day&from=2020-01-01&to=2020-01-02", "report", refused, ".figures, .empty"},
	} {
		b.navigate("alerts")
		b.awaitText("h1", "Alerts")
		b.interceptFetch(c.request, c.failure)
		b.navigate(c.page)
		b.awaitJS("diverted > 0")
		b.restoreFetch()
		b.awaitJS(`[...document.querySelectorAll(%q)].some((e) => e.innerText !== "Working…")`, c.shows)
		b.assertNoText("main", "HTTP 502")
	}

	t.Log("a request that is never answered, though the agent comes back")
	b.interceptFetch("api/v1/", `(url) => (url.includes("stream/") ? new Promise(() => {}) : Promise.reject(new TypeError("Failed to fetch")))`)
	b.navigate("inspection" + run)
	b.awaitText("body.lost")
	b.restoreFetch()
	b.awaitText(".signatures")
	b.checkPage()

	t.Log("pages that are opened while the agent is down")
	for page, shows := range map[string]string{"run": "#showing", "inspection": ".signatures"} {
		b.navigate("alerts")
		b.awaitText("h1", "Alerts")
		agent.Kill()
		b.awaitText("body.lost")
		b.navigate(page + run)
		b.awaitCount("main h1", 0)
		agent = s.start()
		b.awaitText("body:not(.lost) " + shows)
	}

	b.assertNoErrors("net::ERR_")
}
