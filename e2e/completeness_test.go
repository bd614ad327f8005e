package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// slotCount is the part of an answer that states completeness.
type slotCount struct{ Expected, Good int }

// countIn adds up the devices of gaps or of the roll call, or the rows of a report.
func countIn(t *testing.T, answer string) slotCount {
	t.Helper()
	var lists struct{ Devices, Rows []slotCount }
	must(t, json.Unmarshal([]byte(answer), &lists))
	var sum slotCount
	for _, c := range append(lists.Devices, lists.Rows...) {
		sum.Expected += c.Expected
		sum.Good += c.Good
	}
	return sum
}

func TestCommandsAndTheAPIStateTheSameCompleteness(t *testing.T) {
	s := newSite(t, "[agent]\ntimezone = 'UTC'\nlisten = '127.0.0.1:0'\n"+fmt.Sprintf(onePoint, "1m", true))
	writeJuneTables(t, s)
	s.expect(0, "import", "most.csv")
	assertMatches(t, s.expect(1, "gaps").Stdout, `meters m1 +2,880 +2,784 +96\.66 %`,
		`2026-06-10T00:00:00Z +2026-06-11T00:00:00Z +96 .* rows are missing from the imported history`)
	assertMatches(t, s.expect(1, "gaps", "--from", "2026-05-31", "--to", "2026-07-01").Stderr,
		"Not counted: 1,440 slots of meters m1")

	s.start()
	url := s.consoleURL()

	getFrom := func(route, from string) string {
		response, err := http.Get(url + "/api/v1/" + route + "from=" + from + "&to=2026-07-01")
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}

	get := func(route string) string { return getFrom(route, "2026-06-01") }
	expectEverywhere := func(device string, want slotCount) {
		t.Helper()
		do := func(args ...string) string {
			return s.Do(append(args, "--json", "--device", device, "--from", "2026-06-01", "--to", "2026-07-01")...).Stdout
		}
		for name, answer := range map[string]string{
			"gaps":                do("gaps"),
			"a report by day":     do("report"),
			"a report by month":   do("report", "--by", "month"),
			"the API's gaps":      get("gaps?device=" + device + "&"),
			"the API's report":    get("report?by=hour&device=" + device + "&"),
			"the API's roll call": get("roll-call?"),
		} {
			if got := countIn(t, answer); got != want {
				t.Errorf("%s has %+v, want %+v", name, got, want)
			}
		}
	}

	expectEverywhere("m1", slotCount{Expected: 2880, Good: 2784})

	s.expect(0, "import", "tenth.csv")
	expectEverywhere("m1", slotCount{Expected: 2880, Good: 2880})
	if result := s.expect(0, "gaps", "--from", "2026-06-01", "--to", "2026-07-01"); result.Stderr != "" {
		t.Errorf("of a whole month, gaps notes: %s", result.Stderr)
	}

	s.expect(0, "correct", "exclude", "--input", "meters", "--device", "m1", "--from", "2026-06-20",
		"--to", "2026-06-22", "--reason", "a loose clamp")
	s.expect(0, "correct", "rename", "--input", "meters", "--device", "m1", "--new-name", "main",
		"--reason", "a better name", "--force")
	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), `"m1"`, `"main"`, 1)))
	s.expect(0, "reload")
	expectEverywhere("main", slotCount{Expected: 2880, Good: 2688})
	assertMatches(t, s.expect(1, "gaps", "--to", "2026-07-01").Stdout,
		`meters main .* 192 .* excluded by correction \S+: a loose clamp`)

	// The device's page draws the same history, from readings or else from the summaries.
	for _, from := range []string{"2026-06-01", "2026-01-01"} {
		var page struct {
			Times []int64 `json:"times_ms"`
		}
		must(t, json.Unmarshal([]byte(getFrom("device?input=meters&device=main&", from)), &page))
		if len(page.Times) < 600 {
			t.Errorf("from %s, the trends of the renamed device have %d columns", from, len(page.Times))
		}
	}

	must(t, s.Write("odd.csv", "time,energy\n2026-01-03 09:00,10\n2026-01-20 14:00,50\n2026-01-24 08:00,60\n"))
	s.expect(0, "import", "odd.csv")
	assertMatches(t, s.expect(0, "report", "--by", "month", "--to", "2026-02-01").Stderr,
		"Completeness leaves out some time .*: main")
}

// writeJuneTables writes a reading for each quarter hour of June: the 10th in tenth.csv, and the rest in most.csv.
func writeJuneTables(t *testing.T, s *site) {
	var otherDays, tenth strings.Builder
	for i := range 30 * 96 {
		at := time.Date(2026, 6, 1, 0, 15*i, 0, 0, time.UTC)
		table := &otherDays
		if at.Day() == 10 {
			table = &tenth
		}
		fmt.Fprintf(table, "%s,%d\n", at.Format(time.RFC3339), 1000+i)
	}

	must(t, s.Write("most.csv", "time,energy\n"+otherDays.String()))
	must(t, s.Write("tenth.csv", "time,energy\n"+tenth.String()))
}

func TestADeviceThatIsTakenOutAndPutBackMissesNoRows(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 2}, "200ms", toFile)
	agent := s.start()
	for _, devices := range []int{1, 2, 1, 2} {
		s.collect(400 * time.Millisecond)
		must(t, s.Write("devices.csv", string(plant.DevicesCSV(p.Devices()[:devices]))))
		s.expect(0, "reload")
	}
	s.collect(0)
	must(t, agent.Stop())
	// A busy machine can cost a slot, so gaps may exit 1.
	result := s.Do("gaps", "--device", p.Devices()[1].Name)
	if strings.Contains(result.Stdout, "rows are missing") {
		t.Errorf("gaps prints\n%s", result.Stdout)
	}
	assertMatches(t, result.Stderr, `Not counted: \d+ slots of env `+p.Devices()[1].Name)
}
