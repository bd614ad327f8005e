package copytest

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// textMeter is a meter whose readings pollBulky can make large.
func textMeter() *sdk.Source {
	return &sdk.Source{
		Site: "s", Input: "meters", Device: "text", Interval: time.Minute,
		Points: []sdk.Point{{Name: "log", Type: sdk.String}, {Name: "power", Type: sdk.Float}},
	}
}

// pollBulky stores a reading of about 20 KB for each minute, one to a commit.
func (m *member) pollBulky(minutes int) {
	m.t.Helper()
	source := m.sources[0]
	for range minutes {
		var noise strings.Builder
		for noise.Len() < 32_000 {
			noise.WriteString(rand.Text())
		}
		r := &sdk.Reading{Source: source, Slot: m.Now(), CollectedAt: m.Now(), Revision: 1, Values: make([]sdk.Value, 2)}
		r.SetString(0, noise.String())
		r.SetFloat(1, 1)
		setClock(m, m.Now().Add(time.Minute))
		m.add(r)
	}
}

// bulkyOrigin returns a member with so many segments of about 100 KB.
func bulkyOrigin(t *testing.T, name string, segments int) *member {
	origin := newMember(t, name, textMeter())
	origin.addBulkySegments(segments)
	return origin
}

func (m *member) addBulkySegments(segments int) {
	for range segments {
		m.pollBulky(5)
		must(m.t, m.store.Readings.Rotate())
	}
}

func (m *member) bytesOfCopy(id string) int64 {
	return datadir.Dir(m.copyDir(id)).Measure().Readings
}

func TestACopyKeepsTheNewestReadingsThatFit(t *testing.T) {
	t.Parallel()
	origin := bulkyOrigin(t, "origin", 10)
	must(t, origin.summaries.Update())
	id := origin.id()
	keeper := newMember(t, "keeper")
	keeper.budget = 500 << 10
	var from time.Time
	for range 2 {
		keeper.pull(id, origin.set)
		must(t, keeper.set.Maintain(t.Context()))
		expectSame(t, origin.dir, keeper.copyDir(id))
		if bytes := keeper.bytesOfCopy(id); bytes > keeper.budget+64<<10 || bytes < keeper.budget/2 {
			t.Errorf("the readings take %d bytes", bytes)
		}
		next := wholeFrom(t, keeper.copyDir(id))
		if !next.After(from) || len(recordsOf(t, keeper.copyDir(id), longAgo)) != int(origin.Now().Sub(next)/time.Minute) {
			t.Errorf("the copy is whole from %v, and was from %v", next, from)
		}
		from = next
		origin.addBulkySegments(10)
	}
}

func TestReadingsThatAnOutputLacksGoLast(t *testing.T) {
	t.Parallel()
	delivered := bulkyOrigin(t, "delivered", 4)
	delivered.deliver()
	undelivered := bulkyOrigin(t, "undelivered", 6)
	keeper := newMember(t, "keeper")
	keeper.pull(delivered.id(), delivered.set)
	keeper.pull(undelivered.id(), undelivered.set)
	keeper.budget = keeper.bytesOfCopy(undelivered.id()) + 200<<10
	keeper.maintain()
	if wholeFrom(t, keeper.copyDir(delivered.id())).IsZero() || !wholeFrom(t, keeper.copyDir(undelivered.id())).IsZero() {
		t.Error("the wrong copy has lost readings")
	}
}

func TestACopySaysThatItLacksReadingsWhichWereNeverDelivered(t *testing.T) {
	t.Parallel()
	origin, follower := newPair(t)
	id := origin.id()
	expect := func(m *member, trimmed, lacksBacklog bool) {
		t.Helper()
		if info := m.set.List()[0]; info.Trimmed != trimmed || info.LacksBacklog != lacksBacklog {
			t.Errorf("the copy on %s is %+v", m.name, info)
		}
	}
	origin.pollSegments(2)
	must(t, origin.summaries.Update())
	follower.pull(id, origin.set)
	expect(follower, false, false)

	follower.budget = 0
	follower.maintain()
	follower.kill()
	follower.start()
	seeded := newMember(t, "seeded")
	seeded.budget = 0
	seeded.pull(id, origin.set)
	third := newMember(t, "third")
	third.pull(id, follower.set)
	for _, m := range []*member{follower, seeded, third} {
		expect(m, true, true)
	}

	origin.deliver()
	follower.pull(id, origin.set)
	expect(follower, true, false)
}

func TestARevisionThatACopyCannotSumUpIsMarkedUntilTheStoreHas(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	origin.pollSegments(2)
	must(t, origin.summaries.Update())
	keeper.budget = 0
	keeper.pull(id, origin.set)
	keeper.maintain()

	slot := monday.Add(20 * time.Minute)
	origin.add(newReading(origin.sources[0], slot, 2))
	keeper.pull(id, origin.set)
	marked := historyOf(t, keeper.copyDir(id)).Unsummarized
	if len(marked) != 1 || slot.Before(marked[0].From) || !slot.Before(marked[0].To) {
		t.Fatalf("the copy marks %v", marked)
	}

	must(t, origin.summaries.Update())
	if result := keeper.pull(id, origin.set); !result.seeded || result.former != "" {
		t.Errorf("result %+v", result)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))
}

func TestARevisionIsSummedUpBeforeTheReadingsAroundItGo(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		origin, keeper := newPair(t)
		origin.pollSegments(2)
		keeper.pull(origin.id(), origin.set)
		keeper.maintain()
		origin.add(newReading(origin.sources[0], monday.Add(20*time.Minute), 2))
		keeper.pull(origin.id(), origin.set)
		if restart {
			keeper.kill()
			keeper.start()
		}

		keeper.budget = 0
		store.FolderOf(keeper.store).TrimCopies(true)
		must(t, keeper.set.Maintain(t.Context()))
		expectSame(t, origin.dir, keeper.copyDir(origin.id()))
		if wholeFrom(t, keeper.copyDir(origin.id())).IsZero() {
			t.Error("the readings are still there")
		}
	}
}

func TestABackfillOfRemovedSlotsNeedsNoNewSeed(t *testing.T) {
	t.Parallel()
	origin, keeper := newPair(t)
	id := origin.id()
	records := origin.readingsFor(time.Hour)
	failed := records[7].(*sdk.Reading)
	failed.Values = make([]sdk.Value, len(failed.Values))
	failed.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout}}
	origin.add(records...)
	origin.pollSegments(2)
	keeper.budget = 0
	keeper.pull(id, origin.set)
	keeper.maintain()

	origin.add(newReading(failed.Source, failed.Slot, 2))
	must(t, origin.summaries.Update())
	if result := keeper.pull(id, origin.set); result != (pulled{}) {
		t.Errorf("result %+v", result)
	}
	expectSame(t, origin.dir, keeper.copyDir(id))
}

func TestACopyFollowsTheLossOfABacklog(t *testing.T) {
	t.Parallel()
	origin := stoppedMember(t, "origin", textMeter())
	origin.limits.MaxDisk = 2 << 20
	origin.start()
	keeper := newMember(t, "keeper")
	keeper.pull(origin.id(), origin.set)
	for len(origin.store.Losses()) < 3 {
		origin.pollBulky(5)
		must(t, origin.summaries.Update())
		if result := keeper.pull(origin.id(), origin.set); result != (pulled{}) {
			t.Fatalf("result %+v", result)
		}
	}
	origin.stop() // It waits for the losses to be reported.
	origin.start()
	keeper.pull(origin.id(), origin.set)
	copyDir := keeper.copyDir(origin.id())
	expectSame(t, origin.dir, copyDir)
	if !slices.Equal(recordsOf(t, origin.dir, longAgo), recordsOf(t, copyDir, longAgo)) {
		t.Error("the copy has readings beside the outages that stand for them")
	}
}

// memberOnSmallDisk returns a member that polls for an output which is down, and has a disk of 8 MiB to itself.
func memberOnSmallDisk(t *testing.T, minFree int64) *member {
	disk := t.TempDir()
	out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk).CombinedOutput()
	if err != nil {
		t.Skipf("cannot mount a small file system: %v %s", err, out)
	}
	t.Cleanup(func() { must(t, exec.Command("umount", disk).Run()) })
	m := stoppedMember(t, "keeper", textMeter())
	m.dir = filepath.Join(disk, "data")
	m.limits.MaxDisk = 16 << 20
	m.limits.MinFree = minFree
	m.start()
	return m
}

func TestAShortDiskCostsTheCopiesReadingsAndNotTheBacklog(t *testing.T) {
	for name, minFree := range map[string]int64{"full": 0, "low": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			origin := bulkyOrigin(t, "origin", 30)
			keeper := memberOnSmallDisk(t, minFree)
			keeper.pull(origin.id(), origin.set)
			before := keeper.bytesOfCopy(origin.id())

			const minutes = 220
			keeper.pollBulky(minutes)
			if after := keeper.bytesOfCopy(origin.id()); before < 3<<20 || after > before-1<<20 {
				t.Errorf("the copy's readings took %d bytes, and take %d", before, after)
			}
			if own := len(recordsOf(t, keeper.dir, longAgo)); own != minutes || len(keeper.store.Losses()) > 0 {
				t.Errorf("the member has %d readings, and has lost %+v", own, keeper.store.Losses())
			}
			must(t, os.RemoveAll(filepath.Join(keeper.dir, datadir.BallastFile)))
			keeper.budget = 0
			keeper.maintain()
			expectSame(t, origin.dir, keeper.copyDir(origin.id()))
		})
	}
}

func TestACopyLeavesTheLastFreeSpaceToItsMember(t *testing.T) {
	origin := bulkyOrigin(t, "origin", 1)
	keeper := memberOnSmallDisk(t, 2<<20)
	keeper.pull(origin.id(), origin.set)
	filler := filepath.Join(keeper.dir, "..", "filler")
	must(t, os.WriteFile(filler, make([]byte, datadir.FreeSpace(keeper.dir)-512<<10), 0o600))

	origin.pollBulky(5)
	if _, err := keeper.step(origin.id(), origin.set, 0); !errors.Is(err, copies.ErrNoRoom) {
		t.Errorf("error %v", err)
	}
	keeper.pollBulky(5)

	must(t, os.Remove(filler))
	if result := keeper.pull(origin.id(), origin.set); result != (pulled{}) {
		t.Errorf("the copy did not simply go on: %+v", result)
	}
	expectSame(t, origin.dir, keeper.copyDir(origin.id()))
}
