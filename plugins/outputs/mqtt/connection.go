package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	keepAliveSeconds = 30
	closeTimeout     = time.Second
	// window bounds the messages that await their acknowledgement. A broker may ask for fewer.
	window = 1000
	// maxPacket is the protocol's limit.
	maxPacket = 1<<28 - 1
)

// client speaks one version of MQTT, in one clean session. The agent's store is
// the only queue, so a client keeps nothing for the next.
type client interface {
	// send publishes with QoS 1, and does not wait for the answer.
	send(ctx context.Context, topic string, payload []byte, retain bool) (receipt, error)
	// Done is closed when the connection has ended.
	Done() <-chan struct{}
	// disconnectReason returns what the broker said if it ended the connection, or nil.
	disconnectReason() *answer
	// close has the broker publish the will, as it does when the connection breaks.
	close()
}

// receipt yields a message's PUBACK, or an empty packet if the connection ends first.
type receipt <-chan packets.ControlPacket

func (r receipt) ready() bool { return len(r) > 0 }

func (r receipt) wait() (answer, bool) {
	ack, ok := (<-r).Content.(*packets.Puback)
	if !ok {
		return answer{}, false
	}
	return newAnswer(ack.ReasonCode, ack.Properties), true
}

// connection is a client, with the limits that its broker has set.
type connection struct {
	socket      net.Conn // beneath any TLS, so that closing it never blocks
	client      client
	timeout     time.Duration
	maxPacket   int
	maxInFlight int
	// sent counts the records that were published on it.
	sent int
}

func dial(ctx context.Context, settings *config) (*connection, error) {
	host, port, secure, _ := settings.broker()
	trust, err := settings.TLS.Load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	stream := socket
	if secure {
		trust.ServerName = cmp.Or(trust.ServerName, host)
		stream = tls.Client(socket, trust) // whose first write shakes hands
	}

	c := &connection{socket: socket, timeout: settings.Timeout, maxPacket: maxPacket, maxInFlight: window}
	if settings.MaxPacketSize > 0 {
		c.maxPacket = int(min(settings.MaxPacketSize, maxPacket))
	}
	if settings.Version == mqtt311 {
		err = c.connect311(stream, settings)
	} else {
		err = c.connect5(ctx, stream, settings)
	}
	if err == nil && settings.StatusTopic != "" {
		err = c.announce(ctx, settings.StatusTopic)
	}
	if err == nil {
		return c, nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("no answer in %v", settings.Timeout)
	}
	c.close()
	return nil, err
}

func (c *connection) announce(ctx context.Context, topic string) error {
	r, err := c.client.send(ctx, topic, []byte("online"), true)
	if err != nil {
		return fmt.Errorf("publishing to status_topic: %w", err)
	}
	a, ok := r.wait()
	if !ok {
		return fmt.Errorf("publishing to status_topic: %w", c.whyLost())
	}
	if !a.isSuccess() {
		return fmt.Errorf("publishing to status_topic: the broker answers %v", a)
	}
	return nil
}

func (c *connection) lost() bool {
	select {
	case <-c.client.Done():
		return true
	default:
		return false
	}
}

var errLost = errors.New("the connection was lost with no reason given; if that keeps happening, " +
	"look in the broker's log for a forbidden topic, a limit that max_rate or max_packet_size should keep to, or another client with this client_id")

func (c *connection) whyLost() error {
	if reason := c.client.disconnectReason(); reason != nil {
		return fmt.Errorf("the broker disconnects with %v", reason)
	}
	return errLost
}

func (c *connection) close() {
	defer c.socket.Close()
	if c.client != nil {
		defer time.AfterFunc(closeTimeout, func() { c.socket.Close() }).Stop()
		c.client.close()
	}
}

// fits keeps back what a broker would answer by hanging up, at every attempt.
func (c *connection) fits(m *message) error {
	const framing = 10 // at most: the fixed header, the topic's length, the packet's id and no properties
	if size := framing + len(m.topic) + len(m.payload); size > c.maxPacket {
		return fmt.Errorf("its message has %d bytes, and the broker takes no more than %d", size, c.maxPacket)
	}
	if len(m.topic) > math.MaxUint16 {
		return fmt.Errorf("its topic has %d bytes, and MQTT allows %d", len(m.topic), math.MaxUint16)
	}
	return nil
}
