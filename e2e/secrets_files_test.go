package e2e

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestAFilesTextIsMaskedWhenACommandSplitsIt(t *testing.T) {
	s := newSite(t, `[[inputs.exec]]
interval = "200ms"
timeout = "30s"
points = [{ name = "v" }]
devices_file = "devices.csv"

[[inputs.exec]]
name = "shell"
interval = "200ms"
timeout = "30s"
points = [{ name = "v" }]
command = "sh -c"
args = ["sh say.sh ${file:shell}"]
devices = [{ name = "shell" }]

[[inputs.modbus]]
interval = "1h"
devices = [{ name = "ups", address = "`+testserver.FreeAddress(t)+`" }]
points = [{ name = "battery", register = "holding:0", type = "int16" }]
`+toFile)
	for name, text := range map[string]string{
		"devices.csv": "name,command\n" +
			"login,sh say.sh ${file:login}\n" +
			"phrase,sh say.sh ${file:phrase}\n" +
			"quoted,sh say.sh ${file:quoted}\n" +
			"plan,${file:command}\n",
		"login":   "operator 2hunter2\n",
		"phrase":  "battery hunter with exit status\n",
		"quoted":  `operator 1hun\ter"1"`,
		"shell":   "operator shell-hunters",
		"command": "./thehunters --verbose",
		"say.sh":  `echo "refused $2" >&2; exit 1`,
	} {
		must(t, s.Write(name, text))
	}

	shown := map[string]string{}
	show := func(args ...string) {
		result := s.Do(args...)
		shown[args[0]] = result.Stdout + result.Stderr
	}

	show("check")
	show("read", "--trace")
	agent := s.start()
	testserver.Eventually(t, "the reasons", func() bool { return strings.Count(s.Do("status").Stdout, ": refused ") == 4 })
	show("status", "--json")
	must(t, agent.Stop())

	shown["the log"] = s.Log()
	shown["the output"] = s.readFile("out.jsonl")

	for where, text := range shown {
		if strings.Contains(text, "hunter") {
			t.Errorf("%s shows a secret:\n%.1000s", where, text)
		}
	}

	assertMatches(t, shown["the output"], `sh ended with exit status 1: refused \(secret\)`)
	assertMatches(t, shown["check"], "battery") // This word is also in another plugin's plan, and stays.
}

func TestLinkNamesTellNothingOfAFilesText(t *testing.T) {
	s := newSite(t, `[[inputs.exec]]
name = "locks"
interval = "1h"
points = [{ name = "v" }]
devices = [
  { name = "back", command = "true --pin ${file:pin}" },
  { name = "front", command = "true --pin ${file:pin}" },
  { name = "side", command = "true", environment = { PIN = "${file:pin}" } },
]

[[inputs.modbus]]
name = "meters"
interval = "200ms"
points = [{ name = "v", register = "holding:0", type = "int16" }]
devices = [
  { name = "b", address = "${file:first}", unit_id = 1 },
  { name = "a", address = "${file:first}", unit_id = 2 },
  { name = "c", address = "${file:second}" },
]
`)
	check := func(pin string) string {
		must(t, s.Write("pin", pin))
		must(t, s.Write("first", testserver.FreeAddress(t)))
		must(t, s.Write("second", testserver.FreeAddress(t)))
		return s.expect(0, "check").Stdout
	}

	one := check("4839")
	if other := check("172"); one != other {
		t.Errorf("other texts in the files change\n%s\ninto\n%s", one, other)
	}
	assertMatches(t, one, `back \(true#locks/back\), front \(true#locks/back\)`, `side \(true#locks/side\)`,
		`b \(\(secret\)#meters/a\), a \(\(secret\)#meters/a\), c \(\(secret\)#meters/c\)`)

	agent := s.start()
	testserver.Eventually(t, "the alert", func() bool { return strings.Contains(s.Do("status").Stdout, "link_down") })
	assertMatches(t, s.Do("status").Stdout, `link \(secret\)#meters/a is down`)
	must(t, agent.Stop())
}
