package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/debugger"
	"github.com/chromedp/chromedp"

	"github.com/rollcall-agent/rollcall/internal/testing/browser"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheConsoleShowsDevicesReportsAlertsAndThePipeline(t *testing.T) {
	b := newTab(t)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "refused: "+hostile, http.StatusBadRequest)
	}))
	defer hook.Close()
	p, err := plant.Start(plant.Config{Transmitters: 3})
	must(t, err)
	defer p.Close()

	// The logs start a second ago, since the first slot can have begun already.
	var history string
	for _, d := range p.Devices() {
		history = d.KeepLog(plant.LogConfig{
			Points:   []string{"temperature", "humidity"},
			Interval: time.Second,
			Capacity: 200,
			Since:    time.Now().Add(-time.Second),
		}).TOML()
	}

	s := newSite(t, fmt.Sprintf("agent = { listen = %q }\nbackfill = { window = '0s' }\n[[processors.range]]\nmax = 500\n[[outputs.webhook]]\nurl = %q\n"+
		"[[inputs.modbus]]\nname = 'env'\ninterval = '1s'\ndevices_file = 'devices.csv'\n%s\n%s",
		testserver.FreeAddress(t), hook.URL, plant.Transmitter.PointsTOML("temperature", "humidity"), history))
	addMarkup := strings.NewReplacer("th-002", hostile, ",C\n", ",<script>C</script>\n")
	must(t, s.Write("devices.csv", addMarkup.Replace(string(plant.DevicesCSV(p.Devices())))))
	must(t, p.Device("th-002").Set(plant.Refuse()))
	must(t, p.Device("th-003").Set(plant.OutOfRange()))

	agent := s.start()
	b.signIn(s)

	t.Log("the roll call")
	checkRollCallPage(t, b)

	t.Log("a device")
	checkDevicePages(t, b, p)

	t.Log("alerts")
	b.click("nav a", "Alerts")
	b.awaitText("tr", "Resolved: Device down", hostile)
	b.checkPage()

	t.Log("reports")
	checkReportsPage(t, b)

	t.Log("the pipeline")
	b.click("nav a", "Pipeline")
	b.awaitText("main", "Plugins running 3 / 3", "An outage could last", "readings add about", "The whole store takes")
	b.awaitText("tr", "webhook", "event · env · "+hostile, "refused: "+hostile)
	b.checkPage()
	b.click("nav a", "Rope")
	b.awaitText("main", "The pipeline has no rope input.")

	t.Log("Chinese, and the loss of the agent")
	b.click("nav a", "Roll call")
	b.awaitCount(".roll > a", 3)
	b.click("#language")
	b.awaitText("h1", "设备点名")
	b.awaitCount(".roll > a", 3)
	b.checkPage()
	agent.Kill()
	b.awaitText("body.lost #notices", "失去联系")
	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), "°C", "°F", 1)))

	s.start()
	b.awaitJS(`!document.querySelector(".lost")`)

	t.Log("two units are not added up")
	s.collect(0)
	b.awaitJS(`location.hash = "#/reports"`)
	b.awaitText(".figures", "°C")
	b.awaitText(".figures", "°F")
	b.assertNoErrors("net::ERR_")
}

// checkReportsPage shows a report, and downloads it in both formats.
func checkReportsPage(t *testing.T, b *tab) {
	downloads := t.TempDir()
	_, err := chromedp.Call(b.Tab, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	must(t, err)
	b.click("nav a", "Reports")
	b.awaitText("tr", hostile)

	// The page loads once, and in an hour's first second that hour has no row yet.
	b.awaitJS("%s || %s && (%s.click(), false)", findElementJS("tr", "th-001", "so far"), findElementJS("tr", "th-001"),
		findElementJS("button", "Show"))
	b.awaitText(".figures", "Mean", "°C", "Devices 3")
	b.awaitCharts("main", 1, lineBlue)
	for _, file := range []struct{ button, ending, has string }{{"CSV", "csv", hostile},
		{"Excel", "xlsx", "xl/workbook.xml"}} {
		b.click("button", "Download "+file.button)
		testserver.Eventually(t, "the download as "+file.button, func() bool {
			// It fails until the file is there.
			text, _ := os.ReadFile(filepath.Join(downloads, "report-temperature-hour."+file.ending))
			return strings.Contains(string(text), file.has)
		})
	}

	b.checkPage()
	b.navigate("reports?by=month&from=-1m&to=" + time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	b.awaitText("tr", "th-001", "only ")
}

// checkDevicePages heals the failing device and fills its gap from its log, and then opens the suspect device.
func checkDevicePages(t *testing.T, b *tab, p *plant.Plant) {
	b.click(".roll > a", hostile)
	b.awaitText("h1", hostile)
	b.awaitText(".figures", "Failure rate 100.00 %", "Last success Never")
	b.awaitText("tr", "Unreachable", "refused")
	must(t, p.Device("th-002").Heal())
	b.awaitText("h1 + .state", "Good")
	b.awaitCharts("main", 0, backfilledGreen)
	b.click("button.fetch")
	b.awaitText("main", "The log gave", "No gap while it was polled.", "Complete 100 %")
	b.awaitCharts("main", 2, backfilledGreen)
	b.checkPage()
	b.click("button", "30 d")
	b.awaitText("main", "By the hour.")
	b.awaitCharts("main", 2, lineBlue)
	b.click("nav a", "Roll call")
	b.click(".roll > a", "th-003")
	b.awaitText("figcaption", "temperature", "850.0 °C Out of range")
	b.awaitCharts("main", 1, suspectYellow)
}

// checkRollCallPage expects one failing, one suspect and one Good device, in that order.
func checkRollCallPage(t *testing.T, b *tab) {
	b.awaitText(".roll > a:nth-of-type(1):has(.fill.bad)", hostile, "Unreachable")
	b.awaitText(".roll > a:nth-of-type(2):has(.fill.uncertain)", "th-003", "Out of range")
	b.awaitText(".roll > a:nth-of-type(3):has(.fill.good)", "th-001", "Good")
	b.awaitText(".figures", "Good now 1 / 3", "Failing now 1", "Suspect now 1")
	b.enter(`select[aria-label="area"]`, "<script>C</script>")
	b.awaitText(".roll > a:only-of-type", "th-003")
	b.enter(`select[aria-label="area"]`, "")
	b.enter("input[type=search]", "<IMG")
	b.awaitText(".roll > a:only-of-type", hostile)
	b.awaitText(".feed", "Device down", hostile)
	b.checkPage()

	t.Log("a roll call that is held up while the heartbeat goes on")
	b.awaitJS(`window.plain = fetch, window.held = Promise.withResolvers(),
		window.fetch = (url, init) => (url.includes("roll-call") ? held.promise.then(() => plain(url, init)) : plain(url, init))`)
	b.awaitText("body:not(.lost) .note", "not up to date")
	b.awaitJS("held.resolve(), true")
	b.awaitCount(".note", 0)
}

func TestTheConsoleDoesNotCallWholeWhatLacksADevice(t *testing.T) {
	b := newTab(t)
	s := newSite(t, `agent = { listen = '127.0.0.1:0', timezone = 'UTC' }
		[[inputs.modbus]]
		name = 'meters'
		interval = '1h'
		devices = [{ name = 'early', address = '`+testserver.FreeAddress(t)+`' }, { name = 'late', address = '`+testserver.FreeAddress(t)+`' }]
		points = [{ name = 'energy', register = 'input:0', type = 'uint32', unit = 'kWh', counter = true }]`)
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	table := "time,device,energy\n"
	for hour := range 4*24 + 1 {
		at := start.Add(time.Duration(hour) * time.Hour).Format(time.RFC3339)
		table += fmt.Sprintf("%s,early,%d\n", at, 5000+hour)
		if hour >= 48 {
			table += fmt.Sprintf("%s,late,%d\n", at, 7000+hour)
		}
	}

	must(t, s.Write("past.csv", table))
	s.expect(0, "import", "past.csv")
	s.start()
	b.open(s)

	b.navigate("reports?by=day&from=2026-01-03&to=2026-01-05")
	b.awaitText(".figures", "96.00 kWh all of it measured", "Complete 100 %")
	b.navigate("reports?by=day&from=2026-01-01&to=2026-01-05")
	b.awaitText(".figures", "144.00 kWh the readings cover only part of the period")
	b.awaitText(".ranks", "≈ 48.00")
	b.checkPage()
	b.navigate("reports?by=day&from=2026-01-01&to=2026-01-03")
	b.awaitText(".missing", "late")
	b.assertNoText("main", "all of it measured")

	t.Log("a pattern that covers a meter with no data")
	b.navigate("reports?by=day&device=*a*&from=2026-01-01&to=2026-01-02")
	b.awaitText(".figures", "2026-01-01 00:00 – 2026-01-02 00:00")
	b.awaitText(".missing", "late")
	b.assertNoText("main", "all of it measured")

	b.navigate("device?input=meters&device=late&from=2026-01-01&to=2026-01-05")
	b.awaitText("main", "48 of 48 slots are Good; 48 more were not polled", "For 48 slots of this period it was not.")
	b.checkPage()
}

func TestTheConsoleShowsARopeAndAStalledBrowserCostsNoSample(t *testing.T) {
	b := newTab(t)
	s, agent := newRopeSite(t, plant.RopeConfig{
		Samples: ropePlan.Samples(),
		Faults:  plant.RopeFaults{Seed: 1, Drop: 0.01},
	}, "")
	b.signIn(s)
	b.click("nav a", "Rope")
	b.awaitText("main", "No run is stored yet.")
	b.click("#start")
	b.awaitCharts("[data-live]", 2, lineBlue)
	testserver.Eventually(t, "the end of the rope", func() bool { return s.sensor.Counts().Runs == 1 })
	b.click("#stop")
	b.awaitText(".figures", "there may be more")
	first := s.runs()[0]
	if first.Flaws != 5 || first.Holes == 0 {
		t.Fatalf("the run is %+v", first)
	}

	b.awaitText("h2", "The end of the last run")
	b.awaitText(".figures", "Flaws 5", "Length 20.00 m")
	b.awaitText(".verdict", "Incomplete", "in holes long enough to hide a flaw", "stopped by command")
	b.awaitCharts(".worst", 5, lineBlue)
	b.checkPage()

	t.Log("a curve that hears of its run's end after the figures have")
	checkCurveAfterLateRunEnd(b)

	t.Log("a second run, while the page is stopped in the debugger")
	updates, err := browser.Eval[int](b.Browser, `Number(document.querySelector("[data-live]").dataset.live)`)
	must(t, err)
	pauseInDebugger(t, b)

	s.expect(0, "stream", "start")
	second := s.finishRun(2)
	counts := s.sensor.Counts()
	if second.Samples+second.Lost != ropePlan.Samples() ||
		first.Samples+second.Samples != counts.Samples-counts.LostSamples {
		t.Errorf("stored %+v after %+v, and the sensor has sent %+v", second, first, counts)
	}
	_, err = chromedp.Call(b.Tab, debugger.Disable, cdp.Empty{})
	must(t, err)
	b.awaitJS(`document.querySelector("[data-live]").dataset.live > %d`, updates)
	b.awaitCount("tr a[href*=inspection]", 2)

	t.Log("a stored run, zoomed and overlaid")
	checkZoomAndOverlay(b, first)

	t.Log("the inspection report")
	b.click("a.button", "Inspection report")
	b.awaitText(".paper", "Rope inspection: hoist-1", second.Run, fmt.Sprintf("Flaws %d", second.Flaws),
		"Not inspected: check by other means", "Signature")
	b.awaitText(".facts", "Local faults Searched on lf.", "Loss of area Not searched")
	b.awaitText(".verdict", "Not looked for: loss of area.", "Channel lma was not searched")
	b.awaitCharts(".paper .plot", 2, lineBlue)
	b.checkPage()

	t.Log("the first page has the last run, even after a restart")
	must(t, b.Do(chromedp.Navigate("about:blank")))
	must(t, agent.Stop())
	s.start()
	b.open(s)
	b.awaitText("main", "This pipeline polls no device.", fmt.Sprintf("Flaws: %d", second.Flaws))
	b.awaitCharts(".glance", 1, lineBlue)
	b.checkPage()
}

// checkZoomAndOverlay opens the latest run, zooms in to single samples, and lays the first run over it.
func checkZoomAndOverlay(b *tab, first rig.Run) {
	b.click("tr:has(a[href*=inspection]) a[href^='#/run']")
	b.awaitText("#showing", "0.0 m to 20.0 m", "samples a column")
	for range 7 {
		b.click("button[title='Zoom in']")
	}

	b.awaitText("#showing", "single samples")
	b.click("button", "Whole run")
	b.awaitCharts(".plot", 0, otherOrange)
	b.enter("select[aria-label=Overlay]", first.Run)
	b.awaitText("main", "Changes from", "This run", "Same")
	b.awaitCharts(".plot", 2, otherOrange)
	b.checkPage()
}

// pauseInDebugger stops the page's scripts, and waits until they have stopped.
func pauseInDebugger(t *testing.T, b *tab) {
	paused := chromedp.Events(b.Tab, debugger.Paused)
	_, err := chromedp.Call(b.Tab, debugger.Enable, debugger.EnableParams{})
	must(t, err)
	_, err = chromedp.Call(b.Tab, debugger.Pause, cdp.Empty{})
	must(t, err)
	for _, err := range paused {
		must(t, err)
		break
	}
}

// checkCurveAfterLateRunEnd hides the end of the run from the live curve for a while. The curve must then be redrawn.
func checkCurveAfterLateRunEnd(b *tab) {
	b.click("nav a", "Pipeline")
	b.awaitCount("[data-live]", 0)
	b.awaitJS(`window.plain = fetch, window.late = true, window.fetch = async (url, init) => {
		const answer = await plain(url, init);
		const transform = (text, out) => out.enqueue(late ? text.replaceAll('"open":false', '"open":true') : text);
		return url.includes("stream/live") ? new Response(answer.body.pipeThrough(new TextDecoderStream())
			.pipeThrough(new TransformStream({ transform })).pipeThrough(new TextEncoderStream())) : answer;
	}`)
	b.click("nav a", "Rope")
	b.awaitCharts("[data-live]", 2, lineBlue)
	b.awaitCharts(".worst", 5, lineBlue)
	b.awaitJS(`window.unmarked = Number(document.querySelector("[data-live]").dataset.live), window.late = false, true`)
	b.awaitJS(`document.querySelector("[data-live]").dataset.live > unmarked`)
}

func TestOnlyARopeThatIsSearchedHasNoFlawsSoFar(t *testing.T) {
	b := newTab(t)
	other, err := testserver.FreeUDP()
	must(t, err)
	s, _ := newRopeSite(t, plant.RopeConfig{Samples: 2000},
		fmt.Sprintf("inputs = ['hoist-2']\n[[inputs.rope]]\nname = 'hoist-2'\nlisten = %q\nspacing_mm = 1", other))
	s.expect(0, "stream", "start", "--input", "hoist-1")
	b.open(s)
	b.click("nav a", "Rope")
	b.awaitText(".figures", "Flaws – Severe –", "known when the run ends")
	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), "inputs = ['hoist-2']", "", 1)))
	s.expect(0, "reload")
	b.awaitText(".figures", "so far")
	b.checkPage()
}

func TestTheConsoleShowsAWholeFleetAndNamesWhatItLacks(t *testing.T) {
	b := newTab(t)
	etcd := testserver.Etcd(t)
	p, err := plant.Start(plant.Config{Transmitters: 2})
	must(t, err)
	defer p.Close()
	var members [2]*member
	for i, name := range []string{"north", "south"} {
		pipeline := fmt.Sprintf("agent = { listen = '127.0.0.1:0', token = %q }\nfleet = { endpoints = [%q], member = %q }\n"+
			"[[inputs.modbus]]\nname = 'env'\ninterval = '500ms'\ndevices_file = 'devices.csv'\n%s", fleetToken,
			etcd.Address, name, plant.Transmitter.PointsTOML("temperature"))
		members[i] = &member{name: name, site: newSite(t, pipeline)}
		must(t, members[i].Write("devices.csv", string(plant.DevicesCSV(p.Devices()))))
		members[i].run()
	}

	b.open(members[0].site)
	b.enter("input[type=password]", "not-the-token-at-all")
	b.click("button", "Sign in")
	b.awaitText("main", "does not accept")
	b.enter("input[type=password]", fleetToken)
	b.click("button", "Sign in")
	testserver.Eventually(t, "even shares", func() bool {
		return members[0].heldLinks() == 1 && members[1].heldLinks() == 1
	})

	b.awaitText(".roll > a", "Good north")
	b.click(".roll > a", "Good south")
	b.awaitText("main", "polled by south", "°C")
	b.awaitCharts("main", 1, lineBlue)
	name, err := browser.Eval[string](b.Browser, `document.querySelector("h1").innerText`)
	must(t, err)
	must(t, p.Device(name).Set(plant.Refuse()))
	b.click("nav a", "Alerts")
	b.awaitText("main .card:nth-of-type(1) tr", "Device down", name)
	b.awaitText("main .card:nth-of-type(2) tr", "Device down", name)
	b.awaitCount(".lacking, #notices p", 0)

	t.Log("one member's alerts do not pass for the fleet's")
	b.awaitJS(`window.plain = fetch, window.fetch = (url, init) => (url.endsWith("/members") ? Promise.reject(new TypeError("fetch")) : plain(url, init))`)
	b.awaitText("main .note", "their firing alerts are missing")
	b.awaitJS("window.fetch = plain")
	b.awaitCount("main .note", 0)
	b.awaitText("main .card:nth-of-type(1) tr", "Device down", name)

	members[1].agent.Kill()
	b.awaitText(".lacking", "south")
	b.awaitText("#notices", "Member south cannot be reached")
	b.click("nav a", "Pipeline")
	b.awaitText("tr", "south", "Unreachable")
	b.checkPage()
	b.click("nav a", "Reports")
	b.awaitText("main:has(.fields) .lacking", "south")
	b.click("nav a", "Roll call")
	b.awaitText("main:has(.roll) .lacking", "south")
	b.click(".roll > a", name)
	b.awaitText("main:has(.plot) .lacking", "south")
	b.click("nav a", "Alerts")
	b.awaitText("tr", "Member lost", "south")
	b.checkPage()
}
