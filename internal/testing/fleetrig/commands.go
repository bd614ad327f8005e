//go:build linux

package fleetrig

import (
	"encoding/json"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// statusPause keeps a test that waits on a command's answer from taking the processor.
const statusPause = 200 * time.Millisecond

// RunJSON runs a command with --json, decodes what it prints, and returns its exit status.
func (m *Member) RunJSON(into any, args ...string) int {
	m.fleet.t.Helper()
	result := m.Do(append(args, "--json")...)
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		m.fleet.t.Fatalf("%v on %s: %v\n%s%s", args, m.Name, err, result.Stdout, result.Stderr)
	}
	return result.Status
}

// Period returns the flags for [from, to).
func Period(from, to time.Time) []string {
	return []string{"--from", from.UTC().Format(time.RFC3339Nano), "--to", to.UTC().Format(time.RFC3339Nano)}
}

// Holders returns, by the name of each meter whose last slot was Good, the member that polled it.
func (m *Member) Holders() map[string]string {
	m.fleet.t.Helper()
	var status struct {
		Devices []struct {
			Device, Member, Quality string
			LastSlot                time.Time `json:"last_slot"`
		}
	}
	asked := time.Now()
	m.RunJSON(&status, "status")

	holders := map[string]string{}
	for _, d := range status.Devices {
		isRecent := asked.Sub(d.LastSlot) < 2*m.fleet.Config.Interval+time.Second
		if d.Quality == "Good" && isRecent {
			holders[d.Device] = d.Member
		}
	}
	return holders
}

// Gaps is the part of `rollcall gaps --json` that is checked.
type Gaps struct {
	Devices []DeviceGaps
	// Status is the command's exit status.
	Status      int `json:"-"`
	Unreachable []struct{ Member, Reason string }
}

// DeviceGaps is one device's slots.
type DeviceGaps struct {
	Device                    string
	Expected, Good, Uncounted int
	Gaps                      []Gap
}

// Gap is slots that are not Good.
type Gap struct {
	From, To        time.Time
	Slots           int
	Quality, Reason string
}

// Gaps runs `rollcall gaps` for [from, to).
func (m *Member) Gaps(from, to time.Time) Gaps {
	m.fleet.t.Helper()
	var gaps Gaps
	gaps.Status = m.RunJSON(&gaps, append([]string{"gaps"}, Period(from, to)...)...)
	return gaps
}

// Consumption returns each meter's consumption by `rollcall report`, over all time, and the command's exit status.
func (m *Member) Consumption() (map[string]float64, int) {
	m.fleet.t.Helper()
	var report struct {
		Rows []struct {
			Device      string
			Consumption float64
		}
	}
	status := m.RunJSON(&report, "report", "--point", "energy")
	sums := map[string]float64{}
	for _, row := range report.Rows {
		sums[row.Device] += row.Consumption
	}
	return sums, status
}

// Query runs `rollcall query` with any further flags, and returns its records and its exit status.
func (m *Member) Query(flags ...string) ([]rig.Line, int) {
	m.fleet.t.Helper()
	result := m.Do(append([]string{"query", "--json"}, flags...)...)
	lines, err := rig.Lines(result.Stdout)
	m.fleet.must(err)
	return lines, result.Status
}
