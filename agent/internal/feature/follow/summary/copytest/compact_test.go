package copytest

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// pollInSmallCommits makes the open segment one that gains by compaction.
func pollInSmallCommits(m *member) {
	for range 100 {
		m.poll(3 * time.Minute)
	}
}

// compact compacts the member's closed segments, and those of its copies. It fails unless a folder's segment shrinks.
func compact(m *member, dir string, segment int64) {
	m.t.Helper()
	name := catalog.Name{Series: store.Readings, ID: segment}
	before := datadir.FileSize(datadir.Dir(dir).Path(name.File()))
	must(m.t, m.summaries.Update())
	m.deliver()
	m.maintain()
	must(m.t, m.store.Compactor.CompactDue(m.t.Context()))

	contents, err := catalog.Read(datadir.Dir(dir))
	must(m.t, err)
	if e := contents.Find(name); !e.Compacted || e.Bytes >= before {
		m.t.Fatalf("%d bytes became %+v", before, e)
	}
}

func TestCopiesGoOnAcrossACompactionAndGetCompactToo(t *testing.T) {
	t.Parallel()
	origin, early := newPair(t)
	id := origin.id()
	pollInSmallCommits(origin)
	late := newMember(t, "late")
	late.pull(id, origin.set)
	pollInSmallCommits(origin)
	must(t, origin.store.Readings.Rotate())
	compact(origin, origin.dir, 1)

	expectFollows := func(keeper *member, from source) {
		t.Helper()
		if got := keeper.pull(id, from); got != (pulled{}) {
			t.Fatalf("%s: %+v", keeper.name, got)
		}
		expectSame(t, origin.dir, keeper.copyDir(id))
	}
	// One copy goes on from the middle of a stub, and the other from the middle of a batch that the first has got.
	expectFollows(early, origin.set)
	expectFollows(late, early.set)
	compact(late, late.copyDir(id), 1)
	must(t, late.set.Verify(id))
	expectFollows(early, late.set)
	expectFollows(late, origin.set)

	// This is what a merge does.
	origin.stop()
	merged := newMember(t, "merged")
	merged.pull(id, openFolder(t, origin.dir))
	expectSame(t, origin.dir, merged.copyDir(id))
}

func TestAForkIsFoundInACompactedSegment(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	origin.stop()
	image := origin.image()
	origin.start()
	origin.poll(time.Hour)
	keeper.pull(id, origin.set)

	origin.stop()
	origin.restore(image)
	origin.start()
	pollInSmallCommits(origin)
	must(t, origin.store.Readings.Rotate())
	compact(origin, origin.dir, 2)
	expectFork(t, keeper, id, origin.set, origin.dir)
}
