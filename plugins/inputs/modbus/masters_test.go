package modbus

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTwoMastersOnOneBusStoreNoWrongValue(t *testing.T) {
	const ms = time.Millisecond
	type asks struct{ units, registers []int }
	for name, tc := range map[string][2]asks{
		"one request each":    {{[]int{1}, []int{1}}, {[]int{1}, []int{50}}},
		"several requests":    {{[]int{1}, []int{1, 5, 9, 10}}, {[]int{1}, []int{50, 55}}},
		"other sizes":         {{[]int{1}, []int{1, 2, 5}}, {[]int{1}, []int{50, 55, 56}}},
		"different units":     {{[]int{1}, []int{1, 5}}, {[]int{2}, []int{50}}},
		"the same units":      {{[]int{1, 2}, []int{1}}, {[]int{1, 2}, []int{50}}},
		"beside a dead unit":  {{[]int{1, deadUnit}, []int{1}}, {[]int{1}, []int{50}}},
		"the very same polls": {{[]int{1}, []int{1, 5}}, {[]int{1}, []int{1, 5}}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, answerTime := range []time.Duration{3 * ms, 30 * ms, 110 * ms} {
				for _, lag := range []time.Duration{0, ms, answerTime / 2, answerTime - 3*ms, answerTime + ms, 500 * ms} {
					// The second master starts with the first, or three slots later and either side of a slot's start.
					for i, start := range []time.Duration{lag, 3*time.Second + lag, 3*time.Second - lag, lag, 3*time.Second - lag} {
						withSharedBus(t, answerTime, func(t *testing.T, b *sharedBus) {
							b.showsRequests = i >= 3
							first := b.master(t, tc[0].units, tc[0].registers...)
							second := b.master(t, tc[1].units, tc[1].registers...)
							runConcurrently(func() { first.run(0, 18) }, func() { second.run(start, 15) })
							timing := fmt.Sprintf("answers in %v, a start after %v, requests shown: %v", answerTime, start, b.showsRequests)
							if wrong := slices.Concat(first.wrong, second.wrong); len(wrong) > 0 {
								t.Fatalf("%s: %d wrong values are Good, such as %s", timing, len(wrong), wrong[0])
							}
							if first.contested+second.contested == 0 && name != "the very same polls" {
								t.Fatalf("%s: no reason names another master", timing)
							}
						})
					}
				}
			}
		})
	}
}

func TestASlowUnitIsSafeFromAMasterThatStartsLater(t *testing.T) {
	for _, start := range []time.Duration{2990 * time.Millisecond, 3990 * time.Millisecond} {
		withSharedBus(t, 400*time.Millisecond, func(t *testing.T, b *sharedBus) {
			first := b.master(t, []int{1}, 1)
			second := b.master(t, []int{1}, 50)
			runConcurrently(func() { first.run(0, 20) }, func() { second.run(start, 17) })
			if wrong := slices.Concat(first.wrong, second.wrong); len(wrong) > 0 {
				t.Errorf("wrong values are Good: %v", wrong)
			}
		})
	}
}

// With one answer for two requests there is no extra frame, so only asking at another time reveals the other master.
func TestMastersInStepAreFoundOnABusThatLosesRequests(t *testing.T) {
	const maxWrong = 3 // the first poll, and those that both masters hold back alike
	for _, start := range []time.Duration{time.Millisecond, 9*time.Second + time.Millisecond} {
		for register := 50; register < 60; register++ {
			withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
				b.losesRequests = true
				first := b.master(t, []int{1}, 1)
				second := b.master(t, []int{1}, register)
				runConcurrently(func() { first.run(0, 50) }, func() { second.run(start, 40) })
				wrong := slices.Concat(first.wrong, second.wrong)
				if len(wrong) > maxWrong || first.contested+second.contested == 0 {
					t.Errorf("with a start after %v: got %+v and %+v", start, first, second)
				}
			})
		}
	}
}

func TestAUnitThatNeedsMostOfItsTimeoutLosesNothing(t *testing.T) {
	for _, registers := range [][]int{{1}, {1, 5}, {1, 5, 9, 13, 17, 21}} {
		withSharedBus(t, 150*time.Millisecond/time.Duration(len(registers)), func(t *testing.T, b *sharedBus) {
			d := b.master(t, []int{1}, registers...).devices[0]
			m := &master{}
			for range 10 {
				m.poll(d, 180*time.Millisecond)
				time.Sleep(10 * time.Second)
			}
			m.poll(d, 140*time.Millisecond)
			time.Sleep(10 * time.Second)
			m.poll(d, 180*time.Millisecond)
			if m.good != 11 || !m.lastGood {
				t.Errorf("%d requests, with one poll cut short: got %+v", len(registers), m)
			}
		})
	}
}

func TestBothMastersAreToldAndTheOneThatStaysRecovers(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		stays := b.master(t, []int{1}, 1)
		leaves := b.master(t, []int{1}, 50)
		runConcurrently(func() { stays.run(0, 20) }, func() { leaves.run(2500*time.Millisecond, 5) })
		if stays.contested < 10 || leaves.contested == 0 || !stays.lastGood {
			t.Errorf("got %+v and %+v", stays, leaves)
		}
	})
}

func TestAForeignFrameSpoilsTheWholePollAndTheLinkForAWhile(t *testing.T) {
	frame := func(unit byte, pdu ...byte) []byte { return (&call{rtu: true, unit: unit}).framed(pdu...) }
	for name, foreign := range map[string][]byte{
		"an answer of the unit":     frame(1, 3, 4, 0, 7, 0, 8),
		"an answer of another unit": frame(9, 3, 2, 0, 7),
		"a refusal":                 frame(9, 0x84, 2),
		"a read":                    frame(1, 3, 0, 50, 0, 1),
		"a read that starts alike":  frame(1, 3, 2, 50, 0, 1),
		"a broadcast write":         frame(0, 16, 0, 50, 0, 1, 2, 0, 7),
	} {
		for _, before := range []bool{true, false} {
			withRTUMock(t, func(c *call) {
				switch {
				case c.n != 4:
					answerCorrectly(c)
				case before:
					c.send(foreign, c.answer(0))
				default:
					c.send(c.answer(0), foreign)
				}
			}, func(t *testing.T, m *mock) {
				d := m.device(t, asRTU, uint16Points(1, 5))
				neighbor := m.device(t, asRTU, uint16Points(1), `"unit_id":2`)
				expectPolls(t, d, time.Second, "1 5")
				time.Sleep(time.Second)
				r, err := pollOnce(d, time.Second)
				if got := formatOutcome(r, err); got != "BadCommunicationError" || !blamesAnotherMaster(err) {
					t.Fatalf("%s, before the answer: %v: got %s and %v", name, before, got, err)
				}
				time.Sleep(9 * time.Second)
				expectReason(t, neighbor, "another master")
				time.Sleep(2 * time.Second)
				expectPolls(t, d, time.Second, "1 5")
			})
		}
	}
}

func TestALogIsNotReadFromAnotherMastersAnswer(t *testing.T) {
	withRTUMock(t, func(c *call) {
		c.send(c.answer(500))
		time.Sleep(15 * time.Millisecond)
		answerCorrectly(c)
	}, func(t *testing.T, m *mock) {
		port := logPort{m.device(t, asRTU, uint16Points(1))}
		data, err := port.Read(t.Context(), register.Span{Table: register.Holding, Count: 2})
		if !blamesAnotherMaster(err) {
			t.Errorf("a read gives % X and %v", data, err)
		}
		time.Sleep(11 * time.Second)
		if data, err := port.Exchange(t.Context(), 3, []byte{0, 0, 0, 2}); !blamesAnotherMaster(err) {
			t.Errorf("an exchange gives % X and %v", data, err)
		}
	})
}

func TestAnAnswerFromBeforeTheStartIsNotGood(t *testing.T) {
	withRTUMock(t, faultyAtFirst(1, func(c *call) {
		c.send(c.answer(500))
		time.Sleep(200 * time.Millisecond)
		answerCorrectly(c)
	}), func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, asRTU, uint16Points(1)), time.Second, "BadCommunicationError")
	})
}

func TestAnAnswerAfterItsRequestHasExpiredIsNotGood(t *testing.T) {
	withRTUMock(t, func(c *call) {
		switch {
		case c.n == 1:
			answerCorrectly(c)
		case c.n <= 40 || c.count != 1: // the unit is gone, and then ignores fences
		default:
			c.send(c.answer(500))
			time.Sleep(10 * time.Millisecond)
			answerCorrectly(c)
		}
	}, func(t *testing.T, m *mock) {
		polls := &master{devices: []*device{m.device(t, asRTU, uint16Points(1))}}
		expectPolls(t, polls.devices[0], time.Second, "1")
		polls.run(time.Second, 120)
		if polls.good > 0 || polls.contested == 0 {
			t.Errorf("got %+v", polls)
		}
	})
}

func TestAnAnswerThatWaitedForTheFirstConnectionCostsNothing(t *testing.T) {
	withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
		d := b.master(t, []int{1}, 1).devices[0]
		d.Prepare(t.Context())
		b.pass((&call{rtu: true, unit: 1}).framed(3, 2, 6, 6), nil)
		expectPolls(t, d, time.Second, "1001", "1001")
	})
}

func TestCopiesAndEchoesAreNoOtherMaster(t *testing.T) {
	trickle := func(c *call, bytes []byte) {
		for _, b := range bytes {
			time.Sleep(time.Millisecond)
			c.send([]byte{b})
		}
	}
	for name, script := range map[string]func(*call){
		"a copy after the next request": func(c *call) {
			answerCorrectly(c)
			time.Sleep(8 * time.Millisecond)
			answerCorrectly(c)
		},
		"a copy that trickles":      func(c *call) { trickle(c, slices.Concat(c.answer(0), c.answer(0))) },
		"an echo that trickles":     func(c *call) { trickle(c, slices.Concat(c.frame[6:], c.answer(0))) },
		"an echo after a heartbeat": func(c *call) { c.send([]byte("ping"), c.frame[6:], c.answer(0)) },
	} {
		t.Run(name, func(t *testing.T) {
			withRTUMock(t, script, func(t *testing.T, m *mock) {
				// Among so many answers, some have a CRC that ends in 0, and so begin with a valid request.
				for first := 1; first < 390; first++ {
					d := m.device(t, asRTU, uint16Points(first, first+1, 500, 501))
					expectPolls(t, d, time.Second, fmt.Sprint(first, first+1, 500, 501))
					time.Sleep(time.Second)
				}
			})
		})
	}
}

func TestEqualAnswersToTwoRequestsAreBothGood(t *testing.T) {
	withRTUMock(t, func(c *call) { c.send(c.answer(7 - c.start)) }, func(t *testing.T, m *mock) {
		expectPolls(t, m.device(t, asRTU, uint16Points(1, 5, 9)), time.Second, "7", "7")
		m.expectCounts(t, 1, 6)
	})
}

func TestListeningCostsAHealthyLinkNoSlot(t *testing.T) {
	// With its pause, each request takes 42 ms, so these fill from 4 % to 92 % of the link.
	for _, count := range []int{1, 2, 4, 8, 12, 17, 20, 22} {
		withSharedBus(t, 40*time.Millisecond, func(t *testing.T, b *sharedBus) {
			var units []int
			for unit := 1; unit <= count; unit++ {
				units = append(units, unit)
			}
			m := b.master(t, units, 1)
			m.run(0, 30)
			if m.good != 30*count {
				t.Errorf("%d units: %d polls of %d are Good", count, m.good, 30*count)
			}
		})
	}
}

func TestAUnitThatAnswersWronglyCostsItsNeighborNothing(t *testing.T) {
	for _, fault := range []string{
		"wrong-unit", "wrong-function", "short", "cut", "noise", "delay:700ms", "doubled", "keep-alive", "busy:1",
	} {
		t.Run(fault, func(t *testing.T) {
			withSimulation(t, plant.Config{Blanks: 3, RTU: true, Delay: 10 * time.Millisecond}, func(t *testing.T, s *simulation) {
				s.follow(t, "dev-002="+fault)
				neighbor := s.device(t, asRTU, uint16Points(1, 5))
				faulty := s.device(t, asRTU, uint16Points(1, 2, 5), `"unit_id":2`)
				for range 40 {
					expectPolls(t, neighbor, time.Second, "1001 1005")
					if _, err := pollOnce(faulty, 500*time.Millisecond); blamesAnotherMaster(err) {
						t.Fatal(err)
					}
					time.Sleep(500 * time.Millisecond)
				}
			})
		})
	}
}
