package view

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pagingGroup is a [testAgent]'s group that also answers the calls of query and events.
type pagingGroup struct {
	*testAgent
	mu sync.Mutex
	// beforePage, unless it is nil, is called with the member that is about to be asked for a page.
	beforePage func(*testAgent)
}

func (g *pagingGroup) Call(ctx context.Context, call peer.Call) (json.RawMessage, error) {
	if !slices.Contains([]string{CallNames, CallReadingPage, CallEventPage}, call.Name) {
		return g.testAgent.Call(ctx, call)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	member := g.peers[slices.IndexFunc(g.peers, func(m *testAgent) bool { return m.name == call.Member })]
	if g.beforePage != nil && call.Name != CallNames {
		g.beforePage(member)
	}
	switch {
	case member.released:
		return nil, errors.New(peer.UnknownCall)
	case member.down:
		return nil, errors.New("it is down")
	}

	folder := member.folder
	if call.Store != "" {
		var err error
		folder, err = folder.Copy(call.Store)
		if err != nil {
			return nil, err
		}
	}
	switch call.Name {
	case CallNames:
		return answerCall(ctx, call, folder.StoredNames)
	case CallEventPage:
		return answerCall(ctx, call, folder.EventPage)
	}
	return answerCall(ctx, call, folder.ReadingPage)
}

// newPagingFleet returns members a, b, c and so on, whose pages have so many records.
func newPagingFleet(t *testing.T, size, pageRecords int, pipeline ...*sdk.Source) []*testAgent {
	var members []*testAgent
	for i := range size {
		member := newTestAgent(t, string(rune('a'+i)), pipeline...)
		member.folder.Cursors = NewCursors()
		member.folder.Cursors.pageRecords = pageRecords
		t.Cleanup(member.folder.Cursors.Close)
		members = append(members, member)
	}
	joinMembers(members...)
	return members
}

func pagingSite(a *testAgent) Site { return Site{Folder: a.folder, Peers: &pagingGroup{testAgent: a}} }

// queryResult is all that a query gives.
type queryResult struct {
	lines       []string
	counts      ReadingCounts
	outageSlots int64
	wholeFrom   time.Time
	notes       []string
	unreachable error
}

func runQuery(t *testing.T, site Site, query ReadingQuery) queryResult {
	t.Helper()
	readings, err := site.OpenReadings(t.Context(), query, func(string) {})
	must(t, err)
	defer readings.Close()

	var result queryResult
	result.counts, err = readings.Each(func(record sdk.Record) error {
		result.lines = append(result.lines, string(record.AppendJSON(nil)))
		return nil
	})
	must(t, err)
	result.outageSlots, err = readings.OutageSlots()
	must(t, err)
	result.wholeFrom, err = readings.WholeFrom()
	must(t, err)
	result.notes, err = readings.ThinnerNotes()
	must(t, err)
	result.unreachable = readings.Unreachable()
	return result
}

func requireSameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s gives\n%s\nwant\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func slotAt(hour int) time.Time { return firstDay.Add(time.Duration(hour) * time.Hour) }

func goodReading(source *sdk.Source, hour int, value float64) *sdk.Reading {
	reading := &sdk.Reading{Source: source, Slot: slotAt(hour), CollectedAt: slotAt(hour), Revision: 1}
	for range source.Points {
		reading.Values = append(reading.Values, sdk.FloatValue(value))
	}
	return reading
}

func withFailedPoint(reading *sdk.Reading, point int) *sdk.Reading {
	failed := *reading
	failed.Values = slices.Clone(reading.Values)
	failed.Values[point] = sdk.Value{}
	failed.Problems = []sdk.Problem{{Point: point, Quality: sdk.BadTimeout, Reason: "no answer"}}
	return &failed
}

func outageOf(source *sdk.Source, from, to int, quality sdk.Quality) *sdk.Outage {
	return &sdk.Outage{Source: source, From: slotAt(from), To: slotAt(to), Quality: quality, Reason: "stopped"}
}

// appendRecords stores copies, since a store may change what it is given.
func appendRecords(a *testAgent, records ...sdk.Record) {
	var copied []sdk.Record
	for _, record := range records {
		switch r := record.(type) {
		case *sdk.Reading:
			copied = append(copied, new(*r))
		case *sdk.Outage:
			copied = append(copied, new(*r))
		}
	}
	a.must(a.folder.Store.Readings.Append(copied))
}

// splitHistory is the records of a lone agent, and the same spread over the stores of a fleet.
type splitHistory struct {
	random *rand.Rand
	whole  []sdk.Record
	parts  [3][]sdk.Record
}

// spread gives each record to another store.
func (h *splitHistory) spread(records ...sdk.Record) {
	order := h.random.Perm(len(h.parts))
	for i, record := range records {
		h.parts[order[i]] = append(h.parts[order[i]], record)
	}
}

func (h *splitHistory) addDevice(source *sdk.Source, hours int) {
	for hour := 0; hour < hours; hour++ {
		reading := goodReading(source, hour, h.random.Float64())
		h.whole = append(h.whole, reading)
		switch h.random.IntN(7) {
		case 0: // Two stores share their past.
			h.spread(reading, reading)
		case 1: // Each member has one of the points.
			h.spread(withFailedPoint(reading, 0), withFailedPoint(reading, 1))
		case 2: // Another member has polled it too, a moment later.
			later := goodReading(source, hour, -1)
			later.CollectedAt = later.CollectedAt.Add(time.Second)
			h.spread(reading, later, withFailedPoint(later, 0))
		case 3: // An import on another member has replaced it.
			imported := goodReading(source, hour, -2)
			imported.Revision = 2
			imported.Flags = sdk.Imported
			h.whole = append(h.whole, imported)
			h.spread(reading, imported)
		case 4: // Its member dies. One taker's outage begins too early, and a backfill fills the first slot.
			length := 2 + h.random.IntN(4)
			outage := outageOf(source, hour+1, hour+1+length, sdk.BadOutOfService)
			filled := goodReading(source, hour+1, -3)
			filled.Flags = sdk.Backfilled
			h.whole = append(h.whole, outage, filled)
			early := outageOf(source, hour, hour+1+length, sdk.BadOutOfService)
			h.spread(reading, early, outage)
			h.spread(filled)
			hour += length
		default:
			h.spread(reading)
		}
	}
}

func TestSplittingAStoreOverAFleetChangesNoQuery(t *testing.T) {
	pipeline := []*sdk.Source{hourlyMeter("m1", someKWh, someVolt), hourlyMeter("m2", someKWh, someHz)}
	queries := []ReadingQuery{
		{},
		{Outages: true},
		{Outages: true, Query: Query{Points: []string{"voltage"}}},
		{Query: Query{Selection: api.Selection{Devices: []string{"m2"}}, Period: Period{From: "2026-03-02", To: "2026-03-03"}}},
	}
	for seed := range uint64(4) {
		history := splitHistory{random: rand.New(rand.NewPCG(seed, 0))}
		for _, source := range pipeline {
			history.addDevice(source, 80)
		}
		lone := newTestAgent(t, "", pipeline...)
		appendRecords(lone, history.whole...)
		members := newPagingFleet(t, len(history.parts), 1+history.random.IntN(30), pipeline...)
		for i, member := range members {
			appendRecords(member, history.parts[i]...)
		}

		for i, query := range queries {
			want := runQuery(t, lone.site(), query)
			if len(want.lines) == 0 {
				t.Fatalf("query %d selects nothing", i)
			}
			for _, member := range members {
				what := fmt.Sprintf("seed %d, query %d, on %s,", seed, i, member.name)
				got := runQuery(t, pagingSite(member), query)
				requireSameLines(t, what, got.lines, want.lines)
				if got.counts != want.counts || got.outageSlots != want.outageSlots || got.unreachable != nil {
					t.Fatalf("%s counts %+v and %d slots of outages (%v), want %+v and %d",
						what, got.counts, got.outageSlots, got.unreachable, want.counts, want.outageSlots)
				}
			}
		}
	}
}

func TestAQueryGoesOnAfterItsCursorWasClosedAndSeesNothingNewer(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	members := newPagingFleet(t, 2, 4, meter)
	members[1].store(meter, 0, 30, tenAnHourFrom(0))
	want := runQuery(t, pagingSite(members[0]), ReadingQuery{}).lines

	pages := 0
	group := &pagingGroup{testAgent: members[0], beforePage: func(member *testAgent) {
		member.folder.Cursors.Close()
		if pages > 0 {
			member.store(meter, 100+pages, 101+pages, tenAnHourFrom(0))
		}
		pages++
	}}
	got := runQuery(t, Site{Folder: members[0].folder, Peers: group}, ReadingQuery{})
	requireSameLines(t, "a query whose cursors are closed", got.lines, want)
	if len(want) != 30 || pages != 8 {
		t.Errorf("%d records came in %d pages, want 30 in 8", len(want), pages)
	}
}

func TestPagesReadTheStoreOnceAndCursorsAreBounded(t *testing.T) {
	cursors := NewCursors()
	starts := 0
	open := 0
	source := func(_ int, send func(RecordPage) error) (RecordPage, error) {
		starts++
		open++
		defer func() { open-- }()
		for range 3 {
			if err := send(RecordPage{}); err != nil {
				return RecordPage{}, err
			}
		}
		return RecordPage{Damage: "last"}, nil
	}

	var page RecordPage
	var err error
	for range 4 {
		page, err = cursors.nextPage(t.Context(), page.Cursor, source)
		must(t, err)
	}
	if page.Cursor != "" || page.Damage != "last" || starts != 1 || open != 0 {
		t.Fatalf("the last page is %+v, after %d starts of which %d are open", page, starts, open)
	}

	for range 2 * maxCursors {
		_, err := cursors.nextPage(t.Context(), "", source)
		must(t, err)
	}
	if open != maxCursors {
		t.Errorf("%d abandoned queries are open, want %d", open, maxCursors)
	}
	cursors.Close()
	if open != 0 {
		t.Errorf("%d queries are still open", open)
	}
}

// keepCopyWithin gives a keeper a copy of a member's store as it is now, with room for so many bytes of readings.
func keepCopyWithin(t *testing.T, keeper, origin *testAgent, budget int64) {
	t.Helper()
	open := func(a *testAgent) *copies.Set {
		options := copies.Options{Member: a.name, Summaries: summary.ForCopies, Budget: func() int64 { return budget }}
		set, err := copies.Open(a.folder.Store, options)
		must(t, err)
		return set
	}
	source := open(origin)
	target := open(keeper)
	var result copies.Result
	for !result.CaughtUp {
		request, err := target.Next(source.Own().Store)
		must(t, err)
		piece, err := source.Answer(t.Context(), request)
		must(t, err)
		result, err = target.Apply(t.Context(), request, piece)
		must(t, err)
	}
	must(t, errors.Join(source.Close(), target.Close()))
}

func TestAFormerStoreTellsWhatDidNotFitItsCopyAndWhatWasLostWithIt(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	members := newPagingFleet(t, 3, 100, meter)
	gone := members[2]
	for day := range 3 {
		gone.store(meter, 24*day, 24*day+24, tenAnHourFrom(0))
		must(t, gone.folder.Store.Begin(ledger.NewRoll(gone.pipeline, slotAt(24*day+24), nil)))
	}
	keepCopyWithin(t, members[1], gone, 1)
	// The next four slots were lost with the disk.
	members[0].store(meter, 76, 80, tenAnHourFrom(0))
	joinMembers(members[:2]...)

	for _, member := range members[:2] {
		early := runQuery(t, pagingSite(member), ReadingQuery{Query: Query{Period: Period{To: "2026-03-04"}}})
		if kept := len(early.lines); kept == 72 || !early.wholeFrom.Equal(slotAt(72-kept)) {
			t.Errorf("%s has the last %d of 72 readings, and says that they are whole from %v", member.name, kept, early.wholeFrom)
		}
		if len(early.notes) != 1 || !strings.Contains(early.notes[0], "a former store of c") {
			t.Errorf("the notes on %s are %q", member.name, early.notes)
		}

		late := runQuery(t, pagingSite(member), ReadingQuery{Query: Query{Period: Period{From: "2026-03-04", To: "2026-03-05"}}})
		if !late.wholeFrom.Equal(slotAt(76)) || len(late.notes) != 1 || !strings.Contains(late.notes[0], "lost (4 in all)") {
			t.Errorf("on %s, the last day is whole from %v, with the notes %q", member.name, late.wholeFrom, late.notes)
		}
	}
}

func TestAMemberThatStopsAnsweringIsNamedAndItsCopyGoesOn(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	members := newPagingFleet(t, 3, 4, meter)
	a := members[0]
	b := members[1]
	c := members[2]
	a.store(meter, 0, 5, tenAnHourFrom(0))
	b.store(meter, 5, 30, tenAnHourFrom(0))
	want := runQuery(t, pagingSite(a), ReadingQuery{}).lines
	keepCopyWithin(t, c, b, 1<<30)

	pages := 0
	group := &pagingGroup{testAgent: a, beforePage: func(member *testAgent) {
		if member == b {
			pages++
			b.down = pages > 2
		}
	}}
	for _, site := range []Site{{Folder: a.folder, Peers: group}, pagingSite(a), pagingSite(c)} {
		got := runQuery(t, site, ReadingQuery{})
		requireSameLines(t, "a query without b", got.lines, want)
		unreachable, _ := errors.AsType[peer.Unreachable](got.unreachable)
		if !unreachable.Has("b") {
			t.Errorf("b is not named in %v", got.unreachable)
		}
	}

	// Once b is forgotten, its copy is a former store, and nothing is lacking.
	joinMembers(a, c)
	got := runQuery(t, pagingSite(a), ReadingQuery{})
	requireSameLines(t, "a query after b was forgotten", got.lines, want)
	must(t, got.unreachable)
}

func TestAMemberOfTheReleaseIsNamed(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	members := newPagingFleet(t, 2, 4, meter)
	members[0].store(meter, 0, 5, tenAnHourFrom(0))
	members[1].released = true

	got := runQuery(t, pagingSite(members[0]), ReadingQuery{})
	if len(got.lines) != 5 || got.unreachable == nil || !strings.Contains(got.unreachable.Error(), "b: "+peer.UnknownCall) {
		t.Errorf("the query gives %d records and %v", len(got.lines), got.unreachable)
	}
}

func TestLostSlotsCountUntilAnyStoreFillsThem(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	members := newPagingFleet(t, 2, 4, meter)
	appendRecords(members[0], outageOf(meter, 0, 4, sdk.BadOutOfService))
	appendRecords(members[1], outageOf(meter, 2, 3, sdk.BadDataLost))

	got := runQuery(t, pagingSite(members[0]), ReadingQuery{Outages: true})
	var want []string
	for _, outage := range []*sdk.Outage{
		outageOf(meter, 0, 2, sdk.BadOutOfService),
		outageOf(meter, 2, 3, sdk.BadDataLost),
		outageOf(meter, 3, 4, sdk.BadOutOfService),
	} {
		want = append(want, string(outage.AppendJSON(nil)))
	}
	requireSameLines(t, "a query of overlapping outages", got.lines, want)
	if !got.wholeFrom.Equal(slotAt(3)) {
		t.Errorf("the records are whole from %v, want %v", got.wholeFrom, slotAt(3))
	}

	filled := goodReading(meter, 2, 1)
	filled.Flags = sdk.Backfilled
	appendRecords(members[0], filled)
	if got := runQuery(t, pagingSite(members[1]), ReadingQuery{}); !got.wholeFrom.IsZero() || got.outageSlots != 3 {
		t.Errorf("after a backfill, they are whole from %v with %d slots in outages", got.wholeFrom, got.outageSlots)
	}
}

func TestAWideTableHasTheColumnsAndNamesOfAllStores(t *testing.T) {
	first := hourlyMeter("m1", someKWh)
	second := hourlyMeter("m2", someVolt, someKWh)
	members := newPagingFleet(t, 2, 2, first, second)
	members[0].store(second, 0, 3, tenAnHourFrom(0))
	members[1].store(first, 1, 6, tenAnHourFrom(0))

	for _, member := range members {
		readings, err := pagingSite(member).OpenReadings(t.Context(), ReadingQuery{}, func(string) {})
		must(t, err)
		defer readings.Close()
		table, err := readings.Wide(0)
		must(t, err)
		members[1].store(first, 50, 51, tenAnHourFrom(0))
		counts, err := table.Each(func(WideRow) error { return nil })
		must(t, err)
		if len(table.Columns) != 2 || table.Columns[0].Name != "energy" || table.Rows < 8 || counts.Selected != table.Rows {
			t.Errorf("%s has the columns %v, and %d rows of which it gives %d", member.name, table.Columns, table.Rows, counts.Selected)
		}
	}

	typo := ReadingQuery{Query: Query{Selection: api.Selection{Devices: []string{"m1", "m3"}}}}
	_, err := pagingSite(members[0]).OpenReadings(t.Context(), typo, func(string) {})
	if err == nil || !strings.Contains(err.Error(), "m3") {
		t.Errorf("a device that no store has gives %v", err)
	}
}

func TestOnlyWhatNoOtherStoreHasRevisedIsSentAgain(t *testing.T) {
	meter := hourlyMeter("m", someKWh, someVolt)
	members := newPagingFleet(t, 2, 2, meter)
	revised := func(reading *sdk.Reading) *sdk.Reading {
		reading.Revision = 2
		reading.Flags = sdk.Imported
		return reading
	}
	former := []sdk.Record{
		goodReading(meter, 0, 1),
		goodReading(meter, 1, 1),
		goodReading(meter, 2, 1),
		revised(goodReading(meter, 3, 1)),
		outageOf(meter, 4, 5, sdk.BadOutOfService),
	}
	appendRecords(members[1],
		goodReading(meter, 0, 2),
		revised(goodReading(meter, 1, 2)),
		revised(withFailedPoint(goodReading(meter, 2, 2), 1)),
		former[3],
	)

	site := pagingSite(members[0])
	kept := slices.Clone(former)
	must(t, site.RevisionsOf(site.findStores(t.Context()), "former").Newest(t.Context(), kept))
	if kept[0] != former[0] || kept[1] != nil || kept[3] != former[3] || kept[4] != former[4] {
		t.Fatalf("%v are kept of %v", kept, former)
	}
	want := []sdk.Value{sdk.FloatValue(2), sdk.FloatValue(1)}
	if mixed := kept[2].(*sdk.Reading); !slices.Equal(mixed.Values, want) || mixed.Revision != 2 {
		t.Errorf("the slot of which one point was revised is sent as %s", mixed.AppendJSON(nil))
	}
}

func TestRevisionsAreReadAheadWithinALimit(t *testing.T) {
	const hours = 300
	meters := []*sdk.Source{hourlyMeter("m1", someKWh), hourlyMeter("m2", someKWh)}
	members := newPagingFleet(t, 2, 1000, meters...)
	var revised []sdk.Record
	for hour := 0; hour < hours; hour += 3 {
		for _, meter := range meters {
			reading := goodReading(meter, hour, 2)
			reading.Revision = 2
			revised = append(revised, reading)
		}
	}
	appendRecords(members[1], revised...)

	const batchSize = 10
	for _, limit := range []int{1, 15, maxKnownRevisions} {
		calls := 0
		site := Site{Folder: members[0].folder, Peers: &pagingGroup{testAgent: members[0], beforePage: func(*testAgent) { calls++ }}}
		revisions := site.RevisionsOf(site.findStores(t.Context()), "former")
		revisions.limit = limit
		for first := 0; first < hours; first += batchSize {
			var batch []sdk.Record
			for hour := first; hour < first+batchSize; hour++ {
				batch = append(batch, goodReading(meters[1], hour, 1))
			}
			must(t, revisions.Newest(t.Context(), batch))
			for i, record := range batch {
				if isRevised := (first+i)%3 == 0; (record == nil) != isRevised {
					t.Fatalf("with the limit %d, hour %d is sent as %v", limit, first+i, record)
				}
			}
			if len(revisions.known) > limit+batchSize {
				t.Fatalf("with the limit %d, it holds %d slots", limit, len(revisions.known))
			}
		}
		if limit == maxKnownRevisions && calls > hours/batchSize/2 {
			t.Errorf("%d batches took %d calls", hours/batchSize, calls)
		}
	}
}

func TestEventsComeOnceInOrderWithTheirMember(t *testing.T) {
	members := newPagingFleet(t, 2, 1)
	event := func(eventType, id string, hour int) *sdk.Event {
		return &sdk.Event{Type: eventType, ID: id, Site: "s", Time: slotAt(hour), Fields: map[string]sdk.Value{}}
	}
	record := func(a *testAgent, events ...*sdk.Event) { must(t, a.folder.Store.Events.Record(nil, events)) }
	record(members[0], event("data_lost", "one", 1), event("correction", "both", 2), event("flaw", "four", 90))
	// The store moves this member's copy of the correction by a nanosecond.
	record(members[1], event("flaw", "three", 2), event("correction", "both", 2), event("alert", "zero", 0))

	for _, member := range members {
		events, err := pagingSite(member).OpenEvents(t.Context(), EventQuery{})
		must(t, err)
		var got []string
		must(t, events.Each(t.Context(), func(e *sdk.Event) error {
			got = append(got, e.ID+":"+e.Fields[MemberField].String())
			return nil
		}))
		requireSameLines(t, "events", got, []string{"zero:b", "one:a", "both:", "three:b", "four:a"})
	}

	members[1].down = true
	events, err := pagingSite(members[0]).OpenEvents(t.Context(), EventQuery{})
	must(t, err)
	err = events.Each(t.Context(), func(*sdk.Event) error { return nil })
	if unreachable, _ := errors.AsType[peer.Unreachable](err); !unreachable.Has("b") {
		t.Errorf("b is not named in %v", err)
	}
}
