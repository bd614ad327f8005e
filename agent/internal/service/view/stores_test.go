package view

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func hourOf(hour int) time.Time { return firstDay.Add(time.Duration(hour) * time.Hour) }

// newMembers returns a fleet whose stores have these devices on their rolls.
func newMembers(t *testing.T, names string, pipeline ...*sdk.Source) []*testAgent {
	var members []*testAgent
	for _, name := range strings.Fields(names) {
		member := newTestAgent(t, name, pipeline...)
		set, err := copies.Open(member.folder.Store, copies.Options{Member: name, Summaries: summary.ForCopies})
		must(t, err)
		t.Cleanup(func() { set.Close() })
		member.copies = set
		members = append(members, member)
	}
	joinMembers(members...)
	return members
}

// copyStoreOf brings the agent's copy of another's store up to date.
func (a *testAgent) copyStoreOf(origin *testAgent) {
	a.t.Helper()
	for {
		request, err := a.copies.Next(origin.copies.Own().Store)
		a.must(err)
		piece, err := origin.copies.Answer(a.t.Context(), request)
		a.must(err)
		result, err := a.copies.Apply(a.t.Context(), request, piece)
		a.must(err)
		if result.CaughtUp {
			return
		}
	}
}

// damageCopyOf overwrites the readings in the agent's copy of another's store.
func (a *testAgent) damageCopyOf(origin *testAgent) {
	dir, err := copies.Dir(a.folder.Settings().DataDir, origin.copies.Own().Store)
	a.must(err)
	files, err := filepath.Glob(filepath.Join(dir, datadir.ReadingsDir, "*"))
	a.must(err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		a.must(err)
		a.must(os.WriteFile(file, make([]byte, len(data)), datadir.FileMode))
	}
}

// figures returns the Good and the expected slots of the first hours, a device's consumption, and who is named.
func (a *testAgent) figures(device string, hours int) string {
	a.t.Helper()
	var query ReportQuery
	query.From = firstDay.Format(time.RFC3339)
	query.To = hourOf(hours).Format(time.RFC3339)
	found, err := a.site().Gaps(a.t.Context(), GapQuery{Query: query.Query})
	a.must(err)
	query.Devices = []string{device}
	query.By = []string{"month"}
	made, err := a.site().Report(a.t.Context(), query)
	a.must(err)

	text := fmt.Sprintf("%d of %d, %v", found.Sites[0].Good, found.Sites[0].Expected, made.Rows[0].Consumption)
	for _, absent := range made.Unreachable {
		text += ", lacks " + absent.Name()
		if !absent.CopyThrough.IsZero() {
			text += " beyond its copy"
		}
	}
	if len(found.Unreachable) != len(made.Unreachable) {
		a.t.Errorf("gaps lacks %v, and the report %v", found.Unreachable, made.Unreachable)
	}
	return text
}

func expectFigures(members []*testAgent, device string, hours int, want string) {
	for _, member := range members {
		member.t.Helper()
		if got := member.figures(device, hours); got != want {
			member.t.Errorf("%s says %q, want %q", member.name, got, want)
		}
	}
}

// polledInTurn returns three members, each of which has polled the meter m for ten hours, and c first.
func polledInTurn(t *testing.T) (a, b, c *testAgent) {
	m := hourlyMeter("m", someKWh)
	members := newMembers(t, "a b c", m)
	members[2].store(m, 0, 10, tenAnHourFrom(1000))
	members[0].store(m, 10, 20, tenAnHourFrom(1000))
	members[1].store(m, 20, 31, tenAnHourFrom(1000))
	return members[0], members[1], members[2]
}

func TestAStoreAndItsCopiesCountOnce(t *testing.T) {
	a, b, c := polledInTurn(t)
	a.copyStoreOf(c)
	b.copyStoreOf(c)
	c.copyStoreOf(a)
	expectFigures(a.peers, "m", 30, "30 of 30, 300")
	if stores := a.site().findStores(t.Context()).List(); len(stores) != 2 {
		t.Errorf("a asks %d other stores", len(stores))
	}
}

func TestAMemberThatIsDownIsAnsweredForByItsCopyAndWaitedForOnce(t *testing.T) {
	a, b, c := polledInTurn(t)
	a.copyStoreOf(c)
	c.down = true
	expectFigures([]*testAgent{a, b}, "m", 30, "30 of 30, 300, lacks c beyond its copy")

	c.missedCalls.Store(0)
	var query ReportQuery
	made, err := b.site().Report(t.Context(), query)
	must(t, err)
	want := "c: it is down; a copy of its records up to " + c.now.UTC().Format(time.RFC3339) + " is included"
	if !strings.Contains(made.Unreachable.Error(), want) || c.missedCalls.Load() != 1 {
		t.Errorf("after %d calls to c, the message is %q", c.missedCalls.Load(), made.Unreachable.Error())
	}
}

func TestAFormerStoreStaysInEveryView(t *testing.T) {
	a, b, c := polledInTurn(t)
	a.copyStoreOf(c)
	joinMembers(a, b) // c is forgotten.
	expectFigures(a.peers, "m", 30, "30 of 30, 300")

	period := Period{From: firstDay.Format(time.RFC3339), To: hourOf(30).Format(time.RFC3339)}
	for _, member := range a.peers {
		device, err := member.site().Device(t.Context(), DeviceQuery{Device: api.Device{Input: "meters", Device: "m"}, Period: period})
		if err != nil || len(device.Times) != 30 || device.Member == "c" || device.Unreachable != nil {
			t.Errorf("%s draws %d slots of a device on %q, with the error %v", member.name, len(device.Times), device.Member, err)
		}
		roll, err := member.site().RollCall(t.Context(), RollQuery{Query: Query{Period: period}, Columns: 30, Limit: 1})
		if err != nil || roll.Good < 30 {
			t.Errorf("the roll call of %s has %+v, with the error %v", member.name, roll.Count, err)
		}
	}

	// Its member comes back with an empty disk.
	returned := newMembers(t, "c", a.pipeline...)[0]
	joinMembers(a, b, returned)
	expectFigures(a.peers, "m", 30, "30 of 30, 300")
}

func TestACopyIsReadWithoutAFleetOrAnAgent(t *testing.T) {
	a, b, c := polledInTurn(t)
	a.copyStoreOf(b)
	a.copyStoreOf(c)
	a.peers = nil
	a.folder.Store = nil
	expectFigures([]*testAgent{a}, "m", 30, "30 of 30, 300")
}

func TestADamagedCopyGivesWayOrIsNamed(t *testing.T) {
	a, b, c := polledInTurn(t)
	a.copyStoreOf(c)
	b.copyStoreOf(c)
	joinMembers(a, b)
	a.damageCopyOf(c)
	expectFigures(a.peers, "m", 30, "30 of 30, 300")

	b.damageCopyOf(c)
	for _, member := range a.peers {
		if got := member.figures("m", 30); !strings.HasSuffix(got, "lacks c (a former store)") {
			t.Errorf("%s says %q", member.name, got)
		}
	}
}

func TestTheCopyThatReachesFurthestAnswers(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	members := newMembers(t, "a b c", m)
	a := members[0]
	b := members[1]
	c := members[2]
	c.store(m, 0, 5, tenAnHourFrom(1000))
	a.copyStoreOf(c)
	c.store(m, 5, 10, tenAnHourFrom(1000))
	b.copyStoreOf(c)
	a.store(m, 10, 21, tenAnHourFrom(1000))
	joinMembers(a, b)
	expectFigures(a.peers, "m", 20, "20 of 20, 200")

	b.damageCopyOf(c)
	expectFigures(a.peers, "m", 20, "15 of 20, 200, lacks c (a former store) beyond its copy")
}

func TestAReleasedMemberGivesItsOwnPart(t *testing.T) {
	a, _, c := polledInTurn(t)
	c.released = true
	expectFigures([]*testAgent{a}, "m", 30, "30 of 30, 300")
}

func TestEveryMemberGivesTheSameReasonForASlotThatTwoHaveMissed(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	members := []*testAgent{newTestAgent(t, "a", m), newTestAgent(t, "b", m)}
	joinMembers(members...)
	for _, member := range members {
		outage := &sdk.Outage{Source: m, From: hourOf(0), To: hourOf(5), Quality: sdk.BadOutOfService, Reason: member.name}
		must(t, member.folder.Store.Readings.Append([]sdk.Record{outage}))
	}
	for _, member := range members {
		found, err := member.site().Gaps(t.Context(), GapQuery{})
		must(t, err)
		if gap := found.Devices[0].Gaps[0]; gap.Reason != "a" || gap.Slots != 5 {
			t.Errorf("%s has the gap %+v", member.name, gap)
		}
	}
}

func TestACopysRollMakesNoOutage(t *testing.T) {
	a, b, c := polledInTurn(t)
	a.copyStoreOf(c)
	joinMembers(a, b)
	copied, err := a.folder.Copy(c.copies.Own().Store)
	must(t, err)
	part, err := copied.Tracks(t.Context(), PartRequest{From: firstDay, To: hourOf(30), Now: hourOf(30)})
	must(t, err)
	isOutage := func(s completeness.Stretch) bool { return s.Outage }
	if len(part.Tracks) != 1 || slices.ContainsFunc(part.Tracks[0].Stretches, isOutage) {
		t.Errorf("the copy has the tracks %+v", part.Tracks)
	}
	if _, err := a.folder.Copy("../.."); !api.IsWrongCall(err) {
		t.Errorf("a path as an id gives %v", err)
	}
}

func TestAVirtualMeterIsMadeOfFormerStoresToo(t *testing.T) {
	main := hourlyMeter("main", someKWh)
	hall := hourlyMeter("hall", someKWh)
	members := newMembers(t, "a b c", main, hall)
	a := members[0]
	b := members[1]
	c := members[2]
	b.store(main, 0, 25, tenAnHourFrom(1000))
	c.store(hall, 0, 25, func(hour float64) float64 { return 500 + 4*hour })
	a.copyStoreOf(c)
	joinMembers(a, b)
	a.folder.Billing = lossOfMain("h*")
	b.folder.Billing = a.folder.Billing
	expectFigures(a.peers, "loss", 24, "48 of 48, 144")

	b.correct("scale hall from=2026-03-01 to=2026-03-03 factor=2")
	expectFigures(a.peers, "loss", 24, "48 of 48, 48")
}

func TestACorrectionThatOnlyACopyHasStands(t *testing.T) {
	a, b, c := polledInTurn(t)
	receipt, err := c.check("scale m from=2026-03-01 to=2026-03-01T05:00 factor=2")
	must(t, err)
	a.down = true
	b.down = true
	receipt, err = c.corrector().Record(t.Context(), receipt)
	if err != nil || !strings.Contains(strings.Join(receipt.Notices, " "), "Only this member has this") {
		t.Errorf("the notices are %q, with the error %v", receipt.Notices, err)
	}
	a.down = false
	b.down = false
	a.copyStoreOf(c)
	joinMembers(a, b)
	expectFigures(a.peers, "m", 30, "30 of 30, 350")

	must(t, a.folder.KeepCopiedCorrections())
	if got := a.correctionEvents(); !reflect.DeepEqual(got, c.correctionEvents()) {
		t.Errorf("a has taken over %+v", got)
	}
	b.undo(receipt.ID)
	expectFigures(a.peers, "m", 30, "30 of 30, 300")
}

func TestAStepIsSettledByACopyThatReachesPastIt(t *testing.T) {
	accept := correction.Correction{Kind: correction.Accept, At: hourOf(5)}
	roster := peer.Roster{Self: "a", Peers: []peer.Peer{{Name: "a"}, {Name: "b"}, {Name: "c"}}}
	for through, isAllowed := range map[time.Time]bool{{}: false, hourOf(4): false, hourOf(6): true} {
		err := checkQuorum(accept, roster, peer.Unreachable{{Member: "c", CopyThrough: through}})
		if (err == nil) != isAllowed {
			t.Errorf("with a copy up to %v, the check gives %v", through, err)
		}
	}
}

// newcomer is the group of a member that has started on an empty disk without etcd.
type newcomer struct{ peer.Alone }

func (newcomer) Roster() peer.Roster { return peer.Roster{Self: "a", Trouble: "etcd is down"} }

func TestAMemberThatKnowsNoOthersYetSaysSo(t *testing.T) {
	a, _, _ := polledInTurn(t)
	site := Site{Folder: a.folder, Peers: newcomer{}}
	found, err := site.Gaps(t.Context(), GapQuery{})
	if err != nil || !strings.Contains(found.Unreachable.Error(), "etcd cannot say who the members are") {
		t.Errorf("gaps lacks %v, with the error %v", found.Unreachable, err)
	}
	if checkQuorum(correction.Correction{Kind: correction.Scale}, site.Peers.Roster(), found.Unreachable) == nil {
		t.Error("a correction is allowed")
	}
}

func TestAPollThatSeveralStoresHaveCountsOnce(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	members := newMembers(t, "a b c", m)
	members[0].store(m, 0, 10, tenAnHourFrom(1000))
	members[0].store(m, 25, 30, tenAnHourFrom(1000))
	members[1].store(m, 0, 20, tenAnHourFrom(1000))
	members[2].store(m, 5, 27, tenAnHourFrom(1000))

	period := Period{From: firstDay.Format(time.RFC3339), To: hourOf(30).Format(time.RFC3339)}
	for _, member := range members {
		device, err := member.site().Device(t.Context(), DeviceQuery{Device: api.DeviceOf(m), Period: period})
		must(t, err)
		if device.Polls.Count != 30 || len(device.Times) != 30 {
			t.Errorf("%s counts %d polls, and draws %d slots", member.name, device.Polls.Count, len(device.Times))
		}
	}
}

func TestPastAlertsIncludeThoseOfAFormerStoreOnce(t *testing.T) {
	a, b, c := polledInTurn(t)
	record := func(member *testAgent, id string) {
		event := &sdk.Event{Type: alert.EventType, ID: id, Site: "s", Time: member.now}
		must(t, member.folder.Store.Events.Record(nil, []*sdk.Event{event}))
	}
	record(c, "of-c")
	record(c, "of-both")
	record(a, "of-both")
	a.copyStoreOf(c)
	joinMembers(a, b)

	for _, member := range a.peers {
		past, err := member.site().Alerts(t.Context(), 10)
		must(t, err)
		text := fmt.Sprintf("%s", past.Events)
		if len(past.Events) != 2 || !strings.Contains(text, `"of-c"`) || past.Unreachable != nil {
			t.Errorf("%s has the alerts %s, and lacks %v", member.name, text, past.Unreachable)
		}
	}
}

// A copy has all summaries, so its report is whole although it has room for no readings.
func TestAReportIsWholeFromACopyWithoutItsReadings(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	members := newPagingFleet(t, 3, 100, meter)
	gone := members[2]
	for day := range 3 {
		gone.store(meter, 24*day, 24*day+24, tenAnHourFrom(0))
		must(t, gone.folder.Store.Begin(ledger.NewRoll(gone.pipeline, hourOf(24*day+24), nil)))
	}
	keepCopyWithin(t, members[1], gone, 1)
	joinMembers(members[:2]...)
	expectFigures(members[:2], "m", 48, "48 of 48, 480")

	var query ReportQuery
	query.From = firstDay.Format(time.RFC3339)
	for _, member := range members[:2] {
		made, err := member.site().Report(t.Context(), query)
		if err != nil || !made.WholeFrom.IsZero() {
			t.Errorf("the report of %s is whole from %v, with the error %v", member.name, made.WholeFrom, err)
		}
	}
}

func TestACorrectionCutsAQuarterHourInAFormerStore(t *testing.T) {
	m := hourlyMeter("m", someKWh)
	m.Interval = time.Minute
	members := newMembers(t, "a b c", m)
	var records []sdk.Record
	for minute := range 61 {
		reading := goodReading(m, 0, float64(1000+minute*minute))
		reading.Slot = reading.Slot.Add(time.Duration(minute) * time.Minute)
		reading.CollectedAt = reading.Slot
		records = append(records, reading)
	}
	appendRecords(members[2], records...)
	members[0].copyStoreOf(members[2])
	joinMembers(members[:2]...)

	// The meter has counted 49 by then.
	members[1].correct("scale m from=2026-03-01 to=2026-03-01T00:07 factor=2")
	expectFigures(members[:2], "m", 1, "60 of 60, 3649")
}
