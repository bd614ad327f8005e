package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// fakeAgent is a member with a [localAgent] that polls nothing.
type fakeAgent struct {
	*member
	top  *topology
	stop func()

	mu     sync.Mutex
	polled map[string]bool
	alerts []fleetAlert
	taken  []handover
	// stored is the time up to which it has stored its slots. While broken is set, it reports no progress.
	stored time.Time
	broken bool
	// dueSlotsCalls counts the calls of dueSlots.
	dueSlotsCalls int
	// beforeRelease, if set, is called when the member begins to close links.
	beforeRelease func()
}

func (a *fakeAgent) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func (a *fakeAgent) topology() (top *topology) {
	a.locked(func() { top = a.top })
	return top
}

func (a *fakeAgent) confirm(func(string) bool, time.Time) {}

func (a *fakeAgent) recordDowntime([]forgottenDowntime) {}

func (a *fakeAgent) disconnect(context.Context, []string) []string { return nil }

func (a *fakeAgent) disown([]string) {}

func (a *fakeAgent) setPaused(string) {}

// serveCalls passes the other members' calls on to the member, until it has stopped.
func (a *fakeAgent) serveCalls(w http.ResponseWriter, r *http.Request) {
	var call struct{ Question ownership.Call }
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	answer, err := a.answer(r.Context(), call.Question)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		answer = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (a *fakeAgent) firing() []fleetAlert { return nil }

func (a *fakeAgent) resolveForeign(fleetAlert) {}

func (a *fakeAgent) set(firing []fleetAlert) {
	a.locked(func() { a.alerts = firing })
}

func (a *fakeAgent) dueSlots() map[string]time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dueSlotsCalls++
	if a.broken {
		return nil
	}
	return map[string]time.Time{"env": a.stored}
}

func (a *fakeAgent) polledLinks() map[string]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.polled)
}

func (a *fakeAgent) take(_ context.Context, links []handover) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, h := range links {
		a.polled[h.link] = true
		a.taken = append(a.taken, h)
	}
}

func (a *fakeAgent) release(_ context.Context, links []string, closed func(map[string]time.Time)) {
	from := map[string]time.Time{}
	a.locked(func() {
		if a.beforeRelease != nil {
			a.beforeRelease()
		}
		for _, link := range links {
			delete(a.polled, link)
			from[link] = time.Now()
			if a.broken {
				from[link] = time.Time{}
			}
		}
	})
	closed(from)
}

// startMember runs a member with this number of links, whose clock is ahead by the given time.
func startMember(t *testing.T, c config.Fleet, name string, links int, ahead time.Duration) *fakeAgent {
	return startMemberWith(t, c, name, topologyOf("same", numberedNames("link", links)), ahead)
}

func startMemberWith(t *testing.T, c config.Fleet, name string, top *topology, ahead time.Duration) *fakeAgent {
	c.Member = name
	c.Prefix = "/rollcall/"
	a := &fakeAgent{top: top, polled: map[string]bool{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(a.serveCalls))
	a.member = newMember(memberOptions{
		fleet:   &c,
		site:    "plant",
		dataDir: t.TempDir(),
		contact: func() contact { return contact{URL: "http://" + server.Listener.Addr().String(), Key: "key"} },
		token:   func() string { return "" },
		local:   a,
		alerts:  a,
		tenures: newTenures(),
		now:     func() time.Time { return time.Now().Add(ahead) },
		log:     slog.New(slog.DiscardHandler),
	})

	server.Start()

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.run(ctx) })
	a.stop = func() {
		cancel()
		running.Wait()
		server.Close()
	}
	t.Cleanup(a.stop)
	return a
}

// waitForShares waits until each agent polls this number of links.
func waitForShares(t *testing.T, links int, agents ...*fakeAgent) {
	t.Helper()
	testserver.Eventually(t, "the shares", func() bool {
		return !slices.ContainsFunc(agents, func(a *fakeAgent) bool { return len(a.polledLinks()) != links })
	})
}

// waitForTrouble waits until the agent reports a trouble with this text. It must then poll nothing.
func waitForTrouble(t *testing.T, a *fakeAgent, want string) {
	t.Helper()
	testserver.Eventually(t, want, func() bool { return strings.Contains(a.roster().Trouble, want) })
	if len(a.polledLinks()) > 0 {
		t.Errorf("it polls %v", a.polledLinks())
	}
}

func TestMoreLinksThanAPageOrATransactionAreShared(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", keysPerPage+2, 0)
	waitForShares(t, keysPerPage+2, a)
	b := startMember(t, c, "b", keysPerPage+2, 0)
	waitForShares(t, keysPerPage/2+1, a, b)
	polledByB := b.polledLinks()
	polledByA := slices.Collect(maps.Keys(a.polledLinks()))
	if slices.ContainsFunc(polledByA, func(link string) bool { return polledByB[link] }) {
		t.Error("both poll a link")
	}
}

func TestANameIsOneAgentsUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", 4, 0)
	b := startMember(t, c, "b", 4, 0)
	waitForShares(t, 2, a, b)
	twin := startMember(t, c, "a", 4, 0)
	waitForTrouble(t, twin, `another agent is running as "a"`)
	twin.stop()
	if err := Forget(a.fleet, "plant", "b"); err == nil || !strings.Contains(err.Error(), "b is running") {
		t.Errorf("forgetting a member that runs: %v", err)
	}
	b.stop()
	waitForShares(t, 4, a)
	testserver.Eventually(t, "b to be forgotten", func() bool { return Forget(a.fleet, "plant", "b") == nil })
	testserver.Eventually(t, "a to be alone", func() bool { return len(a.roster().Peers) == 1 })
}

func TestAMemberThatCannotStoreStandsBackUntilItCan(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", 4, 0)
	b := startMember(t, c, "b", 4, 0)
	waitForShares(t, 2, a, b)
	var stored time.Time
	b.locked(func() {
		stored = time.Now()
		b.stored = stored
		b.dueSlotsCalls = 0
	})

	testserver.Eventually(t, "a beat", func() (broken bool) {
		b.locked(func() {
			b.broken = b.dueSlotsCalls > 0
			broken = b.broken
		})
		return broken
	})

	waitForShares(t, 4, a)
	// The slots that the member polled after its store broke are only in its memory. The slots that it stored before
	// must not become an outage.
	var last handover
	a.locked(func() { last = a.taken[len(a.taken)-1] })
	told := a.pulses.progressOf("b")
	if !last.absence.from.Equal(stored) || !told.Due["env"].Equal(stored) {
		t.Errorf("b has stored up to %v; its links are taken from %v, and its progress is %+v", stored, last.absence.from, told)
	}

	b.locked(func() { b.broken = false })
	waitForShares(t, 2, a, b)
}

func TestADeviceWithANewAddressHasMissedTheTimeSinceItsOldLinkWasClosed(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	startOnLink := func(name, link string) *fakeAgent {
		top := newTopology(link, time.Time{})
		top.add(link, "env", "d")
		a := startMemberWith(t, c, name, top, 0)
		waitForShares(t, 1, a)
		return a
	}

	a := startOnLink("a", "first")
	b := startOnLink("b", "second")
	a.stop()
	stopping := time.Now()
	b.stop()
	last := startOnLink("c", "third")
	last.stop()
	if absence, moved := b.taken[0].moved[deviceHash("env", "d")]; !moved || !absence.from.IsZero() {
		t.Errorf("while a polls it at its old address: %+v", b.taken)
	}

	absence := last.taken[0].moved[deviceHash("env", "d")]
	if absence.from.Before(stopping) || !strings.Contains(absence.reason, "b had given") {
		t.Errorf("after b has stopped at %v: %+v", stopping, last.taken)
	}
}

func TestClocksThatDisagreeAreOneMembersAlert(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	agents := []*fakeAgent{startMember(t, c, "a", 6, 0), startMember(t, c, "b", 6, 0)}
	waitForShares(t, 3, agents...)
	agents = append(agents, startMember(t, c, "c", 6, time.Minute))
	firing := func() (all []fleetAlert) {
		for _, a := range agents {
			a.locked(func() { all = append(all, a.alerts...) })
		}
		return slices.DeleteFunc(all, func(c fleetAlert) bool { return c.Name != config.ClocksDiffer })
	}

	testserver.Eventually(t, "the alert", func() bool { return len(firing()) > 0 })
	time.Sleep(alertDelay + 2*heartbeatInterval) // The next member would raise it too in this time.
	if all := firing(); len(all) != 1 || !strings.Contains(all[0].Summary, "behind c") {
		t.Fatalf("%+v", all)
	}

	agents[2].stop()
	agents = agents[:2]
	testserver.Eventually(t, "the alert's end", func() bool { return len(firing()) == 0 })
}

func TestEtcdWithTLSAndAUser(t *testing.T) {
	t.Parallel()
	pem := testserver.InfluxCertificate(t).File
	// etcd takes every block in a file of authorities for a certificate, so the key must go.
	both, err := os.ReadFile(pem)
	must(t, err)
	authority, _, _ := bytes.Cut(both, []byte("-----BEGIN PRIVATE KEY"))
	must(t, os.WriteFile(pem+".ca", authority, 0o600))
	server := testserver.Etcd(t, "--cert-file", pem, "--key-file", pem, "--trusted-ca-file", pem+".ca",
		"--client-cert-auth", "--bcrypt-cost", "4")
	c := config.Fleet{Endpoints: []string{"https://" + server.Address}, TLS: config.EtcdTLS{CA: pem, Cert: pem, Key: pem}}
	tlsConfig, err := c.TLS.Load()
	must(t, err)
	admin, err := connect(c.Endpoints[0], tlsConfig)
	must(t, err)
	defer admin.close()
	mustSucceed := func(_ any, err error) { must(t, err) }
	for _, user := range []string{"root", "rollcall"} {
		mustSucceed(admin.client.UserAdd(t.Context(), user, "right"))
		mustSucceed(admin.client.RoleAdd(t.Context(), user))
		mustSucceed(admin.client.UserGrantRole(t.Context(), user, user))
	}

	const readWrite = 2
	mustSucceed(admin.client.RoleGrantPermission(t.Context(), "rollcall", "/rollcall/", "/rollcall0", readWrite))
	mustSucceed(admin.client.AuthEnable(t.Context()))

	c.Username = "rollcall"
	c.Password = "wrong"
	waitForTrouble(t, startMember(t, c, "guesser", 2, 0), "authentication failed")
	c.Password = "right"
	stranger := c
	stranger.TLS.CA = ""
	waitForTrouble(t, startMember(t, stranger, "stranger", 2, 0), "certificate signed by unknown authority")
	waitForShares(t, 1, startMember(t, c, "a", 2, 0), startMember(t, c, "b", 2, 0))
}
