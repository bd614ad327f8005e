package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// crash is the panic that stands for the end of the process.
type crash struct{}

func crashes(f func()) (crashed bool) {
	defer func() {
		p := recover()
		crashed = p == crash{}
		if p != nil && !crashed {
			panic(p)
		}
	}()
	f()
	return false
}

// testDisk asks fault before each step, and remembers what a power cut would undo.
type testDisk struct {
	realDisk
	t        *testing.T
	fault    func(step, path string) error
	keep     func(n int) int   // how much of a write gets through before its fault
	unsynced map[string][]byte // what each file held at its last sync
}

func newTestDisk(t *testing.T) *testDisk {
	return &testDisk{t: t, keep: func(n int) int { return n / 2 }, unsynced: map[string][]byte{}}
}

var errCrash = errors.New("crash")

func (d *testDisk) step(name, path string, do, partly func() error) error {
	var err error
	if d.fault != nil {
		err = d.fault(name, path)
	}
	if err == nil {
		return do()
	}
	if err := partly(); err != nil {
		d.t.Fatal(err)
	}
	if errors.Is(err, errCrash) {
		panic(crash{})
	}
	return err
}

func noop() error { return nil }

func (d *testDisk) remember(f *os.File) {
	if _, known := d.unsynced[f.Name()]; !known {
		data, err := os.ReadFile(f.Name())
		if err != nil {
			d.t.Fatal(err)
		}
		d.unsynced[f.Name()] = data
	}
}

func (d *testDisk) write(f *os.File, data []byte) error {
	d.remember(f)
	return d.step("write", f.Name(), func() error { return d.realDisk.write(f, data) },
		func() error { return d.realDisk.write(f, data[:d.keep(len(data))]) })
}

func (d *testDisk) truncate(f *os.File, size int64) error {
	d.remember(f)
	return d.step("truncate", f.Name(), func() error { return f.Truncate(size) }, noop)
}

func (d *testDisk) sync(f *os.File) error {
	return d.step("sync", f.Name(), func() error {
		delete(d.unsynced, f.Name())
		return nil
	}, noop)
}

func (d *testDisk) syncFolder(path string) error {
	return d.step("syncFolder", path, noop, noop)
}

func (d *testDisk) rename(from, to string) error {
	if _, dirty := d.unsynced[from]; dirty {
		d.t.Errorf("%s is renamed before it is synced", from)
	}
	return d.step("rename", from, func() error { return os.Rename(from, to) }, noop)
}

// cutPower restores what was last synced. With zeros, each file keeps its new length, and the unsynced part reads as
// zeros.
func (d *testDisk) cutPower(zeros bool) {
	for path, data := range d.unsynced {
		if info, err := os.Stat(path); err == nil && zeros && int(info.Size()) > len(data) {
			data = append(data, make([]byte, int(info.Size())-len(data))...)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			d.t.Fatal(err)
		}
	}
	clear(d.unsynced)
}

// failAt makes the nth step from now fail, and count-1 more after it.
func (d *testDisk) failAt(n, count int, err error) {
	d.fault = func(string, string) error {
		n--
		if n < 0 && n >= -count {
			return err
		}
		return nil
	}
}

// crashIn crashes while the records [from, to) are appended, after keep bytes have been written.
func (r *rig) crashIn(from, to, keep int) {
	r.t.Helper()
	r.disk.keep = func(n int) int { return min(n, keep) }
	r.disk.fault = func(step, path string) error {
		if step == "write" && filepath.Base(path) == filepath.Base(r.path) {
			return errCrash
		}
		return nil
	}
	if !crashes(func() { r.must(r.send(from, to)) }) {
		r.t.Fatal("there was no crash")
	}
	r.disk.fault = nil
	r.kill()
}

// expectOnce checks that the files together hold the records [0, n), each file with one header.
func (r *rig) expectOnce(format string, n int) {
	r.t.Helper()
	var all string
	for _, file := range r.files() {
		body, ok := strings.CutPrefix(file, string(header(format)))
		if !ok || !strings.HasSuffix(body, "\n") {
			r.t.Fatalf("a file holds %q", file)
		}
		all += body
	}
	if want := text(format, 0, n); all != want {
		r.t.Fatalf("the files hold\n%s\nwant\n%s", all, want)
	}
}

var rotating = keys{"format": formatCSV, "rotate_size": 450}

func TestACrashAtAnyStepAndAgainWhileMending(t *testing.T) {
	for name, afterCrash := range map[string]func(*testDisk){
		"kill":             func(*testDisk) {},
		"power cut":        func(d *testDisk) { d.cutPower(false) },
		"power cut, zeros": func(d *testDisk) { d.cutPower(true) },
	} {
		// The first crash comes a step later each time, until the writes end before it.
		for first := 0; ; first++ {
			crashed := false
			for second := range 4 {
				t.Run(fmt.Sprint(name, " ", first, " ", second), func(t *testing.T) {
					r := newRig(t)
					if r.crashAtStep(first, 2) {
						crashed = true
					}
					afterCrash(r.disk)
					r.crashAtStep(second, 3)
					afterCrash(r.disk)

					r.disk.fault = nil
					r.must(r.restart(rotating))
					r.must(r.resume(3, 7))
					r.expectOnce(formatCSV, 7)
					if len(r.files()) < 2 {
						t.Error("nothing was rotated")
					}
				})
			}
			if first == 0 && !crashed {
				t.Fatal("there was no crash")
			}
			if !crashed {
				break
			}
		}
	}
}

// crashAtStep restarts the output and writes up to six records. It reports whether that reached the step.
func (r *rig) crashAtStep(step, batchSize int) bool {
	r.disk.failAt(step, 1, errCrash)
	return crashes(func() {
		r.must(r.restart(rotating))
		r.must(r.resume(batchSize, 6))
	})
}

func TestABatchCutAtAnyOffset(t *testing.T) {
	for format, from := range map[string]int{formatJSON: 1, formatCSV: 0} {
		r := newRig(t)
		k := keys{"format": format}
		for keep := range len(header(format)) + len(text(format, from, from+2)) + 1 {
			r.must(os.RemoveAll(r.path))
			r.must(os.RemoveAll(r.stateDir))
			r.must(r.restart(k))
			r.must(r.resume(1, from))
			r.crashIn(from, from+2, keep)
			r.must(r.restart(k))
			r.must(r.resume(3, 4))
			r.expectOnce(format, 4)
		}
	}
}

func TestAStateTornAtAnyOffset(t *testing.T) {
	for _, nth := range []int{1, 2} { // the intent, and the note that the batch is stored
		r := newRig(t)
		size := 0 // of the entry, which the first round finds out
		for keep := 0; keep <= size; keep++ {
			r.disk.fault = nil
			r.must(os.RemoveAll(r.path))
			r.must(os.RemoveAll(r.stateDir))
			r.must(r.restart(nil))
			r.must(r.send(0, 1))
			saves := 0
			r.disk.keep = func(n int) int {
				size = n
				return min(n, keep)
			}
			r.disk.fault = func(step, path string) error {
				if step == "write" && filepath.Dir(path) == r.stateDir {
					saves++
					if saves == nth {
						return errCrash
					}
				}
				return nil
			}
			if !crashes(func() { r.must(r.send(1, 3)) }) {
				t.Fatal("there was no crash")
			}
			r.must(r.restart(nil))
			r.must(r.resume(3, 4))
			r.expectOnce(formatJSON, 4)
		}
	}
}

func TestAFullOrFailingDiskNeedsNoRestart(t *testing.T) {
	for first := range 40 {
		for _, count := range []int{1, 2, 9} {
			t.Run(fmt.Sprint(first, " ", count), func(t *testing.T) {
				r := newRig(t)
				r.must(r.restart(rotating))
				r.disk.failAt(first, count, syscall.ENOSPC)
				for try := 0; ; try++ {
					err := r.resume(2+try%2, 12)
					if err == nil {
						break
					}
					if !errors.Is(err, syscall.ENOSPC) || try > count {
						t.Fatal(err)
					}
					// In mid-rotation there is no file.
					if now, _ := os.ReadFile(r.path); count == 1 && len(now) > 0 && now[len(now)-1] != '\n' {
						t.Fatalf("a torn line is left while the output waits: %q", now)
					}
				}
				r.expectOnce(formatCSV, 12)
				r.disk.fault = nil
				r.disk.cutPower(false)
				r.must(r.restart(rotating))
				r.must(r.resume(1, 13))
				r.expectOnce(formatCSV, 13)
			})
		}
	}
}

func TestAFileThatWasMovedAfterACrashIsStillMended(t *testing.T) {
	for keep, stored := range map[int]int{200: 1, 1 << 20: 3} {
		r := newRig(t)
		r.must(r.restart(nil))
		r.must(r.send(0, 1))
		r.crashIn(1, 3, keep)
		r.must(os.Rename(r.path, r.path+".1"))
		r.must(r.restart(nil))
		r.must(r.resume(9, 4))
		r.expect(r.path+".1", jsonLines(0, stored))
		r.expect(r.path, jsonLines(stored, 4))
	}
}

func TestThePathChangesAfterACrash(t *testing.T) {
	r := newRig(t)
	r.must(r.restart(nil))
	r.must(r.send(0, 1))
	r.crashIn(1, 3, 200)
	other := filepath.Join(t.TempDir(), "new.csv")
	r.must(r.restart(keys{"path": other, "format": formatCSV}))
	r.must(r.resume(9, 4))
	r.expect(r.path, jsonLines(0, 1))
	r.expect(other, string(header(formatCSV))+text(formatCSV, 1, 4))
}

func TestAnotherOutputMendsTheFileBeforeItWrites(t *testing.T) {
	for keep, stored := range map[int]int{200: 1, 1 << 20: 3} {
		r := newRig(t)
		other := newRig(t)
		r.must(r.restart(nil))
		r.must(r.send(0, 1))
		r.crashIn(1, 3, keep)
		r.must(other.restart(keys{"path": r.path}))
		r.must(other.send(7, 8))
		r.must(other.Close())
		r.must(r.restart(nil))
		r.must(r.resume(9, 4))
		r.expect(r.path, jsonLines(0, stored)+jsonLines(7, 8)+jsonLines(stored, 4))
	}
}

func TestOnlyThePendingBatchIsEverCut(t *testing.T) {
	torn := jsonLines(0, 1) + jsonLines(1, 2)[:30]
	for name, left := range map[string]string{
		"another writer went on":          torn + "\n" + jsonLines(7, 8),
		"another file with the same tail": jsonLines(5, 6) + jsonLines(1, 2),
		"another file with the same head": jsonLines(0, 1) + jsonLines(6, 7),
		"cut short":                       torn[:20],
		"emptied":                         "",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.must(r.restart(nil))
			r.must(r.send(0, 1))
			r.crashIn(1, 4, 30)
			r.must(os.WriteFile(r.path, []byte(left), 0o600))
			r.must(r.restart(nil))
			r.must(r.resume(9, 4))
			if left != "" && !strings.HasSuffix(left, "\n") {
				left += "\n"
			}
			r.expect(r.path, left+jsonLines(1, 4))
		})
	}
}

func TestTheFolderIsGoneAfterACrash(t *testing.T) {
	r := newRig(t)
	r.must(r.restart(nil))
	r.must(r.send(0, 1))
	r.crashIn(1, 3, 30)
	other := filepath.Join(t.TempDir(), "new")
	r.must(os.RemoveAll(filepath.Dir(r.path)))
	r.must(r.restart(keys{"path": other}))
	r.must(r.resume(9, 4))
	r.expect(other, jsonLines(1, 4))
}
