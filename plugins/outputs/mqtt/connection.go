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
	// maxWindow bounds the messages that await their acknowledgement. A broker may ask for fewer.
	maxWindow = 1000
	// maxPacketBytes is the protocol's limit.
	maxPacketBytes = 1<<28 - 1
)

// client speaks one version of MQTT, in one clean session. The agent's store is the only queue, so a client keeps no
// messages for the next session.
type client interface {
	// send publishes with QoS 1, and does not wait for the answer.
	send(ctx context.Context, topic string, payload []byte, retain bool) (receipt, error)
	// Done is closed when the connection has ended.
	Done() <-chan struct{}
	// disconnectReason returns what the broker said if it ended the connection, or nil.
	disconnectReason() *brokerReply
	// close has the broker publish the will, as it does when the connection breaks.
	close()
}

// receipt yields a message's PUBACK, or an empty packet if the connection ends first.
type receipt <-chan packets.ControlPacket

func (r receipt) ready() bool { return len(r) > 0 }

func (r receipt) wait() (brokerReply, bool) {
	ack, ok := (<-r).Content.(*packets.Puback)
	if !ok {
		return brokerReply{}, false
	}
	return newBrokerReply(ack.ReasonCode, ack.Properties), true
}

// connection is a client, with the limits that its broker has set.
type connection struct {
	socket         net.Conn // beneath any TLS, so that closing it never blocks
	client         client
	timeout        time.Duration
	maxPacketBytes int
	maxInFlight    int
	// sent counts the records that were published on it.
	sent int
}

func dial(ctx context.Context, settings *config) (*connection, error) {
	broker, _ := settings.broker()
	tlsConfig, err := settings.TLS.Load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(broker.host, broker.port))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	defer stop()

	stream := socket
	if broker.secure {
		tlsConfig.ServerName = cmp.Or(tlsConfig.ServerName, broker.host)
		stream = tls.Client(socket, tlsConfig) // Its first write makes the handshake.
	}
	c := &connection{socket: socket, timeout: settings.Timeout, maxPacketBytes: maxPacketBytes, maxInFlight: maxWindow}
	if settings.MaxPacketSize > 0 {
		c.maxPacketBytes = int(min(settings.MaxPacketSize, maxPacketBytes))
	}

	if err := c.startSession(ctx, stream, settings); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer in %v", settings.Timeout)
		}
		c.close()
		return nil, err
	}
	return c, nil
}

// startSession connects in the configured version of MQTT, and publishes the status.
func (c *connection) startSession(ctx context.Context, stream net.Conn, settings *config) error {
	var err error
	if settings.Version == mqtt311 {
		err = c.connect311(stream, settings)
	} else {
		err = c.connect5(ctx, stream, settings)
	}
	if err != nil {
		return err
	}
	if settings.StatusTopic == "" {
		return nil
	}
	return c.announce(ctx, settings.StatusTopic)
}

func (c *connection) announce(ctx context.Context, topic string) error {
	r, err := c.client.send(ctx, topic, []byte("online"), true)
	if err != nil {
		return fmt.Errorf("publishing to status_topic: %w", err)
	}
	reply, ok := r.wait()
	if !ok {
		return fmt.Errorf("publishing to status_topic: %w", c.lossError())
	}
	if !reply.isSuccess() {
		return fmt.Errorf("publishing to status_topic: the broker answers %v", reply)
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
	"look in the broker's log for a forbidden topic, a limit that max_rate or max_packet_size should keep to, " +
	"or another client with this client_id")

func (c *connection) lossError() error {
	if reason := c.client.disconnectReason(); reason != nil {
		return fmt.Errorf("the broker disconnects with %v", reason)
	}
	return errLost
}

func (c *connection) close() {
	defer c.socket.Close()
	if c.client == nil {
		return
	}
	// Closing the socket ends a DISCONNECT that the broker does not read.
	timer := time.AfterFunc(closeTimeout, func() { c.socket.Close() })
	defer timer.Stop()
	c.client.close()
}

// checkSize returns an error for a message that is too large. A broker would hang up over it at every attempt.
func (c *connection) checkSize(m *message) error {
	// The fixed header, the topic's length, the packet's id and the empty properties take at most this much.
	const framing = 10
	if size := framing + len(m.topic) + len(m.payload); size > c.maxPacketBytes {
		return fmt.Errorf("its message has %d bytes, and the broker takes no more than %d", size, c.maxPacketBytes)
	}
	if len(m.topic) > math.MaxUint16 {
		return fmt.Errorf("its topic has %d bytes, and MQTT allows %d", len(m.topic), math.MaxUint16)
	}
	return nil
}
