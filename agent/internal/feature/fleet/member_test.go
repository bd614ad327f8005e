package fleet

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// agent is a [Host] that polls nothing.
type agent struct {
	*Member
	chart *Chart
	stop  func()

	mu     sync.Mutex
	polled map[string]bool
	firing []Concern
	taken  []Handover
	// stored is how far its store has come, unless it is broken. It has been asked so many times.
	stored time.Time
	broken bool
	asked  int
}

func (a *agent) with(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func (a *agent) Chart() *Chart                       { return a.chart }
func (a *agent) Settle(func(string) bool, time.Time) {}
func (a *agent) Alert(firing []Concern)              { a.with(func() { a.firing = firing }) }

func (a *agent) Due() (due map[string]time.Time) {
	a.with(func() {
		a.asked++
		if !a.broken {
			due = map[string]time.Time{"env": a.stored}
		}
	})
	return due
}

func (a *agent) Polled() (polled map[string]bool) {
	a.with(func() { polled = maps.Clone(a.polled) })
	return polled
}

func (a *agent) Take(links []Handover) {
	for _, l := range links {
		a.with(func() {
			a.polled[l.Link], a.taken = true, append(a.taken, l)
		})
	}
}

func (a *agent) Release(links []string, closed func(map[string]time.Time)) {
	from := map[string]time.Time{}
	for _, link := range links {
		a.with(func() {
			delete(a.polled, link)
			from[link] = map[bool]time.Time{false: time.Now()}[a.broken]
		})
	}
	closed(from)
}

// start runs a member with so many links, and a clock that is so far ahead.
func start(t *testing.T, c config.Fleet, name string, links int, ahead time.Duration) *agent {
	return startWith(t, c, name, chartOf("same", names("link", links)), ahead)
}

func startWith(t *testing.T, c config.Fleet, name string, chart *Chart, ahead time.Duration) *agent {
	c.Member = name
	c.Prefix = "/rollcall/"
	a := &agent{chart: chart, polled: map[string]bool{}}
	a.Member = New(Options{Fleet: &c, Site: "plant", DataDir: t.TempDir(), Contact: func() Contact { return Contact{} }, Host: a,
		Now: func() time.Time { return time.Now().Add(ahead) }, Log: slog.New(slog.DiscardHandler)})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	a.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(a.stop)
	return a
}

func holds(t *testing.T, links int, agents ...*agent) {
	t.Helper()
	testserver.Eventually(t, "the shares", func() bool {
		return !slices.ContainsFunc(agents, func(a *agent) bool { return len(a.Polled()) != links })
	})
}

func troubled(t *testing.T, a *agent, want string) {
	t.Helper()
	testserver.Eventually(t, want, func() bool { return strings.Contains(a.Roster().Trouble, want) })
	if len(a.Polled()) > 0 {
		t.Errorf("it polls %v", a.Polled())
	}
}

func TestMoreLinksThanAPageOrATransactionAreShared(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := start(t, c, "a", perPage+2, 0)
	holds(t, perPage+2, a)
	b := start(t, c, "b", perPage+2, 0)
	holds(t, perPage/2+1, a, b)
	polledByB := b.Polled()
	if slices.ContainsFunc(slices.Collect(maps.Keys(a.Polled())), func(link string) bool { return polledByB[link] }) {
		t.Error("both poll a link")
	}
}

func TestANameIsOneAgentsUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := start(t, c, "a", 4, 0)
	b := start(t, c, "b", 4, 0)
	holds(t, 2, a, b)
	twin := start(t, c, "a", 4, 0)
	troubled(t, twin, `another agent is running as "a"`)
	twin.stop()
	if err := Forget(a.Fleet, "plant", "b"); err == nil || !strings.Contains(err.Error(), "b is running") {
		t.Errorf("forgetting a member that runs: %v", err)
	}
	b.stop()
	holds(t, 4, a)
	testserver.Eventually(t, "b to be forgotten", func() bool { return Forget(a.Fleet, "plant", "b") == nil })
	testserver.Eventually(t, "a to be alone", func() bool { return len(a.Roster().Peers) == 1 })
}

func TestAMemberThatCannotStoreStandsBackUntilItCan(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := start(t, c, "a", 4, 0)
	b := start(t, c, "b", 4, 0)
	holds(t, 2, a, b)
	var stored time.Time
	b.with(func() {
		stored = time.Now()
		b.stored = stored
		b.asked = 0
	})
	testserver.Eventually(t, "a beat", func() (broken bool) {
		b.with(func() {
			b.broken = b.asked > 0
			broken = b.broken
		})
		return broken
	})
	holds(t, 4, a)
	// What it has polled since is only in its memory, and what it had stored is no outage.
	var last Handover
	var written progress
	a.with(func() { last = a.taken[len(a.taken)-1] })
	err := visit(a.Fleet, "plant", func(e *etcd, _ *View) error {
		_, err := e.read(t.Context(), progressKeys+"b", &written)
		return err
	})
	if err != nil || !last.From.Equal(stored) || !written.Due["env"].Equal(stored) {
		t.Errorf("b has stored up to %v; its links are taken from %v, and its progress is %+v (%v)", stored, last.From, written, err)
	}
	b.with(func() { b.broken = false })
	holds(t, 2, a, b)
}

func TestADeviceWithANewAddressHasMissedTheTimeSinceItsOldLinkWasClosed(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	at := func(name, link string) *agent {
		chart := &Chart{Inputs: link, Links: map[string]*Link{}}
		chart.Add(link, "env", "d")
		a := startWith(t, c, name, chart, 0)
		holds(t, 1, a)
		return a
	}
	a := at("a", "first")
	b := at("b", "second")
	a.stop()
	stopping := time.Now()
	b.stop()
	last := at("c", "third")
	last.stop()
	if absence, moved := b.taken[0].Moved[Mark("env", "d")]; !moved || !absence.From.IsZero() {
		t.Errorf("while a polls it at its old address: %+v", b.taken)
	}
	if absence := last.taken[0].Moved[Mark("env", "d")]; absence.From.Before(stopping) || !strings.Contains(absence.Reason, "b had given") {
		t.Errorf("after b has stopped at %v: %+v", stopping, last.taken)
	}
}

func TestClocksThatDisagreeAreOneMembersAlert(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	agents := []*agent{start(t, c, "a", 6, 0), start(t, c, "b", 6, 0)}
	holds(t, 3, agents...)
	agents = append(agents, start(t, c, "c", 6, time.Minute))
	firing := func() (all []Concern) {
		for _, a := range agents {
			a.with(func() { all = append(all, a.firing...) })
		}
		return slices.DeleteFunc(all, func(c Concern) bool { return c.Name != config.ClocksDiffer })
	}
	testserver.Eventually(t, "the alert", func() bool { return len(firing()) > 0 })
	time.Sleep(2 * beat) // for any other member to raise it too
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
	authority, _, _ := bytes.Cut(both, []byte("-----BEGIN PRIVATE KEY"))
	if err := errors.Join(err, os.WriteFile(pem+".ca", authority, 0o600)); err != nil {
		t.Fatal(err)
	}
	server := testserver.Etcd(t, "--cert-file", pem, "--key-file", pem, "--trusted-ca-file", pem+".ca", "--client-cert-auth", "--bcrypt-cost", "4")
	c := config.Fleet{Endpoints: []string{"https://" + server.Address}, TLS: config.EtcdTLS{CA: pem, Cert: pem, Key: pem}}
	admin, err := dial(&c, "")
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	must := func(_ any, err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, user := range []string{"root", "rollcall"} {
		must(admin.UserAdd(t.Context(), user, "right"))
		must(admin.RoleAdd(t.Context(), user))
		must(admin.UserGrantRole(t.Context(), user, user))
	}
	const readWrite = 2
	must(admin.RoleGrantPermission(t.Context(), "rollcall", "/rollcall/", "/rollcall0", readWrite))
	must(admin.AuthEnable(t.Context()))

	c.Username = "rollcall"
	c.Password = "wrong"
	troubled(t, start(t, c, "guesser", 2, 0), "authentication failed")
	c.Password = "right"
	stranger := c
	stranger.TLS.CA = ""
	troubled(t, start(t, stranger, "stranger", 2, 0), "certificate signed by unknown authority")
	holds(t, 1, start(t, c, "a", 2, 0), start(t, c, "b", 2, 0))
}
