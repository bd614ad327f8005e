package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestAFilesTextIsMaskedWhereverAScriptEchoesIt(t *testing.T) {
	s := newSite(t, `[agent]
site = "${file:site}"

[[inputs.exec]]
interval = "200ms"
timeout = "30s"
tags = { room = "${file:room}" }
environment = { LOGIN = "${file:login}", PORT = "${file:port}" }
devices_file = "devices.csv"
points = [{ name = "v" }]
`+toFile)
	for name, text := range map[string]string{
		"site":  "north-plant\n",
		"room":  "boiler-room\n",
		"port":  "502\n",
		"key":   "hunter2-key\n",
		"login": "hunter2-first\nhunter2-last\n",
		"devices.csv": "name,command\n" +
			"cell,sh say.sh --key=${file:key}\n" +
			"lines,sh lines.sh\n" +
			"long,sh long.sh ${file:key}\n" +
			"plan,./${file:key} --verbose\n",
		"say.sh":   `echo "north-plant boiler-room on port 502 refuses $1" >&2; exit 1`,
		"lines.sh": `echo "$LOGIN" >&2; exit 1`,
		// The key lies across the place where a reason is cut off.
		"long.sh": `printf '%0465d%s' 0 "$1" >&2; exit 1`,
	} {
		must(t, s.Write(name, text))
	}

	shown := map[string]string{}
	show := func(args ...string) {
		result := s.Do(args...)
		shown[strings.Join(args, " ")] = result.Stdout + result.Stderr
	}

	show("check")
	show("read", "--trace")
	agent := s.start()
	testserver.Eventually(t, "the reasons", func() bool { return strings.Count(s.Do("status").Stdout, "ended with") == 3 })
	show("status", "--json")
	must(t, agent.Stop())

	show("query", "--json")
	shown["the log"] = s.Log()
	shown["the output"] = s.readFile("out.jsonl")

	for where, text := range shown {
		if strings.Contains(text, "hunter") {
			t.Errorf("%s shows a secret:\n%.2000s", where, text)
		}
	}

	assertMatches(t, shown["query --json"], `"site":"north-plant"`, `"room":"boiler-room"`,
		`north-plant boiler-room on port 502 refuses --key=\(secret\)`)
}

func TestMistakesAreBoundedInNumberAndLength(t *testing.T) {
	const valid = "[[inputs.exec]]\ncommand = 'true'\npoints = [{ name = 'v' }]\ndevices_file = 'devices.csv'\n"
	s := newSite(t, valid)
	must(t, s.Write("devices.csv", "name\nfirst\n"))
	agent := s.start()
	testserver.Eventually(t, "the agent", func() bool { return s.status().Running })

	var list strings.Builder
	list.WriteString("name,max_age\n")
	for i := range 1000 {
		fmt.Fprintf(&list, "d%d,%s\n", i, strings.Repeat("x", 3000))
	}

	must(t, s.Write("devices.csv", list.String()))
	for _, command := range []string{"check", "run", "reload", "status"} {
		result := s.Do(command)
		text := result.Stdout + result.Stderr
		if result.Status == 0 || len(text) > 150_000 || !strings.Contains(text, "devices.csv:2: ") ||
			!strings.Contains(text, "900 more mistakes") {
			t.Errorf("%s exits %d and prints %d bytes, which end in %s", command, result.Status, len(text),
				text[max(0, len(text)-200):])
		}
	}

	for _, command := range []string{"check", "reload"} {
		text := s.expect(2, command, "--json").Stdout
		if !json.Valid([]byte(text)) || len(text) > 150_000 || !strings.Contains(text, "900 more mistakes") {
			t.Errorf("%s --json prints %d bytes", command, len(text))
		}
	}

	must(t, agent.Stop())
	if size := len(s.Log()); size > 400_000 {
		t.Errorf("the log has %d bytes", size)
	}
}

func TestControlCharactersReachOnlyJSON(t *testing.T) {
	s := newSite(t, `[[inputs.exec]]
interval = "200ms"
timeout = "30s"
devices = [{ name = "text", command = "sh text.sh" }, { name = "fails", command = "sh fails.sh" }]
points = [{ name = "v", type = "string", unit = "\u001b[2J" }]

[[outputs.file]]
path = "out.csv"
format = "csv"
`)
	must(t, s.Write("text.sh", `printf 'm v="a\033[31m\007\302\233b"\n'`))
	must(t, s.Write("fails.sh", `printf 'no\033[2J\007way' >&2; exit 1`))

	agent := s.start()
	testserver.Eventually(t, "the readings", func() bool {
		stored := s.Do("query").Stdout
		return strings.Contains(stored, "31m") && strings.Contains(stored, "way")
	})

	shown := map[string]string{"status": s.Do("status").Stdout}
	must(t, agent.Stop())
	shown["the log"] = s.Log()
	shown["the output"] = s.readFile("out.csv")
	for _, command := range []string{"query", "query --csv", "gaps", "read --trace", "check", "report --csv", "report"} {
		result := s.Do(strings.Fields(command)...)
		shown[command] = result.Stdout + result.Stderr
	}

	for where, text := range shown {
		if strings.ContainsAny(text, "\x1b\a\u009b") {
			t.Errorf("%s has a control character: %.600q", where, text)
		}
	}
	if got := s.jsonLines("query", "--device", "text")[0].Values["v"]; got != "a\x1b[31m\a\u009bb" {
		t.Errorf("JSON has %q", got)
	}
}
