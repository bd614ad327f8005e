package store

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// mountSmallDisk puts the rig on a file system of its own, and returns a function that fills it.
func (r *rig) mountSmallDisk() (fill func() (path string)) {
	disk := r.t.TempDir()
	out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk).CombinedOutput()
	if err != nil {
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
	r.mountSmallDisk()
	r.start(0, a)
	for slot := range 500 {
		r.now = at(slot)
		r.add(bulkyReading(a, slot))
	}
	must(t, r.Close())
	verdict, err := Verify(r.dir)
	if err != nil || len(verdict.Damage) > 0 || verdict.Records < 100 || len(r.Losses()) > 0 ||
		len(r.query(400, 500, "")) != 100 {
		t.Errorf("verdict %+v, %v; losses %+v", verdict, err, r.Losses())
	}
}

func TestAFullDiskSparesTheBacklogAndTheStoreRecoversByItself(t *testing.T) {
	r := newRig(t)
	a := textSource()
	fill := r.mountSmallDisk()
	r.start(0, a)
	_, err := r.Outputs.Cursor("down", Readings)
	must(t, err)
	slot := 0
	for ; slot < 60; slot++ {
		r.add(bulkyReading(a, slot))
	}
	must(t, r.Close())
	filler := fill()
	r.start(slot, a) // in the space that the ballast frees
	for ; err == nil; slot++ {
		fill()
		err = r.Readings.Append([]sdk.Record{bulkyReading(a, slot)})
	}
	if !sqlite.IsFull(err) || r.Health().Failure == "" || r.Readings.Append([]sdk.Record{bulkyReading(a, slot)}) == nil {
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
	fill := r.mountSmallDisk()
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	slots := 0
	for ; err == nil; slots++ {
		err = r.Readings.Append([]sdk.Record{bulkyReading(a, slots)})
	}
	fill()
	backup := filepath.Join(t.TempDir(), "backup")
	must(t, Backup(r.dir, backup))
	for _, dir := range []string{r.dir, backup} {
		verdict, err := Verify(dir)
		if err != nil || len(verdict.Damage) > 0 || verdict.Records != int64(slots-1) {
			t.Errorf("of %d records, %s has %+v, %v", slots-1, dir, verdict, err)
		}
	}
	reader := r.Reader()
	defer reader.Close()
	for slot := range slots { // the output is back, and refuses the first
		_ = r.Readings.Flush() // The last record is stored once there is room.
		from, records, err := reader.Next(Readings, cursor.At[Readings])
		must(t, err)
		if len(records) != 1 || seconds(startOf(records[0])) != slot {
			t.Fatalf("for slot %d of %d there are %d records", slot, slots, len(records))
		}
		to := Positions{Readings: from.Add(1)}
		if slot == 0 {
			must(t, cursor.Advance(to, 0, []DeadLetter{{Position: from, Record: records[0], Reason: "no"}}))
		} else {
			must(t, cursor.Advance(to, 1, nil))
		}
	}
	progress, err := reader.Outputs.Progress()
	must(t, err)
	if progress[0].Delivered != int64(slots-1) || progress[0].DeadLetters != 1 || progress[0].Backlog != 0 ||
		len(r.Losses()) > 0 {
		t.Errorf("of %d records: %+v, with the losses %+v", slots, progress, r.Losses())
	}
}
