//go:build linux

package fleet

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const totalMeter = `
[[virtual_meters]]
name = "total"
input = "meters"
point = "energy"
add = ["m*"]
`

// mustDo runs a command that must succeed.
func mustDo(t *testing.T, m *fleetrig.Member, args ...string) {
	t.Helper()
	result := m.Do(args...)
	if result.Status != 0 {
		t.Fatalf("%v on %s: %s%s", args, m.Name, result.Stdout, result.Stderr)
	}
}

// importHours imports a meter's values at so many hours after a time.
func importHours(t *testing.T, m *fleetrig.Member, meter string, start time.Time, values map[int]int, flags ...string) {
	t.Helper()
	table := "time,energy\n"
	for _, hour := range slices.Sorted(maps.Keys(values)) {
		table += fmt.Sprintf("%s,%d\n", start.Add(time.Duration(hour)*time.Hour).Format(time.RFC3339), values[hour])
	}
	if err := m.Write("table.csv", table); err != nil {
		t.Fatal(err)
	}
	mustDo(t, m, append([]string{"import", "table.csv", "--input", fleetrig.PlainInput, "--device", meter}, flags...)...)
}

// pastReport is the part of `rollcall report --json` that is checked.
type pastReport struct {
	Rows []struct {
		Device      string
		Consumption float64
	}
	Unreachable []struct {
		Member      string
		CopyThrough time.Time `json:"copy_through"`
	}
}

func (r pastReport) String() string {
	sums := map[string]float64{}
	for _, row := range r.Rows {
		sums[row.Device] += row.Consumption
	}
	return fmt.Sprint(sums)
}

func TestEveryMemberGivesTheSameFigures(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 3, Meters: 3, NoRatios: true, Extra: totalMeter})
	f.Start()
	from := f.NextSlot()
	a := f.Members[0]
	b := f.Members[1]
	c := f.Members[2]

	// Each member gets a part of an earlier day. The amounts go on from a reading on another member, and one value that c has
	// is replaced from a.
	day := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -2)
	importHours(t, c, "m1", day, map[int]int{0: 1000, 1: 1010, 2: 1020}, "--readings")
	importHours(t, b, "m1", day, map[int]int{3: 7, 4: 13}, "--amounts")
	importHours(t, b, "m2", day, map[int]int{0: 500, 1: 505, 2: 510, 3: 515, 4: 520}, "--readings")
	importHours(t, c, "m3", day, map[int]int{0: 100, 1: 101, 2: 102, 3: 103, 4: 104}, "--readings")
	importHours(t, a, "m3", day, map[int]int{4: 105}, "--readings", "--on-conflict", "keep_last")
	period := fleetrig.Period(day, day.Add(4*time.Hour))
	scale := []string{"correct", "scale", "--input", fleetrig.PlainInput, "--device", "m2", "--factor", "2", "--reason", "a test"}
	mustDo(t, c, append(scale, period...)...)

	const want = "map[m1:40 m2:40 m3:5 total:85]"
	report := func(m *fleetrig.Member) (made pastReport, status int) {
		status = m.RunJSON(&made, append([]string{"report", "--point", "energy"}, period...)...)
		return made, status
	}
	to := f.AwaitSlots(2)
	whole := f.RequireAllCounted(a, from, to)
	for _, m := range f.Members {
		if made, status := report(m); made.String() != want || status != 0 {
			t.Errorf("%s reports %v with status %d, want %s", m.Name, made, status, want)
		}
		if gaps := m.Gaps(from, to); !reflect.DeepEqual(gaps.Devices, whole.Devices) {
			t.Errorf("%s has the gaps %+v, and a has %+v", m.Name, gaps, whole)
		}
	}

	awaitCopies(t, c)
	c.Kill()
	for _, m := range f.Others(c) {
		made, status := report(m)
		isNamed := len(made.Unreachable) == 1 && made.Unreachable[0].Member == "c" && made.Unreachable[0].CopyThrough.After(to)
		if made.String() != want || status != 1 || !isNamed {
			t.Errorf("without c, %s reports %v with status %d, and lacks %+v", m.Name, made, status, made.Unreachable)
		}
		if gaps := m.Gaps(from, to); !reflect.DeepEqual(gaps.Devices, whole.Devices) || gaps.Status != 1 {
			t.Errorf("without c, %s has the gaps %+v, want %+v", m.Name, gaps, whole)
		}
	}
}

const completenessRule = `
[[alerts]]
name = "incomplete"
completeness_below = 0.99
window = "2m"
for = "0s"
`

func TestAShortfallIsStillAlertedAfterItsLinkHasMoved(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Extra: completenessRule})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	var meter *fleetrig.Meter
	testserver.Eventually(t, "a meter of a", func() bool {
		for name, holder := range a.Holders() {
			if holder == a.Name {
				meter = f.Meter(name)
			}
		}
		return meter != nil
	})

	a.CutFromMeter(meter, relay.Refused)
	b.CutFromMeter(meter, relay.Refused)
	f.AwaitSlots(4)
	f.Heal()
	f.AwaitEvenShares(a, b)
	awaitCopies(t, a)
	a.Stop()
	f.AwaitEvenShares(b)

	// The failed slots are only in the store of a, of which b has a copy.
	testserver.Eventually(t, "b to raise the alert", func() bool {
		f.AwaitSlots(1)
		return strings.Contains(b.Do("status").Stdout, "the completeness of meters/"+meter.Name)
	})
}
