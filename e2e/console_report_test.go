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
	"slices"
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

// reportSamples is those of a 20 m rope, one for each millimetre.
const reportSamples = 20_000

// reportRope has three severe flaws, at 5, 12 and 17 m.
func reportRope() ropemodel.Rope {
	rope := ropemodel.Rope{
		SpacingMM: 1, Seed: 1, NoiseSeed: 2, Noise: 40, Drift: 500, DriftLengthMM: 4000,
		Strand: ropemodel.Strand{PeriodMM: 30, Height: 500, Variation: 0.3},
	}
	for _, position := range []float64{5000, 12_000, 17_000} {
		rope.Breaks = append(rope.Breaks, ropemodel.Break{PositionMM: position, LengthMM: 16, Height: 7000, Lobes: 1})
	}
	return rope
}

// hoist is one rope input, and its sensor.
type hoist struct {
	name string
	// settings are added to the input's. Without start = "command", the sensor begins by itself.
	settings string
	config   plant.RopeConfig
}

// newHoistSite starts an agent that searches each hoist's 20 m rope for both kinds of flaw, and then the sensors.
func newHoistSite(t *testing.T, hoists ...hoist) *site {
	pipeline := "[[processors.flaws]]\narea = { per_percent = 500, diameter_mm = 40, limits = [{ window = 6, percent = 6 }] }\n"
	for i := range hoists {
		h := &hoists[i]
		address, err := testserver.FreeUDP()
		must(t, err)
		h.config.To = address
		h.config.Rate = ropeRate / 2
		pipeline += fmt.Sprintf("[[inputs.rope]]\nname = %q\nlisten = %q\nspacing_mm = 1\nlength_mm = 20000\nreorder_time = '1s'\n"+
			"channels = [{ name = 'lf' }, { name = 'lma' }]\n%s\n", h.name, address, h.settings)
	}
	s := newSite(t, pipeline)
	s.start()
	testserver.Eventually(t, "the inputs", func() bool {
		streams := s.status().Streams
		for _, stream := range streams {
			if len(stream.Counters) == 0 {
				return false
			}
		}
		return len(streams) == len(hoists)
	})
	for _, h := range hoists {
		if strings.Contains(h.settings, "start = 'command'") {
			s.expect(0, "stream", "start", "--input", h.name)
		}
		sensor, err := plant.StartRope(h.config)
		must(t, err)
		t.Cleanup(sensor.Close)
	}
	return s
}

// analyzedRuns waits until an input has so many runs, all analyzed.
func (s *site) analyzedRuns(input string, n int) []rig.Run {
	s.t.Helper()
	var runs []rig.Run
	testserver.Eventually(s.t, fmt.Sprintf("%d analyzed runs of %s", n, input), func() bool {
		runs = slices.DeleteFunc(s.runs(), func(r rig.Run) bool { return r.Input != input || !r.Analyzed })
		return len(runs) >= n
	})
	if len(runs) != n {
		s.t.Fatalf("%s has the runs %+v, want %d", input, runs, n)
	}
	return runs
}

// openReport waits until a run's report is on the page, with its charts at their full width.
func (b *tab) openReport(run rig.Run) {
	b.t.Helper()
	b.visit("alerts")
	b.counts(".paper", 0)
	b.visit("inspection?input=" + run.Input + "&run=" + run.Run)
	b.sees(".paper:has(.signatures)", run.Run)
	b.until(`[...document.querySelectorAll(".chart")].every((box) => box.querySelector("canvas").clientWidth === box.clientWidth)`)
}

// print returns the text of each printed sheet, on one line.
func (b *tab) print(name string) []string {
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
	allFlaws := []string{`(4\.99\d|5\.00\d) m Severe Local fault`, `(11\.99\d|12\.00\d) m Severe Local fault`, `(16\.99\d|17\.00\d) m Severe Local fault`}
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
			`rope: W-1 shaft: north`, `20\.000 m, to within 1 %`, `20\.000 m, from 0\.000 m to 20\.000 m`, `Why the run ended: it covered its length`,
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
		says:     []string{`ended after 11 m of the rope's 20 m`, `Why the run ended: .*damaged or dropped`, `11\.000 m 20\.000 m all The run ended before it`},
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
		says:     []string{`ended after 4 m of the rope's 20 m`, `Why the run ended: no frame`, `4\.000 m 20\.000 m all The run ended before it`},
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
		hoists = append(hoists, hoist{c.name, settings, plant.RopeConfig{Rope: rope, Samples: reportSamples, Faults: c.faults}})
	}
	s := newHoistSite(t, hoists...)
	b.open(s)

	for _, c := range cases {
		runs := s.analyzedRuns(c.name, len(c.verdicts))
		t.Run(c.name, func(t *testing.T) {
			b := &tab{b.Browser, t}
			for i, run := range runs {
				b.openReport(run)
				sheets := b.print(fmt.Sprintf("%s-%d", c.name, i+1))
				checkSheets(t, sheets, c.name+" · W-1", run)
				report := strings.Join(sheets, " ")
				contains(t, sheets[0], regexp.QuoteMeta("Rope inspection: "+c.name+" · W-1 "+c.verdicts[i]))
				contains(t, sheets[len(sheets)-1], `(Curves|m Severe Local fault) .* Inspector Signature Date`)
				omits := []string{`100 %`}
				if !strings.Contains(c.verdicts[i], "No flaw") {
					omits = append(omits, `(?i)no flaw was found`)
				}
				if i == 0 {
					contains(t, report, c.says...)
					omits = append(omits, c.omits...)
				}
				for _, pattern := range omits {
					if regexp.MustCompile(pattern).MatchString(report) {
						t.Errorf("the report says %q: %s", pattern, report)
					}
				}
			}
		})
	}

	t.Log("the other pages give the same verdict")
	dead := s.analyzedRuns("sensor-dies", 1)[0]
	for _, address := range []string{"rope?input=sensor-dies", "run?input=sensor-dies&run=" + dead.Run} {
		b.visit(address)
		b.sees("main", "Incomplete. This run does not vouch for the rope.", "Why the run ended: no frame", "4.000 m 20.000 m all The run ended before it",
			"Inspected 4.000 m of 20.000 m", "The rope may have flaws that are not listed.")
		b.lacks("main", "No flaw was found", "100 %")
		b.sound()
	}
	b.visit("rope?input=sensor-dies")
	b.sees("tr:has(a[href*=inspection]) td:first-child", "Incomplete")

	t.Log("in Chinese")
	b.click("#language")
	b.sees(".verdict", "检测不完整", "未走完全绳即结束")
	b.sees("tr", "4.000 m", "检测结束时尚未到达")
	b.lacks("main", "未发现缺陷", "the run ended")
	b.sound()
}

func TestEverySheetNamesItsRunAndTheSignaturesAreNeverAlone(t *testing.T) {
	testserver.Need(t, pdfReader)
	b := newTab(t)
	// The tag is markup, and would end a string and a rule of a style sheet.
	const tag = `"; } <img src=x> \41 counter(page)`
	s := newHoistSite(t, hoist{"hoist-1", fmt.Sprintf("tags = { rope = %q }", tag), plant.RopeConfig{Rope: reportRope(), Samples: reportSamples}})
	run := s.analyzedRuns("hoist-1", 1)[0]
	b.open(s)
	b.sees("nav a", "Rope")
	b.divert("stream/run?", `async (url, init) => {
		const run = await (await plainFetch(url, init)).json();
		run.flaws = Array.from({ length: flawCount }, (_, i) => ({ ...run.flaws[0], position_mm: 101 * (i + 1) }));
		return Response.json(run);
	}`)

	// check prints the report with so many flaws, and returns how many sheets it has.
	check := func(flaws int) int {
		b.until("window.flawCount = %d, true", flaws)
		b.openReport(run)
		sheets := b.print(fmt.Sprintf("flaws-%02d", flaws))
		checkSheets(t, sheets, "hoist-1 · "+tag, run)
		lastFlaw := "Flaws No flaw was found"
		if flaws > 0 {
			lastFlaw = fmt.Sprintf(`%.3f m Severe Local fault lf`, 0.101*float64(flaws))
		}
		contains(t, sheets[len(sheets)-1], lastFlaw+".* Inspector Signature Date")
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
	b.sound()

	t.Log("another page is not printed under the report's name")
	b.visit("alerts")
	b.sees("h1", "Alerts")
	if sheet := b.print("alerts")[0]; strings.Contains(sheet, "Page 1") {
		t.Errorf("the alerts have the report's margins: %s", sheet)
	}
}
