package store

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)



func bulky(s *sdk.Source, slot int) *sdk.Reading {
	r := reading(s, slot, sdk.Good)
	r.SetString(0, noiseText(40_000))
	return r
}

func textSource() *sdk.Source {
	a := source("a", time.Second)
	a.Points[0].Type = sdk.String
	return a
}

func TestMaxDiskTakesWhatEveryoneHasAndThenTheBacklogAsAnOutage(t *testing.T) {
	const slots, delivered = 250, 31
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	for slot := range slots {
		r.now = at(slot)
		r.add(bulky(a, slot))
		if slot == delivered-1 {
			ends, _ := r.Ends()
			must(t, cursor.Advance(ends, delivered, nil))
		}
		r.awaitRepairs()
		if r.Health().Bytes > r.options.Limits.MaxDisk {
			t.Fatalf("at slot %d the store takes %d bytes", slot, r.Health().Bytes)
		}
		if len(r.Losses()) > 0 && len(r.query(0, delivered, "")) > 0 {
			t.Fatalf("at slot %d a backlog is lost, and what the output has is kept", slot)
		}
	}
	// The output comes back, and must learn of every slot once.
	reader := r.Reader()
	defer reader.Close()
	told := make([]int, slots)
	lost := 0
	err = eachRecord(reader, cursor.At[Readings], func(record sdk.Record) error {
		from := seconds(startOf(record))
		to := seconds(startOf(record)) + 1
		if o, ok := record.(*sdk.Outage); ok && o.Quality == sdk.BadDataLost && strings.Contains(o.Reason, "db") {
			to = seconds(o.To)
			lost += to - from
		}
		for slot := from; slot < to; slot++ {
			told[slot]++
		}
		return nil
	})
	must(t, err)
	for slot, n := range told {
		if n != min(1, slot/delivered) {
			t.Fatalf("the output hears of slot %d %d times", slot, n)
		}
	}
	events, err := r.eventsOf(EventLost)
	if runs := r.runs(a); err != nil || len(events) == 0 || lost < slots/2 || len(runs) != 3 || runs[1].Quality != sdk.BadDataLost || runs[1].Slots() != int64(lost) {
		t.Errorf("%d slots are lost, with %d events, and the ledger has %+v", lost, len(events), runs)
	}
}

func TestAWrongClockNeitherWipesTheArchiveNorBlocksRetention(t *testing.T) {
	const hour, year = 3600, 365 * 24 * 3600
	for name, wrong := range map[string]int{"ahead": 70 * year, "back": -55 * year} {
		r := newRig(t)
		a := source("a", time.Hour)
		r.options.Limits.Retention = 20 * time.Hour
		r.start(0, a)
		collect := func(from, to int) {
			for h := from; h < to; h++ {
				r.now = at(h * hour)
				r.add(reading(a, h*hour, sdk.Good))
			}
		}
		collect(0, 8)
		for range 3 { // as a board with no clock does at each boot
			must(t, r.Close())
			r.start(wrong)
			must(t, r.Close())
			r.start(8*hour, a)
		}
		if got := r.query(0, 8*hour, ""); len(got) != 8 {
			t.Errorf("%s: kept %v", name, got)
		}
		collect(8, 40)
		if r.folder.Catalog.Entries(Readings)[0].ID < 8 || len(r.query(20*hour, 40*hour, "")) != 20 {
			t.Errorf("%s: the segments are %+v", name, r.folder.Catalog.Entries(Readings))
		}
	}
}

func TestOneEventInTheFutureMovesNoOther(t *testing.T) {
	r := newRig(t)
	r.start(0)
	run := r.beginRun("1", sdk.Int16)
	for i, when := range []time.Time{epoch, epoch.AddDate(73, 0, 0), epoch} {
		must(t, r.Events.Record(nil, []*sdk.Event{eventlog.NewEvent(run.Run, "flaw", fmt.Sprint(i), when, nil)}))
	}
	if events, err := r.eventsOf("flaw"); err != nil || !events[2].Time.Equal(epoch.Add(1)) {
		t.Errorf("the last is at %v, %v", events[2].Time, err)
	}
}

func TestDeadLettersAreBoundedAndCounted(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	for round := range 5 {
		var letters []DeadLetter
		for slot := 100 * round; slot < 100*round+100; slot++ {
			letters = append(letters, DeadLetter{Position: Position{Segment: 1, Sequence: int64(slot)}, Record: reading(a, slot, sdk.Good), Reason: fmt.Sprint("not ", slot)})
		}
		must(t, cursor.Advance(cursor.At, 0, letters))
	}
	reader := r.Reader()
	defer reader.Close()
	progress, err := reader.Outputs.Progress()
	must(t, err)
	letters, err := reader.Outputs.Refusals("db")
	if p := progress[0]; err != nil || p.DeadLetters+p.Dropped != 500 || p.DeadLetters > 150 || len(letters) != int(p.DeadLetters) || letters[len(letters)-1].Reason != "not 499" {
		t.Errorf("%+v with %d letters, %v", p, len(letters), err)
	}
}

func private(t *testing.T, dir string) {
	t.Helper()
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}))
}

func TestABackupOfABusyStoreIsWholeAndPrivate(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.MaxDisk = 16 << 20
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good))
	copied := newRig(t)
	done := make(chan error)
	go func() { done <- Backup(r.dir, copied.dir) }()
	for slot := 1; ; slot++ {
		select {
		case err := <-done:
			must(t, err)
		default:
			r.add(reading(a, slot, sdk.Good))
			if slot%20 == 0 && slot < 200 {
				must(t, r.Readings.Rotate())
			}
			continue
		}
		break
	}
	private(t, r.dir)
	private(t, copied.dir)
	if err := Backup(r.dir, copied.dir); !os.IsExist(err) && !strings.Contains(fmt.Sprint(err), "exists") {
		t.Errorf("a second backup: %v", err)
	}
	n := len(copied.query(0, 1e6, ""))
	copied.start(1e6, a)
	copied.checkSlots(a, n+3, sdk.BadOutOfService)
	if n == 0 || len(copied.Losses()) > 0 || copied.folder.Catalog.StoreID() == r.folder.Catalog.StoreID() {
		t.Errorf("%d readings, with the losses %+v", n, copied.Losses())
	}
}

// smallDisk puts the rig on a file system of its own, and returns a function that fills it.
func (r *rig) smallDisk() (fill func() (path string)) {
	disk := r.t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk).CombinedOutput(); err != nil {
		r.t.Skipf("cannot mount a small file system: %v %s", err, out)
	}
	r.t.Cleanup(func() {
		r.crash()
		must(r.t, exec.Command("umount", disk).Run())
	})
	r.dir = filepath.Join(disk, "data")
	r.options.Limits.MaxDisk = 8 << 20
	return func() string {
		file, err := os.OpenFile(filepath.Join(disk, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		must(r.t, err)
		defer file.Close()
		_, _ = file.Write(make([]byte, 6<<20)) // as far as it goes
		return file.Name()
	}
}

func TestADiskSmallerThanMaxDiskKeepsTheLatest(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.smallDisk()
	r.start(0, a)
	for slot := range 500 {
		r.now = at(slot)
		r.add(bulky(a, slot))
	}
	must(t, r.Close())
	if verdict, err := Verify(r.dir); err != nil || len(verdict.Damage) > 0 || verdict.Records < 100 || len(r.Losses()) > 0 || len(r.query(400, 500, "")) != 100 {
		t.Errorf("verdict %+v, %v; losses %+v", verdict, err, r.Losses())
	}
}

func TestAFullDiskSparesTheBacklogAndTheStoreRecoversByItself(t *testing.T) {
	r := newRig(t)
	a := textSource()
	fill := r.smallDisk()
	r.start(0, a)
	_, err := r.Outputs.Cursor("down", Readings)
	must(t, err)
	slot := 0
	for ; slot < 60; slot++ {
		r.add(bulky(a, slot))
	}
	must(t, r.Close())
	filler := fill()
	r.start(slot, a) // on the ballast
	for ; err == nil; slot++ {
		fill()
		err = r.Readings.Append([]sdk.Record{bulky(a, slot)})
	}
	if !sqlite.IsFull(err) || r.Health().Failure == "" || r.Readings.Append([]sdk.Record{bulky(a, slot)}) == nil {
		t.Fatalf("on a full disk: %v, %+v", err, r.Health())
	}
	must(t, os.Remove(filler))
	r.now = at(slot + 10)
	r.add()
	r.checkSlots(a, slot+1, 0)
	if r.Health().Failure != "" || !datadir.Exists(r.path(datadir.BallastFile)) {
		t.Errorf("afterwards: %+v, or no ballast", r.Health())
	}
}

func TestABacklogThatFillsTheDiskDrainsAndCanBeBackedUp(t *testing.T) {
	r := newRig(t)
	a := textSource()
	fill := r.smallDisk()
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	slots := 0
	for ; err == nil; slots++ {
		err = r.Readings.Append([]sdk.Record{bulky(a, slots)})
	}
	fill()
	backup := filepath.Join(t.TempDir(), "backup")
	must(t, Backup(r.dir, backup))
	for _, dir := range []string{r.dir, backup} {
		if verdict, err := Verify(dir); err != nil || len(verdict.Damage) > 0 || verdict.Records != int64(slots-1) {
			t.Errorf("of %d records, %s has %+v, %v", slots-1, dir, verdict, err)
		}
	}
	reader := r.Reader()
	defer reader.Close()
	for slot := range slots { // the output is back, and refuses the first
		r.Readings.Append(nil) //nolint:errcheck // the last record is stored once there is room
		from, records, err := reader.Next(Readings, cursor.At[Readings])
		must(t, err)
		if len(records) != 1 || seconds(startOf(records[0])) != slot {
			t.Fatalf("for slot %d of %d there are %d records", slot, slots, len(records))
		}
		if to := (Positions{from.Add(1)}); slot == 0 {
			must(t, cursor.Advance(to, 0, []DeadLetter{{Position: from, Record: records[0], Reason: "no"}}))
		} else {
			must(t, cursor.Advance(to, 1, nil))
		}
	}
	progress, err := reader.Outputs.Progress()
	must(t, err)
	if progress[0].Delivered != int64(slots-1) || progress[0].DeadLetters != 1 || progress[0].Backlog != 0 || len(r.Losses()) > 0 {
		t.Errorf("of %d records: %+v, with the losses %+v", slots, progress, r.Losses())
	}
}

func TestWhatARemovedStreamHasLeftCountsAgainstMaxDisk(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.options.Limits.NoStreams = true
	r.start(0, a)
	must(t, os.WriteFile(r.path(datadir.StreamsDir, "left"), make([]byte, 1<<20), 0o600))
	for slot := range 70 {
		r.add(bulky(a, slot))
	}
	if h := r.Health(); h.Bytes > h.Limit || h.Limit != 2<<20 {
		t.Errorf("the store has %+v", h)
	}
}
