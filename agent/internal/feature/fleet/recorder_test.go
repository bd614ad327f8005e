package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// coveragePeer is a fleet with one other member, which gives no answer while answer is nil.
type coveragePeer struct{ answer *coverage.Answer }

func (*coveragePeer) Roster() peer.Roster {
	return peer.Roster{Self: "a", Peers: []peer.Peer{{Name: "a"}, {Name: "b"}}}
}

func (p *coveragePeer) Call(context.Context, peer.Call) (json.RawMessage, error) {
	if p.answer == nil {
		return nil, errors.New("it is down")
	}
	return json.Marshal(p.answer)
}

// recordedTracks returns a track that has the slots of a device in [from, to), and still has it on the roll.
func recordedTracks(source *sdk.Source, from, to time.Time) []completeness.Track {
	layout := &ledger.Layout{Names: []string{"v"}}
	run := ledger.Run{From: from, To: to, Interval: source.Interval, Quality: sdk.Good, Layout: layout, Joined: true}
	return []completeness.Track{{
		Key:       ledger.KeyOf(source),
		Stretches: []completeness.Stretch{{Run: run}},
		Due:       to,
		Schedule:  clock.Of(source),
	}}
}

func allRun() lineup { return lineup{runs: "all", folders: "all"} }

func ago(seconds int) time.Time { return time.Now().Add(-time.Duration(seconds) * time.Second) }

// takeAfter gives the member the link, with a claim which says that the first device has had no record since from.
func (s *site) takeAfter(from time.Time, storeLost bool) {
	s.local.take(context.Background(), []handover{{
		link:      testLink,
		devices:   []uint32{deviceHash("env", "d0")},
		absence:   absence{from: from, reason: "the member b was lost"},
		storeLost: storeLost,
	}})
}

func TestAnOldClaimGivesNoOutageForSlotsThatAStoreHas(t *testing.T) {
	cases := map[string]struct {
		answer func(*sdk.Source) *coverage.Answer
		want   []string
	}{
		"nobody answers": {
			answer: func(*sdk.Source) *coverage.Answer { return nil },
			want:   []string{"100 BadOutOfService"},
		},
		"another has polled since": {
			answer: func(d *sdk.Source) *coverage.Answer {
				return &coverage.Answer{Own: recordedTracks(d, ago(90), ago(30))}
			},
			want: []string{"10 BadOutOfService", "30 BadOutOfService"},
		},
		"a copy's last slots may not have been delivered": {
			answer: func(d *sdk.Source) *coverage.Answer {
				return &coverage.Answer{Copies: recordedTracks(d, ago(200), ago(30))}
			},
			want: []string{"36 BadOutOfService"},
		},
	}
	for name, c := range cases {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			got := runSite(t, dir, testLink, func(s *site) {
				r := &recorder{local: s.local, peers: &coveragePeer{answer: c.answer(s.sources[0])}, dataDir: dir}
				s.takeAfter(ago(100), false)
				if due := s.local.dueSlots()["env"]; !due.Equal(ago(100)) {
					t.Errorf("%s: before the outage is stored, the member's progress is %v", name, due)
				}
				r.recordUnpolled(t.Context(), checkTimeout, false)
			})
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestLostSlotsAreRecordedOnceAndOnlyWhenAllMembersAnswer(t *testing.T) {
	cases := map[string][]string{
		"another's": {"40 BadDataLost", "10 BadOutOfService"},
		"its own":   {"50 BadDataLost"},
	}
	for lostStore, want := range cases {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			got := runSite(t, dir, testLink, func(s *site) {
				other := &coveragePeer{}
				r := &recorder{local: s.local, peers: other, dataDir: dir, lineup: allRun}
				s.local.tenures.begin(s.sources[0], ago(100))
				copied := recordedTracks(s.sources[0], ago(100), ago(50))
				s.takeAfter(ago(10), lostStore == "its own")
				r.recordUnpolled(t.Context(), checkTimeout, false)
				time.Sleep(2 * time.Second)

				for _, other.answer = range []*coverage.Answer{nil, {Trouble: "damaged"}, {CopyTrouble: "damaged"}} {
					if err := r.recordLosses(t.Context(), allRun()); err == nil {
						t.Errorf("slots were called lost after the answer %v", other.answer)
					}
				}
				other.answer = &coverage.Answer{Copies: copied}
				must(t, r.recordLosses(t.Context(), allRun()))
				must(t, r.recordLosses(t.Context(), allRun()))
				if events := lossEvents(t, s.local.store); !slices.Equal(events, want[:1]) {
					t.Errorf("the events tell of %q, want %q", events, want[:1])
				}
			})
			if !slices.Equal(got, want) {
				t.Errorf("%q, want %q", got, want)
			}
		})
	}
}

func lossEvents(t *testing.T, st *store.Store) []string {
	reader := st.Reader()
	defer reader.Close()
	events, err := reader.Events.Latest(store.EventLost, 10)
	must(t, err)
	var losses []string
	for _, event := range events {
		losses = append(losses, fmt.Sprint(event.Fields["records"], " BadDataLost"))
	}
	return losses
}

func TestALinkWithoutAClaimGetsAnOutageOnlyIfTheFleetHadItsDevice(t *testing.T) {
	for tenure, want := range map[int][]string{0: nil, 70: {"70 BadOutOfService"}, 1000: {"80 BadOutOfService"}} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			got := runSite(t, dir, testLink, func(s *site) {
				if tenure > 0 {
					s.local.tenures.begin(s.sources[0], ago(tenure))
				}
				s.local.take(t.Context(), []handover{{link: testLink, unclaimed: true, unwatchedSince: ago(60)}})
				r := &recorder{local: s.local, peers: peer.Alone{}, dataDir: dir}
				r.recordUnpolled(t.Context(), checkTimeout, false)
			})
			if !slices.Equal(got, want) {
				t.Errorf("after a tenure of %d s: %q, want %q", tenure, got, want)
			}
		})
	}
}

func TestAClaimThatASnapshotGivesBackCountsFromItsStart(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		got := runSite(t, dir, testLink, func(s *site) {
			other := &coveragePeer{answer: &coverage.Answer{Own: recordedTracks(s.sources[0], ago(100), ago(7))}}
			s.local.take(t.Context(), []handover{{
				link:         testLink,
				devices:      []uint32{deviceHash("env", "d0")},
				absence:      absence{from: ago(1), reason: "the member a was not running"},
				ownClaimFrom: ago(100),
			}})
			r := &recorder{local: s.local, peers: other, dataDir: dir}
			r.recordUnpolled(t.Context(), checkTimeout, false)
		})
		if want := []string{"7 BadOutOfService"}; !slices.Equal(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	})
}

func TestTheDowntimeOfAMemberThatLostItsStoreIsNoLossIfItsCopyIsWhole(t *testing.T) {
	cases := map[string]struct {
		copyEnds int
		want     []string
	}{
		"whole": {copyEnds: 30, want: []string{"36 BadOutOfService"}},
		"stale": {copyEnds: 70, want: []string{"70 BadDataLost"}},
		"none":  {want: []string{"100 BadDataLost"}},
	}
	for name, c := range cases {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			got := runSite(t, dir, testLink, func(s *site) {
				other := &coveragePeer{}
				r := &recorder{local: s.local, peers: other, dataDir: dir, lineup: allRun}
				s.local.tenures.begin(s.sources[0], ago(100))
				answer := &coverage.Answer{}
				if c.copyEnds > 0 {
					answer.Copies = recordedTracks(s.sources[0], ago(100), ago(c.copyEnds))
				}
				s.local.take(t.Context(), []handover{{
					link:         testLink,
					devices:      []uint32{deviceHash("env", "d0")},
					absence:      absence{from: ago(50), reason: "the member a was not running"},
					ownClaimFrom: ago(100),
					storeLost:    true,
					wasHeard:     true,
				}})
				time.Sleep(2 * time.Second)
				if r.recordLosses(t.Context(), allRun()) == nil {
					t.Errorf("%s: it has decided while the copy's member is down", name)
				}
				other.answer = answer
				must(t, r.recordLosses(t.Context(), allRun()))
			})
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestACopyThatStaysDamagedDoesNotHideLossesForGood(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		got := runSite(t, dir, testLink, func(s *site) {
			other := &coveragePeer{answer: &coverage.Answer{CopyTrouble: "damaged"}}
			r := &recorder{local: s.local, peers: other, dataDir: dir, lineup: allRun, damagedSince: time.Now().Add(-repairTime)}
			s.local.tenures.begin(s.sources[0], ago(100))
			s.takeAfter(ago(10), true)
			time.Sleep(2 * time.Second)
			must(t, r.recordLosses(t.Context(), allRun()))
		})
		if want := []string{"100 BadDataLost"}; !slices.Equal(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	})
}

func TestOldHistoryIsSearchedAgainOnlyWhenADataFolderHasChanged(t *testing.T) {
	dir := t.TempDir()
	now := time.Unix(1_800_000_000, 0)
	first := loadSearches(dir, "x")
	first.note([]string{"a", "b"}, now.Add(-time.Hour))
	first.note([]string{"b"}, now)
	must(t, first.save(dir))

	links := []string{"a", "b", "c"}
	beginning := time.Unix(0, math.MinInt64)
	want := map[time.Time][]string{now.Add(-25 * time.Hour): {"a"}, now.Add(-24 * time.Hour): {"b"}, beginning: {"c"}}
	if got := loadSearches(dir, "x").plan(links, now); !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("%v, want %v", got, want)
	}
	if got := loadSearches(dir, "y").plan(links, now); !slices.Equal(got[beginning], links) {
		t.Errorf("with other folders: %v", got)
	}
}

func TestADeviceThatIsPutBackHasMissedNothingUnlessItStayedInThisPipeline(t *testing.T) {
	for stayed, want := range map[string][]string{"no": nil, "yes": {"50 BadOutOfService"}} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			got := runSite(t, dir, testLink, func(s *site) {
				if stayed == "yes" {
					s.local.tenures.begin(s.sources[0], ago(50))
				}
				s.local.take(t.Context(), []handover{{
					link:       testLink,
					devices:    []uint32{deviceHash("env", "d0")},
					absence:    absence{from: ago(50), reason: "the member b had given the link up"},
					wasRemoved: true,
				}})
				r := &recorder{local: s.local, peers: peer.Alone{}, dataDir: dir, lineup: allRun}
				r.recordUnpolled(t.Context(), checkTimeout, false)
				time.Sleep(2 * time.Second)
				must(t, r.recordLosses(t.Context(), allRun()))
			})
			if !slices.Equal(got, want) {
				t.Errorf("stayed %s: %q, want %q", stayed, got, want)
			}
		})
	}
}

func TestAnOutageLeavesOutTheTimeInWhichAnUnheardHolderKeptItsLease(t *testing.T) {
	now := time.Now()
	written := now.Add(-50 * time.Minute)
	m := &member{memberOptions: memberOptions{fleet: &config.Fleet{Member: "a"}}, view: newView()}
	s := &session{member: m, leaseSeenAt: map[string]time.Time{"b": now}}
	link := &linkContents{settings: []*ownership.Device{{Device: poll.Device{Source: &sdk.Source{Interval: time.Minute}}}}}
	held := claim{Holder: "b", Since: []int64{1}, revision: 5}
	unheard := progress{Revision: 5, Written: written}
	want := now.Add(-80 * time.Second)
	if got := s.skipUnheardTime(held, link, unheard, written); !got.Equal(want) {
		t.Errorf("the outage begins at %v, want %v", got, want)
	}

	cases := map[string]struct {
		claim    claim
		progress progress
		from     time.Time
	}{
		"its pulse was heard":    {claim: held, progress: progress{Revision: 5, Written: written, Heard: true}, from: written},
		"it owed older slots":    {claim: held, progress: unheard, from: written.Add(-time.Hour)},
		"it claimed since":       {claim: held, progress: progress{Revision: 4, Written: written}, from: written},
		"it is of the release":   {claim: claim{Holder: "b", revision: 5}, progress: progress{Revision: 5}, from: written},
		"its lease was not seen": {claim: claim{Holder: "c", Since: []int64{1}}, progress: unheard, from: written},
	}
	for name, c := range cases {
		if got := s.skipUnheardTime(c.claim, link, c.progress, c.from); !got.Equal(c.from) {
			t.Errorf("%s: the outage begins at %v, want %v", name, got, c.from)
		}
	}
}
