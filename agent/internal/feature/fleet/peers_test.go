package fleet

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

type fixed []Peer

func (f fixed) Roster() Roster               { return Roster{Peers: f} }
func (f fixed) Holder(string) (string, bool) { return "", false }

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
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // it accepts, and never answers
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	members := fixed{
		{Card: Card{Name: "right", Contact: Contact{URL: server.URL, Certificate: Fingerprint(server.Certificate().Raw)}.Signed("right", "secret")}},
		{Card: Card{Name: "impostor", Contact: Contact{URL: server.URL, Certificate: Fingerprint(nil)}.Signed("impostor", "secret")}},
		{Card: Card{Name: "frozen", Contact: Contact{URL: "http://" + frozen.Addr().String()}.Signed("frozen", "secret")}},
	}
	answers, absent := AskEach[int](t.Context(), Client{members, func() string { return "secret" }}, members, "status", nil)
	if answers["right"] != 7 || tokens.Load() != 1 || len(absent) != 2 || !strings.Contains(absent[0].Reason, "another certificate") || !strings.Contains(absent[1].Reason, "no answer") {
		t.Fatalf("answers %v, %d tokens sent, and %v", answers, tokens.Load(), absent)
	}
}
