package config

import (
	"regexp"
	"strings"
	"testing"
)

func samples() string {
	return Sample(plugins[0]) + Sample(plugins[3]) + Sample(plugins[5])
}

func TestSamplesLoad(t *testing.T) {
	c := mustLoad(t, samples())
	equal(t, describeDevices(c.Inputs[0]), []string{`device-1 map[] {"address":"127.0.0.1:502"}`})
	equal(t, []int{len(c.Processors), len(c.Outputs)}, []int{1, 1})
}

func TestSamplesLoadWithEveryKeySwitchedOn(t *testing.T) {
	writeFiles(t, "p.toml", inFleet+regexp.MustCompile(`(?m)^# `).ReplaceAllString(samples(), ""), "devices.csv", "name,address\nlisted,x")
	printed := func(*ListCommand, string) (List, error) { return List{Text: []byte("name,address\nprinted,x")}, nil }
	c, mistakes := Load("p.toml", vocabulary, printed, catalog)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	in := c.Inputs[0]
	equal(t, []any{in.Name, len(in.Devices), len(in.Settings.values)}, []any{"env", 3, len(plugins[0].Settings) - 1})
}

func TestReference(t *testing.T) {
	page := Reference(plugins, vocabulary)
	for _, want := range []string{
		"## `[agent]`",
		"| `max_disk` | size | `\"10GB\"` | ",
		"| `devices[].name` | string |  | ",
		"### `[[inputs.meter]]`\n\nReads meters.\n",
		"| `unit_id` | integer | `1` | from 0 to 255 |\n",
		"| `framing` | string | `\"tcp\"` | \"tcp\" or \"rtu\" |\n",
		"| `points[].invalid` | list of string or number |  | markers, as a\\|b |\n",
		"| `history.records` | integer |  | at least 1; required |\n",
		"### `[[processors.rate]]`\n\nIt has no keys of its own.\n",
		"| `batch_size` | ",
		"Kinds of record: `reading`, `outage`, `block`.",
	} {
		_, rest, found := strings.Cut(page, want)
		if !found {
			t.Fatalf("%q does not come next in:\n%s", want, page)
		}
		page = rest
	}
}
