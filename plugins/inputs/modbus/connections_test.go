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

func (m *mock) units(t *testing.T, n int, members ...string) []*device {
	t.Helper()
	var units []*device
	for unit := 1; unit <= n; unit++ {
		units = append(units, m.device(t, append(members, words(1), fmt.Sprintf(`"unit_id":%d`, unit))...))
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
		scripted(t, func(c *call) {
			if time.Since(c.connectedAt) >= 1500*time.Millisecond {
				healthy(c)
			}
		}, func(t *testing.T, m *mock) {
			d := m.device(t, words(1), fmt.Sprintf(`"connect_delay":%d`, c.delay))
			for _, want := range c.want {
				expect(t, d, c.timeout, want)
				time.Sleep(time.Second)
			}
		})
	}
}

func TestRequestGapHoldsAcrossUnits(t *testing.T) {
	var answeredAt time.Time
	scripted(t, func(c *call) {
		if time.Since(answeredAt) >= 100*time.Millisecond {
			time.Sleep(30 * time.Millisecond)
			answeredAt = time.Now()
			healthy(c)
		}
	}, func(t *testing.T, m *mock) {
		patient := m.device(t, words(1, 5), `"request_gap":100000000`)
		hasty := m.device(t, words(1), `"unit_id":2`)
		expect(t, patient, time.Second, "1 5")
		expect(t, hasty, time.Second, "1")
		expect(t, patient, time.Second, "1 5")
		if _, err := read(patient, 50*time.Millisecond); sdk.QualityOf(err) != sdk.BadTimeout || !strings.Contains(err.Error(), "request_gap") {
			t.Errorf("with no time for the gap: %v", err)
		}
		expect(t, hasty, time.Second, "1", "BadTimeout")
	})
}

func TestAClosedConnectionIsDialedAgainWithinTheSlot(t *testing.T) {
	scripted(t, func(c *call) {
		healthy(c)
		c.Close()
	}, func(t *testing.T, m *mock) {
		expect(t, m.device(t, words(1, 5), `"retries":0`), time.Second, "1 5", "1 5")
	})
}

func TestADeviceThatAlwaysHangsUpIsTriedOnlySoOften(t *testing.T) {
	scripted(t, func(c *call) { c.Close() }, func(t *testing.T, m *mock) {
		expect(t, m.device(t, words(1, 5)), time.Second, "BadNoCommunication")
		m.expectCounts(t, 3, 3)
	})
}

func TestWithoutKeepOpenEachPollHasItsOwnConnection(t *testing.T) {
	scripted(t, healthy, func(t *testing.T, m *mock) {
		d := m.device(t, words(1, 5), `"keep_open":false`)
		expect(t, d, time.Second, "1 5")
		freeAt := time.Now().Add(200 * time.Millisecond)
		m.accept = func(context.Context) error {
			if time.Now().Before(freeAt) {
				return syscall.ECONNREFUSED
			}
			return nil
		}
		expect(t, d, time.Second, "1 5")
		m.expectCounts(t, 2, 4)
	})
}

func TestConnectTimeout(t *testing.T) {
	scripted(t, healthy, func(t *testing.T, m *mock) {
		m.accept = func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return &net.OpError{Op: "dial", Err: ctx.Err()}
			case <-time.After(500 * time.Millisecond):
				return nil
			}
		}
		expect(t, m.device(t, words(1), `"connect_timeout":100000000`), time.Second, "BadNoCommunication")
		expect(t, m.device(t, words(1)), time.Second, "1")
	})
}

func TestDeadUnitsCostTheirNeighborsNothing(t *testing.T) {
	for want, fault := range map[string]func(*call){
		"BadTimeout":         func(*call) {},
		"BadNoCommunication": func(c *call) { c.send(c.exception(0x0B)) },
	} {
		scripted(t, func(c *call) {
			// One unit dies, and three others are dead from the start.
			if c.unit > 7 || c.unit == 7 && c.n > 10 {
				fault(c)
			} else {
				healthy(c)
			}
		}, func(t *testing.T, m *mock) {
			units := m.units(t, 10)
			for slot := range 10 {
				for _, d := range units {
					if d.UnitID > 7 || d.UnitID == 7 && slot > 0 {
						expect(t, d, time.Second, want)
					} else {
						expect(t, d, time.Second, "1")
					}
				}
			}
			m.expectCounts(t, 1, 100)
		})
	}
}

func TestAUnitThatTheGatewayCannotReachIsAskedOnceAPoll(t *testing.T) {
	scripted(t, func(c *call) { c.send(c.exception(0x0A)) }, func(t *testing.T, m *mock) {
		expect(t, m.device(t, words(1, 5, 9)), time.Second, "BadNoCommunication")
		m.expectCounts(t, 1, 1)
	})
}

func TestAMuteSocketIsGivenUpAfterThreeTries(t *testing.T) {
	for _, n := range []int{1, 10} {
		scripted(t, func(c *call) {
			if c.n <= n || c.socket > 1 {
				healthy(c)
			}
		}, func(t *testing.T, m *mock) {
			units := m.units(t, n)
			for i := range 2*n + 3 {
				if i < n || i >= n+3 {
					expect(t, units[i%n], time.Second, "1")
				} else {
					expect(t, units[i%n], time.Second, "BadTimeout")
				}
			}
		})
	}
}

func TestADeviceThatIsAlwaysLateKeepsItsSocket(t *testing.T) {
	scripted(t, func(c *call) {
		time.Sleep(1100 * time.Millisecond)
		healthy(c)
	}, func(t *testing.T, m *mock) {
		d := m.device(t, words(1))
		for range 6 {
			expect(t, d, time.Second, "BadTimeout")
		}
		m.expectCounts(t, 1, 6)
	})
}

func TestReadReturnsWhenItsContextIsCanceled(t *testing.T) {
	scripted(t, atFirst(1, func(*call) {}), func(t *testing.T, m *mock) {
		d := m.device(t, words(1))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if d.Read(ctx, &sdk.Reading{Values: make([]sdk.Value, 1)}) == nil {
			t.Error("no error")
		}
		expect(t, d, time.Second, "1")
	})
}
