package copytest

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestFollowingWritesNothingWhileNothingChanges(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	keeper.maintain()
	before := fileStates(t, keeper.copyDir(origin.id()))
	for range 3 {
		setClock(origin, origin.Now().Add(time.Second))
		result, err := keeper.step(origin.id(), origin.set, 0)
		if err != nil || !result.CaughtUp {
			t.Fatalf("result %+v, error %v", result, err)
		}
		keeper.maintain()
	}
	expectUnchanged(t, keeper.copyDir(origin.id()), before)
	if through := keeper.set.List()[0].Through; !through.Equal(origin.Now()) {
		t.Errorf("the copy is known to be whole through %v, want %v", through, origin.Now())
	}
}

func TestAnotherProcessLearnsHowFarACopyReaches(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	origin.poll(time.Minute)
	keeper.pull(origin.id(), origin.set)
	listed, err := copies.List(keeper.dir)
	must(t, err)
	if !slices.Equal(listed, []copies.Info{origin.set.Own()}) || listed[0].Member != "origin" {
		t.Errorf("listed %+v, want %+v", listed, origin.set.Own())
	}
}

func TestMessagesAreBoundedAndOnlyAWholeCopyIsListed(t *testing.T) {
	t.Parallel()
	var sources []*sdk.Source
	for i := range 300 {
		sources = append(sources, meter(fmt.Sprint("m", i), time.Minute))
	}
	origin := newMember(t, "origin", sources...)
	origin.pollSegments(2)
	must(t, origin.summaries.Update())
	keeper := newMember(t, "keeper")

	const maxBytes = 8 << 10
	for steps := 1; ; steps++ {
		request, err := keeper.set.Next(origin.id())
		must(t, err)
		request.MaxBytes = maxBytes
		piece, err := origin.set.Answer(t.Context(), request)
		must(t, err)
		if jsonSize(t, request) > 1<<10 || jsonSize(t, piece) > 3*maxBytes {
			t.Fatalf("a request of %d bytes, and a piece of %d", jsonSize(t, request), jsonSize(t, piece))
		}
		result, err := keeper.set.Apply(t.Context(), request, piece)
		must(t, err)
		if result.CaughtUp && steps > 10 {
			break
		}
		if result.CaughtUp || len(keeper.listed()) > 0 || len(keeper.set.List()) > 0 || !result.Seeding {
			t.Fatalf("after %d steps: %+v, listed %v", steps, result, keeper.listed())
		}
	}
	expectSame(t, origin.dir, keeper.copyDir(origin.id()))
}

func jsonSize(t *testing.T, message any) int {
	text, err := json.Marshal(message)
	must(t, err)
	return len(text)
}

func TestABadPieceOrIdChangesNothing(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	want := historyOf(t, origin.dir)
	for _, id := range []string{"", "..", "../" + origin.id(), origin.id() + "/readings", "NUL", keeper.id()} {
		_, nextErr := keeper.set.Next(id)
		_, dirErr := copies.Dir(keeper.dir, id)
		if nextErr == nil || keeper.set.Remove(id) == nil || !errors.Is(dirErr, copies.ErrNoCopy) {
			t.Errorf("the id %q is accepted", id)
		}
	}
	if _, err := keeper.step("UNKNOWN-STORE", origin.set, 0); !errors.Is(err, copies.ErrNoCopy) {
		t.Errorf("an unknown store gives %v", err)
	}

	origin.poll(time.Hour)
	request, err := keeper.set.Next(origin.id())
	must(t, err)
	piece, err := origin.set.Answer(t.Context(), request)
	must(t, err)
	text, err := json.Marshal(piece)
	must(t, err)
	var garbled copies.Piece
	must(t, json.Unmarshal([]byte(strings.Replace(string(text), `"batches":[[`, `"batches":[[1`, 1)), &garbled))
	if _, err := keeper.set.Apply(t.Context(), request, garbled); err == nil {
		t.Error("a garbled piece is accepted")
	}
	expectHistory(t, keeper.copyDir(origin.id()), want)

	keeper.pull(origin.id(), origin.set)
	if _, err := keeper.set.Apply(t.Context(), request, piece); err == nil {
		t.Error("a piece is accepted twice")
	}
	expectSame(t, origin.dir, keeper.copyDir(origin.id()))
}

func TestACopyGoesOnFromAnySourceThatIsAhead(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	third := newMember(t, "third")
	third.pull(id, keeper.set)
	origin.pollSegments(2)
	keeper.pull(id, origin.set)
	origin.poll(time.Hour)
	origin.correct()
	origin.deliver()
	origin.kill()

	// The first source is behind, which is no fork.
	results := []pulled{keeper.pull(id, third.set), third.pull(id, keeper.set)}
	expectSame(t, keeper.copyDir(id), third.copyDir(id))

	before := fileStates(t, origin.dir)
	folder := openFolder(t, origin.dir)
	results = append(results, third.pull(id, folder), keeper.pull(id, third.set))
	folder.Close()
	expectUnchanged(t, origin.dir, before)
	if !slices.Equal(results, make([]pulled, len(results))) {
		t.Errorf("the copies did not simply go on: %+v", results)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))
	if got := backlogsOf(t, keeper.copyDir(id)); !slices.Equal(got, backlogsOf(t, origin.dir)) {
		t.Errorf("the copy has the cursors %v", got)
	}
}

func TestAFolderWithARunningAgentIsRefused(t *testing.T) {
	t.Parallel()
	origin := newMember(t, "origin")
	if _, err := copies.OpenFolder(origin.dir, summary.ForCopies); err == nil || !strings.Contains(err.Error(), "stop it") {
		t.Errorf("error %v", err)
	}
	if _, err := copies.OpenFolder(t.TempDir(), summary.ForCopies); !errors.Is(err, store.ErrNoStore) {
		t.Errorf("an empty folder gives %v", err)
	}
}

func TestTheStoreOfTheReleaseIsCopiedAndStaysUnchanged(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("../../../../../../e2e/testdata/store-format-1.zip")
	must(t, err)
	defer archive.Close()
	root := t.TempDir()
	must(t, os.CopyFS(root, archive))
	dir := filepath.Join(root, "data")

	before := fileStates(t, dir)
	folder := openFolder(t, dir)
	keeper := newMember(t, "keeper")
	keeper.pull(folder.Info().Store, folder)
	if site, err := folder.Site(); site == "" || err != nil {
		t.Errorf("site %q, error %v", site, err)
	}
	folder.Close()
	expectUnchanged(t, dir, before)

	copyDir := keeper.copyDir(folder.Info().Store)
	expectSame(t, dir, copyDir)
	if h := historyOf(t, copyDir); len(h.Ledger) == 0 || len(h.Summaries) == 0 || len(h.Events) == 0 {
		t.Errorf("the history is %+v", h)
	}
	if copied := keeper.set.List()[0]; copied != folder.Info() {
		t.Errorf("the copy is %+v, want %+v", copied, folder.Info())
	}
}

// A reader may be told to try again, but what it gets must be a state that the store has had.
func TestReadersSeeOnlyWholeStatesWhileACopyIsWritten(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	keeper.budget = 0
	summaries := func(h history) string { return strings.Join(h.Summaries, "\n") }
	states := map[string]bool{}
	noteState := func() {
		h := historyOf(t, origin.dir)
		states[summaries(h)] = true
		states[strings.Join(h.Ledger, "\n")] = true
	}
	noteState()

	var seen []history
	var reading sync.WaitGroup
	done := make(chan struct{})
	dir := keeper.copyDir(id)
	reading.Go(func() {
		for {
			if h, err := readHistory(t, dir); err == nil {
				seen = append(seen, h)
			}
			select {
			case <-done:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	for round := range 4 {
		origin.pollSegments(1)
		if round == 2 { // The copy is then made anew.
			origin.trim()
		}
		noteState()
		keeper.pull(id, origin.set)
		keeper.maintain()
	}
	close(done)
	reading.Wait()

	if len(seen) == 0 || keeper.set.List()[0].Damaged {
		t.Errorf("%d reads; the copy is %+v", len(seen), keeper.set.List())
	}
	for _, h := range seen {
		if !states[strings.Join(h.Ledger, "\n")] || !states[summaries(h)] {
			t.Fatalf("the store never had this ledger or these summaries: %+v", h)
		}
	}
}

func TestAReaderIsToldThatItsCopyWasReplaced(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	reader, err := store.OpenReader(keeper.copyDir(origin.id()))
	must(t, err)
	defer reader.Close()
	origin.pollSegments(1)
	origin.trim()
	keeper.pull(origin.id(), origin.set)
	if err := reader.Damage(); err == nil || !strings.Contains(err.Error(), "try again") {
		t.Errorf("error %v", err)
	}
}

func TestBackupAndVerifyCoverTheCopies(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	origin.poll(time.Hour)
	keeper.pull(origin.id(), origin.set)
	restored := stoppedMember(t, "keeper")
	must(t, store.Backup(keeper.dir, restored.dir, summary.Schema))
	restored.start()
	if listed := restored.set.List(); !slices.Equal(listed, keeper.set.List()) {
		t.Errorf("the backup has %+v, want %+v", listed, keeper.set.List())
	}
	origin.poll(time.Hour)
	if result := restored.pull(origin.id(), origin.set); result != (pulled{}) {
		t.Errorf("the restored copy did not simply go on: %+v", result)
	}
	expectSame(t, origin.dir, restored.copyDir(origin.id()))

	keeper.stop()
	garble(t, filepath.Join(keeper.copyDir(origin.id()), "summaries.db"))
	verdict, err := store.Verify(keeper.dir, summary.Schema)
	must(t, err)
	want := "copies/" + origin.id() + "/summaries.db"
	if verdict.Copies != 1 || len(verdict.Damage) != 1 || verdict.Damage[0].File != want {
		t.Errorf("verdict %+v", verdict)
	}
}

// BenchmarkFollow is one second of following a member that polls so many devices a second: the request, the answer,
// their JSON, and the writing.
func BenchmarkFollow(b *testing.B) {
	for _, devices := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint(devices), func(b *testing.B) {
			var sources []*sdk.Source
			for i := range devices {
				sources = append(sources, meter(fmt.Sprint("m", i), time.Second))
			}
			origin := newMember(b, "origin", sources...)
			origin.poll(time.Second)
			origin.correct()
			keeper := newMember(b, "keeper")
			id := origin.id()
			keeper.pull(id, origin.set)

			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				origin.poll(time.Second)
				origin.deliver()
				b.StartTimer()
				keeper.pull(id, origin.set)
			}
		})
	}
}
