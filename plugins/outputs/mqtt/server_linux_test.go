package mqtt

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// defaultKeys gives a timeout that a loaded machine does not reach.
func defaultKeys(s *testserver.MosquittoServer) outputtest.Keys {
	return outputtest.Keys{"url": "mqtt://" + s.Address, "timeout": time.Minute}
}

func cannotOpen(t *testing.T, want string, layers ...outputtest.Keys) {
	t.Helper()
	o := new(output)
	must(t, outputtest.Configure(o, layers...))
	text := fmt.Sprint(o.Open(t.Context(), sdk.OutputEnv{}))
	if !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
		t.Errorf("the error is %s, want %q", text, want)
	}
}

type subscriber struct {
	t        *testing.T
	messages chan *paho.Publish
}

func subscribe(t *testing.T, s *testserver.MosquittoServer, filter string) subscriber {
	t.Helper()
	socket, err := net.Dial("tcp", s.Address)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	sub := subscriber{t: t, messages: make(chan *paho.Publish, 10_000)}
	receive := func(p paho.PublishReceived) (bool, error) {
		sub.messages <- p.Packet
		return true, nil
	}
	client := paho.NewClient(paho.ClientConfig{
		Conn:              socket,
		PacketTimeout:     time.Minute,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){receive},
	})
	_, err = client.Connect(t.Context(), &paho.Connect{CleanStart: true})
	must(t, err)
	_, err = client.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 2}}})
	must(t, err)
	return sub
}

// expect takes the next message, which must have come with QoS 1.
func (s subscriber) expect(topic, payload string) {
	s.t.Helper()
	select {
	case p := <-s.messages:
		if p.Topic != topic || string(p.Payload) != payload || p.QoS != 1 {
			s.t.Fatalf("got %s %s with QoS %d, want %s %s", p.Topic, p.Payload, p.QoS, topic, payload)
		}
	case <-time.After(time.Minute):
		s.t.Fatalf("no message on %s", topic)
	}
}

func (s subscriber) expectRecords(topic string, records ...sdk.Record) {
	s.t.Helper()
	for _, r := range records {
		s.expect(topic, string(r.AppendJSON(nil)))
	}
}

const readingTopic = "rollcall/s/env/d/reading"

func polls(from, to int) (records []sdk.Record) {
	for n := from; n < to; n++ {
		records = append(records, outputtest.Revised(n, 1, 1))
	}
	return records
}

func TestEveryKindArrivesOnceAndInOrder(t *testing.T) {
	s := testserver.Mosquitto(t)
	w := outputtest.Open(t, new(output), defaultKeys(s))
	w.Store(polls(0, 1)...) // that nobody listens is no failure
	sub := subscribe(t, s, "#")
	suspect := outputtest.Revised(0, 0, 0)
	awkward := outputtest.Revised(0, 1, 1)
	suspect.Flags = sdk.ClockSuspect
	awkward.Source.Device = "a/+#%$\x00\u0085\uFFFF 温"
	event := &sdk.Event{Type: "flaw", ID: "f", Site: "s", Input: "hoist", Time: outputtest.Start}
	block := &sdk.Block{
		Run:  &sdk.Run{Site: "s", Input: "hoist", Shape: sdk.Shape{Encoding: sdk.Int16, Channels: []sdk.Channel{{Scale: 1}}}},
		Data: []byte{1, 0},
	}
	many := polls(1, 2*maxWindow+500)
	kinds := []sdk.Record{outputtest.Poll(0, sdk.FloatValue(21.9)), outputtest.Outage(0, 1), suspect, event, block, awkward}
	w.Store(append(kinds, many...)...)

	sub.expect(readingTopic, `{"kind":"reading","site":"s","input":"env","device":"d","slot":"2026-01-05T08:00:00Z","revision":1,"quality":"Good","flags":[],"tags":{},"values":{"a":21.9}}`)
	sub.expectRecords("rollcall/s/env/d/outage", outputtest.Outage(0, 1))
	sub.expectRecords("rollcall/s/env/d/anomaly", suspect)
	sub.expectRecords("rollcall/s/hoist/_/event", event)
	sub.expectRecords("rollcall/s/hoist/_/block", block)
	sub.expectRecords("rollcall/s/env/a%2F%2B%23%25%24%00%C2%85%EF%BF%BF 温/reading", awkward)
	sub.expectRecords(readingTopic, many...)

	awkward.Source.Tags = map[string]string{"room": "A"}
	outputtest.Open(t, new(output), defaultKeys(s), outputtest.Keys{
		"topic": "{tag.room}{tag.rack}/at {site}",
	}).Store(
		awkward,
	)
	sub.expectRecords("A_/at s", awkward)
}

func TestWhatIsTooLargeIsRefusedAndTheRestGoesOn(t *testing.T) {
	for limit, reason := range map[string]string{
		"max_packet_size 1000":    "no more than 1000",
		"message_size_limit 1000": "too large",
	} {
		s := testserver.Mosquitto(t, limit)
		sub := subscribe(t, s, "#")
		records := polls(0, 3)
		records[1] = outputtest.Poll(1, sdk.StringValue(strings.Repeat("x", 1000)))
		outputtest.Open(t, new(output), defaultKeys(s)).Refuses(records, reason, 1)
		sub.expectRecords(readingTopic, records[0], records[2])
	}
}

func TestAForbiddenTopicWaitsAndRepeatsNoOther(t *testing.T) {
	acl := filepath.Join(t.TempDir(), "acl")
	must(t, os.WriteFile(acl, []byte("topic read #\ntopic write "+readingTopic+"\n"), 0o600))
	s := testserver.Mosquitto(t, "acl_file "+acl)
	sub := subscribe(t, s, "#")
	w := outputtest.Open(t, new(output), defaultKeys(s))
	records := append([]sdk.Record{outputtest.Outage(0, 1)}, polls(1, 4)...)
	for n := range 3 { // the batch grows while it waits
		w.Waits(`not authorized) for the topic "rollcall/s/env/d/outage"`, records[:n+2]...)
	}
	cannotOpen(t, "status_topic", defaultKeys(s), outputtest.Keys{"status_topic": "status"})

	// The status topic stays forbidden, since the broker may not yet have sent the will of that connection.
	must(t, os.WriteFile(acl, []byte("topic read #\ntopic write rollcall/#\n"), 0o600))
	must(t, s.Process().Signal(syscall.SIGHUP))
	testserver.Eventually(t, "the new rules", func() bool {
		_, err := w.Try(records...)
		return err == nil
	})
	w.Store(records[1]) // a replay is sent again
	sub.expectRecords(readingTopic, records[1:]...)
	sub.expectRecords("rollcall/s/env/d/outage", records[0])
	sub.expectRecords(readingTopic, records[1])
}

// freeze returns once the signal has taken effect.
func freeze(t *testing.T, s *testserver.MosquittoServer) {
	must(t, s.Process().Signal(syscall.SIGSTOP))
	testserver.Eventually(t, "the broker to stop", func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Process().Pid))
		return err == nil && strings.Contains(string(stat), ") T ")
	})
}

func TestNothingCountsAsStoredUntilTheBrokerSaysSo(t *testing.T) {
	// One message waits for its answer, many for the broker's quota, and a large one for the socket.
	large := []sdk.Record{outputtest.Poll(0, sdk.StringValue(strings.Repeat("x", 16<<20)))}
	for _, records := range [][]sdk.Record{polls(0, 1), polls(0, 100), large} {
		s := testserver.Mosquitto(t)
		o := new(output)
		w := outputtest.Open(t, o, defaultKeys(s))
		o.conn.timeout = 100 * time.Millisecond
		freeze(t, s)
		w.Waits("no answer in 100ms", records...)
		s.Stop()
		w.Waits("connection refused", records...)
		s.Start()
		sub := subscribe(t, s, "#")
		w.Store(records...)
		sub.expectRecords(readingTopic, records...)
	}
}

func TestABrokerThatDiesInMidBatchIsNoticedAtOnce(t *testing.T) {
	s := testserver.Mosquitto(t)
	w := outputtest.Open(t, new(output), defaultKeys(s), outputtest.Keys{"timeout": time.Hour})
	broker := s.Process()
	freeze(t, s)
	timer := time.AfterFunc(200*time.Millisecond, func() { _ = broker.Kill() })
	defer timer.Stop()
	w.Waits(s.Address, polls(0, 100)...)
}

func TestTheStatusFollowsTheConnection(t *testing.T) {
	s := testserver.Mosquitto(t)
	o := new(output)
	w := outputtest.Open(t, o, defaultKeys(s), outputtest.Keys{"status_topic": "status"})
	sub := subscribe(t, s, "status")
	sub.expect("status", "online")

	o.conn.socket.Close() // as when the agent is killed
	sub.expect("status", "offline")
	<-o.conn.client.Done()
	w.Store(polls(0, 1)...)
	sub.expect("status", "online")

	must(t, o.Close())
	sub.expect("status", "offline")
	subscribe(t, s, "status").expect("status", "offline")
}

func TestPasswords(t *testing.T) {
	users := filepath.Join(t.TempDir(), "users")
	must(t, exec.Command(testserver.Need(t, "mosquitto_passwd"), "-b", "-c", users, "agent", "p@ss word").Run())
	s := testserver.Mosquitto(t, "allow_anonymous false", "password_file "+users)
	cannotOpen(t, "not authorized", defaultKeys(s))
	cannotOpen(t, "not authorized", defaultKeys(s), outputtest.Keys{"username": "agent", "password": "hunter2"})
	outputtest.Open(t, new(output), defaultKeys(s), outputtest.Keys{
		"username": "agent",
		"password": "p@ss word",
	}).Store(
		polls(0, 1)...)
}

func TestTLS(t *testing.T) {
	server := testserver.InfluxCertificate(t).File
	client := testserver.InfluxCertificate(t).File
	s := testserver.Mosquitto(t, "certfile "+server, "keyfile "+server, "cafile "+client, "require_certificate true")
	secure := outputtest.Keys{"url": "mqtts://" + s.Address, "timeout": time.Minute}
	cannotOpen(t, "connecting to", defaultKeys(s))
	cannotOpen(t, "unknown authority", secure)
	cannotOpen(t, "connecting to", secure, outputtest.Keys{"tls": outputtest.Keys{"ca": server}})
	cannotOpen(t, "not other.test", secure, outputtest.Keys{
		"tls": outputtest.Keys{"ca": server, "cert": client, "key": client, "server_name": "other.test"},
	})
	outputtest.Open(t, new(output), secure, outputtest.Keys{
		"tls": outputtest.Keys{"ca": server, "cert": client, "key": client},
	}).Store(
		polls(0, 100)...)
}

func TestMistakesInSettings(t *testing.T) {
	for want, k := range map[string]outputtest.Keys{
		"credentials go in": {"url": "mqtt://u:hunter2@broker"},
		"give an address":   {"url": "broker:1883"},
		"no effect":         {"tls": outputtest.Keys{"skip_verify": true}},
		"for subscribing":   {"topic": "plant/#"},
		"{point} is not":    {"topic": "plant/{point}"},
		"{tag.} is not":     {"topic": "{tag.}"},
		"its partner":       {"topic": "plant/{site"},
		"control character": {"status_topic": "a\n"},
		"no placeholders":   {"status_topic": "{site}/status"},
		"needs a username":  {"version": "3.1.1", "password": "hunter2"},
		"65535 bytes":       {"client_id": strings.Repeat("x", 1<<16)},
	} {
		text := fmt.Sprint(outputtest.Configure(new(output), outputtest.Keys{"url": "tcp://broker"}, k))
		if !strings.Contains(text, want) || strings.Contains(text, "hunter2") || strings.Contains(text, "\n") {
			t.Errorf("the error is %s, want only %q", text, want)
		}
	}
}

func BenchmarkPublish(b *testing.B) {
	w := outputtest.Open(b, new(output), defaultKeys(testserver.Mosquitto(b)))
	records := polls(0, 5000)
	for b.Loop() {
		w.Store(records...)
	}
	b.ReportMetric(float64(b.N*len(records))/b.Elapsed().Seconds(), "messages/s")
}
