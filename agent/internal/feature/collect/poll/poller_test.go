package poll

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestFixedConcurrencyPollsInWaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(0, 200*time.Millisecond))
		p.add(200, "", time.Second, time.Second)
		p.runFor(80, 5*time.Second)
		p.expect(0, 200, 0, map[sdk.Quality]int{sdk.Good: 1000})
		var longest time.Duration
		for _, records := range p.records {
			for _, record := range records {
				r := record.(*sdk.Reading)
				longest = max(longest, r.CollectedAt.Sub(r.Slot))
			}
		}
		if p.peak != 80 || longest != 600*time.Millisecond {
			t.Errorf("%d at once and a round of %v, want 80 and 600ms", p.peak, longest)
		}
	})
}

func TestAutomaticConcurrencyGetsPastSilentDevices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(20, 200*time.Millisecond))
		p.add(200, "", time.Second, time.Second)
		p.runFor(0, 20*time.Second)
		p.expect(20, 200, 0, map[sdk.Quality]int{sdk.Good: 180 * 20})
		p.expect(0, 20, 0, map[sdk.Quality]int{sdk.BadTimeout: 20 * 20})
	})
}

func TestAutomaticConcurrencyBacksOffOnAWeakNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, func(_, inFlight int) time.Duration {
			if inFlight > 100 {
				return never
			}
			return 200 * time.Millisecond
		})
		p.add(200, "", time.Second, 500*time.Millisecond)
		p.runFor(0, 2*time.Minute)
		if got := p.tally(0, 200, 10); got[sdk.Good] < 200*110*99/100 {
			t.Errorf("over 1%% of the polls failed: %v", got)
		}
	})
}

func TestASilentUnitCostsItsNeighboursOnlyTheSlotInWhichItDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(1, 20*time.Millisecond))
		p.add(10, "gateway", time.Second, time.Second)
		p.runFor(0, 200*time.Second)
		p.expect(1, 10, 1, map[sdk.Quality]int{sdk.Good: 9 * 199})
		p.expect(0, 1, 0, map[sdk.Quality]int{sdk.BadTimeout: 200})
	})
}

func TestManyDeadUnitsDoNotStarveALink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(100, 20*time.Millisecond))
		p.add(105, "gateway", time.Second, time.Second)
		p.runFor(0, 10*time.Minute)
		if got := p.tally(100, 105, 110); len(got) != 1 || got[sdk.Good] != 5*490 {
			t.Errorf("the five that answer got %v", got)
		}
	})
}

func TestADemotedDeviceOnAFullLinkIsProbedEachMinuteAndRestored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *plant
		p = newPlant(t, func(device, _ int) time.Duration {
			if device == 0 && time.Since(p.start) < 5*time.Minute {
				return never
			}
			return 100 * time.Millisecond
		})
		p.add(11, "gateway", time.Second, 300*time.Millisecond)
		p.runFor(0, 7*time.Minute)

		unprobed := 0
		restored := false
		demoted := false
		for _, q := range p.slots(0) {
			demoted = demoted || q == sdk.BadNoCommunication
			restored = restored || q == sdk.Good
			unprobed++
			if q == sdk.BadTimeout || q == sdk.Good {
				unprobed = 0
			}
			if unprobed > 60 {
				t.Fatal("not probed for over a minute")
			}
			if restored && q == sdk.BadNoCommunication {
				t.Fatal("still demoted after it answered")
			}
		}
		if !demoted || !restored {
			t.Errorf("demoted %v, restored %v", demoted, restored)
		}
	})
}

func TestADeviceRecoversAtOnceFromOneFailure(t *testing.T) {
	for name, c := range map[string]struct {
		takes, interval, timeout time.Duration
		fastNeighbour            bool
	}{
		"beside a fast input":      {time.Millisecond, 2 * time.Second, 2 * time.Second, true},
		"slower than its interval": {1500 * time.Millisecond, time.Second, 3 * time.Second, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p *plant
			p = newPlant(t, func(device, _ int) time.Duration {
				if device == 0 && p.polls[0] == 2 {
					return never
				}
				return c.takes
			})
			p.add(1, "gateway", c.interval, c.timeout)
			if c.fastNeighbour {
				p.add(1, "gateway", 200*time.Millisecond, 200*time.Millisecond)
			}
			p.runFor(0, 40*time.Second)
			if got := p.tally(0, 1, 0); got[sdk.BadTimeout] != 1 || got[sdk.Good] < 19 {
				t.Errorf("%s: %v", name, got)
			}
		})
	}
}

func TestEverySlotHasOneRecordWhateverHappens(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			script := rand.New(rand.NewPCG(seed, 2))
			p := newPlant(t, func(int, int) time.Duration {
				return pick(random, time.Millisecond, 30*time.Millisecond, 700*time.Millisecond, never)
			})
			for range 12 {
				count := 1 + random.IntN(3)
				link := pick(random, "", "a", "b")
				interval := pick(random, 100*time.Millisecond, time.Second, 7*time.Second)
				timeout := time.Duration(1+random.IntN(20)) * 100 * time.Millisecond
				p.add(count, link, interval, timeout)
			}

			p.run(random.IntN(4), func() {
				for range 10 {
					time.Sleep(time.Duration(script.IntN(5000)) * time.Millisecond)
					synctest.Wait() // or the step could fall between the poller's look at the clock and the device's
					p.down.Store(script.IntN(5) == 0)
					p.clock.skew.Add(int64(script.IntN(3)) * int64(1500*time.Millisecond))
				}
				time.Sleep(2 * time.Second)
			})

			for i, d := range p.devices {
				// Only the last slot, and those that a stop cuts short, may be open.
				closedUntil := p.clock.Now().Add(-d.Timeout - 2*time.Second)
				want := int(closedUntil.Sub(d.First)/d.Source.Interval) - 1
				if got := len(p.slots(i)); got < want {
					t.Errorf("seed %d, device %d: %d slots accounted for, want %d", seed, i, got, want)
				}
			}
		})
	}
}

func TestAClockJumpIsAnOutageAndNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(0, time.Millisecond))
		p.add(1, "", 10*time.Second, time.Second)
		p.run(0, func() {
			time.Sleep(25 * time.Second)
			p.clock.skew.Store(int64(time.Hour))
			time.Sleep(20 * time.Second)
		})
		p.expect(0, 1, 0, map[sdk.Quality]int{sdk.Good: 6, sdk.BadOutOfService: 359})
	})
}

func TestPollingGoesOnWhenTheClockStepsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(0, time.Millisecond))
		p.add(1, "", 10*time.Second, time.Second)
		p.run(0, func() {
			time.Sleep(25 * time.Second)
			p.clock.skew.Store(int64(-time.Hour))
			time.Sleep(20 * time.Second)
		})
		if p.polls[0] != 5 {
			t.Errorf("%d polls, want 5", p.polls[0])
		}
	})
}

func TestAPluginThatIsDownDemotesNobodyAndCostsOnlyWholeSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(0, time.Millisecond))
		p.add(20, "", time.Second, time.Second)
		p.down.Store(true)
		p.run(2, func() {
			time.Sleep(4500 * time.Millisecond)
			if s, err := p.poller.Status(t.Context()); err != nil || len(s.Demoted) != 0 {
				t.Errorf("status %+v, %v", s, err)
			}
			p.down.Store(false)
			time.Sleep(2 * time.Second)
		})
		p.expect(0, 20, 0, map[sdk.Quality]int{sdk.BadResourceUnavailable: 80, sdk.Good: 60})
	})
}

func TestAReadSharesTheLinkAndLeavesNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(0, 100*time.Millisecond))
		p.add(3, "gateway", time.Second, time.Second)
		p.run(0, func() {
			time.Sleep(50 * time.Millisecond)
			got, err := p.poller.Read(t.Context(), []int{2, 0}, false)
			if err != nil {
				t.Fatal(err)
			}
			first := got[0].Reading
			second := got[1].Reading
			if first.Source.Device != "2" || second.Source.Device != "0" || first.Quality() != sdk.Good {
				t.Errorf("read %v", got)
			}
			time.Sleep(2 * time.Second)
		})
		p.expect(0, 3, 0, map[sdk.Quality]int{sdk.Good: 9})
	})
}

func TestBorrowingALinkDelaysNoPoll(t *testing.T) {
	for _, concurrency := range []int{1, 8} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlant(t, silentBelow(0, 10*time.Millisecond))
			p.add(1, "gateway", 7*time.Second, time.Second)
			p.add(1, "", time.Second, time.Second)
			var used time.Duration
			p.run(concurrency, func() {
				for time.Since(p.start) < time.Minute {
					err := p.poller.Borrow(t.Context(), "gateway", 3*time.Second, func(timeout time.Duration) error {
						used += timeout
						time.Sleep(timeout)
						return nil
					})
					if err != nil {
						t.Fatal(err)
					}
				}
			})
			for _, records := range p.records {
				for _, record := range records {
					r := record.(*sdk.Reading)
					if r.Quality() != sdk.Good || r.CollectedAt.Sub(r.Slot) > 20*time.Millisecond {
						t.Errorf("concurrency %d: a late poll: %+v", concurrency, r)
					}
				}
			}
			if used < 45*time.Second {
				t.Errorf("concurrency %d: only %v of a minute was lent", concurrency, used)
			}
		})
	}
}

func TestUnchangedValuesWithinTheRefreshPeriodAreRepeats(t *testing.T) {
	d := device{Device: Device{Refresh: 3 * time.Second}}
	var got []bool
	for slot, v := range []int64{1, 1, 1, 1, 1, 2, 2} {
		r := &sdk.Reading{Slot: time.Unix(int64(slot), 0), Values: []sdk.Value{sdk.IntValue(v)}}
		f := frame.Of(r)
		d.flagRepeat(f, &f.Rows[0])
		r = f.Reading(&f.Rows[0])
		got = append(got, r.Flags == sdk.Repeated)
	}
	if fmt.Sprint(got) != "[false true true false true false true]" {
		t.Errorf("repeats: %v", got)
	}
}
