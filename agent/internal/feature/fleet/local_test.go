package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const testLink = "gateway"

var quiet = slog.New(slog.DiscardHandler)

// The store's compressors are made once, and hold channels. They must be made
// outside any synctest bubble to serve more than one.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rollcall-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	st, err := openStore(dir, clock.System{})
	if err != nil {
		panic(err)
	}
	if err := st.Begin(nil); err != nil {
		panic(err)
	}

	st.Close()
	if _, err := store.LastRollIn(dir); err != nil {
		panic(err)
	}
	m.Run()
}

func openStore(dir string, c clock.Clock) (*store.Store, error) {
	limits := store.Limits{Retention: 1e6 * time.Hour, MaxDisk: 1 << 30}
	return store.Open(dir, store.Options{Limits: limits, Clock: c, Log: quiet})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skewedClock is a bubble's clock, which a test can set ahead as if the machine had slept.
type skewedClock struct{ skew atomic.Int64 }

func (c *skewedClock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

func (c *skewedClock) Nap(t time.Time) time.Duration { return t.Sub(c.Now()) }

// site is a member's real poller and store, with two devices on one link. The test plays etcd.
type site struct {
	clock   skewedClock
	sources []*sdk.Source
	answers chan *host.Answers
	// isCut makes the devices fail.
	isCut  atomic.Bool
	poller *poll.Poller
	alerts *alert.Monitor
	local  *localLinks
}

func (s *site) Poll(requests []host.PollRequest) error {
	for _, request := range requests {
		reading := &sdk.Reading{Values: []sdk.Value{sdk.IntValue(1)}}
		if s.isCut.Load() {
			reading = host.FailedReading(1, sdk.BadNoCommunication, "cut off")
		}
		answers := &host.Answers{Devices: []int{request.Device}, Frame: frame.Of(reading)}
		go func() { s.answers <- answers }()
	}
	return nil
}

func (*site) Disconnect(...int) {}

func (s *site) Change(ctx context.Context, change poll.Change) (poll.Changed, error) {
	return s.poller.Change(ctx, change)
}

func (s *site) Lend(ctx context.Context, device int, want time.Duration, urgent bool, use func(time.Duration) error) error {
	return s.poller.Lend(ctx, device, want, urgent, use)
}

func (s *site) Try(ctx context.Context, trials poll.Trials) (map[int]poll.Outcome, error) {
	return s.poller.Try(ctx, trials)
}

func (*site) Forget(func(*sdk.Source) bool) {}

func (*site) Flush() {}

// runSite runs a member, whose alerts know the link as linkName. It returns
// what is then stored for the first device, other than Good readings.
func runSite(t *testing.T, dir, linkName string, body func(*site)) []string {
	s := &site{answers: make(chan *host.Answers)}
	st, err := openStore(dir, &s.clock)
	must(t, err)
	s.alerts, err = alert.Open(st, alert.Options{Clock: &s.clock, Guard: &clock.Guard{}, Log: quiet})
	must(t, err)
	s.local = newLocalLinks(Options{
		Fleet:  &config.Fleet{Member: "a"},
		Poller: s,
		Store:  st,
		Alerts: s.alerts,
		Clock:  &s.clock,
		Log:    quiet,
	})

	inputs := ownership.Inputs{LinksByName: map[string]string{linkName: testLink}}
	var watched []alert.Device
	for id := range 2 {
		source := &sdk.Source{
			Input:    "env",
			Device:   fmt.Sprint("d", id),
			Interval: time.Second,
			Points:   []sdk.Point{{Name: "v", Type: sdk.Int}},
		}
		device := poll.Device{ID: id, Source: source, Link: testLink, Timeout: time.Second, DemoteAfter: 3, Input: s}
		s.sources = append(s.sources, source)
		inputs.Devices = append(inputs.Devices, ownership.Device{Device: device})
		watched = append(watched, alert.Device{Source: source, Link: linkName, DownAfterPolls: device.DemoteAfter})
	}

	s.alerts.Configure(config.Alerting{}, watched, nil)
	_, err = s.local.begin(inputs)
	must(t, err)
	must(t, st.Begin(nil))

	emit := func(f *frame.Frame) {
		s.local.pending.holdBack(f)
		records := f.Records()
		if err := st.Readings.Append(records); err != nil {
			t.Error(err)
		}
		s.alerts.ObserveFrame(frame.Of(records...))
	}

	s.poller = poll.New(nil, poll.Options{Clock: &s.clock, Answers: s.answers, Emit: emit, Log: quiet})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.poller.Run(ctx) })
	running.Go(func() { s.alerts.Run(ctx, 0, func() ([]alert.Output, []host.Status) { return nil, nil }) })
	body(s)
	stop()
	running.Wait()

	gaps := storedGaps(t, st, s)
	must(t, st.Close())
	return gaps
}

// storedGaps describes the runs of the first device's slots that are not Good.
func storedGaps(t *testing.T, st *store.Store, s *site) []string {
	var gaps []string
	must(t, st.Readings.LockLedger(func(l *ledger.Ledger) error {
		runs, err := l.Runs(ledger.KeyOf(s.sources[0]), time.Unix(0, 0), s.clock.Now())
		for _, run := range runs {
			if run.Quality != sdk.Good {
				gaps = append(gaps, fmt.Sprint(int(run.To.Sub(run.From)/run.Interval), " ", run.Quality))
			}
		}
		return err
	}))
	return gaps
}

// take gives the member the link, whose first device no member has polled since from.
func (s *site) take(from time.Time) {
	h := handover{
		link:    testLink,
		devices: []uint32{deviceHash("env", "d0")},
		absence: absence{from: from, reason: "the member b was lost"},
	}
	s.local.take(context.Background(), []handover{h})
	alone := &recorder{local: s.local, peers: peer.Alone{}}
	alone.recordUnpolled(context.Background(), checkTimeout, false)
}

func (s *site) release() {
	s.local.release(context.Background(), []string{testLink}, func(map[string]time.Time) {})
}

// confirm tells the member, as etcd would, whether another member has claimed the link.
func (s *site) confirm(ceded bool) {
	s.local.confirm(func(link string) bool { return ceded && link == testLink }, s.clock.Now())
}

func TestAMemberThatWakesAnswersOnlyForTheSlotsThatNobodyCovered(t *testing.T) {
	cases := map[string]struct {
		etcd func(s *site, slept time.Time)
		want []string
	}{
		"nobody took its link": {
			etcd: func(*site, time.Time) {},
			want: []string{"60 BadOutOfService"},
		},
		"another has it": {
			etcd: func(s *site, _ time.Time) {
				s.confirm(true)
				s.release()
				s.confirm(true)
			},
		},
		"another had it, and is lost": {
			etcd: func(s *site, slept time.Time) {
				s.confirm(true)
				s.take(slept.Add(40 * time.Second))
			},
			want: []string{"20 BadOutOfService"},
		},
	}

	for name, c := range cases {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			got := runSite(t, dir, testLink, func(s *site) {
				s.take(time.Now())
				time.Sleep(4500 * time.Millisecond)
				slept := time.Now()
				s.clock.skew.Store(int64(time.Minute))
				time.Sleep(2 * time.Second)
				c.etcd(s, slept)
				s.confirm(false)
			})
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestTheAlertOfAMaskedLinkEndsWhenAnotherMemberTakesIt(t *testing.T) {
	const masked = "(secret)#env/d0"
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		runSite(t, dir, masked, func(s *site) {
			isDown := func() bool {
				key := alert.Key{Name: config.LinkDown, Subject: masked}
				return slices.ContainsFunc(s.alerts.Firing(), func(a alert.Alert) bool { return a.Key == key })
			}
			s.isCut.Store(true)
			s.take(time.Now())
			time.Sleep(time.Minute)
			if !isDown() {
				t.Errorf("the alerts are %v, want link_down under the masked name", s.alerts.Firing())
			}
			s.release()
			s.confirm(true)
			if isDown() {
				t.Error("the alert still fires after another member has taken the link")
			}
		})
	})
}

func TestALinkThatIsTakenLateInASlotWaitsForTheNext(t *testing.T) {
	hour := time.Date(2026, 1, 1, 8, 0, 0, 0, time.UTC)
	cases := map[time.Duration]time.Time{
		20 * time.Second: hour,
		20 * time.Minute: hour.Add(time.Hour),
	}
	for late, want := range cases {
		if got := firstSlot(clock.Schedule{Interval: time.Hour}, hour, hour.Add(late)); !got.Equal(want) {
			t.Errorf("taken %v late, its first slot is %v, want %v", late, got, want)
		}
	}
}

func TestTheEndOfMemberLostNamesTheMember(t *testing.T) {
	got := resolution(alert.Key{Name: config.MemberLost, Subject: "gateway-b"})
	if got != "the member gateway-b is back, or has been forgotten" {
		t.Errorf("it is resolved with %q", got)
	}
	if got := resolution(alert.Key{Name: config.DeviceDown, Subject: "env/th-001"}); got != "" {
		t.Errorf("the fleet resolves a device's alert with %q", got)
	}
}
