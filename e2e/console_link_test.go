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
	s, sensor, _ := newRopeSite(t, plant.RopeConfig{Samples: ropePlan.Samples(), ChangeFaults: haltLaterRuns}, "")
	s.expect(0, "stream", "start")
	s.finish(sensor, 1)
	b.signIn(s)
	const holdUp = "(url, init) => held.promise.then(() => plainFetch(url, init))"

	t.Log("the Rope page")
	b.click("nav a", "Rope")
	b.sees(".figures", "Flaws 5")
	b.drawn(".worst", 5, lineBlue)
	b.drawn("[data-live]", 2, lineBlue)
	b.until("window.held = Promise.withResolvers()")
	b.divert("stream/run", holdUp)
	s.expect(0, "stream", "start")
	b.until(`/Running|Halted/.test(document.querySelector("h1 + .state").innerText)`)
	b.lacks("main", "Flaws 5", "Length 20.00 m", "Local fault ·")
	b.until("held.resolve(), true")
	b.sees(".figures", "Flaws 0 so far", "Length 0.50 m")

	t.Log("a halted run, and one that is given a length")
	b.sees("h1 + .state", "Halted")
	b.sees(".verdict", "Halted")
	b.sees("tr", "Halted")
	b.lacks("main", "No flaw was found")
	b.sees("#start", "Start a new run")
	b.click("#stop")
	b.sees(".verdict", "Incomplete", "stopped by command")
	b.enter("input[aria-label='Length, mm']", "12500")
	b.click("#start")
	b.sees(".figures", "12.50 m expected")
	b.click("#stop")
	b.sees(".verdict", "Incomplete", "of the rope's 12.5 m")

	t.Log("the roll call's tile")
	b.click("nav a", "Roll call")
	b.sees(".glance", "Idle", "Incomplete")
	b.until("window.held = Promise.withResolvers()")
	b.divert("stream/", holdUp)
	s.expect(0, "stream", "start")
	b.until(`/Running|Halted/.test(document.querySelector(".glance header").innerText)`)
	b.lacks(".glance", "Incomplete", "Flaws:")
	b.counts(".glance canvas", 0)
	b.until("held.resolve(), true")
	b.sees(".glance", "Flaws: 0 so far")
	b.sound()
}

func TestAPageThatCouldNotLoadTriesAgain(t *testing.T) {
	b := newTab(t)
	s, sensor, agent := newRopeSite(t, plant.RopeConfig{Samples: 8000}, `[agent]
		listen = '`+testserver.FreeAddress(t)+`'
		[[inputs.modbus]]
		name = 'meters'
		interval = '1h'
		devices = [{ name = 'meter', address = '`+testserver.FreeAddress(t)+`' }]
		points = [{ name = 'energy', register = 'input:0', type = 'uint32', counter = true }]`)
	s.expect(0, "stream", "start")
	run := "?input=hoist-1&run=" + s.finish(sensor, 1).Run
	b.open(s)
	b.sees("nav a", "Rope")

	const refused = `() => Promise.reject(new TypeError("Failed to fetch"))`
	const badGateway = `async () => new Response("", { status: 502 })`
	for _, c := range []struct{ page, request, failure, shows string }{
		{"inspection" + run, "stream/curve", refused, ".signatures"},
		{"run" + run, "stream/curve", refused, "#showing"},
		{"inspection" + run, "stream/run", badGateway, ".signatures"},
		{"reports?by=day&from=2020-01-01&to=2020-01-02", "report", refused, ".figures, .empty"},
	} {
		b.visit("alerts")
		b.sees("h1", "Alerts")
		b.divert(c.request, c.failure)
		b.visit(c.page)
		b.until("diverted > 0")
		b.restoreFetch()
		b.until(`[...document.querySelectorAll(%q)].some((e) => e.innerText !== "Working…")`, c.shows)
		b.lacks("main", "HTTP 502")
	}

	t.Log("a request that is never answered, though the agent comes back")
	b.divert("api/v1/", `(url) => (url.includes("stream/") ? new Promise(() => {}) : Promise.reject(new TypeError("Failed to fetch")))`)
	b.visit("inspection" + run)
	b.sees("body.lost")
	b.restoreFetch()
	b.sees(".signatures")
	b.sound()

	t.Log("pages that are opened while the agent is down")
	for page, shows := range map[string]string{"run": "#showing", "inspection": ".signatures"} {
		b.visit("alerts")
		b.sees("h1", "Alerts")
		agent.Kill()
		b.sees("body.lost")
		b.visit(page + run)
		b.counts("main h1", 0)
		agent = s.start()
		b.sees("body:not(.lost) " + shows)
	}
	b.quiet("net::ERR_")
}
