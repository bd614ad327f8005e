package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/compaction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var firstSegment = catalog.Name{Series: Readings, ID: 1}

func wideSource(name string, points int) *sdk.Source {
	s := source(name, time.Second)
	s.Points = nil
	for point := range points {
		s.Points = append(s.Points, sdk.Point{Name: fmt.Sprint("p", point), Type: sdk.Float})
	}
	return s
}

const plantSlots = 60

// newPlant returns a store whose first segment is closed. That has several chunks, with failed polls, outages, suspect
// values and revisions, in commits that overlap in time.
func newPlant(t *testing.T) (*rig, []*sdk.Source) {
	r := newRig(t)
	var sources []*sdk.Source
	for device := range 6 {
		sources = append(sources, wideSource(fmt.Sprint("d", device), []int{1, 600, 600}[device%3]))
	}
	r.start(0, sources...)
	random := rand.New(rand.NewPCG(1, 1))
	var waiting []sdk.Record
	for slot := range plantSlots {
		r.now = at(slot)
		for _, s := range sources {
			waiting = append(waiting, plantRecord(random, s, slot))
		}
		if slot%4 == 3 {
			random.Shuffle(len(waiting), reflect.Swapper(waiting))
			r.add(waiting[3:]...)
			waiting = waiting[:3]
		}
	}
	revised := reading(sources[0], 5, sdk.Good)
	revised.Revision = 2
	revised.Flags = sdk.Backfilled
	r.add(waiting...)
	r.add(revised)
	must(t, r.Readings.Rotate())
	return r, sources
}

func plantRecord(random *rand.Rand, s *sdk.Source, slot int) sdk.Record {
	r := &sdk.Reading{Source: s, Slot: at(slot), Revision: 1, Values: make([]sdk.Value, len(s.Points))}
	r.CollectedAt = r.Slot.Add(time.Duration(random.IntN(30)) * time.Millisecond)
	kind := random.IntN(30)
	switch {
	case kind == 0 && slot != 5:
		return &sdk.Outage{Source: s, From: at(slot), To: at(slot + 1), Quality: sdk.BadDataLost, Reason: "why"}
	case kind == 1:
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
		return r
	}
	for point := range r.Values {
		r.Values[point] = sdk.FloatValue(float64(point*point+random.IntN(3)) * 0.1)
	}
	switch kind {
	case 2:
		r.Problems = []sdk.Problem{{Point: 0, Quality: sdk.Uncertain, Reason: "odd", Suspect: r.Values[0]}}
		r.Values[0] = sdk.Value{}
	case 3:
		r.Values[0] = sdk.FloatValue(math.Copysign(0, -1))
		r.DeviceTime = r.Slot.Add(7)
	}
	return r
}

// compact lets an hour pass, and compacts what is then due.
func compact(r *rig) {
	r.t.Helper()
	r.now = r.now.Add(time.Hour)
	must(r.t, r.Compactor.CompactDue(r.t.Context()))
}

// recordsIn returns what a command finds at each position of the first segment, and the damage that it meets.
func recordsIn(t *testing.T, dir string) (map[placed]string, error) {
	reader, err := OpenReader(dir)
	must(t, err)
	defer reader.Close()
	records := allRecords(t, reader)
	maps.DeleteFunc(records, func(p placed, _ string) bool { return p.Series != Readings || p.Segment != 1 })
	return records, reader.Damage()
}

func collect(t *testing.T, each func(func(sdk.Record) error) error) (all []string) {
	t.Helper()
	must(t, each(func(record sdk.Record) error {
		all = append(all, string(record.AppendJSON(nil)))
		return nil
	}))
	return all
}

func expectWhole(t *testing.T, dir string, want map[placed]string) {
	t.Helper()
	got, damage := recordsIn(t, dir)
	verdict, err := Verify(dir)
	if !maps.Equal(got, want) || damage != nil || err != nil || len(verdict.Damage) > 0 {
		t.Fatalf("%d records for %d, with %v; verify finds %v, %v", len(got), len(want), damage, verdict.Damage, err)
	}
}

func TestCompactionChangesNoRecordAndDisturbsNoReader(t *testing.T) {
	r, _ := newPlant(t)
	want, _ := recordsIn(t, r.dir)
	before := r.segments(Readings)[0]
	outside, err := OpenReader(r.dir)
	must(t, err)
	defer outside.Close()
	inside := r.Reader()
	defer inside.Close()
	var snapshots []readinglog.Snapshot
	var answers [][]string
	queries := []Query{queryOf(0, 99, ""), queryOf(10, 31, "d4"), queryOf(5, 6, "d0")}
	for i, q := range queries {
		snapshot, err := []*Reader{inside, outside, inside}[i].Readings.Snapshot(q)
		must(t, err)
		snapshots = append(snapshots, snapshot)
		answers = append(answers, collect(t, snapshot.Each))
	}

	compact(r)
	after := r.segments(Readings)[0]
	if !after.Compacted || after.Bytes >= before.Bytes || after.Bytes != datadir.FileSize(r.path(after.File())) {
		t.Fatalf("%+v became %+v", before, after)
	}
	after.Compacted = false
	after.Bytes = before.Bytes
	if diff := cmp.Diff(before, after); diff != "" { // Among the rest is the time at which it was closed.
		t.Error(diff)
	}

	fresh := r.Reader()
	defer fresh.Close()
	for i, q := range queries {
		snapshot, err := fresh.Readings.Snapshot(q)
		must(t, err)
		if !slices.Equal(collect(t, snapshots[i].Each), answers[i]) || !slices.Equal(collect(t, snapshot.Each), answers[i]) {
			t.Errorf("query %d has another answer", i)
		}
	}
	must(t, errors.Join(inside.Damage(), outside.Damage()))
	expectWhole(t, r.dir, want)
	backup := filepath.Join(t.TempDir(), "backup")
	must(t, Backup(r.dir, backup))
	expectWhole(t, backup, want)
}

func TestASnapshotKeepsItsEndWhenBatchesAreJoined(t *testing.T) {
	r := newRig(t)
	a := wideSource("a", 100)
	r.start(0, a)
	random := rand.New(rand.NewPCG(1, 1))
	reader := r.Reader()
	defer reader.Close()
	var early readinglog.Snapshot
	for slot := range 100 {
		r.add(plantRecord(random, a, slot))
		if slot == 50 {
			var err error
			early, err = reader.Readings.Snapshot(queryOf(0, 100, ""))
			must(t, err)
		}
	}
	must(t, r.Readings.Rotate())
	compact(r)
	reader.Close()
	late, err := reader.Readings.Snapshot(queryOf(0, 100, ""))
	must(t, err)
	if got := collect(t, late.Before(early.End()).Each); len(got) != 51 || !slices.Equal(got, collect(t, early.Each)) {
		t.Errorf("%d records", len(got))
	}
}

func TestAQueryFromBeforeTheRollGrewFindsNoDamageInTheChunks(t *testing.T) {
	r := newRig(t)
	a := wideSource("a", 100)
	r.start(0, a)
	random := rand.New(rand.NewPCG(1, 1))
	for slot := range 100 {
		r.add(plantRecord(random, a, slot))
	}
	reader, err := OpenReader(r.dir)
	must(t, err)
	defer reader.Close()
	snapshot, err := reader.Readings.Snapshot(queryOf(0, 100, ""))
	must(t, err)
	want := collect(t, snapshot.Each)

	// The outage keeps the new device out of the other's stubs, but not out of its chunk.
	r.add(&sdk.Outage{Source: a, From: at(100), To: at(101), Quality: sdk.BadOutOfService})
	r.add(reading(source("imported", time.Second), 0, sdk.Good))
	must(t, r.Readings.Rotate())
	compact(r)
	_, err = reader.Readings.LastRoll() // The reader opens another segment, and then the new file of the first.
	must(t, err)
	if got := collect(t, snapshot.Each); !slices.Equal(got, want) || reader.Damage() != nil {
		t.Errorf("%d records of %d, with %v", len(got), len(want), reader.Damage())
	}
}

// duringSwap compacts the first segment, and calls step before the new file is installed and after.
func duringSwap(r *rig, step func(installed bool)) {
	job := compaction.Job{Dir: r.folder.Dir, Entry: r.segments(Readings)[0], IsListed: func() bool { return true }}
	jobs := []compaction.Job{job}
	jobs[0].Swap = func(install func() error) error {
		jobs = nil
		step(false)
		return r.folder.SwapCompacted(firstSegment, func() error {
			err := install()
			step(true)
			return err
		})
	}
	r.Compactor.SetCopies(func() []compaction.Job { return slices.Clone(jobs) })
	must(r.t, r.Compactor.CompactDue(r.t.Context()))
}

func TestACrashDuringACompactionLosesNothing(t *testing.T) {
	r, sources := newPlant(t)
	want, _ := recordsIn(t, r.dir)
	var crashes []map[string][]byte
	duringSwap(r, func(bool) { crashes = append(crashes, snapshot(t, r.dir)) })
	if len(crashes) != 2 {
		t.Fatalf("%d crashes", len(crashes))
	}
	compacted := r.segments(Readings)[0].Bytes

	for _, files := range crashes {
		next := newRig(t)
		next.restore(files)
		expectWhole(t, next.dir, want)
		next.start(plantSlots, sources...)
		compact(next)
		expectWhole(t, next.dir, want)
		hasDraft := datadir.Exists(sqlite.RewritePath(next.path(firstSegment.File())))
		if e := next.segments(Readings)[0]; !e.Compacted || e.Bytes != compacted || len(next.Losses()) > 0 || hasDraft {
			t.Errorf("%+v, with the losses %v and a draft: %v", e, next.Losses(), hasDraft)
		}
	}
}

func TestASegmentThatIsRemovedDuringItsCompactionStaysAway(t *testing.T) {
	r, _ := newPlant(t)
	room := r.folder.Trimmer.Room(Readings).Bytes
	duringSwap(r, func(bool) {
		if now := r.folder.Trimmer.Room(Readings).Bytes; now < room-32<<10 || r.folder.ScratchBytes() <= 32<<10 {
			t.Errorf("the draft has taken the room from %d to %d", room, now)
		}
		must(t, r.folder.Trimmer.Remove(r.segments(Readings)[0]))
	})
	files, err := os.ReadDir(r.path(datadir.ReadingsDir))
	must(t, err)
	if files[0].Name() != "0000000002.db" {
		t.Errorf("the folder has %v", files)
	}
}

func TestACompactionWaitsForReadersRoomAndRepairs(t *testing.T) {
	r, _ := newPlant(t)
	expect := func(compacted bool, when string) {
		t.Helper()
		must(t, r.Compactor.CompactDue(t.Context()))
		if r.segments(Readings)[0].Compacted != compacted {
			t.Fatalf("%s, compacted is %v", when, !compacted)
		}
	}
	expect(false, "at once")
	r.now = r.now.Add(20 * time.Minute)
	r.Hold(SummariesHold, Position{Segment: 1})
	expect(false, "before the summaries")
	r.Hold(SummariesHold, Position{Segment: 2})

	r.folder.Dir.Suspect(firstSegment.File())
	expect(false, "before a repair")
	r.folder.Dir.ClearSuspect(firstSegment.File())
	for _, limits := range []Limits{{MaxDisk: r.folder.Dir.Size() + 1000}, {MaxDisk: 1 << 30, MinFree: 1 << 60}} {
		r.folder.Quota.SetLimits(limits)
		expect(false, "without room")
	}
	r.folder.Quota.SetLimits(r.options.Limits)

	stopped, stop := context.WithCancel(t.Context())
	stop()
	r.Compactor.Run(stopped)
	expect(true, "in the end")
}

// harmRow flips a bit in the data of the first segment's row that a query finds.
func harmRow(r *rig, query string) {
	segment, err := seglog.OpenSegment(r.folder.Dir, firstSegment)
	must(r.t, err)
	var data []byte
	must(r.t, segment.DB.QueryRow(query).Scan(&data))
	segment.Close()
	content, err := os.ReadFile(segment.Path)
	must(r.t, err)
	harmed := slices.Clone(data[:100])
	harmed[50] ^= 4
	content = bytes.ReplaceAll(content, data[:100], harmed) // The free space of a page can have an old copy.
	must(r.t, os.WriteFile(segment.Path, content, datadir.FileMode))
}

func TestDamageToAChunkCostsOnlyItsReadings(t *testing.T) {
	r, sources := newPlant(t)
	compact(r)
	want, _ := recordsIn(t, r.dir)
	harmRow(r, "SELECT data FROM chunks ORDER BY id LIMIT 1")
	// The first chunk has the readings of d0 to d2.
	lost := 0
	maps.DeleteFunc(want, func(_ placed, record string) bool {
		isLost := slices.ContainsFunc(sources[:3], func(s *sdk.Source) bool {
			return strings.Contains(record, `"`+s.Device+`"`) && !strings.Contains(record, "why")
		})
		if isLost {
			lost++
		}
		return isLost
	})

	if got := r.query(0, plantSlots, "d4"); len(got) != plantSlots { // This does not even read the chunk.
		t.Errorf("d4 has %d records", len(got))
	}
	got, damage := recordsIn(t, r.dir)
	verdict, err := Verify(r.dir)
	if !maps.Equal(got, want) || damage == nil || err != nil || len(verdict.Damage) != 1 {
		t.Fatalf("a command finds %d of %d records, and %v; verify %v, %v", len(got), len(want), damage, verdict, err)
	}

	r.now = at(plantSlots)
	r.queriedQualities(sources[0], plantSlots, sdk.BadDataLost) // The agent's reader has it repaired.
	for _, s := range sources {
		r.checkSlots(s, plantSlots, sdk.BadDataLost)
	}
	expectWhole(t, r.dir, want)
	if losses := r.Losses(); len(losses) != 1 || losses[0].Records != int64(lost) {
		t.Errorf("the losses are %v, want %d records", losses, lost)
	}
}

func TestAnyDamageToACompactedSegmentIsAccountedFor(t *testing.T) {
	plant, sources := newPlant(t)
	compact(plant)
	want, _ := recordsIn(t, plant.dir)
	s := site{files: snapshot(t, plant.dir)}
	for i, harm := range slices.Sorted(maps.Keys(harms)) {
		t.Run(harm, func(t *testing.T) {
			r := newRig(t)
			r.restore(s.damaged(firstSegment.File(), harm, rand.New(rand.NewPCG(3, uint64(i)))))
			expectPart := func() (missing int) {
				got, _ := recordsIn(t, r.dir)
				for position, record := range got {
					if record != want[position] {
						t.Fatalf("%v is %s", position, record)
					}
				}
				return len(want) - len(got)
			}
			expectPart()
			r.start(plantSlots, sources...)
			must(t, r.repairs.repair(firstSegment.File()))
			r.checkSlots(sources[0], plantSlots, sdk.BadDataLost)
			r.checkSlots(sources[5], plantSlots, sdk.BadDataLost)
			var reported int64
			for _, loss := range r.Losses() {
				reported += loss.Records
			}
			if missing := expectPart(); reported != int64(missing) {
				t.Errorf("%d records are missing, and %d reported", missing, reported)
			}
		})
	}
}
