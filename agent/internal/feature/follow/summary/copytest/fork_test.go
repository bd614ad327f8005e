package copytest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// garble overwrites the second half of a file.
func garble(t *testing.T, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	for i := len(content) / 2; i < len(content); i++ {
		content[i] ^= 0x55
	}
	must(t, os.WriteFile(path, content, 0o600))
}

// expectFork pulls, and fails unless the copy is kept whole under a new id, and another is made of the source.
func expectFork(t *testing.T, keeper *member, id string, from source, sourceDir string) (former string) {
	t.Helper()
	old := historyOf(t, keeper.copyDir(id))
	oldRecords := recordsOf(t, keeper.copyDir(id), longAgo)
	former = keeper.pull(id, from).former
	if former == "" || len(keeper.listed()) != 2 {
		t.Fatalf("the former store is %q, and the copies are %v", former, keeper.listed())
	}
	expectHistory(t, keeper.copyDir(former), old)
	if !slices.Equal(oldRecords, recordsOf(t, keeper.copyDir(former), longAgo)) {
		t.Error("the former store has other records than the copy had")
	}
	expectSame(t, sourceDir, keeper.copyDir(id))
	return former
}

func TestWhatACopyHasBeyondARestoreBecomesAFormerStore(t *testing.T) {
	t.Parallel()
	afterRestore := map[string]func(*member){
		"it has not come as far": func(*member) {},
		"it has come just as far": func(m *member) {
			m.pollSegments(1)
			m.poll(time.Hour)
		},
		"it has come further": func(m *member) { m.pollSegments(5) },
		"it has removed what would show the difference": func(m *member) {
			m.pollSegments(5)
			m.trim()
		},
	}
	for name, goOn := range afterRestore {
		t.Run(name, func(t *testing.T) {
			origin, keeper := newPair(t)
			id := origin.id()
			origin.stop()
			image := origin.image()
			origin.start()
			origin.pollSegments(1)
			origin.poll(time.Hour)
			keeper.pull(id, origin.set)
			third := newMember(t, "third")
			third.pull(id, origin.set)

			origin.stop()
			origin.restore(image)
			origin.start()
			goOn(origin)
			former := expectFork(t, keeper, id, origin.set, origin.dir)
			if other := third.pull(id, origin.set).former; other != former {
				t.Errorf("two equal copies have become the former stores %s and %s", former, other)
			}

			// A former store is copied on like any other, also after a restart.
			keeper.kill()
			keeper.start()
			fourth := newMember(t, "fourth")
			fourth.pull(former, keeper.set)
			expectSame(t, keeper.copyDir(former), fourth.copyDir(former))
		})
	}
}

func TestAForkInTheEventsAloneIsFound(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	image := origin.image()
	origin.correct()
	keeper.pull(origin.id(), origin.set)
	origin.stop()
	origin.restore(image)
	origin.start()
	origin.correct()
	expectFork(t, keeper, origin.id(), origin.set, origin.dir)
}

func TestAStoppedFolderThatIsBehindIsAForkOnlyIfItDiffers(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	older := stoppedMember(t, "origin", origin.sources...)
	older.restore(origin.image())
	setClock(older, origin.Now().Add(time.Minute))
	origin.pollSegments(4)
	keeper.pull(id, origin.set)

	folder := openFolder(t, older.dir)
	if result := keeper.pull(id, folder); result != (pulled{}) {
		t.Errorf("an older state of the store gives %+v", result)
	}
	folder.Close()
	expectSame(t, origin.dir, keeper.copyDir(id))

	older.start()
	older.poll(time.Hour)
	older.stop()
	folder = openFolder(t, older.dir)
	keeper.pull(id, folder)
	folder.Close()
	expectSame(t, older.dir, keeper.copyDir(id))
	others := slices.DeleteFunc(keeper.listed(), func(listed string) bool { return listed == id })
	if len(others) != 1 {
		t.Fatalf("the former stores are %v", others)
	}
	expectSame(t, origin.dir, keeper.copyDir(others[0]))
}

func TestAFolderThatIsClonedToAnotherMemberIsAnotherStore(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	clone := stoppedMember(t, "clone", origin.sources...)
	clone.restore(origin.image())
	setClock(clone, origin.Now().Add(time.Minute))
	clone.start()
	origin.stop()
	origin.start()
	if origin.id() != id || clone.id() == id || clone.set.Own().Store != clone.id() {
		t.Fatalf("the store %s is now %s, and its clone %s", id, origin.id(), clone.id())
	}

	for _, m := range []*member{origin, clone} {
		m.poll(time.Hour)
		if former := keeper.pull(m.id(), m.set).former; former != "" {
			t.Errorf("%s has made a former store", m.name)
		}
		expectSame(t, m.dir, keeper.copyDir(m.id()))
	}
}

func TestACopyKeepsTheHistoryThatItsOriginLosesToDamage(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"readings/0000000003.db", "ledger.db", "summaries.db", "events.db"} {
		t.Run(file, func(t *testing.T) {
			origin, keeper := newPair(t)
			id := origin.id()
			origin.trim()
			origin.pollSegments(3)
			origin.correct()
			keeper.pull(id, origin.set)
			origin.stop()
			must(t, os.Remove(filepath.Join(origin.dir, file)))

			origin.start()
			origin.poll(time.Hour)
			origin.stop() // It waits for the repair to be reported.
			origin.start()
			if len(origin.store.Losses()) == 0 {
				t.Fatal("the store has lost nothing")
			}
			expectFork(t, keeper, id, origin.set, origin.dir)

			origin.poll(time.Hour)
			if result := keeper.pull(id, origin.set); result != (pulled{}) {
				t.Errorf("the new copy did not simply go on: %+v", result)
			}
		})
	}
}

func TestDamageInASourceIsNeverCopied(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	origin.pollSegments(2)
	origin.stop()
	garble(t, filepath.Join(origin.dir, "readings/0000000002.db"))

	before := fileStates(t, origin.dir)
	folder := openFolder(t, origin.dir)
	if _, err := keeper.step(id, folder, 0); err == nil || !strings.Contains(err.Error(), "repairs it") {
		t.Errorf("error %v", err)
	}
	folder.Close()
	expectUnchanged(t, origin.dir, before)

	origin.start()
	if _, err := keeper.step(id, origin.set, 0); err == nil {
		t.Error("a damaged segment is copied")
	}
	if own, err := copies.Own(origin.dir); err != nil || !own.Damaged {
		t.Errorf("the store is not asked to repair itself: %+v, %v", own, err)
	}
}
