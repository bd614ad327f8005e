package modbus

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestThePublishedFrames(t *testing.T) {
	withMock(t, func(c *call) {
		if bytes.Equal(c.frame, []byte{0x00, 0x01, 0x00, 0x00, 0x00, 0x06, 0x01, 0x03, 0x00, 0x00, 0x00, 0x02}) {
			c.send([]byte{0x00, 0x01, 0x00, 0x00, 0x00, 0x07, 0x01, 0x03, 0x04, 0x01, 0x2C, 0x02, 0x1A})
		}
	}, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, `"points":[
			{"name":"temperature","register":"holding:0","type":"int16","scale":0.1},
			{"name":"humidity","register":"holding:1","type":"uint16","scale":0.1}]`), time.Second, "30.0 53.8")
	})
}

func TestAFaultyAnswerCostsOneSlotAtMost(t *testing.T) {
	const good = "1 2"
	const garbled = "BadCommunicationError"
	for name, c := range map[string]struct {
		fault   func(*call)
		want    string
		sockets int
	}{
		"a byte at a time": {func(c *call) {
			for _, b := range c.answer(0) {
				time.Sleep(10 * time.Millisecond)
				c.send([]byte{b})
			}
		}, good, 1},
		"twice in one segment":    {func(c *call) { c.send(c.answer(0), c.answer(100)) }, good, 1},
		"between keep-alives":     {func(c *call) { c.send([]byte{0, 0, 0}, c.answer(0), []byte("ping")) }, good, 1},
		"after a length of 0":     {func(c *call) { c.send(overwrite(c.answer(100), 4, 0, 0), c.answer(0)) }, good, 1},
		"after a length of 65535": {func(c *call) { c.send(overwrite(c.answer(100), 4, 255, 255), c.answer(0)) }, good, 1},
		"after much junk":         {func(c *call) { c.send(bytes.Repeat([]byte("junk"), 10000), c.answer(0)) }, good, 1},
		"none":                    {func(*call) {}, "BadTimeout", 1},
		"only a keep-alive":       {func(c *call) { c.send([]byte{0xFE}) }, "BadTimeout", 1},
		"late": {func(c *call) {
			time.Sleep(1500 * time.Millisecond)
			c.send(c.answer(100))
		}, "BadTimeout", 1},
		"a length of 65535":   {func(c *call) { c.send(overwrite(c.answer(0), 4, 255, 255)) }, garbled, 1},
		"another protocol":    {func(c *call) { c.send(overwrite(c.answer(0), 3, 1)) }, garbled, 1},
		"RTU":                 {func(c *call) { c.send([]byte{0x01, 0x84, 0x04, 0x42, 0xC3}) }, garbled, 1},
		"another unit":        {func(c *call) { c.send(overwrite(c.answer(0), 6, 9)) }, garbled, 1},
		"another function":    {func(c *call) { c.send(overwrite(c.answer(0), 7, 4)) }, garbled, 1},
		"a foreign exception": {func(c *call) { c.send(c.framed(0x84, 2)) }, garbled, 1},
		"an empty exception":  {func(c *call) { c.send(c.framed(0x83)) }, garbled, 1},
		"no data":             {func(c *call) { c.send(c.framed(3)) }, garbled, 1},
		"no registers":        {func(c *call) { c.send(c.framed(3, 0)) }, garbled, 1},
		"too few registers": {func(c *call) {
			c.count--
			answerCorrectly(c)
		}, garbled, 1},
		"too many registers": {func(c *call) {
			c.count++
			answerCorrectly(c)
		}, garbled, 1},
		"a wrong byte count":    {func(c *call) { c.send(overwrite(c.answer(0), 8, 2)) }, garbled, 1},
		"cut short":             {func(c *call) { c.send(c.answer(0)[:11]) }, garbled, 2},
		"the next request's id": {func(c *call) { c.send(overwrite(c.answer(100), 1, 2)) }, garbled, 2},
	} {
		t.Run(name, func(t *testing.T) {
			withMock(t, faultyAtFirst(1, c.fault), func(t *testing.T, m *mock) {
				expectPolls(t, m.device(t, uint16Points(1, 2)), time.Second, c.want, good, good)
				m.expectCounts(t, c.sockets, 3)
			})
		})
	}
}

func TestAStaleAnswerIsDroppedWhereTheIDWraps(t *testing.T) {
	var stale []byte
	withMock(t, func(c *call) {
		if c.n == 65535 {
			stale = c.answer(100)
			return
		}
		c.send(stale, c.answer(0))
		stale = nil
	}, func(t *testing.T, m *mock) {
		d := m.device(t, uint16Points(7))
		r := &sdk.Reading{Values: make([]sdk.Value, 1)}
		for range 65534 {
			if err := d.Read(context.Background(), r); err != nil {
				t.Fatal(err)
			}
		}
		expectPolls(t, d, time.Second, "BadTimeout", "7", "7")
		m.expectCounts(t, 1, 65537)
	})
}

func TestAnExceptionSpoilsOnlyItsRequest(t *testing.T) {
	for code, quality := range map[byte]string{
		0x01: "BadConfigurationError", 0x02: "BadConfigurationError", 0x03: "BadConfigurationError",
		0x04: "BadDeviceFailure", 0x05: "BadDeviceFailure", 0x06: "BadDeviceFailure", 0x08: "BadDeviceFailure", 0x7F: "BadDeviceFailure",
		0x0A: "BadNoCommunication", 0x0B: "BadNoCommunication",
	} {
		withMock(t, func(c *call) {
			if c.start == 5 {
				c.send(c.exception(code))
			} else {
				answerCorrectly(c)
			}
		}, func(t *testing.T, m *mock) {
			expectPolls(t, m.device(t, uint16Points(9, 5, 1)), time.Second, "9 "+quality+" 1")
			r, err := pollOnce(m.device(t, uint16Points(5)), time.Second)
			reason := fmt.Sprintf("exception %02X", code)
			if len(r.Problems) > 0 || sdk.QualityOf(err).String() != quality || !strings.Contains(err.Error(), reason) {
				t.Errorf("a poll that fails as a whole gives %v and %v", err, r.Problems)
			}
		})
	}
}

func TestValuesFromBeforeATimeoutAreKept(t *testing.T) {
	withMock(t, func(c *call) {
		if c.start == 1 {
			answerCorrectly(c)
		}
	}, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(1, 5, 9)), time.Second, "1 BadTimeout")
		m.expectCounts(t, 1, 2)
	})
}

func TestBusy(t *testing.T) {
	for _, c := range []struct {
		retries string
		timeout time.Duration
		want    string
	}{
		{`"unit_id":1`, time.Second, "1"},
		{`"unit_id":1`, 100 * time.Millisecond, "1"},
		{`"retries":1`, time.Second, "BadDeviceFailure"},
	} {
		withMock(t, faultyAtFirst(2, func(c *call) { c.send(c.exception(6)) }), func(t *testing.T, m *mock) {
			expectPolls(t, m.device(t, uint16Points(1), c.retries), c.timeout, c.want)
		})
	}
}

func TestUnits0And255(t *testing.T) {
	withMock(t, func(c *call) { c.send(c.answer(int(c.unit))) }, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(0)), time.Second, "1")
		expectPolls(t, m.device(t, uint16Points(0), `"unit_id":0`), time.Second, "0")
		expectPolls(t, m.device(t, uint16Points(0), `"unit_id":255`), time.Second, "255")
	})
}

func TestASizeLimitIsLearnedOrSet(t *testing.T) {
	var addresses []int
	for a := range 40 {
		addresses = append(addresses, a)
	}
	all := strings.Trim(fmt.Sprint(addresses), "[]")
	withMock(t, func(c *call) {
		if c.count > 10 {
			c.send(c.exception(3))
		} else {
			answerCorrectly(c)
		}
	}, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(addresses...)), time.Second, all, all)
		m.expectCounts(t, 1, 3+4+4)
		expectPolls(t, m.device(t, uint16Points(addresses...), `"max_registers":10`), time.Second, all)
		m.expectCounts(t, 1, 11+4)
	})
}

func TestRequestsAreMergedAgainWhenARefusedRegisterAppears(t *testing.T) {
	withMock(t, faultyAtFirst(7, func(c *call) { c.send(c.exception(2)) }), func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(1, 2, 3, 4)), time.Second, "BadConfigurationError", "1 2 3 4", "1 2 3 4")
		m.expectCounts(t, 1, 7+4+1)
	})
}

func TestADeviceThatAlwaysGivesTheFirstIDIsNamedToo(t *testing.T) {
	withMock(t, func(c *call) { c.send(overwrite(c.answer(0), 0, 0, 1)) }, func(t *testing.T, m *mock) {
		d := m.device(t, uint16Points(1))
		expectPolls(t, d, time.Second, "1")
		expectReason(t, d, "check_transaction_id")
	})
}
