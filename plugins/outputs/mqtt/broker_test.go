package mqtt

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"golang.org/x/time/rate"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// mockBroker gives the answers that Mosquitto cannot be made to: a quota of
// messages a second, and a DISCONNECT in place of an acknowledgement.
type mockBroker struct {
	// code returns the reason code for a message. It is called with mu held.
	code func(*packets.Publish) byte
	// disconnects makes the broker send a failure code in a DISCONNECT, and not in a PUBACK.
	disconnects bool
	// delay is the time that an acknowledgement takes to arrive.
	delay time.Duration

	mu          sync.Mutex
	publishes   int
	taken       []string
	inFlight    int
	maxInFlight int
}

func (b *mockBroker) open(t *testing.T) outputtest.Writer {
	return outputtest.Open(t, new(output), outputtest.Keys{"url": listen(t, b.serve), "timeout": time.Minute})
}

// listen serves connections until the test ends, and returns their URL.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				serve(conn)
				_, _ = io.Copy(io.Discard, conn) // The client hangs up, so no reset overtakes the last answer.
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return "mqtt://" + listener.Addr().String()
}

func (b *mockBroker) serve(conn net.Conn) {
	type reply struct {
		packet packets.Packet
		due    time.Time
	}
	replies := make(chan reply, 1<<16)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer close(replies)
	writing.Go(func() {
		for r := range replies {
			time.Sleep(time.Until(r.due))
			if _, ok := r.packet.(*packets.Connack); !ok {
				b.mu.Lock()
				b.inFlight--
				b.mu.Unlock()
			}
			_, _ = r.packet.WriteTo(conn) // The reader sees a broken connection too.
		}
	})
	for {
		packet, err := packets.ReadPacket(conn)
		if err != nil {
			return
		}
		switch p := packet.Content.(type) {
		case *packets.Connect:
			replies <- reply{packet: &packets.Connack{Properties: &packets.Properties{}}}
		case *packets.Publish:
			code := b.receive(p)
			if code != 0 && b.disconnects {
				properties := &packets.Properties{ReasonString: "its own words"}
				replies <- reply{packet: &packets.Disconnect{ReasonCode: code, Properties: properties}}
				return
			}
			ack := &packets.Puback{PacketID: p.PacketID, ReasonCode: code, Properties: &packets.Properties{}}
			replies <- reply{packet: ack, due: time.Now().Add(b.delay)}
		}
	}
}

func (b *mockBroker) receive(p *packets.Publish) byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.publishes++
	b.inFlight++
	b.maxInFlight = max(b.maxInFlight, b.inFlight)
	code := b.code(p)
	if code == 0 {
		b.taken = append(b.taken, string(p.Payload))
	}
	return code
}

// expect wants these records to have been taken, each once and in this order.
func (b *mockBroker) expect(t *testing.T, records ...sdk.Record) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.taken, payloads(records)) {
		t.Errorf("the broker took %d messages of %d publishes, which are not the %d records in order", len(b.taken), b.publishes, len(records))
	}
}

func payloads(records []sdk.Record) []string {
	var texts []string
	for _, r := range records {
		texts = append(texts, string(r.AppendJSON(nil)))
	}
	return texts
}

// readings returns a number of readings, which cycle through these devices.
func readings(count int, devices ...string) []sdk.Record {
	var records []sdk.Record
	for n := range count {
		r := outputtest.Revised(n, 1, 1)
		r.Source.Device = devices[n%len(devices)]
		records = append(records, r)
	}
	return records
}

// storeWithRetries tries again after a failure, as the agent does.
func storeWithRetries(t *testing.T, w outputtest.Writer, records []sdk.Record) {
	t.Helper()
	var err error
	for range 30 {
		var refused map[int]string
		refused, err = w.Try(records...)
		if len(refused) > 0 {
			t.Fatal(refused)
		}
		if err == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Error(err)
}

func TestADisconnectGivesItsReason(t *testing.T) {
	for code, want := range map[byte]string{
		0x87: `0x87 (not authorized)`,
		0x8B: `0x8B (server shutting down)`,
		0x98: `0x98 (administrative action)`,
	} {
		b := &mockBroker{disconnects: true, code: func(*packets.Publish) byte { return code }}
		_, err := b.open(t).Try(readings(50, "a", "b")...)
		if err == nil {
			t.Fatalf("0x%02X counts as stored", code)
		}
		for _, part := range []string{want, "its own words", `"rollcall/s/env/a/reading"`} {
			if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "client_id") {
				t.Errorf("the error is %v, want %s", err, part)
			}
		}
	}
}

func TestADisconnectOverOneTopicRefusesOnlyThat(t *testing.T) {
	b := &mockBroker{disconnects: true, code: func(p *packets.Publish) byte {
		if strings.Contains(p.Topic, "/bad/") {
			return 0x90
		}
		return 0
	}}
	records := readings(8, "a", "b", "bad", "c")
	b.open(t).Refuses(records, "0x90 (topic name invalid)", 2, 6)
	b.expect(t, records[0], records[1], records[3], records[4], records[5], records[7])
}

// Such a refusal costs a connection, so a batch with thousands of them takes several attempts.
func TestARefusedMessageIsNotSentAgainWhileItsBatchWaits(t *testing.T) {
	offered := 0
	isForbidden := true
	b := &mockBroker{disconnects: true, code: func(p *packets.Publish) byte {
		switch {
		case strings.Contains(p.Topic, "/bad/"):
			offered++
			return 0x90
		case isForbidden:
			return 0x87
		}
		return 0
	}}
	w := b.open(t)
	records := readings(2, "bad", "a")
	for range 2 {
		w.Waits("0x87 (not authorized)", records...)
	}
	b.mu.Lock()
	isForbidden = false
	b.mu.Unlock()
	w.Refuses(records, "0x90 (topic name invalid)", 0)
	b.expect(t, records[1])
	b.mu.Lock()
	defer b.mu.Unlock()
	if offered != 1 {
		t.Errorf("the refused message was published %d times", offered)
	}
}

func TestAQuotaIsKeptToInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		code        byte
		disconnects bool
	}{"quota exceeded": {0x97, false}, "rate too high": {0x96, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			quota := rate.NewLimiter(300, 10)
			b := &mockBroker{disconnects: c.disconnects}
			b.code = func(*packets.Publish) byte {
				if quota.Allow() && b.publishes != 5 { // Even a slow machine meets the quota early.
					return 0
				}
				return c.code
			}
			records := readings(400, "d")
			storeWithRetries(t, b.open(t), records)
			b.expect(t, records...)
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.publishes > len(records)*5/4 {
				t.Errorf("%d records took %d publishes", len(records), b.publishes)
			}
		})
	}
}

func TestAMessageThatIsTurnedDownIsNotOvertakenOnItsTopic(t *testing.T) {
	for _, code := range []byte{0x80, 0x87, 0x97} {
		b := &mockBroker{}
		b.code = func(*packets.Publish) byte {
			if b.publishes == 7 || b.publishes == 12 {
				return code
			}
			return 0
		}
		records := readings(30, "a", "b", "c")
		storeWithRetries(t, b.open(t), records)
		b.mu.Lock()
		for _, device := range []string{`"device":"a"`, `"device":"b"`, `"device":"c"`} {
			ofOthers := func(payload string) bool { return !strings.Contains(payload, device) }
			got := slices.DeleteFunc(slices.Clone(b.taken), ofOthers)
			if want := slices.DeleteFunc(payloads(records), ofOthers); len(got) != 10 || !slices.Equal(got, want) {
				t.Errorf("after 0x%02X, the %d messages with %s are out of order", code, len(got), device)
			}
		}
		b.mu.Unlock()
	}
}

func TestAQuotaThatIsUsedUpWaits(t *testing.T) {
	t.Parallel()
	b := &mockBroker{code: func(*packets.Publish) byte { return 0x97 }}
	b.open(t).Waits("0x97 (quota exceeded)", readings(500, "a", "b", "c")...)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.publishes > 20 {
		t.Errorf("%d publishes", b.publishes)
	}
}

func TestOneTopicOnASlowLinkDoesNotTakeARoundTripEach(t *testing.T) {
	t.Parallel()
	b := &mockBroker{delay: 20 * time.Millisecond}
	refused := false
	b.code = func(*packets.Publish) byte {
		if !refused && b.inFlight >= 2 {
			refused = true
			return 0x97
		}
		return 0
	}
	records := readings(130, "d")
	storeWithRetries(t, b.open(t), records)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.maxInFlight < 2 {
		t.Error("each message waited for the answer to the last")
	}
	// Messages that overtook the refused one are sent again after it, so the last copies are in order.
	var last []string
	for i, payload := range b.taken {
		if !slices.Contains(b.taken[i+1:], payload) {
			last = append(last, payload)
		}
	}
	if !slices.Equal(last, payloads(records)) {
		t.Errorf("the last copies of the %d messages are out of order", len(b.taken))
	}
}

func TestABrokerWithoutMQTT5NamesTheSetting(t *testing.T) {
	url := listen(t, func(conn net.Conn) {
		if _, err := packets.ReadPacket(conn); err == nil {
			_, _ = conn.Write([]byte{0x20, 2, 0, 1}) // 3.1.1's CONNACK for an unacceptable protocol version
		}
	})
	o := new(output)
	if err := outputtest.Configure(o, outputtest.Keys{"url": url, "timeout": time.Minute}); err != nil {
		t.Fatal(err)
	}
	err := o.Open(t.Context(), sdk.OutputEnv{})
	if err == nil || !strings.Contains(err.Error(), `version = "3.1.1"`) {
		t.Errorf("the error is %v", err)
	}
}
