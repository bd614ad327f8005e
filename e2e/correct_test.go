package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const twoMeters = `[agent]
timezone = "Asia/Shanghai"
data_dir = "data"
listen = "127.0.0.1:0"

[[inputs.exec]]
name = "meters"
interval = "1h"
devices = [{ name = "swapped", command = "true" }, { name = "low", command = "false" }]
points = [{ name = "energy", unit = "kWh", counter = true }]

`

// aprilSite runs twoMeters, with the readings of troubledApril.
type aprilSite struct {
	*site
}

// troubledApril has a meter that was exchanged, and one that showed three quarters of its true 640 a day for a week.
func troubledApril() string {
	table := "time,device,energy\n"
	for day := range 31 {
		swapped := 174120 + 720*day
		if day > 11 {
			swapped = 13377 - 720*(30-day)
		}
		low := 300000 + 640*day
		if day >= 8 && day < 15 {
			low = low * 3 / 4
		}
		midnight := time.Date(2025, 4, 1+day, 0, 0, 0, 0, time.UTC).Format("2006-01-02 15:04")
		table += fmt.Sprintf("%s,swapped,%d\n%[1]s,low,%[3]d\n", midnight, swapped, low)
	}
	return table
}

// expectApril checks a device's consumption, unless that is empty, and the number of its open questions.
func (s *aprilSite) expectApril(device, consumption string, questions int) {
	s.t.Helper()
	result := s.expect(min(questions, 1), "report", "--device", device, "--by", "month", "--from", "2025-04-01",
		"--to", "2025-05-01", "--json")
	var report struct {
		Rows []struct {
			Consumption json.Number
			Estimated   bool
		}
		Questions []any
	}
	must(s.t, json.Unmarshal([]byte(result.Stdout), &report))
	if len(report.Rows) != 1 || len(report.Questions) != questions ||
		consumption != "" && (report.Rows[0].Consumption.String() != consumption || report.Rows[0].Estimated) {
		s.t.Errorf("want exactly %q with %d questions for %s, and got %s", consumption, questions, device, result.Stdout)
	}
}

// expectAnswer calls a route of the API, and checks the status and a part of the body.
func (s *aprilSite) expectAnswer(method, route, token, body string, status int, text string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.consoleURL()+"/api/v1/"+route,
		strings.NewReader(body))
	must(s.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(answer), text) {
		s.t.Errorf("%s %s: %s, %v: %s", method, route, response.Status, err, answer)
	}
}

func TestCorrectionsMakeABillRightAndOutliveARestore(t *testing.T) {
	s := &aprilSite{site: newSite(t, twoMeters+toFile)}
	must(t, s.Write("april.csv", troubledApril()))
	s.expect(0, "import", "april.csv", "--input", "meters")
	s.expectApril("low", "", 2)
	correct := func(status int, typed string) string {
		t.Helper()
		args := append(strings.Fields("correct "+typed), "--input", "meters", "--reason", "work order 7", "--who", "Li")
		return strings.TrimSpace(s.expect(status, args...).Stdout)
	}

	exchange := correct(0, "exchange --device swapped --at 2025-04-12T10:15 --old 182340 --new 12")
	s.expectApril("swapped", "21585", 0)
	want := `"id":"correction/`
	if !strings.Contains(s.readFile("out.jsonl"), want) || !strings.Contains(s.readFile("out.jsonl"), exchange) {
		t.Errorf("the output has no event for the correction %q", exchange)
	}

	agent := s.start()
	s.consoleURL()
	const week = "scale --device low --from 2025-04-09 --to 2025-04-16 --factor 4/3"
	scale := correct(0, week)
	correct(2, week)
	s.expectApril("low", "19200", 0)
	s.expect(0, "backup", "copy")

	token := strings.TrimSpace(s.readFile("data/access/token"))
	undo := fmt.Sprintf(`{"id":%q,"by":"Wang"}`, scale)
	again := `{"kind":"scale","input":"meters","device":"low","from":"2025-04-09","to":"2025-04-16","factor":"4/3","reason":"again"}`
	s.expectAnswer("POST", "corrections/undo", "", undo, 401, "token")
	s.expectAnswer("POST", "corrections", "", again, 401, "token")
	s.expectAnswer("POST", "corrections", token, again, 400, scale)
	s.expectAnswer("POST", "corrections", token, strings.Replace(again, "4/3", "2", 1), 400,
		`add --force","doubt":"the correction `+scale)
	s.expectAnswer("POST", "corrections/undo", token, undo, 200, `"by":"Wang"`)
	s.expectApril("low", "", 2)
	s.expectAnswer("POST", "corrections", token, again, 200, `"address":"127.0.0.1"`)
	s.expectAnswer("GET", "corrections", "", "", 200, `"reason":"work order 7","by":"Li"`)
	must(t, agent.Stop())

	data := filepath.Join(s.Dir, "data")
	must(t, os.RemoveAll(data))
	must(t, os.Rename(filepath.Join(s.Dir, "copy"), data))
	s.expectApril("swapped", "21585", 0)
	s.expectApril("low", "19200", 0)

	correct(0, "rename --device low --new-name press")
	s.expectApril("press", "19200", 0)
	readings := s.jsonLines("query", "--device", "press", "--to", "2025-06-01")
	if len(readings) != 31 || readings[0].Device != "low" {
		t.Errorf("under the new name, query gives %+v", readings)
	}

	s.expect(0, "correct", "undo", scale)
	s.expectApril("press", "", 2)
	list := s.expect(0, "correct", "list", "--device", "press").Stdout
	if !strings.Contains(list, scale+"  scale (undone)") || strings.Contains(list, exchange) {
		t.Errorf("the list of press is\n%s", list)
	}

	must(t, os.Remove(filepath.Join(data, "events.db")))
	result := s.expect(1, "report", "--device", "swapped")
	if result.Stdout != "" || !strings.Contains(result.Stderr, exchange) {
		t.Errorf("without its correction, the report is %s%s", result.Stdout, result.Stderr)
	}
}
