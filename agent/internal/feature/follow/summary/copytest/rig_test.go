package copytest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	ampleDisk = 1 << 32
	// maxSteps is far more than any transfer here takes.
	maxSteps = 5000
)

var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// member is an agent's data folder with its copies. Its clock moves only when it polls.
type member struct {
	t      testing.TB
	name   string
	dir    string
	now    atomic.Pointer[time.Time] // the store's own goroutine reads it too
	limits store.Limits
	budget int64
	// sources is the roll, and next has each one's next slot.
	sources []*sdk.Source
	next    map[*sdk.Source]time.Time
	events  int

	store     *store.Store
	summaries *summary.Writer
	output    *store.Cursor
	set       *copies.Set
}

func (m *member) Now() time.Time              { return *m.now.Load() }
func setClock(m *member, now time.Time)       { m.now.Store(&now) }
func (m *member) Nap(time.Time) time.Duration { return 0 }

func meter(name string, interval time.Duration) *sdk.Source {
	points := []sdk.Point{
		{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true},
		{Name: "power", Type: sdk.Float, Unit: "kW"},
	}
	return &sdk.Source{Site: "s", Input: "meters", Device: name, Interval: interval, Points: points}
}

// stoppedMember returns a member that has yet to start.
func stoppedMember(t testing.TB, name string, sources ...*sdk.Source) *member {
	m := &member{
		t:       t,
		name:    name,
		dir:     filepath.Join(t.TempDir(), "data"),
		limits:  store.Limits{Retention: 1e6 * time.Hour, MaxDisk: ampleDisk, NoStreams: true},
		budget:  ampleDisk,
		sources: sources,
	}
	setClock(m, monday)
	t.Cleanup(m.stop)
	return m
}

func newMember(t testing.TB, name string, sources ...*sdk.Source) *member {
	m := stoppedMember(t, name, sources...)
	m.start()
	return m
}

// newPair returns a member that has polled for an hour, and another that has a copy of its store.
func newPair(t testing.TB) (origin, keeper *member) {
	origin = newMember(t, "origin", meter("m1", time.Minute), meter("m2", 5*time.Minute))
	origin.poll(time.Hour)
	origin.correct()
	keeper = newMember(t, "keeper")
	keeper.pull(origin.id(), origin.set)
	return origin, keeper
}

func (m *member) start() {
	m.t.Helper()
	log := slog.New(slog.DiscardHandler)
	var err error
	m.store, err = store.Open(m.dir, store.Options{Site: "s", Limits: m.limits, Clock: m, Log: log})
	must(m.t, err)
	m.summaries, err = summary.Open(m.store, m, log)
	must(m.t, err)
	m.output, err = m.store.Outputs.Cursor("db", store.Readings)
	must(m.t, err)
	must(m.t, m.store.Begin(m.newRoll()))
	options := copies.Options{Member: m.name, Summaries: summary.ForCopies, Budget: func() int64 { return m.budget }}
	m.set, err = copies.Open(m.store, options)
	must(m.t, err)
}

func (m *member) newRoll() (roll []ledger.Enrollment) {
	must(m.t, m.store.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		roll, err = l.SkipTaken(ledger.NewRoll(m.sources, m.Now(), nil))
		return err
	}))
	m.next = map[*sdk.Source]time.Time{}
	for _, e := range roll {
		m.next[e.Source] = e.First
	}
	return roll
}

func (m *member) stop() {
	if m.store == nil {
		return
	}
	must(m.t, m.set.Close())
	m.summaries.Close()
	must(m.t, m.store.Close())
	m.store = nil
}

// kill stops the member, and leaves its files as they were while it ran.
func (m *member) kill() {
	image := m.image()
	m.stop()
	m.restore(image)
}

// image returns a folder with the member's files as they are now.
func (m *member) image() string {
	image := filepath.Join(m.t.TempDir(), "image")
	must(m.t, os.CopyFS(image, os.DirFS(m.dir)))
	return image
}

func (m *member) restore(image string) {
	must(m.t, os.RemoveAll(m.dir))
	must(m.t, os.Rename(image, m.dir))
}

func (m *member) id() string {
	id, err := copies.StoreID(m.dir)
	must(m.t, err)
	return id
}

// newReading has values that depend on the slot and the revision, and whose sums are exact.
func newReading(source *sdk.Source, slot time.Time, revision int) *sdk.Reading {
	r := &sdk.Reading{Source: source, Slot: slot, CollectedAt: slot, Revision: revision}
	r.Values = make([]sdk.Value, len(source.Points))
	minutes := int64(slot.Sub(monday) / time.Minute)
	for point := range source.Points {
		r.SetFloat(point, float64(minutes*int64(100-point)+int64(revision)))
	}
	return r
}

// poll lets time pass, and stores a reading for each slot in one commit.
func (m *member) poll(period time.Duration) {
	m.t.Helper()
	m.add(m.readingsFor(period)...)
}

func (m *member) readingsFor(period time.Duration) []sdk.Record {
	setClock(m, m.Now().Add(period))
	var records []sdk.Record
	for _, source := range m.sources {
		for ; m.next[source].Before(m.Now()); m.next[source] = m.next[source].Add(source.Interval) {
			records = append(records, newReading(source, m.next[source], 1))
		}
	}
	return records
}

func (m *member) add(records ...sdk.Record) {
	m.t.Helper()
	must(m.t, m.store.Readings.Append(records))
}

// pollSegments fills so many segments with an hour each.
func (m *member) pollSegments(count int) {
	for range count {
		m.poll(time.Hour)
		must(m.t, m.store.Readings.Rotate())
	}
}

func (m *member) newEvent(eventType string) *sdk.Event {
	m.events++
	id := fmt.Sprintf("%s/%d-%d", eventType, m.Now().Unix(), m.events)
	fields := map[string]sdk.Value{"number": sdk.IntValue(int64(m.events))}
	return &sdk.Event{Type: eventType, ID: id, Site: "s", Input: "meters", Device: "m1", Time: m.Now(), Fields: fields}
}

func (m *member) correct() {
	must(m.t, m.store.Events.RecordCorrections(m.newEvent(store.EventCorrection)))
}

// deliver moves the output's cursor to the end.
func (m *member) deliver() {
	ends, _ := m.store.Ends()
	must(m.t, m.output.Advance(ends, 0, nil))
}

// trim removes all the segments that the store can do without, as retention does.
func (m *member) trim() {
	must(m.t, m.store.Readings.Rotate())
	must(m.t, m.summaries.Update())
	m.deliver()
	folder := store.FolderOf(m.store)
	for _, candidate := range folder.Trimmer.Candidates(store.Readings, nil) {
		must(m.t, folder.Trimmer.Remove(candidate.Entry))
	}
}

// source is a member's Set, or a stopped Folder.
type source interface {
	Answer(context.Context, copies.Request) (copies.Piece, error)
}

// overWire returns a message as it arrives after a trip in JSON.
func overWire[T any](t testing.TB, message T) T {
	text, err := json.Marshal(message)
	must(t, err)
	var arrived T
	must(t, json.Unmarshal(text, &arrived))
	return arrived
}

// step fetches and applies one piece of at most maxBytes, or with 0 of the usual size.
func (m *member) step(id string, from source, maxBytes int) (copies.Result, error) {
	request, err := m.set.Next(id)
	if err != nil {
		return copies.Result{}, err
	}
	request.MaxBytes = maxBytes
	piece, err := from.Answer(m.t.Context(), overWire(m.t, request))
	if err != nil {
		return copies.Result{}, err
	}
	return m.set.Apply(m.t.Context(), request, overWire(m.t, piece))
}

// pulled is what happened until a copy had caught up.
type pulled struct {
	seeded bool
	former string
	damage string
}

func (m *member) pull(id string, from source) pulled {
	m.t.Helper()
	var p pulled
	for range maxSteps {
		result, err := m.step(id, from, 0)
		must(m.t, err)
		p.seeded = p.seeded || result.Seeding
		p.former += result.Former
		p.damage = cmp.Or(result.Damage, p.damage)
		if result.CaughtUp {
			return p
		}
	}
	m.t.Fatal("the copy does not catch up")
	return p
}

func (m *member) copyDir(id string) string {
	m.t.Helper()
	dir, err := copies.Dir(m.dir, id)
	must(m.t, err)
	return dir
}

// listed returns the ids of the copies that another process would find.
func (m *member) listed() []string {
	infos, err := copies.List(m.dir)
	must(m.t, err)
	var ids []string
	for _, info := range infos {
		ids = append(ids, info.Store)
	}
	return ids
}

// maintain does the work that is due after a quarter of an hour.
func (m *member) maintain() {
	m.t.Helper()
	setClock(m, m.Now().Add(15*time.Minute))
	must(m.t, m.set.Maintain(m.t.Context()))
}

func openFolder(t testing.TB, dir string) *copies.Folder {
	t.Helper()
	folder, err := copies.OpenFolder(dir, summary.ForCopies)
	must(t, err)
	t.Cleanup(folder.Close)
	return folder
}
