package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const billPipeline = `agent = { listen = '127.0.0.1:0', timezone = 'UTC' }
calendar = { day_start = '08:00' }
shifts = [{ name = 'early', hours = ['06:00-18:00'] }, { name = 'late', hours = ['18:00-06:00'] }]
tariffs = [{ name = 'peak', price = 2, hours = ['08:00-14:00'] }, { name = 'valley', price = 0.5 }]
virtual_meters = [{ name = 'loss', input = 'meters', point = 'energy', add = ['main'], subtract = ['ws-*'] }]
[[inputs.modbus]]
name = 'meters'
interval = '15m'
points = [{ name = 'energy', register = 'input:0', type = 'uint32', scale = 0.25, unit = 'kWh', counter = true }]
devices = [
  { name = 'main', address = '%[1]s', unit_id = 1, tags = { workshop = 'supply' } },
  { name = 'ws-1', address = '%[1]s', unit_id = 2, parent = 'main', tags = { workshop = 'press' } },
  { name = 'ws-2', address = '%[1]s', unit_id = 3, parent = 'main', tags = { workshop = 'press' } },
  { name = 'ws-3', address = '%[1]s', unit_id = 4, parent = 'main', tags = { workshop = '%[2]s' } },
]`

// newBillSite has a reading for each quarter hour of the six days from 2026-01-01 08:00.
// Each hour, main counts 10 kWh, and its sub-meters 4, 3 and 1. At 2026-01-06 12:00, ws-1 jumps by 50,000.
func newBillSite(t *testing.T) *site {
	s := newSite(t, fmt.Sprintf(billPipeline, testserver.FreeAddress(t), hostile))
	start := time.Date(2026, 1, 1, 8, 0, 0, 0, time.UTC)
	jumpAt := time.Date(2026, 1, 6, 12, 0, 0, 0, time.UTC)
	var table strings.Builder
	table.WriteString("time,device,energy\n")
	for device, rate := range map[string]float64{"main": 10, "ws-1": 4, "ws-2": 3, "ws-3": 1} {
		for quarter := range 6*96 + 1 {
			at := start.Add(time.Duration(quarter) * 15 * time.Minute)
			reading := 1000 + rate*float64(quarter)/4
			if device == "ws-1" && !at.Before(jumpAt) {
				reading += 50_000
			}
			fmt.Fprintf(&table, "%s,%s,%.2f\n", at.Format(time.RFC3339), device, reading)
		}
	}

	must(t, s.Write("past.csv", table.String()))
	s.expect(0, "import", "past.csv")
	s.start()
	return s
}

func TestTheConsoleShowsABill(t *testing.T) {
	b := newTab(t)
	s := newBillSite(t)
	b.open(s)
	const twoDays = "reports?by=day&from=2026-01-02&to=2026-01-04"

	t.Log("a main meter with its sub-meters has the main meter's consumption")
	b.navigate(twoDays)
	b.awaitText(".figures", "Consumption 480.00 kWh all of it measured", "Peak demand 10.00 kW",
		"2026-01-02 08:00 – 2026-01-04 08:00")
	b.awaitText(".ranking", "main 480.00 of which ws-1 192.00 of which ws-2 144.00 of which ws-3 48.00")
	b.awaitText(".meters tr", "ws-1 part of main", "1,096 1,288 192.00")
	b.awaitText(".meters tr", "loss Virtual", "96.00")
	b.assertNoText(".ranking", "loss")
	b.assertNoText(".rows", "only ")
	b.awaitCharts("main", 1, lineBlue)

	t.Log("cost by tariff")
	b.awaitText(".figures", "Cost 420.00")
	b.awaitText(".tariffs", "peak 120.00 2 240.00", "valley 360.00 0.5 180.00", "Total 480.00 420.00")
	b.checkPage()

	t.Log("groups, and a download of what is shown")
	b.enter("[name=group_by]", "workshop")
	b.awaitText(".groups tr", "press 336.00 294.00")
	b.awaitText(".groups tr", hostile+" 48.00")
	b.awaitText(".groups", "need not add up")
	b.awaitText(".costs tr", "press peak 84.00 2 168.00")
	b.awaitText(".figures", "480.00 kWh")
	b.checkPage()
	b.enter(`[name="tag.workshop"]`, "press")
	b.awaitText(".figures", "336.00 kWh", "Cost 294.00")
	checkPressDownload(t, b)

	t.Log("a slow or failed request leaves no old figure")
	b.interceptFetch("report?", `() => new Promise(() => {})`)
	b.enter("[name=by]", "month")
	b.awaitText("main", "Working…")
	b.awaitCount(".figures", 0)
	b.interceptFetch("report?", `async () => Response.json({ error: "no such luck" }, { status: 400 })`)
	b.click("button", "Show")
	b.awaitText(".note.bad", "no such luck")
	b.awaitCount(".figures", 0)
	b.restoreFetch()

	t.Log("days and shifts that are cut short")
	b.navigate("reports?by=day&device=main&from=2026-01-03T00:00&to=2026-01-04")
	b.awaitText(".rows tr", "main 2026-01-02 only 01-03 00:00 to 01-03 08:00", "80.00")
	b.navigate("reports?by=shift&device=main&from=2026-01-03&to=2026-01-04")
	b.awaitText(".rows tr", "only 01-03 08:00 to 01-03 18:00 early", "100.00")
	b.awaitText(".rows tr", "2026-01-03 18:00 – 06:00 late", "120.00")

	t.Log("a period that starts before the data")
	b.navigate("reports?by=day&from=2025-12-30&to=2026-01-03")
	b.awaitText(".figures", "480.00 kWh the readings cover only part of the period")
	b.assertNoText("main", "all of it measured")

	t.Log("a total that lacks a meter is unknown")
	b.navigate("reports?by=day&from=2026-01-09&to=2026-01-10")
	b.awaitText(".figures", "Consumption Unknown no figure for main")

	t.Log("a virtual meter by itself")
	b.navigate(twoDays + "&device=loss")
	b.awaitText(".figures", "96.00 kWh all of it measured")
	b.assertNoErrors()
}

// checkPressDownload downloads the report that is shown, which must have only the selected group.
func checkPressDownload(t *testing.T, b *tab) {
	downloads := t.TempDir()
	_, err := chromedp.Call(b.Tab, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	must(t, err)
	b.click("#csv")
	var csv []byte
	testserver.Eventually(t, "the download", func() bool {
		csv, _ = os.ReadFile(filepath.Join(downloads, "report-energy-day.csv")) // It fails until the file is there.
		return len(csv) > 0
	})

	assertMatches(t, string(csv), `press,.*2026-01-02T08:00:00Z,.*,168,`)
	if strings.Contains(string(csv), "supply") {
		t.Errorf("the download has a group that is not selected:\n%s", csv)
	}
}

func TestTheConsoleSettlesAnOpenQuestion(t *testing.T) {
	b := newTab(t)
	s := newBillSite(t)
	const lastDay = "reports?by=day&device=ws-1&from=2026-01-06&to=2026-01-07"

	t.Log("a visitor is given the commands")
	b.open(s)
	b.navigate(lastDay)
	b.awaitText(".questions li", "ws-1", "2026-01-06 12:00:00", "Not booked: +50,001 kWh", "from 1,495 to 51,496",
		"rollcall correct dismiss")
	b.awaitCount(".questions li button", 0)
	b.awaitText(".figures", "95.00 kWh without what the open questions hold")
	b.checkPage()

	b.signIn(s)

	b.navigate(lastDay)

	submitCorrection(b, "Meter exchanged", map[string]string{"old": "1495.5", "new": "51495.5"})
	b.awaitText(".figures", "96.00 kWh measured, with corrections")
	b.awaitCount(".questions", 0)
	b.awaitText(".corrections li", "The old one ended at 1,495.5", "Li Na", hostile)
	b.checkPage()
	undoCorrection(b)

	submitCorrection(b, "Accept", nil)
	b.awaitText(".figures", "50,096.00 kWh")
	undoCorrection(b)

	t.Log("a refusal keeps what was typed")
	submitCorrection(b, "Wrong ratio", map[string]string{"from": "2026-01-01T08:00", "factor": "twice"})
	b.awaitText(".action .note.bad", "twice")
	b.awaitJS(`document.querySelector(".action [name=reason]").value === %q`, hostile)
	b.assertNoErrors("400")
	b.checkPage()
	b.enter(".action [name=factor]", "4/2")
	b.click(".action button", "Record")
	b.awaitText(".corrections li", "Multiplied by", "from 2026-01-01 08:00:00 to 2026-01-06 12:00:00")
	b.awaitText(".figures", "110.00 kWh")
	undoCorrection(b)

	t.Log("an improbable exchange is recorded only on request")
	submitCorrection(b, "Meter exchanged", map[string]string{"old": "14950", "new": "51495"})
	b.awaitText(".action .note.bad")
	b.click(".action button:not([hidden])", "all the same")
	b.awaitText(".corrections li", "The old one ended at 14,950")
	b.assertNoErrors("400")
	undoCorrection(b)

	t.Log("with the keyboard")
	b.awaitJS("(%s.focus(), true)", findElementJS(".questions button", "Dismiss"))
	must(t, b.Do(chromedp.KeyEvent(kb.Enter+kb.Escape+kb.Enter+"a fault"+kb.Enter)))
	b.awaitText(".corrections li", "is dismissed", "Li Na", "a fault")
	b.awaitText("[role=status]:focus", "is recorded for ws-1")
	b.awaitText(".figures", "95.00 kWh")
	b.awaitCount(".questions", 0)
	b.assertNoErrors()
}

// submitCorrection answers the open question with a remedy. The form must be invalid until it has a reason.
func submitCorrection(b *tab, remedy string, fields map[string]string) {
	b.t.Helper()
	b.click(".questions button", remedy)
	for name, value := range fields {
		b.enter(".action [name="+name+"]", value)
	}
	b.enter(".action [name=by]", "Li Na")
	b.awaitJS(`!document.querySelector(".action").checkValidity()`)
	b.enter(".action [name=reason]", hostile)
	b.click(".action button", "Record")
}

// undoCorrection undoes the correction that is shown, which opens the question again.
func undoCorrection(b *tab) {
	b.t.Helper()
	b.click(".corrections button", "Undo")
	b.enter(".action [name=reason]", "a mistake")
	b.click(".action button", "Undo the correction")
	b.awaitText("[role=status]", "is undone")
	b.awaitText(".questions", "+50,001 kWh")
	b.awaitText(".corrections li", "Undone Li Na", "a mistake")
}
