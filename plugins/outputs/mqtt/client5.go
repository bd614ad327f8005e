package mqtt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session"
	"github.com/eclipse/paho.golang/paho/session/state"
)

// client5 speaks MQTT 5.
type client5 struct {
	*paho.Client
	session *watchedSession
}

// watchedSession wraps Paho's session to capture two things that Paho's client does not report, or reports too late.
type watchedSession struct {
	*state.State
	// last is the receipt of the message that was sent last. Paho's client offers two ways to publish, and neither will
	// do. Waiting for each message costs a round trip or, with several goroutines, the order of the messages. Sending
	// without waiting discards the receipt.
	last receipt
	// disconnectReply is set before the receipts are cancelled, unlike a call of OnServerDisconnect.
	disconnectReply atomic.Pointer[brokerReply]
}

func (s *watchedSession) AddToSession(ctx context.Context, p session.Packet) (<-chan packets.ControlPacket, error) {
	r, err := s.State.AddToSession(ctx, p)
	s.last = r
	return r, err
}

func (s *watchedSession) ConnectionLost(d *packets.Disconnect) error {
	if d != nil {
		s.disconnectReply.Store(new(newBrokerReply(d.ReasonCode, d.Properties)))
	}
	return s.State.ConnectionLost(d)
}

func (c *connection) connect5(ctx context.Context, stream net.Conn, settings *config) error {
	connect := &paho.Connect{
		ClientID:     settings.ClientID,
		CleanStart:   true,
		KeepAlive:    keepAliveSeconds,
		Username:     settings.Username,
		UsernameFlag: settings.Username != "",
		Password:     []byte(settings.Password),
		PasswordFlag: settings.Password != "",
	}
	if settings.StatusTopic != "" {
		connect.WillMessage = &paho.WillMessage{
			Topic:   settings.StatusTopic,
			Payload: []byte("offline"),
			QoS:     1,
			Retain:  true,
		}
	}
	watched := &watchedSession{State: state.NewInMemory()}
	library := paho.NewClient(paho.ClientConfig{
		Conn:          packets.NewThreadSafeConn(stream),
		Session:       watched,
		PacketTimeout: settings.Timeout,
	})
	ack, err := library.Connect(ctx, connect)
	if err != nil {
		return connectError(ack, err)
	}

	c.client = &client5{Client: library, session: watched}
	if size := ack.Properties.MaximumPacketSize; size != nil {
		c.maxPacketBytes = int(min(*size, uint32(c.maxPacketBytes)))
	}
	if count := ack.Properties.ReceiveMaximum; count != nil && *count > 0 {
		c.maxInFlight = min(int(*count), c.maxInFlight)
	}
	return nil
}

// connectError explains a failed CONNECT. The ack is nil unless the broker has refused it.
func connectError(ack *paho.Connack, err error) error {
	if ack != nil {
		reply := brokerReply{code: ack.ReasonCode, reasonString: ack.Properties.ReasonString}
		return fmt.Errorf("the broker answers %v", reply)
	}
	if errors.Is(err, io.EOF) { // A CONNACK of 3.1.1 also reads as one that ends too soon.
		return fmt.Errorf(`%w; a port with TLS needs mqtts://, and a broker without MQTT 5 needs version = "3.1.1"`, err)
	}
	return err
}

// errUnsupported marks a message that was not sent because of what the broker lacks.
var errUnsupported = paho.ErrInvalidArguments

func (c *client5) send(ctx context.Context, topic string, payload []byte, retain bool) (receipt, error) {
	p := &paho.Publish{Topic: topic, Payload: payload, QoS: 1, Retain: retain}
	_, err := c.PublishWithOptions(ctx, p, paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
	return c.session.last, err
}

func (c *client5) disconnectReason() *brokerReply { return c.session.disconnectReply.Load() }

func (c *client5) close() {
	// Every message is acknowledged or will come again, so a failure here loses nothing.
	_ = c.Disconnect(&paho.Disconnect{ReasonCode: packets.DisconnectDisconnectWithWillMessage})
	_ = c.session.Close()
}
