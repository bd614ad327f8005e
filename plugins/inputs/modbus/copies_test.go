package modbus

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// doublingGateway is a gateway that sends each answer a second time.
type doublingGateway struct {
	answerTime time.Duration
	copyDelay  time.Duration
	// inOrder holds the next answer back until the copy is out.
	inOrder bool
	// values is "changing", "constant", or "equal" for one value in all registers.
	values    string
	units     []int
	registers []int
	settings  string
	// skips, if not nil, picks the answers that get no copy. They count from 1.
	skips func(answer int) bool
}

// value is what a register holds during a slot.
func (g doublingGateway) value(slot, unit, address int) int {
	switch g.values {
	case "changing":
		return 1000*unit + 20*slot + address
	case "constant":
		return 1000*unit + address
	}
	return 7
}

// run polls each unit once a second, fails the test at a wrong value, and
// returns the slots in which a value is missing.
func (g doublingGateway) run(t *testing.T, slots int) (lost []int) {
	t.Helper()
	withSharedBus(t, g.answerTime, func(t *testing.T, b *sharedBus) {
		var current atomic.Int64
		answers := 0
		b.answer = func(c *call) {
			frame := c.answer(g.value(int(current.Load()), int(c.unit), c.start) - c.start)
			b.pass(frame, nil)
			answers++
			sendCopy := func() {
				time.Sleep(g.copyDelay)
				b.pass(frame, nil)
			}
			switch {
			case g.skips != nil && g.skips(answers):
			case g.inOrder:
				sendCopy()
			default:
				b.delayed.Go(sendCopy)
			}
		}
		shared := newPlugin(b.dial)
		var devices []*device
		for _, unit := range g.units {
			settings := fmt.Sprint(g.settings, `"unit_id":`, unit)
			devices = append(devices, newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(g.registers...), settings))
		}
		start := time.Now()
		for slot := range slots {
			time.Sleep(time.Until(start.Add(time.Duration(slot) * time.Second)))
			current.Store(int64(slot))
			complete := true
			for _, d := range devices {
				r, _ := pollOnce(d, time.Second)
				for i, v := range r.Values {
					want := g.value(slot, d.UnitID, g.registers[i])
					if v.IsZero() {
						complete = false
					} else if v.Float() != float64(want) {
						t.Errorf("%+v: in slot %d, %v is Good in place of %d", g, slot, v, want)
					}
				}
			}
			if !complete {
				lost = append(lost, slot)
			}
		}
	})
	return lost
}

// eachDoublingGateway calls test for each kind of gateway, poll and value.
func eachDoublingGateway(answerTime, copyDelay time.Duration, test func(doublingGateway)) {
	for _, inOrder := range []bool{false, true} {
		for _, values := range []string{"changing", "constant", "equal"} {
			for _, units := range [][]int{{1}, {1, 2, 3}} {
				for _, registers := range [][]int{{1}, {1, 5, 9}} {
					test(doublingGateway{
						answerTime: answerTime,
						copyDelay:  copyDelay,
						inOrder:    inOrder,
						values:     values,
						units:      units,
						registers:  registers,
					})
				}
			}
		}
	}
}

func TestAGatewayThatSendsLateCopiesLosesNothing(t *testing.T) {
	const ms = time.Millisecond
	for _, answerTime := range []time.Duration{ms, 15 * ms, 70 * ms} {
		for _, copyDelay := range []time.Duration{0, 10 * ms, 25 * ms, 40 * ms, 75 * ms} {
			eachDoublingGateway(answerTime, copyDelay, func(g doublingGateway) {
				if lost := g.run(t, 8); len(lost) > 0 {
					t.Errorf("%+v: slots %v are lost", g, lost)
				}
			})
		}
	}
}

func TestCopiesOfSeveralSizesMayOvertakeAnswers(t *testing.T) {
	for _, copyDelay := range []time.Duration{40 * time.Millisecond, 450 * time.Millisecond} {
		// The requests are for one, two and three registers.
		g := doublingGateway{
			answerTime: 5 * time.Millisecond,
			copyDelay:  copyDelay,
			values:     "changing",
			units:      []int{1, 2},
			registers:  []int{1, 5, 6, 10, 11, 12},
		}
		if lost := g.run(t, 8); len(lost) > 0 {
			t.Errorf("%+v: slots %v are lost", g, lost)
		}
	}
}

// A new link cannot afford to wait this long, so it takes the first copy for another master's answer.
func TestALinkLearnsToWaitForVeryLateCopies(t *testing.T) {
	for _, copyDelay := range []time.Duration{110 * time.Millisecond, 200 * time.Millisecond} {
		for _, inOrder := range []bool{false, true} {
			g := doublingGateway{
				answerTime: 15 * time.Millisecond,
				copyDelay:  copyDelay,
				inOrder:    inOrder,
				values:     "changing",
				units:      []int{1},
				registers:  []int{1, 5},
			}
			if lost := g.run(t, 90); slices.ContainsFunc(lost, func(slot int) bool { return slot >= 15 }) {
				t.Errorf("%+v: slots %v are lost", g, lost)
			}
		}
	}
}

func TestAVeryLateFirstCopyIsNotGood(t *testing.T) {
	for copyDelay := 98 * time.Millisecond; copyDelay < 300*time.Millisecond; copyDelay += 7 * time.Millisecond {
		g := doublingGateway{
			answerTime: 7 * time.Millisecond,
			copyDelay:  copyDelay,
			inOrder:    true,
			values:     "changing",
			units:      []int{1},
			registers:  []int{1, 5, 9},
		}
		g.run(t, 2)
	}
}

func TestCopiesThatStayAwayCostNothing(t *testing.T) {
	base := doublingGateway{
		answerTime: 5 * time.Millisecond,
		copyDelay:  40 * time.Millisecond,
		values:     "changing",
		units:      []int{1, 2},
		registers:  []int{1, 5, 9},
	}
	closing := base
	closing.settings = `"keep_open":false,`
	lossy := base
	lossy.skips = func(answer int) bool { return answer%7 == 0 }
	erratic := base
	erratic.copyDelay = 0
	erratic.skips = func(answer int) bool { return answer%5 > 2 }
	for name, g := range map[string]doublingGateway{
		"the socket closes first": closing, "some are lost": lossy, "many are never sent": erratic,
	} {
		if lost := g.run(t, 20); len(lost) > 0 {
			t.Errorf("%s: slots %v are lost", name, lost)
		}
	}
}

func TestTheWaitForAFirstCopyCostsASlowPollNothing(t *testing.T) {
	for _, registers := range [][]int{{1, 5}, {1, 5, 9, 13, 17, 21}} {
		withSharedBus(t, 960*time.Millisecond/time.Duration(len(registers)), func(t *testing.T, b *sharedBus) {
			m := b.master(t, []int{1}, registers...)
			m.run(0, 5)
			if m.good != 5 {
				t.Errorf("%d requests: got %+v", len(registers), m)
			}
		})
	}
}

func TestTheWaitForAFirstCopyCostsABusyLinkNothing(t *testing.T) {
	// With its pause, each request takes 12 ms, so these fill 94 % of the link.
	var units []int
	for unit := 1; unit <= 39; unit++ {
		units = append(units, unit)
	}
	withSharedBus(t, 10*time.Millisecond, func(t *testing.T, b *sharedBus) {
		m := b.master(t, units, 1, 5)
		m.run(0, 5)
		if m.good != 5*len(units) {
			t.Errorf("%d polls of %d are Good", m.good, 5*len(units))
		}
	})
}

// The meter gives the same bytes each time, so our true answer, which follows
// the other master's, looks like a late copy of the answer before.
func TestOurAnswerBehindAForeignOneIsNoCopy(t *testing.T) {
	for _, doubles := range []bool{false, true} {
		for _, pause := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, time.Second} {
			for _, registers := range [][]int{{1}, {1, 5}} {
				withSharedBus(t, 5*time.Millisecond, func(t *testing.T, b *sharedBus) {
					const cleanPolls = 8
					answers := 0
					b.answer = func(c *call) {
						answers++
						if answers == (cleanPolls+1)*len(registers) {
							b.pass(c.answer(500), nil)
							time.Sleep(5 * time.Millisecond)
						}
						b.pass(c.answer(7-c.start), nil)
						// The copies end just before, so that an answer is left that lacks its own.
						if doubles && answers < (cleanPolls+1)*len(registers)-1 {
							b.pass(c.answer(7-c.start), nil)
						}
					}
					d := b.master(t, []int{1}, registers...).devices[0]
					for range cleanPolls {
						expectPolls(t, d, time.Second, "7")
						time.Sleep(pause)
					}
					if r, err := pollOnce(d, time.Second); !blamesAnotherMaster(err) {
						t.Errorf("copies: %v, a pause of %v, registers %v: got %s", doubles, pause, registers, formatOutcome(r, err))
					}
				})
			}
		}
	}
}

func TestAnAnswerExplainsOneCopyForAShortTime(t *testing.T) {
	for name, tc := range map[string]struct {
		pause   time.Duration
		copies  int
		foreign bool
	}{
		"one copy":    {100 * time.Millisecond, 1, false},
		"two copies":  {100 * time.Millisecond, 2, true},
		"a late copy": {time.Second, 1, true},
	} {
		withSharedBus(t, 5*time.Millisecond, func(t *testing.T, b *sharedBus) {
			devices := b.master(t, []int{1, 2}, 1).devices
			expectPolls(t, devices[0], time.Second, "1001")
			time.Sleep(tc.pause)
			expectPolls(t, devices[1], time.Second, "2001")
			for range tc.copies {
				b.pass((&call{rtu: true, unit: 1}).framed(3, 2, 1001>>8, 1001&0xFF), nil)
			}
			if _, err := pollOnce(devices[1], time.Second); blamesAnotherMaster(err) != tc.foreign {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestTwoMastersBehindAGatewayThatSendsCopiesStoreNoWrongValue(t *testing.T) {
	const ms = time.Millisecond
	for _, copyDelay := range []time.Duration{0, 10 * ms, 40 * ms} {
		for _, start := range []time.Duration{0, ms, 2995 * ms, 3005 * ms, 3500 * ms} {
			withSharedBus(t, 15*ms, func(t *testing.T, b *sharedBus) {
				b.answer = func(c *call) {
					frame := c.answer(1000 * int(c.unit))
					b.pass(frame, nil)
					b.delayed.Go(func() {
						time.Sleep(copyDelay)
						b.pass(frame, nil)
					})
				}
				first := b.master(t, []int{1, 2}, 1, 5)
				second := b.master(t, []int{1}, 50)
				runConcurrently(func() { first.run(0, 18) }, func() { second.run(start, 15) })
				if len(first.wrong)+len(second.wrong) > 0 || first.contested+second.contested == 0 {
					t.Errorf("copies after %v, a start after %v: got %+v and %+v", copyDelay, start, first, second)
				}
			})
		}
	}
}

// Only the first unit's poll listens on as a matter of course.
func TestACopyThatIsLaterThanUsualIsNotGood(t *testing.T) {
	withSharedBus(t, 5*time.Millisecond, func(t *testing.T, b *sharedBus) {
		answers := 0
		b.answer = func(c *call) {
			frame := c.answer(1000 * int(c.unit))
			b.pass(frame, nil)
			answers++
			time.Sleep(10 * time.Millisecond)
			// This is the second unit's first answer in the ninth slot.
			if answers == 8*4+3 {
				time.Sleep(100 * time.Millisecond)
			}
			b.pass(frame, nil)
		}
		m := b.master(t, []int{1, 2}, 1, 5)
		m.run(0, 25)
		if len(m.wrong) > 0 || !m.lastGood {
			t.Errorf("got %+v", m)
		}
	})
}

// With a long timeout, the wait for a first copy lasts until no copy is expected any more.
func TestAHealthyLinkWaitsForACopyOnlyOnce(t *testing.T) {
	const answerTime = 10 * time.Millisecond
	for _, timeout := range []time.Duration{time.Second, 5 * time.Second, 10 * time.Second, time.Minute} {
		withSharedBus(t, answerTime, func(t *testing.T, b *sharedBus) {
			d := b.master(t, []int{1}, 1, 5, 9).devices[0]
			expectPolls(t, d, timeout, "1001 1005 1009")

			began := time.Now() // on the fake clock
			expectPolls(t, d, timeout, "1001 1005 1009")
			if took := time.Since(began); took > 10*answerTime {
				t.Errorf("with a timeout of %v, the second poll takes %v", timeout, took)
			}
		})
	}
}
