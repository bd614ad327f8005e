package fleet

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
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
