package config

import (
	"strings"
	"testing"
)

func TestMistakesPrintSortedAndOnce(t *testing.T) {
	mistakes := Mistakes{{"b", 10, "x"}, {"b", 9, "y"}, {"a", 0, "z"}, {"b", 10, "x"}}
	equal(t, mistakes.Error(), "a: z\nb:9: y\nb:10: x")
}

func TestTypoInThe150thDevice(t *testing.T) {
	_, mistakes := load(t, strings.Replace(manyDevices(200), "'th-150', address", "'th-150', addrses", 1))
	equal(t, mistakes.Error(), `p.toml:152: device "th-150": unknown key "addrses"; did you mean "address"?`)
}

func TestTrueLines(t *testing.T) {
	_, mistakes := load(t, `[[inputs.meter]]
address = """
x
[[inputs.meter]]"""
"history" . 'records' = 0
points = [
  # a comment
  { name = "a", register = 1 },
  { name = "b", register = 2, invalid = [
    1,
    true,
  ] },
]
[[inputs.meter.devices]]
name = "a"
unit_id = -1
[[inputs.meter.devices]]
name = "b"
[inputs.meter.devices.tags]
"a.b" = 1.10
[[inputs.meter]]
name = "second"
[[inputs.meter.devices]]
name = "a"
address = 1`)
	expectMistakes(t, mistakes,
		`p.toml:5: input "meter": history.records: must be at least 1, not 0`,
		`p.toml:11: input "meter": points[1].invalid[1]: must be a string or a number, not true or false`,
		`p.toml:16: device "a": unit_id: must be from 0 to 255, not -1`,
		`p.toml:20: device "b": tags.a.b: must be a string, in quotes`,
		`p.toml:25: device "a": address: must be a string, in quotes, not a whole number`)
}

// Each line is added to a valid input, and gives exactly one mistake.
func TestMistakeOnAnInput(t *testing.T) {
	for line, want := range map[string]string{
		`Interval = "1s"`:                 `unknown key "Interval"; did you mean "interval"?`,
		`colour = 1`:                      `unknown key "colour"; the keys here are name, interval, `,
		`interval = 10`:                   `interval: must be a duration with a unit, such as "10s", not a whole number`,
		`interval = "10"`:                 `interval: "10" is not a duration`,
		`interval = "99ms"`:               `interval: must be from 100ms to 24h, not 99ms`,
		"interval = '2d'\noffset = '25h'": `interval: must be from 100ms to 24h`,
		"intreval = '1m'\noffset = '30s'": `unknown key "intreval"`,
		`offset = "10s"`:                  `offset: must be less than the interval of 10s`,
		`timeout = "0s"`:                  `timeout: must be longer than zero`,
		`demote_after = 0`:                `demote_after: must be at least 1, not 0`,
		`unit_id = 1.5`:                   `unit_id: must be a whole number, not a decimal number`,
		`unit_id = "one"`:                 `unit_id: "one" is not a whole number`,
		`gain = nan`:                      `gain: must be a number, not NaN`,
		`gain = 2026-01-05`:               `gain: must be a number, not a date or time`,
		`keep_open = 1`:                   `keep_open: must be true or false`,
		`framing = "rut"`:                 `framing: must be "tcp" or "rtu", not "rut"; did you mean "rtu"?`,
		`address = "${ROLLCALL_UNSET}"`:   `address: the variable ROLLCALL_UNSET is not set`,
		`address = ""`:                    `address: must not be empty`,
		`points = "v"`:                    `points: must be a list`,
		`[inputs.meter.points]`:           `points: must be a list, not one table`,
		`points = [{ name = "v" }]`:       `points[0]: "register" is missing`,
		`history = { recods = 1 }`:        `history: unknown key "recods"; did you mean "records"?`,
		`tags = ["a"]`:                    `tags: must be a table`,
		`tags = { Site = "a" }`:           `tags: "Site" is reserved`,
		`tags = { _a = "a" }`:             `tags: "_a" starts with _`,
		`tags = { "" = "a" }`:             `tags: the name is empty`,
		`tags = { a = "x\ny" }`:           `tags: "x\ny" holds a line break`,
		`tags = { a = 'x\' }`:             `tags: "x\\" ends in a backslash`,
		`devices_file = "absent.csv"`:     `devices_file: cannot read absent.csv: `,
	} {
		t.Run(line, func(t *testing.T) {
			_, mistakes := load(t, oneMeter+line)
			expectMistakes(t, mistakes, `p.toml:4: input "env": `+want)
		})
	}
}

func TestMistakeInTheAgent(t *testing.T) {
	for line, want := range map[string]string{
		`site = " "`:         `site: the name is empty`,
		`listen = "8470"`:    `listen: "8470" is not a host and a port`,
		`timezone = "Mars"`:  `timezone: "Mars" is not a known zone`,
		`concurrency = 0`:    `concurrency: must be "auto" or a whole number from 1, not "0"`,
		`retention = "0s"`:   `retention: must be longer than zero`,
		`max_disk = "0MB"`:   `max_disk: must be more than zero`,
		`max_disk = 10`:      `max_disk: must be a size with a unit`,
		`plugin_dirs = [""]`: `plugin_dirs[0]: must not be empty`,
	} {
		t.Run(line, func(t *testing.T) {
			_, mistakes := load(t, "[agent]\n"+line+"\n"+oneMeter)
			expectMistakes(t, mistakes, "p.toml:2: [agent]: "+want)
		})
	}
}

func TestMistakesOfStructure(t *testing.T) {
	const file = "[[outputs.file]]\npath = '-'\n"
	for name, c := range map[string]struct{ pipeline, want string }{
		"no input":             {"", ` the pipeline has no input`},
		"misspelled section":   {"[[input.meter]]", `1: unknown table "input"; did you mean "inputs"?`},
		"unknown section":      {oneMeter + "[colours]", `4: unknown table "colours"; a pipeline has`},
		"key outside agent":    {"site = 'a'\n" + oneMeter, `1: "site" belongs under [agent]`},
		"list of agents":       {"[[agent]]\n" + oneMeter, `1: write [agent], with single brackets`},
		"no type":              {"[[inputs]]\nname = 'a'", `1: each input needs its type`},
		"single brackets":      {strings.Replace(oneMeter, "[[inputs.meter]]", "[inputs.meter]", 1), `1: write [[inputs.meter]], with double brackets`},
		"mixed brackets":       {oneMeter + "[inputs.meter]", `4: "meter" is a list since line 1`},
		"misspelled type":      {"[[inputs.metre]]\naddress = 'x'\n" + file + "inputs = ['env']", `1: there is no input "metre"; did you mean "meter"?`},
		"type of another kind": {oneMeter + "[[outputs.range]]", `4: there is no output "range"; did you mean [[processors.range]]?`},
		"absent plugin":        {oneMeter + "[[outputs.kafka]]", `4: there is no output "kafka"; no program rollcall-output-kafka is in`},
		"broken plugin":        {"[[inputs.broken]]", `1: the input "broken" cannot be used: it exited`},
		"plugin takes our key": {"[[inputs.greedy]]", `1: the input "greedy" cannot be used: it declares the setting "timeout"`},

		"no device":           {"[[inputs.meter]]", `1: input "meter": there is no device`},
		"misspelled devices":  {"[[inputs.meter]]\ndevcies = []", `2: input "meter": unknown key "devcies"`},
		"device is no table":  {"[[inputs.meter]]\ndevices = ['a']", `2: input "meter": devices[0]: must be a table`},
		"device has no name":  {"[[inputs.meter]]\ndevices = [{ address = 'x' }]", `2: input "meter": devices[0]: "name" is missing`},
		"input key on device": {strings.Replace(manyDevices(1), "tags", "interval", 1), `3: device "th-1": "interval" is for a whole input`},
		"one lacks a setting": {strings.Replace(manyDevices(3), "address = '10.0.0.1:2',", "", 1), `4: device "th-2": "address" is missing`},
		"all lack a setting":  {strings.ReplaceAll(manyDevices(3), "address", "password"), `1: input "meter": "address" is missing; give it on the input or`},
		"typo on the input":   {strings.ReplaceAll(manyDevices(3), "address", "password") + "addrses = 'x'", `7: input "meter": unknown key "addrses"`},
		"device twice":        {strings.Replace(manyDevices(3), "th-3", "th-1", 1), `5: device "th-1": name: the name is already used at p.toml:3`},
		"input twice":         {manyDevices(1) + manyDevices(1), `5: input "meter": the name is already used at p.toml:1`},
		"reserved input":      {strings.Replace(oneMeter, "env", "Events", 1), `2: input "Events": name: "Events" is reserved`},
		"input as a comment":  {strings.Replace(oneMeter, "env", "#1", 1), `2: input "#1": name: "#1" starts with #`},

		"output twice":       {oneMeter + file + file + "name = 'File'", `8: output "File": name: the name is already used at p.toml:4`},
		"output as a path":   {oneMeter + file + "name = '../x'", `6: output "../x": name: "../x" cannot name a folder`},
		"output lacks a key": {oneMeter + "[[outputs.file]]", `4: output "file": "path" is missing`},
		"output of nothing":  {oneMeter + file + "inputs = ['e*', 'evn']", `6: output "file": inputs[1]: "evn" matches no input; did you mean "env"?`},
		"unknown kind":       {oneMeter + file + "kinds = ['readings']", `6: output "file": kinds[0]: must be "reading", "outage" or "block"`},
		"no kind":            {oneMeter + file + "kinds = []", `6: output "file": kinds: the list is empty`},

		"list twice":        {oneMeter + "devices = []", `4: "devices" is already set on line 3`},
		"table twice":       {"[agent]\n[agent]", `2: Key 'agent' has already been defined`},
		"unquoted duration": {oneMeter + "interval = 10s", `4: not valid TOML at column 14: strings must be quoted`},
		"curly quotes":      {oneMeter + "address = “x”", `4: not valid TOML at column 11: a word processor's curly quote`},
		"not UTF-8":         {oneMeter + "address = 'K\xf6ln'", `4: the text is not valid UTF-8`},
		"deep nesting":      {"a = " + strings.Repeat("[", 40) + strings.Repeat("]", 40), `1: values are nested more than 32 deep`},
	} {
		t.Run(name, func(t *testing.T) {
			_, mistakes := load(t, c.pipeline)
			expectMistakes(t, mistakes, "p.toml:"+c.want)
		})
	}
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	t.Setenv("PIN", "hunter2")
	for _, line := range []string{
		`token = hunter2`, `token = 424242`, `token = 42424242424242424242`, `token = ["hunter2"]`, `token = "hunter2${"`,
		`token = "hunter2`, `tokn = "hunter2"`, `pin = 424242`, `pin = "${PIN}"`,
	} {
		_, mistakes := load(t, oneMeter+"[[outputs.file]]\npath = '-'\n"+line)
		expectMistakes(t, mistakes, "p.toml:6: ")
		if text := mistakes.Error(); strings.Contains(text, "hunter") || strings.Contains(text, "4242") {
			t.Errorf("%s is shown in %s", line, text)
		}
	}
}
