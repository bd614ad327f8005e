package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

var pdfDir = flag.String("pdf-dir", "", "a folder in which to keep the reports that the tests print")

const pdfReader = "pdftotext"

// openReport waits until a run's report is on the page, with its charts at their full width.
func (b *tab) openReport(run rig.Run) {
	b.t.Helper()
	b.navigate("alerts")
	b.awaitCount(".paper", 0)
	b.navigate("inspection?input=" + run.Input + "&run=" + run.Run)
	b.awaitText(".paper:has(.signatures)", run.Run)
	b.awaitJS(`[...document.querySelectorAll(".chart")].every((box) => box.querySelector("canvas").clientWidth === box.clientWidth)`)
}

// printSheets returns the text of each printed sheet, on one line.
func (b *tab) printSheets(name string) []string {
	b.t.Helper()
	pdf, err := b.Print()
	must(b.t, err)
	if *pdfDir != "" {
		must(b.t, os.WriteFile(filepath.Join(*pdfDir, name+".pdf"), pdf, 0o600))
	}
	reader := exec.Command(pdfReader, "-layout", "-", "-")
	reader.Stdin = bytes.NewReader(pdf)
	text, err := reader.Output()
	must(b.t, err)
	var sheets []string
	for sheet := range strings.SplitSeq(strings.TrimSuffix(string(text), "\f"), "\f") {
		sheets = append(sheets, oneLine(sheet))
	}
	return sheets
}

// checkSheets fails unless every sheet has the rope, the run and its own number.
func checkSheets(t *testing.T, sheets []string, rope string, run rig.Run) {
	t.Helper()
	for i, sheet := range sheets {
		top := fmt.Sprintf("Rope %s Run %s", rope, run.Run)
		bottom := fmt.Sprintf("Page %d of %d", i+1, len(sheets))
		if !strings.HasPrefix(sheet, top) || !strings.HasSuffix(sheet, bottom) {
			t.Errorf("want a sheet from %q to %q, got: %s", top, bottom, sheet)
		}
	}
}

// reportCase is a pass with a fault, and what its printed report must and must not say, as regular expressions.
type reportCase struct {
	name     string
	settings string
	rope     func(*ropemodel.Rope)
	faults   plant.RopeFaults
	// verdicts has the first sentences of each run's report.
	verdicts []string
	// These are about the first run.
	says, omits []string
}

func reportCases() []reportCase {
	const (
		completeWithFlaws = "Complete. Flaws found: 3."
		incomplete        = "Incomplete. This run does not vouch for the rope."
		shortHaltLimit    = "halt_limit = '3s'"
		notInspected      = "Not inspected: check by other means"
		// Signal health is judged in windows, so the edge of a stretch is known only so well.
		near10m = `(9\.[5-9]|10\.[0-4])\d+ m`
	)
	allFlaws := []string{
		`(4\.99\d|5\.00\d) m Severe Local fault`,
		`(11\.99\d|12\.00\d) m Severe Local fault`,
		`(16\.99\d|17\.00\d) m Severe Local fault`,
	}

	// The halt is longer than the default idle_timeout.
	silentHalt := plant.RopeFaults{Halts: []plant.Halt{{AtSample: 10_000, Duration: 4 * time.Second}}}
	haltedPass := append([]string{`Halted at 10\.000 m, and went on`, `20\.000 m, from 0\.000 m to 20\.000 m`}, allFlaws...)
	failing := func(channel int, kind ropemodel.FaultKind, fromMM float64) func(*ropemodel.Rope) {
		return func(r *ropemodel.Rope) {
			r.Faults = []ropemodel.ChannelFault{{Channel: channel, Kind: kind, FromMM: fromMM, ToMM: math.Inf(1)}}
		}
	}
	return []reportCase{{
		name:     "sound",
		rope:     func(r *ropemodel.Rope) { r.Breaks = nil },
		verdicts: []string{"Complete. No flaw was found."},
		says: []string{
			`rope: W-1 shaft: north`, `20\.000 m, to within 1 %`, `20\.000 m, from 0\.000 m to 20\.000 m`,
			`Why the run ended: it covered its length`,
			`Searched on lf\. Thresholds from \d[\d,.]* to \d`, `Searched on lma, with these limits: 6 %`,
		},
		omits: []string{"Incomplete", notInspected, "Not looked for"},
	}, {
		name:     "silent-halt",
		faults:   silentHalt,
		verdicts: []string{completeWithFlaws},
		says:     haltedPass,
		omits:    []string{"Incomplete", notInspected},
	}, {
		name:     "silent-halt-on-command",
		settings: "start = 'command'",
		faults:   silentHalt,
		verdicts: []string{completeWithFlaws},
		says:     haltedPass,
		omits:    []string{"Incomplete", notInspected},
	}, {
		name:     "damaged-to-the-end",
		settings: shortHaltLimit,
		faults:   plant.RopeFaults{DamageFrom: 11_000},
		verdicts: []string{incomplete + " Flaws found: 1, and there may be more."},
		says: []string{
			`ended after 11 m of the rope's 20 m`,
			`Why the run ended: .*damaged or dropped`,
			`11\.000 m 20\.000 m all The run ended before it`,
		},
	}, {
		name:     "restart",
		settings: shortHaltLimit,
		faults:   plant.RopeFaults{RestartAt: 10_000},
		verdicts: []string{incomplete + " Flaws found: 1,", incomplete + " Flaws found: 2,"},
		says:     []string{`Why the run ended: .*(restart|again)`, `10\.000 m 20\.000 m all The run ended before it`},
	}, {
		name:     "sensor-dies",
		settings: shortHaltLimit,
		faults:   plant.RopeFaults{DiesAt: 4000},
		verdicts: []string{incomplete},
		says: []string{
			`ended after 4 m of the rope's 20 m`,
			`Why the run ended: no frame`,
			`4\.000 m 20\.000 m all The run ended before it`,
		},
	}, {
		name:     "stuck-loss-of-area",
		rope:     failing(ropemodel.AreaChannel, ropemodel.Stuck, 0),
		verdicts: []string{incomplete + " Flaws found: 3,"},
		says:     append([]string{`0\.000 m 20\.000 m lma The channel is stuck`}, allFlaws...),
	}, {
		name:     "dead-local-fault",
		rope:     failing(ropemodel.FaultChannel, ropemodel.Dead, 0),
		verdicts: []string{incomplete},
		says:     []string{`0\.000 m 20\.000 m lf (The channel is dead|No rope signal)`},
	}, {
		name:     "dead-from-half-way",
		rope:     failing(ropemodel.FaultChannel, ropemodel.Dead, 10_000),
		verdicts: []string{incomplete + " Flaws found: 1,"},
		says:     []string{near10m + ` 20\.000 m lf The channel is dead`, allFlaws[0]},
		omits:    []string{`lf Rough`, `is rough`},
	}, {
		name:     "halt-while-sending",
		rope:     func(r *ropemodel.Rope) { r.Standstills = []ropemodel.Standstill{{AtSample: 10_000, Samples: 60_000}} },
		faults:   plant.RopeFaults{ExtraSamples: 60_000},
		verdicts: []string{incomplete + " Flaws found: 3,"},
		says: []string{
			`The rope may have stood still from`, near10m + ` (69\.[5-9]|70\.[0-4])\d+ m lf No rope signal`,
			`(71\.99\d|72\.00\d) m Severe Local fault lf \d+ mm [\d,.]+ At (11\.[5-9]|12\.[0-4])\d+ m if the rope stood still`,
		},
	}}
}

// checkPrintedReports prints the report of each of a case's runs, and checks what it says and omits.
func checkPrintedReports(b *tab, c reportCase, runs []rig.Run) {
	t := b.t
	for i, run := range runs {
		b.openReport(run)
		sheets := b.printSheets(fmt.Sprintf("%s-%d", c.name, i+1))
		checkSheets(t, sheets, c.name+" · W-1", run)
		report := strings.Join(sheets, " ")
		assertMatches(t, sheets[0], regexp.QuoteMeta("Rope inspection: "+c.name+" · W-1 "+c.verdicts[i]))
		assertMatches(t, sheets[len(sheets)-1], `(Curves|m Severe Local fault) .* Inspector Signature Date`)

		omits := []string{`100 %`}
		if !strings.Contains(c.verdicts[i], "No flaw") {
			omits = append(omits, `(?i)no flaw was found`)
		}
		if i == 0 {
			assertMatches(t, report, c.says...)
			omits = append(omits, c.omits...)
		}
		for _, pattern := range omits {
			if regexp.MustCompile(pattern).MatchString(report) {
				t.Errorf("the report says %q: %s", pattern, report)
			}
		}
	}
}

func TestThePrintedReportNeverGivesAFalseAllClear(t *testing.T) {
	testserver.Need(t, pdfReader)
	b := newTab(t)
	cases := reportCases()
	var hoists []hoist
	for _, c := range cases {
		rope := reportRope()
		if c.rope != nil {
			c.rope(&rope)
		}
		settings := c.settings + "\ntags = { rope = 'W-1', shaft = 'north' }"
		config := plant.RopeConfig{Rope: rope, Samples: reportSamples, Faults: c.faults}
		hoists = append(hoists, hoist{name: c.name, settings: settings, config: config})
	}

	s := newHoistSite(t, hoists...)
	b.open(s)

	for _, c := range cases {
		runs := s.analyzedRuns(c.name, len(c.verdicts))
		t.Run(c.name, func(t *testing.T) {
			checkPrintedReports(&tab{Browser: b.Browser, t: t}, c, runs)
		})
	}

	t.Log("the other pages give the same verdict")
	dead := s.analyzedRuns("sensor-dies", 1)[0]
	for _, address := range []string{"rope?input=sensor-dies", "run?input=sensor-dies&run=" + dead.Run} {
		b.navigate(address)
		b.awaitText("main", "Incomplete. This run does not vouch for the rope.", "Why the run ended: no frame",
			"4.000 m 20.000 m all The run ended before it",
			"Inspected 4.000 m of 20.000 m", "The rope may have flaws that are not listed.")
		b.assertNoText("main", "No flaw was found", "100 %")
		b.checkPage()
	}

	b.navigate("rope?input=sensor-dies")
	b.awaitText("tr:has(a[href*=inspection]) td:first-child", "Incomplete")

	t.Log("in Chinese")
	b.click("#language")
	b.awaitText(".verdict", "检测不完整", "未走完全绳即结束")
	b.awaitText("tr", "4.000 m", "检测结束时尚未到达")
	b.assertNoText("main", "未发现缺陷", "the run ended")
	b.checkPage()
}

func TestEverySheetNamesItsRunAndTheSignaturesAreNeverAlone(t *testing.T) {
	testserver.Need(t, pdfReader)
	b := newTab(t)
	// The tag is markup, and would end a string and a rule of a style sheet.
	const tag = `"; } <img src=x> \41 counter(page)`
	s := newHoistSite(t, hoist{
		name:     "hoist-1",
		settings: fmt.Sprintf("tags = { rope = %q }", tag),
		config:   plant.RopeConfig{Rope: reportRope(), Samples: reportSamples},
	})

	run := s.analyzedRuns("hoist-1", 1)[0]
	b.open(s)
	b.awaitText("nav a", "Rope")
	b.interceptFetch("stream/run?", `async (url, init) => {
		const run = await (await plainFetch(url, init)).json();
		run.flaws = Array.from({ length: flawCount }, (_, i) => ({ ...run.flaws[0], position_mm: 101 * (i + 1) }));
		return Response.json(run);
	}`)

	// check prints the report with so many flaws, and returns how many sheets it has.
	check := func(flaws int) int {
		b.awaitJS("window.flawCount = %d, true", flaws)
		b.openReport(run)
		sheets := b.printSheets(fmt.Sprintf("flaws-%02d", flaws))
		checkSheets(t, sheets, "hoist-1 · "+tag, run)
		lastFlaw := "Flaws No flaw was found"
		if flaws > 0 {
			lastFlaw = fmt.Sprintf(`%.3f m Severe Local fault lf`, 0.101*float64(flaws))
		}
		assertMatches(t, sheets[len(sheets)-1], lastFlaw+".* Inspector Signature Date")
		return len(sheets)
	}

	check(0)
	check(3)
	// The signatures are most at risk where the report has just outgrown a sheet.
	const few, many = 4, 68
	fewestSheets := check(few)
	outgrown := few + sort.Search(many-few, func(i int) bool { return check(few+i) > fewestSheets })
	if outgrown == many {
		t.Fatalf("%d flaws take no more sheets than %d", many-1, few)
	}

	for flaws := outgrown + 1; flaws <= outgrown+5; flaws++ {
		check(flaws)
	}
	b.checkPage()

	t.Log("another page is not printed under the report's name")
	b.navigate("alerts")
	b.awaitText("h1", "Alerts")
	if sheet := b.printSheets("alerts")[0]; strings.Contains(sheet, "Page 1") {
		t.Errorf("the alerts have the report's margins: %s", sheet)
	}
}
