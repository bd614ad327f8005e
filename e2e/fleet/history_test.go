//go:build linux

package fleet

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// storeCopies is an entry of `fleet.stores` in a status.
type storeCopies struct {
	Member string
	Former bool
	Copies []struct {
		Member  string
		Through time.Time
	}
}

// keepersOf returns the members that have a member's present or former store up to a time, as m's status says.
func keepersOf(m *fleetrig.Member, origin string, former bool, through time.Time) []string {
	var status struct {
		Fleet struct{ Stores []storeCopies }
	}
	m.RunJSON(&status, "status")
	var keepers []string
	for _, store := range status.Fleet.Stores {
		for _, kept := range store.Copies {
			if store.Member == origin && store.Former == former && kept.Through.After(through) {
				keepers = append(keepers, kept.Member)
			}
		}
	}
	return keepers
}

// awaitCopies waits until the store of each member has a copy with all that is stored now.
func awaitCopies(t *testing.T, members ...*fleetrig.Member) {
	t.Helper()
	now := time.Now()
	for _, m := range members {
		testserver.Eventually(t, "a copy of the store of "+m.Name, func() bool {
			return len(keepersOf(m, m.Name, false, now)) > 0
		})
	}
}

// billedPeriod is some seconds in which every meter was polled, and the consumption up to the last reading.
type billedPeriod struct {
	from, to    time.Time
	consumption map[string]float64
}

// pollForAWhile then has the meters fail, so that no later reading adds to their consumption.
func pollForAWhile(t *testing.T, f *fleetrig.Fleet) billedPeriod {
	t.Helper()
	const deviceFailure = 4
	p := billedPeriod{from: f.NextSlot()}
	p.to = f.AwaitSlots(4)
	f.AwaitSlots(1)
	for _, meter := range f.Meters {
		if err := meter.Device.Set(plant.Exception(deviceFailure)); err != nil {
			t.Fatal(err)
		}
	}
	f.AwaitSlots(2)
	return p
}

// bill notes the consumption, which must be at least the simulator's in the period.
func (p *billedPeriod) bill(t *testing.T, f *fleetrig.Fleet, m *fleetrig.Member) {
	t.Helper()
	f.RequireAllGood(m, p.from, p.to)
	p.consumption, _ = m.Consumption()
	for _, meter := range f.Meters {
		least := meter.Energy(p.to.Add(-2*time.Second)) - meter.Energy(p.from)
		if p.consumption[meter.Name] < least {
			t.Fatalf("%s has used at least %v, but the report has %v", meter.Name, least, p.consumption)
		}
	}
}

func (p *billedPeriod) requireUnchanged(t *testing.T, f *fleetrig.Fleet, m *fleetrig.Member) {
	t.Helper()
	f.RequireAllGood(m, p.from, p.to)
	consumption, _ := m.Consumption()
	if diff := cmp.Diff(p.consumption, consumption); diff != "" {
		t.Errorf("the report of %s has changed:\n%s", m.Name, diff)
	}
}

func startAndJoin(m *fleetrig.Member) { m.AwaitLogAfter("joined the fleet", m.Start) }

// requireOutput runs a command, and checks its exit status and that it prints some texts.
func requireOutput(t *testing.T, m *fleetrig.Member, args []string, status int, texts ...string) {
	t.Helper()
	result := m.Do(args...)
	printed := result.Stdout + result.Stderr
	if result.Status != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(printed, text) }) {
		t.Fatalf("%v exits %d, want %d and %q in:\n%s", args, result.Status, status, texts, printed)
	}
}

func TestAMemberReturnsWithAnEmptyDisk(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 4})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	period := pollForAWhile(t, f)
	period.bill(t, f, a)
	awaitCopies(t, b)

	b.LoseDisk()
	startAndJoin(b)
	end := f.AwaitSlots(1)
	for _, m := range f.Members {
		f.RequireAllCounted(m, period.from, end)
		period.requireUnchanged(t, f, m)
	}
	testserver.Eventually(t, "b's former store to be on both members", func() bool {
		return len(keepersOf(a, "b", true, period.to)) == 2
	})
	requireOutput(t, a, []string{"status"}, 1, "COPY ON", "b (former)")
}

func TestAMemberIsRetiredWithFleetForget(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 3, Meters: 6})
	f.Start()
	a := f.Members[0]
	c := f.Members[2]
	period := pollForAWhile(t, f)
	period.bill(t, f, a)
	awaitCopies(t, f.Members...)
	requireOutput(t, a, []string{"fleet", "forget", "c"}, 1, "c is running")
	firstKeeper := keepersOf(a, "c", false, period.to)[0]

	c.Stop()
	requireOutput(t, a, []string{"fleet", "forget", "c"}, 0,
		"The fleet has forgotten c", "by a and b.", "That is all that it had stored")
	f.RequireAllCounted(a, period.from, f.AwaitSlots(1))
	period.requireUnchanged(t, f, a)

	keeper := f.Members[slices.IndexFunc(f.Members, func(m *fleetrig.Member) bool { return m.Name == firstKeeper })]
	keeper.LoseDisk()
	startAndJoin(keeper)
	period.requireUnchanged(t, f, keeper)

	// With its old folder, c has its store as its own again.
	startAndJoin(c)
	awaitCopies(t, c)
	period.requireUnchanged(t, f, c)
	if former := keepersOf(a, "c", true, time.Time{}); len(former) > 0 {
		t.Errorf("%v keep a former store of c", former)
	}
}

func TestAMergeMendsWhatWasNeverCopied(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 4})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	awaitCopies(t, b)

	// Nothing of this period reaches a.
	a.CutCallsTo(b, relay.Refused)
	b.CutCallsTo(a, relay.Refused)
	period := pollForAWhile(t, f)
	requireOutput(t, a, []string{"fleet", "merge", b.DataDir()}, 2, "an agent is running")
	a.AwaitLogAfter("took links", b.Stop)

	requireOutput(t, a, []string{"fleet", "forget", "b"}, 1, "by a alone", "gaps and reports lack", "b is forgotten")
	gaps := f.RequireAllCounted(a, period.from, period.to)
	if !slices.ContainsFunc(gaps.Devices, func(d fleetrig.DeviceGaps) bool { return d.Good == 0 }) {
		t.Errorf("before the merge, gaps says %+v", gaps)
	}
	requireOutput(t, a, []string{"fleet", "merge", b.DataDir()}, 0, "Merged the store")
	requireOutput(t, a, []string{"fleet", "merge", b.DataDir()}, 0, "is here already")
	correct := []string{"correct", "scale", "--input", "meters", "--device", "m1", "--factor", "2", "--reason", "a test"}
	requireOutput(t, a, append(correct, fleetrig.Period(period.from, period.to)...), 0)
	period.bill(t, f, a)

	// A backup is another store with the same slots. It is merged with no agent running, and nothing counts twice.
	backup := filepath.Join(t.TempDir(), "backup")
	requireOutput(t, b, []string{"backup", backup}, 0)
	a.Stop()
	requireOutput(t, a, []string{"fleet", "merge", "--json", backup}, 0, `"added":true`)
	period.requireUnchanged(t, f, a)

	// An agent that was never in the fleet takes its whole history over.
	lone := f.AddMember("lone")
	agentTable, rest, _ := strings.Cut(lone.Pipeline(), "[fleet]")
	_, inputs, _ := strings.Cut(rest, "[[")
	if err := lone.Write("rollcall.toml", agentTable+"[["+inputs); err != nil {
		t.Fatal(err)
	}
	requireOutput(t, lone, []string{"fleet", "merge", a.DataDir()}, 0, "of a,", "of b,", "1 correction")
	period.requireUnchanged(t, f, lone)
}
