package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	m.Run()
}

type keys = map[string]any

var (
	start  = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)
	source = &sdk.Source{Site: "s", Input: "env", Device: "d", Points: []sdk.Point{{Name: "n", Type: sdk.Int}}}
)

// batch holds the records [from, to), and has the mark to.
func batch(from, to int) *sdk.Batch {
	b := &sdk.Batch{Mark: strconv.Itoa(to)}
	for n := from; n < to; n++ {
		b.Records = append(b.Records, &sdk.Reading{
			Source:   source,
			Slot:     start.Add(time.Duration(n) * time.Second),
			Revision: 1,
			Values:   []sdk.Value{sdk.IntValue(int64(n))},
		})
	}
	return b
}

// text is the records [from, to) without a header.
func text(format string, from, to int) string {
	e := encoder{format: format}
	return string(e.encode(batch(from, to)))
}

func jsonLines(from, to int) string { return text(formatJSON, from, to) }

// rig is one output of one agent, through its restarts.
type rig struct {
	*output
	t        *testing.T
	path     string
	stateDir string
	disk     *testDisk
	clock    time.Time
	stdout   bytes.Buffer
}

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	r := &rig{
		t:        t,
		path:     filepath.Join(dir, "a", "b", "out.txt"),
		stateDir: filepath.Join(dir, "state"),
		disk:     newTestDisk(t),
		clock:    start,
	}
	t.Cleanup(r.kill)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) fails(err error, text string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("the error is %v, want %q", err, text)
	}
}

// kill does to the output what the end of its process does.
func (r *rig) kill() {
	if r.output != nil {
		r.lock.release()
	}
}

func (r *rig) restart(k keys) error {
	r.kill()
	all := keys{"path": r.path}
	maps.Copy(all, k)
	object, err := json.Marshal(all)
	r.output = &output{disk: r.disk, now: func() time.Time { return r.clock }}
	if err := errors.Join(err, settings.Decode(object, r.output), r.Validate()); err != nil {
		return err
	}
	return r.Open(r.t.Context(), sdk.OutputEnv{StateDir: r.stateDir, Stdout: &r.stdout})
}

func (r *rig) send(from, to int) error { return r.Write(r.t.Context(), batch(from, to)) }

// resume goes on after the output's mark, as the agent does, in batches of this size.
func (r *rig) resume(size, end int) error {
	for at, _ := strconv.Atoi(r.LastMark()); at < end; at += size {
		if err := r.send(at, min(at+size, end)); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) read(path string) string {
	r.t.Helper()
	data, err := os.ReadFile(path)
	r.must(err)
	return string(data)
}

func (r *rig) expect(path, want string) {
	r.t.Helper()
	if got := r.read(path); got != want {
		r.t.Fatalf("%s holds\n%q, want\n%q", filepath.Base(path), got, want)
	}
}

// files returns the text of the rotated files, oldest first, and of the current one.
func (r *rig) files() (texts []string) {
	r.t.Helper()
	paths, err := filepath.Glob(strings.TrimSuffix(r.path, ".txt") + "-2*Z.txt")
	r.must(err)
	for _, path := range append(paths, r.path) {
		texts = append(texts, r.read(path))
	}
	return texts
}
