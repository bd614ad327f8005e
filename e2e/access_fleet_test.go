package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// startPair starts the members north and south, and waits until each has one of two links.
// The function returns a member's keys for [agent] and its further keys for [fleet].
func startPair(t *testing.T, etcd *testserver.EtcdServer, keys func() (agent, fleet string)) (north, south *member) {
	p, err := plant.Start(plant.Config{Transmitters: 2})
	must(t, err)
	t.Cleanup(p.Close)
	start := func(name string) *member {
		agentKeys, fleetKeys := keys()
		pipeline := fmt.Sprintf(`[agent]
%s
[fleet]
endpoints = [%q]
member = %q
%s
[[inputs.modbus]]
interval = '200ms'
devices_file = 'devices.csv'
%s`,
			agentKeys, etcd.Address, name, fleetKeys, plant.Transmitter.PointsTOML("temperature"))
		m := &member{name: name, site: newSite(t, pipeline)}
		must(t, m.Write("devices.csv", string(plant.DevicesCSV(p.Devices()))))
		m.run()
		return m
	}

	north = start("north")
	south = start("south")
	testserver.Eventually(t, "even shares", func() bool { return north.heldLinks() == 1 && south.heldLinks() == 1 })
	return north, south
}

// awaitListed waits until a member lists another, and returns that one's address and why it cannot be reached.
func (m *member) awaitListed(name string) (url, unreachable string) {
	m.t.Helper()
	testserver.Eventually(m.t, m.name+" to list "+name, func() bool {
		var status struct {
			Fleet struct {
				Members []struct{ Name, URL, Unreachable string }
			}
		}
		must(m.t, json.Unmarshal([]byte(m.Do("status", "--json").Stdout), &status))
		for _, other := range status.Fleet.Members {
			if other.Name == name {
				url = other.URL
				unreachable = other.Unreachable
				return true
			}
		}
		return false
	})
	return url, unreachable
}

func (m *member) awaitReachable(name string) {
	m.t.Helper()
	testserver.Eventually(m.t, m.name+" to reach "+name, func() bool {
		_, unreachable := m.awaitListed(name)
		return unreachable == ""
	})
}

func TestMembersCallEachOtherOverTLSAndGiveTheTokenToNobodyElse(t *testing.T) {
	etcd := testserver.Etcd(t)
	north, south := startPair(t, etcd, func() (string, string) {
		// The keys are those of the sample in docs/fleet.md, and advertise keeps the calls on loopback.
		listen, loopback := onAllAddresses(t)
		return fmt.Sprintf("listen = %q\ntoken = %q", listen, fleetToken), fmt.Sprintf("advertise = %q", loopback)
	})

	north.awaitReachable("south")
	south.awaitReachable("north")
	if url, _ := north.awaitListed("south"); !strings.HasPrefix(url, "https://") {
		t.Errorf("south is called at %s", url)
	}

	t.Log("a new certificate and a new token")
	for _, m := range []*member{north, south} {
		pipeline := strings.Replace(m.readFile("rollcall.toml"), "[agent]",
			"[agent]\nallowed_hosts = ['rollcall.plant.example']", 1)
		must(t, m.Write("rollcall.toml", strings.Replace(pipeline, fleetToken, "the-next-token-of-the-fleet", 1)))
		m.expect(0, "reload")
	}

	north.awaitReachable("south")

	t.Log("a card in etcd from someone who lacks the token")
	// A member of the last release has no signature either, so the members may ask whether an agent runs there.
	var credentials atomic.Int64
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.TrimSpace(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer")) != "" {
			credentials.Add(1)
		}
	}))
	defer stranger.Close()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Address}})
	must(t, err)
	defer client.Close()
	_, err = client.Put(t.Context(), "/rollcall/default/state/members/stranger",
		fmt.Sprintf(`{"name":"stranger","url":%q}`, stranger.URL))
	must(t, err)
	_, unreachable := north.awaitListed("stranger")
	if credentials.Load() != 0 || !strings.Contains(unreachable, "token") {
		t.Errorf("the stranger got %d credentials, and is said to be unreachable because %q", credentials.Load(), unreachable)
	}
}

func TestAFleetWithNoTokenTakesCallsOnlyFromItsMembers(t *testing.T) {
	north, south := startPair(t, testserver.Etcd(t), func() (string, string) { return "listen = '127.0.0.1:0'", "" })
	north.awaitReachable("south")
	url := south.consoleURL()
	const call = `{"site":"default","member":"south","name":"read","question":{}}`
	if got := callAPI(t, nil, url+"/api/v1/fleet", "", call); got.status != http.StatusUnauthorized {
		t.Fatalf("a call with no credential: %v", got)
	}

	var memory struct{ Members []struct{ Name, Key string } }
	must(t, json.Unmarshal([]byte(south.readFile("data/fleet.json")), &memory))
	key := memory.Members[len(memory.Members)-1].Key
	if got := callAPI(t, nil, url+"/api/v1/fleet", key, call); got.status != http.StatusOK {
		t.Errorf("a call with the member's key: %v", got)
	}
	if got := callAPI(t, nil, url+"/api/v1/stream/stop", key, "{}"); got.status != http.StatusUnauthorized {
		t.Errorf("an action with the member's key: %v", got)
	}

	for _, m := range []*member{north, south} {
		for _, route := range []string{"status", "members", "pipeline"} {
			got := callAPI(t, nil, m.consoleURL()+"/api/v1/"+route, "", "")
			if got.status != http.StatusOK || strings.Contains(got.body, key) {
				t.Errorf("%s of %s fails or shows the key: %v", route, m.name, got)
			}
		}
	}
}
