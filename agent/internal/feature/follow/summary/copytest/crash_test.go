package copytest

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

func TestACopyIsMadeAnewWhenItsOriginHasRemovedWhatItLacks(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	old := historyOf(t, origin.dir)
	origin.pollSegments(3)
	origin.trim()
	origin.poll(time.Hour)

	// A kill after any step leaves the old copy as it was, and no other.
	for steps := 1; ; steps++ {
		var result copies.Result
		for step := 0; step < steps && !result.CaughtUp; step++ {
			var err error
			result, err = keeper.step(id, origin.set, 0)
			must(t, err)
		}
		if result.CaughtUp {
			break
		}
		keeper.kill()
		if !result.Seeding || !slices.Equal(keeper.listed(), []string{id}) {
			t.Fatalf("after %d steps: %+v, with the copies %v", steps, result, keeper.listed())
		}
		keeper.start()
		expectHistory(t, keeper.copyDir(id), old)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))
	expectOnly(t, keeper, id)
}

// expectOnly fails unless a member's folder of copies has that of one store, and nothing else.
func expectOnly(t *testing.T, m *member, id string) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(m.dir, "copies", "*"))
	if err != nil || len(names) != 1 || filepath.Base(names[0]) != id {
		t.Errorf("the folder has %v, error %v", names, err)
	}
}

func TestRetentionSparesWhatASeedNeeds(t *testing.T) {
	t.Parallel()
	origin := newMember(t, "origin", meter("m1", time.Minute))
	origin.poll(time.Hour)
	keeper := newMember(t, "keeper")
	_, err := keeper.step(origin.id(), origin.set, 0)
	must(t, err)

	origin.pollSegments(1)
	must(t, origin.summaries.Update())
	origin.deliver()
	origin.limits.Retention = time.Minute
	must(t, origin.store.SetLimits(origin.limits))
	origin.pollSegments(4)
	if !wholeFrom(t, origin.dir).IsZero() {
		t.Error("the store has removed what the seed needs")
	}
	keeper.pull(origin.id(), origin.set)
	origin.pollSegments(1)
	if wholeFrom(t, origin.dir).IsZero() {
		t.Error("the store keeps its readings after the seed")
	}
}

func TestACrashBetweenTheRenamesOfAReplacementLosesNoCopy(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	keeper.stop()
	dir := keeper.copyDir(id)
	must(t, os.Rename(dir, dir+".replaced"))
	must(t, os.MkdirAll(dir+".draft", 0o700))
	if listed := keeper.listed(); !slices.Equal(listed, []string{id}) {
		t.Errorf("the copies are %v", listed)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))

	keeper.start()
	expectOnly(t, keeper, id)
	if result := keeper.pull(id, origin.set); result != (pulled{}) {
		t.Errorf("the copy did not simply go on: %+v", result)
	}
}

func TestAPowerCutOnlyMakesACopyShorter(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	origin.poll(time.Hour)
	keeper.pull(id, origin.set)
	keeper.maintain()
	synced := historyOf(t, origin.dir)
	syncedThrough := origin.Now()
	walPath := filepath.Join(keeper.copyDir(id), "readings", "0000000001.db-wal")
	wal, err := os.ReadFile(walPath)
	must(t, err)

	// The rows that were not synced are gone, while mark.json tells of them.
	origin.poll(time.Hour)
	keeper.pull(id, origin.set)
	keeper.kill()
	must(t, os.WriteFile(walPath, wal, 0o600))
	if _, err := readHistory(t, keeper.copyDir(id)); err == nil {
		t.Error("a reader takes the copy for as long as it is listed")
	}

	keeper.start()
	keeper.maintain()
	expectHistory(t, keeper.copyDir(id), synced)
	listed, err := copies.List(keeper.dir)
	if err != nil || listed[0].Damaged || !listed[0].Through.Equal(syncedThrough) {
		t.Errorf("the copy is %+v, want it through %v; error %v", listed, syncedThrough, err)
	}
	if result := keeper.pull(id, origin.set); result != (pulled{}) {
		t.Errorf("the copy did not simply go on: %+v", result)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))
}

func TestADamagedCopyIsReportedAndMadeAnew(t *testing.T) {
	t.Parallel()
	files := []string{
		"readings/0000000001.db", "readings/0000000003.db", "ledger.db", "summaries.db", "events.db", "outputs.db",
		"catalog.json",
	}
	origin, sound := newPair(t)
	id := origin.id()
	origin.pollSegments(2)
	origin.poll(time.Hour)
	sound.pull(id, origin.set)
	sound.maintain()
	sound.stop()
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			keeper := stoppedMember(t, "keeper")
			setClock(keeper, sound.Now())
			keeper.restore(sound.image())
			garble(t, filepath.Join(keeper.copyDir(id), file))
			keeper.start()

			if err := keeper.set.Verify(id); !errors.Is(err, copies.ErrDamaged) {
				t.Errorf("verify gives %v", err)
			}
			if result := keeper.pull(id, origin.set); !strings.Contains(result.damage, file) || result.former != "" {
				t.Errorf("result %+v", result)
			}
			expectSame(t, origin.dir, keeper.copyDir(id))
			expectOnly(t, keeper, id)
			if !wholeFrom(t, keeper.copyDir(id)).IsZero() || keeper.set.List()[0].Damaged {
				t.Errorf("the new copy is not whole: %+v", keeper.set.List())
			}
		})
	}
}

func TestDamageThatAReaderMeetsIsNotCopiedOn(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	garble(t, filepath.Join(keeper.copyDir(id), "summaries.db"))
	if _, err := readHistory(t, keeper.copyDir(id)); err == nil || !keeper.set.List()[0].Damaged {
		t.Fatalf("the reader gives %v, and the copy is %+v", err, keeper.set.List())
	}
	keeper.maintain()
	if _, err := newMember(t, "third").step(id, keeper.set, 0); !errors.Is(err, copies.ErrDamaged) {
		t.Errorf("a damaged source gives %v", err)
	}
	if result := keeper.pull(id, origin.set); result.damage == "" {
		t.Errorf("result %+v", result)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))
}

func TestTheLastCopyOutlivesDamageToItsOldReadings(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	origin.pollSegments(3)
	keeper.pull(id, origin.set)
	keeper.maintain()
	garble(t, filepath.Join(keeper.copyDir(id), "readings/0000000002.db"))
	if err := keeper.set.Verify(id); !errors.Is(err, copies.ErrDamaged) {
		t.Errorf("verify gives %v", err)
	}

	third := newMember(t, "third")
	third.pull(id, keeper.set)
	for _, m := range []*member{keeper, third} {
		expectSame(t, origin.dir, m.copyDir(id))
		if from := wholeFrom(t, m.copyDir(id)); !from.Equal(monday.Add(3 * time.Hour)) {
			t.Errorf("%s's copy is whole from %v", m.name, from)
		}
	}
}

func TestAnAgentThatIsStartedOnADamagedCopyRepairsItForAMerge(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	garble(t, filepath.Join(keeper.copyDir(id), "summaries.db"))
	if err := keeper.set.Verify(id); !errors.Is(err, copies.ErrDamaged) {
		t.Fatalf("verify gives %v", err)
	}
	keeper.stop()
	repairer := stoppedMember(t, "origin")
	setClock(repairer, origin.Now())
	repairer.restore(keeper.copyDir(id))
	repairer.start()
	repairer.stop()

	keeper.start()
	folder := openFolder(t, repairer.dir)
	keeper.pull(folder.Info().Store, folder)
	want := historyOf(t, origin.dir)
	got := historyOf(t, keeper.copyDir(folder.Info().Store))
	if !slices.Equal(got.Summaries, want.Summaries) || !slices.Equal(got.Corrections, want.Corrections) {
		t.Errorf("the repaired copy has %+v, want %+v", got, want)
	}
}

// childVariable makes the test's binary a member that copies folders until it is killed.
const childVariable = "ROLLCALL_TEST_COPY_FOLDERS"

// The child goes through states of one store that make it seed, follow, remove readings, and seed again.
func TestAKillAtAnyMomentLeavesAWholeCopyOrNone(t *testing.T) {
	if folders := filepath.SplitList(os.Getenv(childVariable)); len(folders) > 0 {
		copyUntilKilled(t, folders[0], folders[1:])
	}
	origin := newMember(t, "origin", meter("m1", time.Minute))
	id := origin.id()
	states := map[string]bool{}
	var images []string
	for round := range 4 {
		for range 2 {
			states[fmt.Sprint(historyOf(t, origin.dir).Ledger)] = true
			origin.pollSegments(1)
		}
		states[fmt.Sprint(historyOf(t, origin.dir).Ledger)] = true
		origin.correct()
		if round == 2 {
			origin.trim()
		}
		images = append(images, origin.image())
	}

	for round := range images {
		keeper := stoppedMember(t, "keeper")
		hadCopy := killChild(t, append([]string{keeper.dir}, images...), round, rand.N(40*time.Millisecond))
		listed := keeper.listed()
		if hadCopy && len(listed) != 1 {
			t.Fatalf("round %d: the copies are %v", round, listed)
		}
		if len(listed) > 0 && !states[fmt.Sprint(historyOf(t, keeper.copyDir(id)).Ledger)] {
			t.Fatalf("round %d: the store never had the ledger %v", round, historyOf(t, keeper.copyDir(id)).Ledger)
		}

		keeper.start()
		if result := keeper.pull(id, origin.set); result.former != "" || result.damage != "" {
			t.Errorf("round %d: %+v", round, result)
		}
		expectSame(t, origin.dir, keeper.copyDir(id))
		expectOnly(t, keeper, id)
		keeper.stop()
	}
}

// killChild kills a child a while after it has begun with one of its sources, and reports whether it had a copy by then.
func killChild(t *testing.T, folders []string, source int, delay time.Duration) (hadCopy bool) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	list := strings.Join(folders, string(os.PathListSeparator))
	child.Env = append(os.Environ(), childVariable+"="+list, "TMPDIR="+t.TempDir())
	out, err := child.StdoutPipe()
	must(t, err)
	_, err = child.StdinPipe()
	must(t, err)
	must(t, child.Start())
	lines := bufio.NewScanner(out)
	for range source + 1 {
		if !lines.Scan() || lines.Text() != "next" {
			t.Errorf("the child says %q", lines.Text())
		}
	}
	time.Sleep(delay) // Any moment will do.
	must(t, child.Process.Kill())
	_ = child.Wait() // It reports the kill.
	return source > 0
}

func copyUntilKilled(t *testing.T, dir string, sources []string) {
	keeper := stoppedMember(t, "keeper")
	keeper.dir = dir
	keeper.budget = 0
	keeper.start()
	for _, source := range sources {
		folder := openFolder(t, source)
		fmt.Println("next")
		keeper.pull(folder.Info().Store, folder)
		keeper.maintain()
	}
	_, _ = os.Stdin.Read(make([]byte, 1)) // It returns only if the parent has gone.
	t.FailNow()
}
