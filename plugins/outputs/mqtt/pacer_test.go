package mqtt

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"golang.org/x/time/rate"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// quotaClient stands for a link and a broker with a quota, on the clock of a synctest bubble.
type quotaClient struct {
	allow     func() bool
	roundTrip time.Duration

	publishes int
	taken     []string
}

func (c *quotaClient) send(_ context.Context, _ string, payload []byte, _ bool) (receipt, error) {
	c.publishes++
	ack := &packets.Puback{ReasonCode: packets.PubackQuotaExceeded}
	if c.allow() {
		ack.ReasonCode = packets.PubackSuccess
		c.taken = append(c.taken, string(payload))
	}
	r := make(chan packets.ControlPacket, 1)
	time.AfterFunc(c.roundTrip, func() { r <- packets.ControlPacket{Content: ack} })
	return r, nil
}

func (c *quotaClient) Done() <-chan struct{}          { return nil }
func (c *quotaClient) disconnectReason() *brokerReply { return nil }
func (c *quotaClient) close()                         {}

func (c *quotaClient) output(t *testing.T, settings outputtest.Keys) *output {
	o := new(output)
	if err := outputtest.Configure(o, outputtest.Keys{"url": "mqtt://127.0.0.1"}, settings); err != nil {
		t.Fatal(err)
	}
	socket, _ := net.Pipe()
	o.conn = &connection{
		socket:         socket,
		client:         c,
		timeout:        o.Timeout,
		maxPacketBytes: maxPacketBytes,
		maxInFlight:    maxWindow,
	}
	if err := o.Open(t.Context(), sdk.OutputEnv{}); err != nil {
		t.Fatal(err)
	}
	return o
}

// eachSecond allows so many messages in each second of the clock.
func eachSecond(quota int) func() bool {
	used := map[int64]int{}
	return func() bool {
		second := time.Now().Unix()
		used[second]++
		return used[second] <= quota
	}
}

func TestThePaceFindsAQuotaOf100ASecond(t *testing.T) {
	many := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	for name, c := range map[string]struct {
		quota     func() func() bool
		roundTrip time.Duration
		devices   []string
	}{
		"a bucket":             {func() func() bool { return rate.NewLimiter(100, 100).Allow }, time.Millisecond, many[:1]},
		"no burst":             {func() func() bool { return rate.NewLimiter(100, 1).Allow }, time.Millisecond, many[:1]},
		"each second":          {func() func() bool { return eachSecond(100) }, time.Millisecond, many[:1]},
		"each second, distant": {func() func() bool { return eachSecond(100) }, 100 * time.Millisecond, many},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := &quotaClient{allow: c.quota(), roundTrip: c.roundTrip}
			records := readings(5000, c.devices...)
			start := time.Now()
			if err := client.output(t, nil).Write(t.Context(), &sdk.Batch{Records: records}); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			took := time.Since(start)
			t.Logf("%s: %d publishes in %v", name, client.publishes, took)
			if len(client.taken) != 5000 || client.publishes > 5500 || took > 75*time.Second {
				t.Errorf("%s: the quota needs 50 s, and %d were taken", name, len(client.taken))
			}
			if len(c.devices) == 1 && !slices.Equal(client.taken, payloads(records)) {
				t.Errorf("%s: out of order", name)
			}
		})
	}
}

func TestABatchAtASlowPaceKeepsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &quotaClient{allow: eachSecond(3), roundTrip: time.Millisecond}
		o := client.output(t, outputtest.Keys{"max_rate": 2})
		records := readings(1000, "d")
		attempts := 1
		for o.Write(t.Context(), &sdk.Batch{Records: records}) != nil && attempts < 10 {
			attempts++
		}
		// It takes 500 s, and no attempt may last until the agent takes the plugin for hung.
		if attempts != 3 || client.publishes != len(records) || !slices.Equal(client.taken, payloads(records)) {
			t.Errorf("%d publishes in %d attempts", client.publishes, attempts)
		}
	})
}
