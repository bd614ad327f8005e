package history

import (
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

func (m *testMember) merge(dir string) ([]MergedStore, error) {
	request := MergeRequest{Dir: dir, Site: testSite, Summaries: summary.ForCopies, Report: func(int64, int64) {}}
	return m.Merge(m.fleet.t.Context(), request)
}

// fingerprint returns a checksum of each file and folder under dir.
func fingerprint(t *testing.T, dir string) map[string]string {
	sums := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		sums[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	}))
	return sums
}

func describeMerged(t *testing.T, m *testMember, dir string) string {
	t.Helper()
	stores, err := m.merge(dir)
	must(t, err)
	var words []string
	for _, merged := range stores {
		words = append(words, fmt.Sprint(merged.Member, " ", merged.Added))
	}
	return strings.Join(words, ", ")
}

// leave stops members, and takes them off the roster.
func (f *testFleet) leave(members ...*testMember) {
	for _, m := range members {
		m.kill()
		f.change(func() { delete(f.roster, m.name) })
	}
}

func TestAMergeTakesAFolderWithItsCopies(t *testing.T) {
	f := newTestFleet(t)
	a := f.add("a")
	b := f.add("b")
	a.awaitCopy(b.own())
	ofA := a.own()
	ofB := b.own()
	f.leave(b, a)
	before := fingerprint(t, a.dir)

	c := f.add("c")
	d := f.add("d")
	if got := describeMerged(t, c, a.dir); got != "a true, b true" {
		t.Errorf("the merge gives %s", got)
	}
	if got := describeMerged(t, c, a.dir); got != "a false, b false" {
		t.Errorf("the second merge gives %s", got)
	}
	if diff := cmp.Diff(before, fingerprint(t, a.dir)); diff != "" {
		t.Errorf("the folder has changed:\n%s", diff)
	}
	d.awaitCopy(ofA)
	d.awaitCopy(ofB)
}

func TestAMergeCompletesACopyAndNeverShortensIt(t *testing.T) {
	f := newTestFleet(t)
	a := f.add("a")
	b := f.add("b")
	a.awaitCopy(b.own())
	b.awaitCopy(a.own())
	f.leave(b, a)
	earlier := t.TempDir()
	must(t, os.CopyFS(earlier, os.DirFS(a.dir)))
	a.start()
	a.record()
	last := a.own()
	f.leave(a)

	// The folders' copies of b's own store are passed over.
	b.start()
	if got := describeMerged(t, b, a.dir); got != "a true" || !b.keeps(last) {
		t.Errorf("the merge gives %s", got)
	}
	// An agent that has left its fleet would not get to this later.
	if summarized := summarizedTo(t, b.dir, last.Store); summarized.Before(last.End) {
		t.Errorf("the copy ends at %v, and its summaries at %v", last.End, summarized)
	}
	if got := describeMerged(t, b, earlier); got != "a false" || !b.keeps(last) || len(b.State(StateRequest{}).Copies) != 1 {
		t.Errorf("the merge of an earlier state gives %s, and leaves %v", got, b.State(StateRequest{}).Copies)
	}
}

func summarizedTo(t *testing.T, dataDir, id string) store.Position {
	dir, err := copies.Dir(dataDir, id)
	must(t, err)
	db, err := sqlite.OpenForReading(filepath.Join(dir, summary.Schema.File))
	must(t, err)
	defer db.Close()
	at, err := summary.ForCopies.Position(db)
	must(t, err)
	return at
}

func TestWhatAMergeRefuses(t *testing.T) {
	f := newTestFleet(t)
	f.site = "elsewhere"
	foreign := f.add("x")
	f.leave(foreign)
	foreignBackup := filepath.Join(t.TempDir(), "backup")
	must(t, store.Backup(foreign.dir, foreignBackup))
	f.site = testSite

	a := f.add("a")
	a.kill()
	clone := t.TempDir()
	must(t, os.CopyFS(clone, os.DirFS(a.dir)))
	a.start()
	b := f.add("b")
	a.awaitCopy(b.own())
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(a.dir, link))

	tests := map[string]string{
		b.dir:         "an agent is running on",
		a.dir:         "own data folder",
		link:          "own data folder",
		clone:         "own store",
		foreign.dir:   `the site "elsewhere"`,
		foreignBackup: `the site "elsewhere"`,
		t.TempDir():   "holds no store",

		filepath.Join(a.dir, "copies", b.own().Store): "a copy in this member's own",
		filepath.Join(a.dir, "store.json"):            "is a file",
		filepath.Join(a.dir, "nothing"):               "there is no folder",
	}
	for dir, want := range tests {
		_, err := a.merge(dir)
		if _, ok := errors.AsType[Refusal](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("merging %s gives %v, want a refusal with %q", dir, err, want)
		}
	}
	if held := a.State(StateRequest{}).Copies; len(held) != 1 {
		t.Errorf("a now keeps %v", held)
	}
}

func TestAMergeCountsWhatWasNotDelivered(t *testing.T) {
	f := newTestFleet(t)
	a := f.add("a")
	_, err := a.store.SetOutputs([]store.OutputSpec{{Name: "db", Series: []store.Series{store.Readings}}})
	must(t, err)
	a.record()
	a.record()
	f.leave(a)

	merged, err := f.add("b").merge(a.dir)
	must(t, err)
	if diff := cmp.Diff(map[string]int64{"db": 2}, merged[0].Backlogs); diff != "" {
		t.Error(diff)
	}
}

// The release's store was left by a crash, with write-ahead logs and with a backlog for the output "away".
func TestAMergeTakesAStoreOfTheRelease(t *testing.T) {
	f := newTestFleet(t)
	archive, err := zip.OpenReader("../../../../e2e/testdata/store-format-1.zip")
	must(t, err)
	defer archive.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))
	before := fingerprint(t, dir)

	request := MergeRequest{
		Dir:       filepath.Join(dir, "data"),
		Site:      "sim",
		Summaries: summary.ForCopies,
		Report:    func(int64, int64) {},
	}
	merged, err := f.add("a").Merge(t.Context(), request)
	must(t, err)
	if len(merged) != 1 || !merged[0].Added || merged[0].Backlogs["away"] == 0 {
		t.Errorf("the merge gives %+v", merged)
	}
	if diff := cmp.Diff(before, fingerprint(t, dir)); diff != "" {
		t.Errorf("the folder has changed:\n%s", diff)
	}
}
