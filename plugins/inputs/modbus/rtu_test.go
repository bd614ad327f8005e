package modbus

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func withRTUMock(t *testing.T, script func(*call), test func(*testing.T, *mock)) {
	t.Helper()
	withMock(t, script, func(t *testing.T, m *mock) {
		m.rtu = true
		test(t, m)
	})
}

func TestThePublishedRTUFrames(t *testing.T) {
	const temperature = `{"register":"%s:%d","type":"int16","scale":0.1}`
	const humidity = `{"register":"holding:1","type":"uint16","scale":0.1}`
	for _, tc := range []struct {
		request string
		answer  []byte
		points  string
		want    string
	}{
		{"01 04 00 01 00 01 60 0A", []byte{0x01, 0x04, 0x02, 0x01, 0x07, 0xF9, 0x62}, fmt.Sprintf(temperature, "input", 1), "26.3"},
		{"01 03 00 00 00 02 C4 0B", []byte{0x01, 0x03, 0x04, 0x01, 0x11, 0x02, 0x72, 0x2A, 0x8F}, fmt.Sprintf(temperature, "holding", 0) + "," + humidity, "27.3 62.6"},
		{"01 04 00 01 00 01 60 0A", []byte{0x01, 0x84, 0x04, 0x42, 0xC3}, fmt.Sprintf(temperature, "input", 1), "BadDeviceFailure"},
	} {
		withRTUMock(t, func(asked *call) {
			if fmt.Sprintf("% X", asked.frame[6:]) == tc.request {
				asked.send(tc.answer)
			}
		}, func(t *testing.T, m *mock) {
			expectPolls(t, m.device(t, asRTU, `"points":[`+tc.points+`]`), time.Second, tc.want, tc.want)
		})
	}
}

// Both requests of the poll have answers of one size, and the first is held back
// for ever longer: into the quiet time, into the next poll, and past a new socket.
func TestALateRTUAnswerLandsUnderNoOtherPointOrSlot(t *testing.T) {
	for late := 1010 * time.Millisecond; late < 25*time.Second; late += late / 5 {
		var gateway *mock
		var turns [1000]chan struct{} // a serial line keeps the order of requests, whatever socket they come by
		withRTUMock(t, func(c *call) {
			<-turns[c.n]
			defer close(turns[c.n+1])
			base := 0
			if c.n == 1 {
				base = 500
				time.Sleep(late)
			}
			time.Sleep(10 * time.Millisecond)
			gateway.mu.Lock()
			c.Conn = gateway.conns[len(gateway.conns)-1] // whoever is connected gets it
			gateway.mu.Unlock()
			c.send(c.answer(base))
		}, func(t *testing.T, m *mock) {
			for n := range turns {
				turns[n] = make(chan struct{})
			}
			close(turns[1])
			gateway = m
			d := m.device(t, asRTU, uint16Points(1, 5))
			for began := time.Now(); time.Since(began) < late+2*time.Second; {
				got := formatOutcome(pollOnce(d, time.Second))
				if !slices.Contains([]string{"BadTimeout", "1 BadTimeout", "1 5"}, got) {
					t.Fatalf("with an answer after %v, a poll gives %s", late, got)
				}
				time.Sleep(20 * time.Millisecond)
			}
			expectPolls(t, d, time.Second, "1 5")
		})
	}
}

// A fleet closes a link to lend it, and a reload to change it. Both remove its devices, and add them again.
func TestALateRTUAnswerIsStillExpectedAfterItsDevicesWereRemoved(t *testing.T) {
	withSharedBus(t, 10*time.Millisecond, func(t *testing.T, b *sharedBus) {
		const lateValue = 500
		isFirst := true
		b.answer = func(c *call) {
			if isFirst {
				isFirst = false
				time.Sleep(5500 * time.Millisecond)
				b.pass(c.answer(lateValue), nil)
				time.Sleep(900 * time.Millisecond)
				return
			}
			b.pass(c.answer(0), nil)
		}
		shared := newPlugin(b.dial)
		d := newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(1))
		expectPolls(t, d, time.Second, "BadTimeout")
		d.link.Release()
		time.Sleep(4 * time.Second)

		d = newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(1))
		expectPolls(t, d, time.Second, "BadTimeout")
		expectPolls(t, d, time.Second, "1")
	})
}

func TestAnRTUDeviceRecoversWhateverItMakesOfAFence(t *testing.T) {
	for name, c := range map[string]struct {
		fence func(*call)
		lost  int
	}{
		"answers it": {answerCorrectly, 1},
		"refuses it": {func(c *call) { c.send(c.exception(2)) }, 1},
		"ignores it": {func(*call) {}, 31},
	} {
		t.Run(name, func(t *testing.T) {
			withRTUMock(t, func(asked *call) {
				if asked.count != 2 {
					c.fence(asked)
				} else if asked.n > 1 {
					answerCorrectly(asked)
				}
			}, func(t *testing.T, m *mock) {
				want := append(slices.Repeat([]string{"BadTimeout"}, c.lost), "1 2", "1 2")
				expectPolls(t, m.device(t, asRTU, uint16Points(1, 2)), time.Second, want...)
			})
		})
	}
}

func TestAnAdaptersEchoIsNotAnAnswer(t *testing.T) {
	// With a zero behind it, the request for these registers has the size and the CRC of their answer.
	withRTUMock(t, func(c *call) {
		c.send(c.frame[6:], []byte{0})
		answerCorrectly(c)
	}, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, asRTU, uint16Points(1024, 1025)), time.Second, "1024 1025", "1024 1025")
	})
}

func TestALineThatIsNeverQuiet(t *testing.T) {
	withRTUMock(t, func(c *call) {
		for range 3000 {
			c.send([]byte("noise"))
			time.Sleep(time.Millisecond)
		}
	}, func(t *testing.T, m *mock) {
		d := m.device(t, asRTU, uint16Points(1))
		expectReason(t, d, "not an answer")
		expectReason(t, d, "never quiet")
		m.expectCounts(t, 1, 1)
	})
}
