package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var twoOthers = []string{"b", "c"}

// watchedLinks is a member's silences, on a clock of the test's.
type watchedLinks struct {
	*silences
	top     *topology
	devices []*ownership.Device
	now     time.Time
}

func newWatchedLinks() *watchedLinks {
	return &watchedLinks{silences: newSilences(), top: newTopology("same", time.Time{}), now: time.Unix(1e9, 0)}
}

func (w *watchedLinks) add(link string, interval time.Duration, pin ownership.Pin) {
	source := &sdk.Source{Input: "env", Device: fmt.Sprint(len(w.devices)), Interval: interval}
	d := &ownership.Device{Device: poll.Device{Source: source, Link: link}, Pin: pin}
	w.devices = append(w.devices, d)
	w.top.addDevice(d)
}

// poll gives the first devices a reading each.
func (w *watchedLinks) poll(qualities ...sdk.Quality) {
	for i, quality := range qualities {
		reading := &sdk.Reading{Values: []sdk.Value{sdk.IntValue(1)}}
		if quality != sdk.Good {
			reading = host.FailedReading(1, quality, "it failed")
		}
		reading.Source = w.devices[i].Source
		w.observe(frame.Of(reading), w.top, w.now)
	}
}

// nextProbe returns the next probe and the wait for it, which is negative if there is none within a day.
func (w *watchedLinks) nextProbe() (probe, time.Duration) {
	for start := w.now; w.now.Sub(start) < 24*time.Hour; w.now = w.now.Add(time.Second) {
		if due := w.dueProbes(w.top, twoOthers, w.now); len(due) > 0 {
			return due[0], w.now.Sub(start)
		}
	}
	return probe{}, -1
}

// makeProbe reports whether the next probe, with these outcomes, moves its link.
func (w *watchedLinks) makeProbe(there, here poll.Outcome) bool {
	p, _ := w.nextProbe()
	p.there = there
	p.here = here
	return w.conclude(p, w.top, len(twoOthers), w.now)
}

func TestWhenALinkIsFirstProbed(t *testing.T) {
	const good, dead = sdk.Good, sdk.BadTimeout
	const second, quarter = time.Second, 15 * time.Minute
	tests := []struct {
		name      string
		intervals []time.Duration
		polls     []sdk.Quality
		pin       ownership.Pin
		want      time.Duration
	}{
		{name: "after two slots", intervals: []time.Duration{second}, polls: []sdk.Quality{dead}, want: 2 * second},
		{name: "within a long slot", intervals: []time.Duration{quarter}, polls: []sdk.Quality{dead}, want: maxSilence},
		{name: "before a slower unit fails", intervals: []time.Duration{second, quarter}, polls: []sdk.Quality{dead}, want: 2 * second},
		{name: "not for one dead unit", intervals: []time.Duration{second, second}, polls: []sdk.Quality{good, dead}, want: -1},
		{name: "not for the plugin's fault", intervals: []time.Duration{second}, polls: []sdk.Quality{sdk.BadResourceUnavailable}, want: -1},
		{name: "not if pinned", intervals: []time.Duration{second}, polls: []sdk.Quality{dead}, pin: ownership.Pin{Member: "a"}, want: -1},
	}
	for _, test := range tests {
		w := newWatchedLinks()
		for _, interval := range test.intervals {
			w.add("link", interval, test.pin)
		}
		w.poll(test.polls...)
		if _, wait := w.nextProbe(); wait != test.want {
			t.Errorf("%s: it waits %v", test.name, wait)
		}
	}
}

func TestALinkMovesOnlyIfAnotherMemberAloneGetsAnAnswer(t *testing.T) {
	outcomes := []poll.Outcome{poll.NotTried, poll.Answered, poll.Failed}
	for _, there := range outcomes {
		for _, here := range outcomes {
			w := newWatchedLinks()
			w.add("link", time.Second, ownership.Pin{})
			w.poll(sdk.BadTimeout)
			if moves := w.makeProbe(there, here); moves != (there == poll.Answered && here == poll.Failed) {
				t.Errorf("there %q and here %q: it moves: %v", there, here, moves)
			}
		}
	}
}

func TestALinkThatComesAndGoesNeedsMoreProofs(t *testing.T) {
	w := newWatchedLinks()
	w.add("link", time.Second, ownership.Pin{})
	for _, lasts := range []time.Duration{time.Second, time.Minute} {
		w.poll(sdk.BadTimeout)
		w.now = w.now.Add(lasts)
		w.poll(sdk.Good)
	}
	w.poll(sdk.BadTimeout)
	if _, wait := w.nextProbe(); wait != 4*time.Second {
		t.Errorf("it waits %v", wait)
	}
	var moves []bool
	for _, there := range []poll.Outcome{poll.Answered, poll.Answered, poll.Failed, poll.Answered, poll.Answered, poll.Answered} {
		moves = append(moves, w.makeProbe(there, poll.Failed))
	}
	if slices.Index(moves, true) != len(moves)-1 {
		t.Errorf("it moves: %v", moves)
	}
}

func TestProbesOfADeadLinkBackOffAndTryEachMemberAndUnit(t *testing.T) {
	w := newWatchedLinks()
	w.add("link", time.Second, ownership.Pin{})
	w.add("link", time.Second, ownership.Pin{})
	w.poll(sdk.BadTimeout, sdk.BadTimeout)
	tried := map[string]bool{}
	var waits []int
	for range 20 {
		p, wait := w.nextProbe()
		tried[p.member+p.device.Source.Device] = true
		waits = append(waits, int(wait.Seconds()))
		w.makeProbe(poll.Failed, poll.NotTried)
	}
	if want := []int{2, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900}; !slices.Equal(waits[:len(want)], want) {
		t.Errorf("the waits are %v", waits)
	}
	if len(tried) != 4 || !slices.Equal(w.deadLinks(), []string{"link"}) {
		t.Errorf("it has tried %v, and the dead links are %v", tried, w.deadLinks())
	}
	w.poll(sdk.Good)
	if _, wait := w.nextProbe(); wait >= 0 || len(w.deadLinks()) > 0 {
		t.Errorf("after an answer, it is probed in %v", wait)
	}
}

func TestManySilentLinksAreProbedInBoundedRounds(t *testing.T) {
	const links = 10_000
	w := newWatchedLinks()
	for _, link := range numberedNames("link", links) {
		w.add(link, time.Second, ownership.Pin{})
	}
	w.poll(slices.Repeat([]sdk.Quality{sdk.BadTimeout}, links)...)
	probed := map[string]bool{}
	byMember := map[string]int{}
	for range links / maxProbes {
		w.now = w.now.Add(5 * time.Second)
		for _, p := range w.dueProbes(w.top, twoOthers, w.now) {
			probed[p.link] = true
			byMember[p.member]++
			w.conclude(p, w.top, len(twoOthers), w.now)
		}
	}
	if len(probed) != links || byMember["b"]+byMember["c"] != links || min(byMember["b"], byMember["c"]) < links/3 {
		t.Errorf("%d links have been probed, by %v", len(probed), byMember)
	}
}

func TestAMemberThatIsCutOffAgainIsHeldBackLonger(t *testing.T) {
	dir := t.TempDir()
	record, err := loadUnreachable(dir)
	must(t, err)
	now := time.Unix(1e9, 0)
	for _, holdBack := range []time.Duration{firstHoldBack, 2 * firstHoldBack, 4 * firstHoldBack} {
		record.remove("x", "y")
		record.add("x", now)
		record.add("y", now)
		if record.takesOffers(now.Add(holdBack-time.Second)) || !record.takesOffers(now.Add(holdBack)) {
			t.Errorf("it is held back for %v, want %v", record.holdBack, holdBack)
		}
		now = now.Add(time.Hour)
	}

	must(t, record.save())
	record, err = loadUnreachable(dir)
	must(t, err)
	if links := record.list(); !slices.Equal(links, []string{"x", "y"}) || !record.takesOffers(now) {
		t.Errorf("after a restart it has %v", links)
	}
}

func TestHowTheTimeOfALoanIsDivided(t *testing.T) {
	const ms = time.Millisecond
	tests := []struct {
		name                string
		exclusive, isUrgent bool
		left                time.Duration
		want                loanPlan
	}{
		{name: "a silent link", isUrgent: true, want: loanPlan{startWithin: maxProbeStart, timeout: 3000 * ms}},
		{name: "a silent bus", exclusive: true, isUrgent: true, want: loanPlan{maxProbeStart, 3000 * ms, 3000 * ms, 3000 * ms}},
		{name: "a working link", left: 800 * ms, want: loanPlan{startWithin: 200 * ms, timeout: 400 * ms}},
		{name: "a working bus", exclusive: true, left: 2000 * ms, want: loanPlan{500 * ms, 1000 * ms, 0, 500 * ms}},
		{name: "a bus with too little time", exclusive: true, left: 800 * ms},
	}
	for _, test := range tests {
		key := batchKey{interval: 10 * time.Second, timeout: 3 * time.Second, exclusive: test.exclusive}
		if got := planLoan(key, test.isUrgent, test.left); got != test.want {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}

func TestALinkIsSettledOnlyWhenNoLateAnswerIsToCome(t *testing.T) {
	w := newWatchedLinks()
	w.add("link", time.Second, ownership.Pin{})
	var settled []bool
	for _, quality := range []sdk.Quality{sdk.Good, sdk.BadTimeout, sdk.Good, sdk.Good} {
		w.now = w.now.Add(lateAnswerTime)
		w.poll(quality)
		settled = append(settled, w.isSettled("link", w.top.links["link"], w.now))
	}
	if !slices.Equal(settled, []bool{true, false, false, true}) {
		t.Errorf("it is settled: %v", settled)
	}
}
