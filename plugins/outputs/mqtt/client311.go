package mqtt

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	packets311 "github.com/eclipse/paho.mqtt.golang/packets"
)

// maxIncomingBytes311 is ample, since a publisher is sent only packets of a few bytes.
const maxIncomingBytes311 = 1 << 10

// client311 speaks MQTT 3.1.1. It uses only the library's packets, since a publish
// through the library's client cannot be cancelled, not even by a lost connection.
type client311 struct {
	stream  net.Conn
	socket  net.Conn
	done    chan struct{}
	workers sync.WaitGroup

	mu      sync.Mutex
	lastID  uint16
	waiting map[uint16]chan packets.ControlPacket // nil once the connection has ended
}

// connackCodes has MQTT 5's codes for the refusals of 3.1.1.
var connackCodes = map[byte]byte{
	packets311.ErrRefusedBadProtocolVersion:    packets.ConnackUnsupportedProtocolVersion,
	packets311.ErrRefusedIDRejected:            packets.ConnackInvalidClientID,
	packets311.ErrRefusedServerUnavailable:     packets.ConnackServerUnavailable,
	packets311.ErrRefusedBadUsernameOrPassword: packets.ConnackBadUsernameOrPassword,
	packets311.ErrRefusedNotAuthorised:         packets.ConnackNotAuthorized,
}

func connectPacket311(settings *config) *packets311.ConnectPacket {
	connect := &packets311.ConnectPacket{
		FixedHeader:      packets311.FixedHeader{MessageType: packets311.Connect},
		ProtocolName:     "MQTT",
		ProtocolVersion:  4,
		ClientIdentifier: settings.ClientID,
		CleanSession:     true,
		Keepalive:        keepAliveSeconds,
		Username:         settings.Username,
		UsernameFlag:     settings.Username != "",
		Password:         []byte(settings.Password),
		PasswordFlag:     settings.Password != "",
	}
	if settings.StatusTopic != "" {
		connect.WillFlag = true
		connect.WillTopic = settings.StatusTopic
		connect.WillMessage = []byte("offline")
		connect.WillQos = 1
		connect.WillRetain = true
	}
	return connect
}

func (c *connection) connect311(stream net.Conn, settings *config) error {
	if err := connectPacket311(settings).Write(stream); err != nil {
		return err
	}
	packet, err := packets311.ReadPacketWithLimit(stream, maxIncomingBytes311)
	if err != nil {
		return fmt.Errorf("%w; a port with TLS needs mqtts://", err)
	}
	ack, ok := packet.(*packets311.ConnackPacket)
	if !ok {
		return fmt.Errorf("the broker answers with a %T", packet)
	}
	if ack.ReturnCode != packets311.Accepted {
		return fmt.Errorf("the broker answers %d (%s)", ack.ReturnCode, reasonNames[connackCodes[ack.ReturnCode]])
	}

	client := &client311{
		stream:  stream,
		socket:  c.socket,
		done:    make(chan struct{}),
		waiting: map[uint16]chan packets.ControlPacket{},
	}
	client.workers.Go(client.read)
	client.workers.Go(client.ping)
	c.client = client
	return nil
}

func (c *client311) read() {
	defer c.end()
	reader := bufio.NewReader(c.stream)
	for {
		// A broker that lives answers the pings.
		deadline := time.Now().Add(2 * keepAliveSeconds * time.Second)
		if err := c.stream.SetReadDeadline(deadline); err != nil {
			return
		}
		packet, err := packets311.ReadPacketWithLimit(reader, maxIncomingBytes311)
		if err != nil {
			return
		}
		if ack, ok := packet.(*packets311.PubackPacket); ok {
			c.acknowledge(ack.MessageID)
		}
	}
}

func (c *client311) acknowledge(id uint16) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r, ok := c.waiting[id]; ok {
		r <- packets.ControlPacket{Content: &packets.Puback{}}
		delete(c.waiting, id)
	}
}

func (c *client311) end() {
	c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.waiting {
		r <- packets.ControlPacket{}
	}
	c.waiting = nil
	close(c.done)
}

// ping needs no lock against send, since the library writes each packet in one call.
func (c *client311) ping() {
	ticker := time.NewTicker(keepAliveSeconds * time.Second / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = packets311.NewControlPacket(packets311.Pingreq).Write(c.stream) // The reader sees a failure too.
		case <-c.done:
			return
		}
	}
}

func (c *client311) send(_ context.Context, topic string, payload []byte, retain bool) (receipt, error) {
	id, r, err := c.register()
	if err != nil {
		return nil, err
	}
	p := &packets311.PublishPacket{
		FixedHeader: packets311.FixedHeader{MessageType: packets311.Publish, Qos: 1, Retain: retain},
		TopicName:   topic,
		MessageID:   id,
		Payload:     payload,
	}
	return r, p.Write(c.stream)
}

// register returns the id and the receipt of a new message.
func (c *client311) register() (uint16, receipt, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		return 0, nil, net.ErrClosed
	}
	// An id is never 0. The ids wrap around, but far too few messages are in flight for one to be reused while it is
	// waiting.
	c.lastID = c.lastID%math.MaxUint16 + 1
	r := make(chan packets.ControlPacket, 1)
	c.waiting[c.lastID] = r
	return c.lastID, r, nil
}

func (c *client311) Done() <-chan struct{} { return c.done }

// disconnectReason returns nil, since a broker of this version can only hang up.
func (c *client311) disconnectReason() *brokerReply { return nil }

// close sends no DISCONNECT, since that would discard the will.
func (c *client311) close() {
	c.socket.Close()
	c.workers.Wait()
}
