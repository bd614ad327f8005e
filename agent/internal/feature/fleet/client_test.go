package fleet

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// fixedMembers is a [directory] that never changes.
type fixedMembers map[string]contact

func (fixedMembers) roster() peer.Roster { return peer.Roster{} }

func (f fixedMembers) contactOf(member string) (contact, bool) {
	c, ok := f[member]
	return c, ok
}

func TestOnlyTheMembersOwnCertificateGetsTheToken(t *testing.T) {
	t.Parallel()
	var tokens atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer secret" {
			tokens.Add(1)
		}
		_, _ = w.Write([]byte("7"))
	}))
	defer server.Close()
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // It accepts, and never answers.
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	members := fixedMembers{
		"right": contact{
			URL:         server.URL,
			Certificate: peer.Fingerprint(server.Certificate().Raw),
		}.signed("right", "secret"),
		"impostor": contact{URL: server.URL, Certificate: peer.Fingerprint(nil)}.signed("impostor", "secret"),
		"frozen":   contact{URL: "http://" + frozen.Addr().String()}.signed("frozen", "secret"),
	}

	group := client{members: members, token: func() string { return "secret" }}
	asked := []peer.Peer{{Name: "right"}, {Name: "impostor"}, {Name: "frozen"}}
	answers, absent := peer.AskEach[int](t.Context(), group, asked, "status", nil)
	if answers["right"] != 7 || tokens.Load() != 1 || len(absent) != 2 || !strings.Contains(absent[0].Reason,
		"another certificate") || !strings.Contains(absent[1].Reason, "no answer") {
		t.Fatalf("answers %v, %d tokens sent, and %v", answers, tokens.Load(), absent)
	}
}

func TestPulsesShareAConnectionAndWaitForNoLongAnswer(t *testing.T) {
	t.Parallel()
	var connections atomic.Int64
	asked := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "heavy") {
			close(asked)
			<-r.Context().Done()
		}
		_, _ = w.Write([]byte("7"))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	target := contact{URL: server.URL, Certificate: peer.Fingerprint(server.Certificate().Raw)}.signed("b", "secret")
	group := client{members: fixedMembers{"b": target}, token: func() string { return "secret" }, transports: &transports{}}

	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	asking.Go(func() { _, _ = peer.Ask[int](ctx, group, "b", "heavy", nil) })
	<-asked
	for range 10 {
		_, err := askOwner[int](ctx, group, "b", callPulse, nil)
		must(t, err)
	}
	if connections.Load() != 2 {
		t.Errorf("%d connections were made", connections.Load())
	}
}

func TestAMemberWithoutPulsesIsHeardAndGetsNoToken(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"", "secret"} {
		old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Header.Get("Authorization"), "secret") {
				t.Error("the token was sent")
			}
			if token != "" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			http.Error(w, `{"error": "it does not know the call \"owner\""}`, http.StatusBadRequest)
		}))
		m := newMember(memberOptions{
			fleet:   &config.Fleet{Member: "a"},
			dataDir: t.TempDir(),
			contact: func() contact { return contact{} },
			token:   func() string { return token },
			local:   &fakeAgent{top: exclusiveLinks(1)},
			alerts:  &fakeAgent{},
			tenures: newTenures(),
			now:     time.Now,
			log:     quiet,
		})
		m.pulses.state.peers.get("old").contact = contact{URL: old.URL}

		testserver.Eventually(t, "an answer", func() bool {
			out, _ := m.pulser.compose("old")
			m.pulser.exchange(t.Context(), "old", out)
			return m.pulses.heard()["old"].answers
		})
		old.Close()
	}
}

func TestAnUnsignedContactIsAskedAtTheMembersRouteOnly(t *testing.T) {
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths = append(paths, r.URL.Path)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	for suffix, want := range map[string]bool{"": true, "/reboot?": false, "/reboot#": false} {
		target := contact{URL: server.URL + suffix}
		if got := answersWithoutToken(t.Context(), newTransport(target), target); got != want {
			t.Errorf("with %q after its address, it answers: %v", suffix, got)
		}
	}

	server.Close()
	if !slices.Equal(paths, []string{peer.Route}) {
		t.Errorf("the server was asked for %q", paths)
	}
}
