package link

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

const deviceDelay = 30 * time.Millisecond

// waitingPipe leads to a device that repeats each request after deviceDelay. It counts its waits.
type waitingPipe struct {
	net.Conn
	waits int
}

func newWaitingPipe(t *testing.T) *waitingPipe {
	client, device := net.Pipe()
	t.Cleanup(func() { client.Close() })
	go func() {
		request := make([]byte, maxTCPFrame)
		for {
			n, err := device.Read(request)
			if err != nil {
				return
			}
			time.Sleep(deviceDelay)
			_, _ = device.Write(request[:n])
		}
	}()
	return &waitingPipe{Conn: client}
}

func (p *waitingPipe) writeAndWait(b []byte) (int, error) {
	p.waits++
	defer time.Sleep(deviceDelay)
	return p.Write(b)
}

// ask makes one request on a connection that has just been in use.
func (p *waitingPipe) ask(t *testing.T, b *bus, o *Options) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	b.conn = p
	b.lastEnded = time.Now()
	frame, err := b.framing.begin(o, request{unit: 1, function: 3, data: []byte{0, 0, 0, 1}})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = b.roundTrip(ctx, o, frame)
}

// That time tells how late a gateway's copies come, and so how long a request must wait not to take one for its answer.
func TestAnRTULineCountsTheWaitForAnAnswerAsListening(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bus{}
		b.useLine(Line{RTU: true})
		start := time.Now()
		newWaitingPipe(t).ask(t, b, &Options{Line: b.line})
		if listened := b.framing.(*rtuFraming).frames.copies.listened; listened != time.Since(start) {
			t.Errorf("it has listened for %v of %v", listened, time.Since(start))
		}
	})
}

func TestADeviceThatHasClosedAConnectionIsReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bus{}
		b.useLine(Line{})
		first := newWaitingPipe(t)
		first.ask(t, b, &Options{})
		if _, err := b.finish(request{}, nil, io.EOF); !errors.Is(err, errBroken) {
			t.Fatal(err)
		}
		second := newWaitingPipe(t)
		second.ask(t, b, &Options{})
		if first.waits != 1 || second.waits != 0 {
			t.Errorf("it has waited %d times before, and %d times after", first.waits, second.waits)
		}
	})
}
