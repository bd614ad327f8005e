package suggest

import (
	"strings"
	"testing"
)

var keys = []string{"name", "address", "unit_id", "framing", "retries", "mode", "max_gap", "max_registers", "connect_timeout"}

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{
		"unti_id":                   "unit_id",
		"UnitID":                    "unit_id",
		"unit":                      "unit_id",
		"addr":                      "address",
		"naem":                      "name",
		"NAME":                      "name",
		"max_gaps":                  "max_gap",
		"timeout":                   "connect_timeout",
		"colour":                    "",
		"x":                         "",
		"":                          "",
		"温度":                        "",
		strings.Repeat("name", 100): "",
	} {
		if got := Nearest(name, keys); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestHint(t *testing.T) {
	const want = `; did you mean "address"?`
	if got := Hint("addrses", keys); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Hint("colour", keys); got != "" {
		t.Errorf("got %q for a name that is near nothing", got)
	}
}

func TestTypoFindsSlips(t *testing.T) {
	for name, want := range map[string]string{
		"unti_id": "unit_id", "Unit Idd": "unit_id", "naem": "name", "addrs": "address", "retrys": "retries", "max_register": "max_registers",
	} {
		if got := Typo(name, keys); got != want {
			t.Errorf("Typo(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestTypoLeavesOrdinaryWords(t *testing.T) {
	for name := range strings.FieldsSeq("room line area zone unit model node series drawing frame floor rack unit_no game 车间 _") {
		if got := Typo(name, keys); got != "" {
			t.Errorf("%q is taken for a typo of %q", name, got)
		}
	}
}
