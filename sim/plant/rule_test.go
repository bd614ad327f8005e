package plant

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const sec = time.Second

func TestParseRule(t *testing.T) {
	for _, tt := range []struct {
		text     string
		fault    Fault
		schedule schedule
	}{
		{"a=silent", Silent(), schedule{}},
		{"a = refuse for 20s every 1m", Refuse(), schedule{0, 20 * sec, 60 * sec}},
		{"a=marker after 5s for 2s", Marker(), schedule{5 * sec, 2 * sec, 0}},
		{"a=delay:400ms,600ms", Delay(400*time.Millisecond, 600*time.Millisecond), schedule{}},
		{"a=exception:0x0B", Exception(11), schedule{}},
		{"a=exception:010", Exception(10), schedule{}},
		{"a=wrong-id", WrongID(), schedule{}},
		{"a=hole:0x48", Hole(72), schedule{}},
		{"a=only-unit:0", OnlyUnit(0), schedule{}},
		{"a=one-connection:200ms", OneConnection(sec / 5), schedule{}},
		{"a=out-of-range", OutOfRange(), schedule{}},
		{"a=spike after 3s", Spike(), schedule{3 * sec, sec, 10 * sec}},
		{"a=spike for 3s", Spike(), schedule{0, 3 * sec, 0}},
	} {
		r, err := ParseRule(tt.text)
		if err != nil || r.devices != "a" || !reflect.DeepEqual(r.fault, tt.fault) || r.schedule != tt.schedule {
			t.Errorf("%s: got %+v, %v", tt.text, r, err)
		}
	}
}

func TestBadRulesSayWhatIsWrong(t *testing.T) {
	p := start(t, Config{Transmitters: 3, Meters: 2})
	first, err := ParseRule("em-002=silent")
	must(t, err)
	must(t, p.Follow(first))
	for text, want := range map[string]string{
		"silent":                       "DEVICES=FAULT",
		"=silent":                      "DEVICES=FAULT",
		"*=quiet":                      `"quiet" is not a fault`,
		"*=marker:1":                   "takes nothing",
		"*=wake":                       "needs a time",
		"*=limit":                      "from 0 to 65535",
		"*=only-unit:256":              "from 0 to 255",
		"*=delay":                      "needs its times",
		"*=delay:400":                  "a number and a unit",
		"*=exception:0":                "from 1 to 255",
		"*=exception:256":              "from 1 to 255",
		"*=marker for":                 "does not fit",
		"*=marker for 1s for 2s":       "does not fit",
		"*=marker for 0s":              "above zero",
		"*=marker every 5s":            "shorter",
		"*=marker for 5s every 5s":     "shorter",
		"th-001,th-7=marker":           `"th-7"; the plant has th-001..th-003 and em-001..em-002`,
		"th-001..th-009=marker":        `no device matches "th-009"`,
		"th-003..th-001=marker":        "backwards",
		"th-[=marker":                  "syntax error",
		"em-*=silent for 1s every 10s": "em-002 is given this kind of fault twice",
	} {
		r, err := ParseRule(text)
		if err == nil {
			err = p.Follow(r)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSelect(t *testing.T) {
	p := start(t, Config{Transmitters: 1001, Meters: 2, Units: 200})
	for list, want := range map[string]string{
		"em-*":                   "[em-001 em-002]",
		"th-999..th-1001":        "[th-999 th-1000 th-1001]",
		"em-002, th-00[12],*002": "[th-001 th-002 em-002]",
	} {
		devices, err := p.Select(list)
		var names []string
		for _, d := range devices {
			names = append(names, d.Name)
		}
		if got := fmt.Sprint(names); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", list, got, err, want)
		}
	}
}

func TestSchedule(t *testing.T) {
	recurring := schedule{start: 5 * sec, length: 20 * sec, period: 60 * sec}
	for _, tt := range []struct {
		schedule
		elapsed time.Duration
		on      bool
		left    time.Duration
	}{
		{schedule{}, 0, true, 0},
		{schedule{start: 5 * sec}, 5 * sec, true, 0},
		{schedule{length: 2 * sec}, sec, true, sec},
		{schedule{length: 2 * sec}, 2 * sec, false, 0},
		{recurring, 0, false, 5 * sec},
		{recurring, 5 * sec, true, 20 * sec},
		{recurring, 25 * sec, false, 40 * sec},
		{recurring, 3606 * sec, true, 19 * sec},
	} {
		if on, left := tt.at(tt.elapsed); on != tt.on || left != tt.left {
			t.Errorf("%+v: got %v for %v", tt, on, left)
		}
	}
}

func TestRulesSwitchFaultsOnAndOff(t *testing.T) {
	p := start(t, Config{Transmitters: 2})
	for _, text := range []string{"th-001=exception:6", "th-002=refuse for 50ms every 100ms"} {
		r, err := ParseRule(text)
		must(t, err)
		must(t, p.Follow(r))
	}
	dial(t, p.Device("th-001")).expect(1, "03 0000 0001", "83 06")
	for _, want := range []bool{true, false, true} {
		testserver.Eventually(t, "the fault to switch", func() bool {
			return p.Device("th-002").link.faults.Load().has(faultRefuse) == want
		})
	}
}
