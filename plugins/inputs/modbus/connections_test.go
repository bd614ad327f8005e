package modbus

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (m *mock) units(t *testing.T, n int, fields ...string) []*device {
	t.Helper()
	var units []*device
	for unit := 1; unit <= n; unit++ {
		units = append(units, m.device(t, append(fields, uint16Points(1), fmt.Sprintf(`"unit_id":%d`, unit))...))
	}
	return units
}

func TestConnectDelay(t *testing.T) {
	for _, c := range []struct {
		delay, timeout time.Duration
		want           []string
	}{
		{0, time.Second, []string{"BadTimeout"}},
		{1500 * time.Millisecond, 2 * time.Second, []string{"1", "1"}},
		{1500 * time.Millisecond, time.Second, []string{"BadNoCommunication", "1", "1"}},
	} {
		withMock(t, func(c *call) {
			if time.Since(c.connectedAt) >= 1500*time.Millisecond {
				answerCorrectly(c)
			}
		}, func(t *testing.T, m *mock) {
			d := m.device(t, uint16Points(1), fmt.Sprintf(`"connect_delay":%d`, c.delay))
			for _, want := range c.want {
				expectPolls(t, d, c.timeout, want)
				time.Sleep(time.Second)
			}
		})
	}
}

func TestRequestGapHoldsAcrossUnits(t *testing.T) {
	var answeredAt time.Time
	withMock(t, func(c *call) {
		if time.Since(answeredAt) >= 100*time.Millisecond {
			time.Sleep(30 * time.Millisecond)
			answeredAt = time.Now()
			answerCorrectly(c)
		}
	}, func(t *testing.T, m *mock) {
		withGap := m.device(t, uint16Points(1, 5), `"request_gap":100000000`)
		withoutWait := m.device(t, uint16Points(1), `"unit_id":2`)
		expectPolls(t, withGap, time.Second, "1 5")
		expectPolls(t, withoutWait, time.Second, "1")
		expectPolls(t, withGap, time.Second, "1 5")
		_, err := pollOnce(withGap, 50*time.Millisecond)
		if sdk.QualityOf(err) != sdk.BadTimeout || !strings.Contains(err.Error(), "request_gap") {
			t.Errorf("with no time for the gap: %v", err)
		}
		expectPolls(t, withoutWait, time.Second, "1", "BadTimeout")
	})
}

func TestAClosedConnectionIsDialedAgainWithinTheSlot(t *testing.T) {
	withMock(t, func(c *call) {
		answerCorrectly(c)
		c.Close()
	}, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(1, 5), `"retries":0`), time.Second, "1 5", "1 5")
	})
}

func TestADeviceThatAlwaysHangsUpIsTriedOnlySoOften(t *testing.T) {
	withMock(t, func(c *call) { c.Close() }, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(1, 5)), time.Second, "BadNoCommunication")
		m.expectCounts(t, 3, 3)
	})
}

func TestWithoutKeepOpenEachPollHasItsOwnConnection(t *testing.T) {
	withMock(t, answerCorrectly, func(t *testing.T, m *mock) {
		d := m.device(t, uint16Points(1, 5), `"keep_open":false`)
		expectPolls(t, d, time.Second, "1 5")
		freeAt := time.Now().Add(200 * time.Millisecond)
		m.accept = func(context.Context) error {
			if time.Now().Before(freeAt) {
				return syscall.ECONNREFUSED
			}
			return nil
		}
		expectPolls(t, d, time.Second, "1 5")
		m.expectCounts(t, 2, 4)
	})
}

func TestConnectTimeout(t *testing.T) {
	withMock(t, answerCorrectly, func(t *testing.T, m *mock) {
		m.accept = func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return &net.OpError{Op: "dial", Err: ctx.Err()}
			case <-time.After(500 * time.Millisecond):
				return nil
			}
		}
		expectPolls(t, m.device(t, uint16Points(1), `"connect_timeout":100000000`), time.Second, "BadNoCommunication")
		expectPolls(t, m.device(t, uint16Points(1)), time.Second, "1")
	})
}

func TestDeadUnitsCostTheirNeighborsNothing(t *testing.T) {
	for want, fault := range map[string]func(*call){
		"BadTimeout":         func(*call) {},
		"BadNoCommunication": func(c *call) { c.send(c.exception(0x0B)) },
	} {
		withMock(t, func(c *call) {
			// One unit dies, and three others are dead from the start.
			if c.unit > 7 || c.unit == 7 && c.n > 10 {
				fault(c)
			} else {
				answerCorrectly(c)
			}
		}, func(t *testing.T, m *mock) {
			units := m.units(t, 10)
			for slot := range 10 {
				for _, d := range units {
					if d.UnitID > 7 || d.UnitID == 7 && slot > 0 {
						expectPolls(t, d, time.Second, want)
					} else {
						expectPolls(t, d, time.Second, "1")
					}
				}
			}
			m.expectCounts(t, 1, 100)
		})
	}
}

func TestAUnitThatTheGatewayCannotReachIsAskedOnceAPoll(t *testing.T) {
	withMock(t, func(c *call) { c.send(c.exception(0x0A)) }, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, uint16Points(1, 5, 9)), time.Second, "BadNoCommunication")
		m.expectCounts(t, 1, 1)
	})
}

func TestAMuteSocketIsGivenUpAfterThreeTries(t *testing.T) {
	for _, n := range []int{1, 10} {
		withMock(t, func(c *call) {
			if c.n <= n || c.socket > 1 {
				answerCorrectly(c)
			}
		}, func(t *testing.T, m *mock) {
			units := m.units(t, n)
			for i := range 2*n + 3 {
				if i < n || i >= n+3 {
					expectPolls(t, units[i%n], time.Second, "1")
				} else {
					expectPolls(t, units[i%n], time.Second, "BadTimeout")
				}
			}
		})
	}
}

func TestADeviceThatIsAlwaysLateKeepsItsSocket(t *testing.T) {
	withMock(t, func(c *call) {
		time.Sleep(1100 * time.Millisecond)
		answerCorrectly(c)
	}, func(t *testing.T, m *mock) {
		d := m.device(t, uint16Points(1))
		for range 6 {
			expectPolls(t, d, time.Second, "BadTimeout")
		}
		m.expectCounts(t, 1, 6)
	})
}

func TestReadReturnsWhenItsContextIsCanceled(t *testing.T) {
	withMock(t, faultyAtFirst(1, func(*call) {}), func(t *testing.T, m *mock) {
		d := m.device(t, uint16Points(1))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if d.Read(ctx, &sdk.Reading{Values: make([]sdk.Value, 1)}) == nil {
			t.Error("no error")
		}
		expectPolls(t, d, time.Second, "1")
	})
}
