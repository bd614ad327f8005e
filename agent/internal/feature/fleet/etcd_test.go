package fleet

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// etcdWithPassword starts an etcd, and returns the settings of a user that has only the fleet's prefix.
func etcdWithPassword(t *testing.T, args ...string) (*testserver.EtcdServer, config.Fleet) {
	server := testserver.Etcd(t, append(args, "--bcrypt-cost", "4")...)
	must(t, server.RequirePassword())
	return server, config.Fleet{
		Endpoints: []string{server.Address},
		Prefix:    "/rollcall/",
		Username:  testserver.EtcdUser,
		Password:  testserver.EtcdPassword,
	}
}

func openEtcd(t *testing.T, c config.Fleet) *etcd {
	c.Prefix = "/rollcall/"
	e := newEtcd(&c, "plant")
	t.Cleanup(e.close)
	return e
}

func TestRenewalsShareAStreamAndALoginUntilTheTokenExpires(t *testing.T) {
	t.Parallel()
	server, c := etcdWithPassword(t, "--auth-token-ttl", "2")
	e := openEtcd(t, c)
	l, err := grantLease(t.Context(), e.nodes)
	must(t, err)
	defer l.dropStream()
	count := func() float64 {
		metrics, err := server.Metrics()
		must(t, err)
		return metrics["grpc_server_started_total"]
	}

	const renewals = 50
	before := count()
	for range renewals {
		_, err := l.renew(t.Context(), time.Now)
		must(t, err)
	}
	if calls := count() - before; calls > renewals/5 {
		t.Errorf("%d renewals took %v calls", renewals, calls)
	}

	// A token expires when it has not been used for its time.
	token := e.nodes.token.Load()
	testserver.Eventually(t, "a new token", func() bool {
		time.Sleep(3500 * time.Millisecond)
		_, _, err := e.loadView(t.Context())
		must(t, err)
		return e.nodes.token.Load() != token
	})
}

func TestALeaseCountsFromWhenItsRenewalWasSent(t *testing.T) {
	t.Parallel()
	server := testserver.Etcd(t)
	e := openEtcd(t, config.Fleet{Endpoints: []string{server.Address}})
	l, err := grantLease(t.Context(), e.nodes)
	must(t, err)
	defer l.dropStream()

	// Each reading of the clock is followed by a freeze of etcd, so the answer comes well after it.
	var thawedAt time.Time
	thawed := make(chan error, maxAttempts)
	sentAt, err := l.renew(t.Context(), func() time.Time {
		const freeze = 200 * time.Millisecond
		must(t, server.Process().Signal(syscall.SIGSTOP))
		time.AfterFunc(freeze, func() { thawed <- server.Process().Signal(syscall.SIGCONT) })
		thawedAt = time.Now().Add(freeze)
		return time.Now()
	})
	must(t, err)
	must(t, <-thawed)
	if !sentAt.Before(thawedAt) {
		t.Errorf("the lease counts from %v, and etcd could not answer before %v", sentAt, thawedAt)
	}

	must(t, l.revoke(t.Context()))
	if _, err := l.renew(t.Context(), time.Now); !errors.Is(err, errLeaseExpired) {
		t.Errorf("renewing a lease that is gone: %v", err)
	}
}

func TestAWatchThatWasCompactedAwayLoadsTheViewAgain(t *testing.T) {
	t.Parallel()
	server := testserver.Etcd(t)
	c := config.Fleet{Endpoints: []string{server.Address}, Member: "a"}
	e := openEtcd(t, c)
	m := &member{memberOptions: memberOptions{fleet: &c}, runID: "run"}
	w := &viewWatcher{session: &session{member: m, etcd: e, ctx: t.Context()}}
	defer w.stop()
	must(t, e.put(t.Context(), aliveKeys+"a", presence{Run: "run"}))
	must(t, w.load())

	for _, holder := range []string{"b", "c", "d"} {
		must(t, e.put(t.Context(), claimKeys+"link", claim{Holder: holder}))
	}
	revision, err := e.read(t.Context(), claimKeys+"link", &claim{})
	must(t, err)
	must(t, server.Admin().Call("kv/compaction", map[string]any{"revision": revision}, nil))

	_, err = w.resume()
	must(t, err)
	response, isOpen := <-w.changes
	_, err = w.receive(response, isOpen)
	must(t, err)
	_, err = w.resume()
	must(t, err)
	if holder := m.view.claims["link"].Holder; holder != "d" {
		t.Errorf("the holder is %q", holder)
	}
}

func TestAReconnectLoopWritesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.Etcd(t)
	c := config.Fleet{Endpoints: []string{server.Address}}
	e := openEtcd(t, c)
	must(t, e.put(t.Context(), claimKeys+"link", "no claim"))
	a := startMember(t, c, "a", 2, 0)
	waitForTrouble(t, a, "is not one of Rollcall's")
	metric := func(name string) float64 {
		metrics, err := server.Metrics()
		must(t, err)
		return metrics[name]
	}

	const manyRequests = 60
	revision := metric("etcd_debugging_mvcc_current_revision")
	requests := metric("grpc_server_started_total")
	testserver.Eventually(t, "many attempts", func() bool { return metric("grpc_server_started_total") > requests+manyRequests })
	if writes := metric("etcd_debugging_mvcc_current_revision") - revision; writes > 0 {
		t.Errorf("it has made %v writes", writes)
	}
}

func TestAMemberThatKeepsDroppingOutStandsBackUntilItIsRestarted(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	e := openEtcd(t, c)
	often := dropouts{Count: 2 * freeDropouts, Last: time.Now().Add(-time.Hour)}
	must(t, e.put(t.Context(), cardKeys+"b", card{Name: "b", Dropouts: often}))
	a := startMember(t, c, "a", 4, 0)
	b := startMember(t, c, "b", 4, 0)
	testserver.Eventually(t, "b to join", func() bool { return b.roster().Trouble == "" })
	waitForShares(t, 4, a)
	var published card
	_, err := e.read(t.Context(), cardKeys+"b", &published)
	if err != nil || !published.Unfit || published.Dropouts.Count != often.Count+1 {
		t.Errorf("its card is %+v (%v)", published, err)
	}

	b.stop()
	waitForShares(t, 2, a, startMember(t, c, "b", 4, 0))
}

func TestAnOrdinaryUserLearnsHowFullEtcdIs(t *testing.T) {
	t.Parallel()
	const quota = 1 << 20
	_, c := etcdWithPassword(t, "--quota-backend-bytes", "1048576")
	e := openEtcd(t, c)
	gauge := &capacityGauge{etcd: e}
	empty, err := gauge.measure(t.Context())
	if err != nil || empty.quota != quota || empty.size == 0 || empty.exceeds(nearlyFullShare) || empty.isFull {
		t.Fatalf("an empty etcd: %+v, %v", empty, err)
	}

	testserver.Eventually(t, "etcd to be full", func() bool {
		return errors.Is(e.put(t.Context(), "filler", strings.Repeat("x", quota/20)), errEtcdFull)
	})
	testserver.Eventually(t, "the alarm in the status", func() bool {
		full, err := gauge.measure(t.Context())
		return err == nil && full.isFull && full.exceeds(nearlyFullShare)
	})
	// Some versions of etcd give their status only to root.
	full, err := gauge.measureWithoutStatus(t.Context(), quota)
	if err != nil || !full.isFull {
		t.Errorf("without the status: %+v, %v", full, err)
	}
	if _, err := grantLease(t.Context(), e.nodes); !errors.Is(err, errEtcdFull) {
		t.Errorf("a member that starts now gets %v", err)
	}
}
