package modbus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

const asRTU = `"framing":"rtu"`

// eachFraming runs a test against blank units over both framings.
func eachFraming(t *testing.T, units int, test func(t *testing.T, s *simulation, framing string)) {
	t.Helper()
	for _, framing := range []string{"tcp", "rtu"} {
		t.Run(framing, func(t *testing.T) {
			withSimulation(t, plant.Config{Blanks: units, RTU: framing == "rtu"}, func(t *testing.T, s *simulation) {
				test(t, s, fmt.Sprintf(`"framing":%q`, framing))
			})
		})
	}
}

func expectReason(t *testing.T, d *device, want string) {
	t.Helper()
	if _, err := pollOnce(d, time.Second); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a reason with %s", err, want)
	}
}

func TestSimulatedAnswers(t *testing.T) {
	const good = "1001 1002"
	const garbled = "BadCommunicationError"
	for _, tc := range []struct{ fault, tcp, rtu string }{
		{"delay:1500ms", "BadTimeout", "BadTimeout"},
		{"silent", "BadTimeout", "BadTimeout"},
		{"wrong-unit", garbled, garbled},
		{"wrong-id", garbled, good},
		{"wrong-function", garbled, garbled},
		{"short", garbled, garbled},
		{"cut", garbled, garbled},
		{"noise", good, garbled},
		{"trickle", good, good},
		{"doubled", good, good},
		{"keep-alive", good, good},
		{"length:0", garbled, good},
		{"length:65535", garbled, good},
		{"busy:2", good, good},
		{"busy:3", "BadDeviceFailure", "BadDeviceFailure"},
		{"exception:0x0A", "BadNoCommunication", "BadNoCommunication"},
		{"exception:0x0B", "BadNoCommunication", "BadNoCommunication"},
	} {
		t.Run(tc.fault, func(t *testing.T) {
			eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
				d := s.device(t, uint16Points(1, 2), framing)
				want := tc.tcp
				if framing == asRTU {
					want = tc.rtu
				}
				expectPolls(t, d, time.Second, good)
				s.follow(t, "*="+tc.fault)
				expectPolls(t, d, time.Second, want)
				s.heal(t)
				s.Devices()[0].Pin(plant.Holding, 1, 7, 8)
				expectPolls(t, d, time.Second, "7 8", "7 8")
				if tc.fault != "cut" && tc.fault != "wrong-id" {
					s.expectConnections(t, 1)
				}
			})
		})
	}
}

func TestTheErrorNamesTheCheckToRelaxForOneDevice(t *testing.T) {
	for fault, setting := range map[string]string{"wrong-unit": "check_unit_id", "wrong-id": "check_transaction_id"} {
		withSimulation(t, plant.Config{Blanks: 2}, func(t *testing.T, s *simulation) {
			s.follow(t, "*="+fault)
			relaxed := s.device(t, uint16Points(1, 5), fmt.Sprintf(`%q:false`, setting))
			strict := s.device(t, uint16Points(1), `"unit_id":2`)
			for range 3 {
				expectReason(t, strict, setting+" = false")
				expectPolls(t, relaxed, time.Second, "1001 1005")
			}
		})
	}
}

func TestWithoutTheIDCheckALateOrDoubledAnswerStillLandsNowhere(t *testing.T) {
	withSimulation(t, plant.Config{Blanks: 1}, func(t *testing.T, s *simulation) {
		s.follow(t, "*=doubled", "*=delay:1500ms,0s,800ms,1200ms,0s,800ms")
		relaxed := s.device(t, uint16Points(1, 5), `"check_transaction_id":false`)
		strict := s.device(t, uint16Points(9))
		expectPolls(t, relaxed, time.Second, "BadTimeout", "1001 1005")
		expectPolls(t, strict, time.Second, "BadTimeout")
		expectPolls(t, relaxed, time.Second, "1001 1005")
	})
}

func TestADeviceThatAnswersOnlyAsUnit0Or255(t *testing.T) {
	for _, unit := range []int{0, 255} {
		withSimulation(t, plant.Config{Blanks: 1}, func(t *testing.T, s *simulation) {
			s.follow(t, fmt.Sprint("*=only-unit:", unit))
			expectReason(t, s.device(t, uint16Points(1)), "check unit_id")
			expectPolls(t, s.device(t, uint16Points(1), fmt.Sprint(`"unit_id":`, unit)), time.Second, "1001")
		})
	}
}

func TestTheErrorSuggestsTheOtherFramingUntilSomethingAnswers(t *testing.T) {
	eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
		right := `try framing = "tcp"`
		wrong := asRTU
		if framing == asRTU {
			right = `try framing = "rtu"`
			wrong = `"framing":"tcp"`
		}
		mistaken := s.device(t, uint16Points(1), wrong)
		for range 5 {
			expectReason(t, mistaken, right)
		}
		d := s.device(t, uint16Points(1), framing)
		expectPolls(t, d, time.Second, "1001")
		s.follow(t, "*=silent")
		if _, err := pollOnce(d, time.Second); err == nil || strings.Contains(err.Error(), "framing") {
			t.Errorf("a device that has answered gets %v", err)
		}
	})
}

func TestTheConnectionIsMadeAheadOfTheSlot(t *testing.T) {
	eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
		s.follow(t, "*=wake:1500ms", "*=idle-close:5s")
		withoutWait := s.device(t, uint16Points(1), framing)
		expectPolls(t, withoutWait, time.Second, "BadTimeout")
		withoutWait.link.Close()
		for _, keep := range []string{`"keep_open":true`, `"keep_open":false`} {
			d := s.device(t, uint16Points(1), framing, keep, `"connect_delay":1500000000`)
			described, _ := d.Describe()
			for range 3 {
				d.Prepare(t.Context())
				time.Sleep(described.Lead)
				expectPolls(t, d, 100*time.Millisecond, "1001")
				time.Sleep(8 * time.Second)
			}
		}
	})
}

func TestRequestGapCuresAGatewayAndCountsAsBusy(t *testing.T) {
	eachFraming(t, 2, func(t *testing.T, s *simulation, framing string) {
		s.follow(t, "dev-001=gap:100ms")
		expectPolls(t, s.device(t, uint16Points(1, 5), framing), time.Second, "1001 BadTimeout")
		const gap = `"request_gap":100000000`
		first := s.device(t, uint16Points(1, 5, 9), framing, gap)
		second := s.device(t, uint16Points(1), framing, gap, `"unit_id":2`)
		for range 3 {
			expectPolls(t, first, time.Second, "1001 1005 1009")
			expectPolls(t, second, time.Second, "2001")
		}
		if described, _ := first.Describe(); described.Busy != 300*time.Millisecond {
			t.Errorf("three requests are said to take %v", described.Busy)
		}
	})
}

func TestAnIdleConnectionThatWasClosedCostsNothing(t *testing.T) {
	eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
		s.follow(t, "*=idle-close:2s")
		d := s.device(t, uint16Points(1), framing, `"retries":0`)
		for range 2 {
			expectPolls(t, d, time.Second, "1001")
			time.Sleep(5 * time.Second)
			data, err := d.link.Exchange(t.Context(), d.options, 3, []byte{0, 0, 0, 1})
			if err != nil || !slices.Equal(data, []byte{2, 0x03, 0xE8}) {
				t.Errorf("an exchange gives % X and %v", data, err)
			}
			time.Sleep(5 * time.Second)
		}
		// The dialer gets the name each time, and so looks it up again.
		if want := slices.Repeat([]string{"gateway.test:502"}, 4); !slices.Equal(s.dialed, want) {
			t.Errorf("dialed %v, want %v", s.dialed, want)
		}
	})
}

func TestASilentUnitBehindAOneConnectionGatewayCostsTheNineNothing(t *testing.T) {
	eachFraming(t, 10, func(t *testing.T, s *simulation, framing string) {
		s.follow(t, "*=one-connection:200ms", "*=delay:20ms", "dev-010=silent for 45s after 2s")
		var units []*device
		for unit := 1; unit <= 10; unit++ {
			units = append(units, s.device(t, uint16Points(1), framing, fmt.Sprint(`"unit_id":`, unit)))
		}
		began := time.Now()
		for slot := range 50 {
			end := began.Add(time.Duration(slot+1) * time.Second)
			for _, d := range units {
				want := fmt.Sprint(1000*d.UnitID + 1)
				if d.UnitID == 10 && slot >= 2 && slot < 47 {
					want = "BadTimeout"
				}
				expectPolls(t, d, time.Until(end), want)
			}
			time.Sleep(time.Until(end))
		}
		s.expectConnections(t, 1)
	})
}

func TestAGatewayGetsTimeToFreeItsOneConnection(t *testing.T) {
	eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
		s.follow(t, "*=one-connection:200ms")
		expectPolls(t, s.device(t, uint16Points(1), framing, `"keep_open":false`), time.Second, "1001", "1001")
		expectPolls(t, s.device(t, uint16Points(1), framing, `"retries":0`), time.Second, "BadNoCommunication")
	})
}

func TestARebootedGatewayIsDialedAgain(t *testing.T) {
	eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
		d := s.device(t, uint16Points(1), framing)
		expectPolls(t, d, time.Second, "1001")
		s.follow(t, "*=reboot")
		expectPolls(t, d, time.Second, "BadTimeout", "BadTimeout", "BadTimeout", "1001")
		s.expectConnections(t, 2)
	})
}

func TestHolesAndLimitsAreLearned(t *testing.T) {
	for _, tc := range []struct {
		fault                string
		missing, maxRequests int // an address, and the most requests of a later poll
	}{{"hole:33", 33, 8}, {"limit:10", -1, 8}, {"limit:61", -1, 2}} {
		t.Run(tc.fault, func(t *testing.T) {
			eachFraming(t, 1, func(t *testing.T, s *simulation, framing string) {
				s.follow(t, "*="+tc.fault)
				var addresses []int
				var want []string
				for a := range 80 {
					addresses = append(addresses, a)
					want = append(want, fmt.Sprint(1000+a))
					if a == tc.missing {
						want[a] = "BadConfigurationError"
					}
				}
				d := s.device(t, uint16Points(addresses...), framing)
				expectPolls(t, d, time.Second, strings.Join(want, " "))
				s.ResetCounters()
				expectPolls(t, d, time.Second, strings.Join(want, " "))
				if n := s.Devices()[0].Counters().Requests; n > tc.maxRequests {
					t.Errorf("the second poll takes %d requests", n)
				}
			})
		})
	}
}

func TestTheTraceShowsEveryByte(t *testing.T) {
	withSimulation(t, plant.Config{Blanks: 1, RTU: true}, func(t *testing.T, s *simulation) {
		s.Devices()[0].Pin(plant.Holding, 0, 273, 626)
		s.follow(t, "*=trickle")
		var trace strings.Builder
		d := s.device(t, uint16Points(0, 1), asRTU)
		d.options.Trace = &trace
		expectPolls(t, d, time.Second, "273 626")
		if want := "> 01 03 00 00 00 02 C4 0B\n< 01 03 04 01 11 02 72 2A 8F\n"; trace.String() != want {
			t.Errorf("got\n%swant\n%s", &trace, want)
		}
	})
}
