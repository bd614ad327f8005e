package convert

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runMain(args ...string) (status int, stdout, stderr string) {
	var out, problems strings.Builder
	status = Main(args, &out, &problems)
	return status, out.String(), problems.String()
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "telegraf.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustContain(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestSettingsAreCarriedOverOrListed(t *testing.T) {
	for name, want := range map[string]struct{ pipeline, notes []string }{
		"register": {
			[]string{`site = "plant-1"`, `interval = "15s"`, `timeout = "5s"`, `"cost centre" = "7"`, `address = "${DEVICE}"`, `database = "telegraf"`, `password = "${SECRET}"`},
			[]string{"flush_interval", "inputs.cpu", "processors.starlark", "write_consistency", "(doubtful)", "(cut)", "(pump)", `"time_value"`, `"low_input"`, "no host tag", "no type tag"},
		},
		"request": {
			[]string{`name = "panel_2"`, "max_gap = 8", "retries = 4", `request_gap = "1ms"`, `feeder = "b"`, `token = "${VAULT_TOKEN}"`, "tls.skip_verify = true"},
			[]string{"fields with omit", `"device_tag"`, "VAULT_TOKEN"},
		},
		"metric": {
			[]string{`name = "b7_line"`, `unit_id = "${UNIT}"`, `path = "-"`, `name = "file_2"`, `rotate_age = "1d"`, `rotate_size = "1000000B"`, "keep = 3"},
			[]string{"relative path"},
		},
		"links": {
			[]string{"baud = 19200", `parity = "even"`, "stop_bits = 2", `framing = "rtu"`, `offset = "2s"`, "keep_open = false", "max_registers = 60"},
			[]string{"rs485", "one_request_per_field", "Modbus ASCII", `"modbus_2"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			status, pipeline, notes := runMain("testdata/" + name + ".conf")
			if status != 0 {
				t.Fatalf("status %d: %s", status, notes)
			}
			mustContain(t, pipeline, want.pipeline...)
			mustContain(t, notes, want.notes...)
			for line := range strings.Lines(notes) {
				mustContain(t, pipeline, "# "+line)
			}
		})
	}
}

const meter = "[[inputs.modbus]]\nname = 'm'\ncontroller = 'tcp://127.0.0.1:1'\n"

func TestAMissingSlaveIDIsUnitZero(t *testing.T) {
	_, pipeline, _ := runMain(writeConfig(t, meter+"coils = [{name = 'a', address = [1]}]"))
	mustContain(t, pipeline, "unit_id = 0")
}

func TestAFieldWithNoNameIsListedByItsNumber(t *testing.T) {
	_, _, notes := runMain(writeConfig(t, meter+"configuration_type = 'request'\n[[inputs.modbus.request]]\nfields = [{address = 0, omit = true}]"))
	mustContain(t, notes, "request[1].fields[1]\n")
}

func TestAFileThatCannotBeReadGivesNoPipeline(t *testing.T) {
	for text, want := range map[string]string{
		"\n[[outputs.influxdb]]\npassword = hunter2": "telegraf.conf:3: this is not valid TOML",
		"":                                  "no [[inputs.modbus]]",
		"inputs = 1":                        "inputs must be a table",
		meter + "interval = 'often'":        "interval must be a duration",
		meter + "slave_id = 300":            "from 0 to 255",
		meter + "configuration_type = 'x'":  "not register, request or metric",
		meter + "transmission_mode = 'RTU'": "does not fit the controller",
		meter + "coils = [{name = 'a'}]":    "coils[1](a): address must list",
		meter + "input_registers = [{name = 'a', data_type = 'INT32', address = [1]}]":                    "takes 2 registers",
		meter + "input_registers = [{name = 'a', data_type = 'INT32', address = [2, 1]}]":                 "do not rise one by one",
		meter + "input_registers = [{name = 'a', data_type = 'REAL', address = [1]}]":                     `"REAL" is not known`,
		meter + "input_registers = [{name = 'a', data_type = 'INT16', byte_order = 'X', address = [1]}]":  `"X" is not known`,
		meter + "input_registers = [{name = 'a', data_type = 'INT16', scale = ${FACTOR}, address = [1]}]": "write its value",
	} {
		status, pipeline, message := runMain(writeConfig(t, text))
		if status != 2 || pipeline != "" || strings.Contains(message, "hunter") {
			t.Errorf("%q: status %d, pipeline %q, message %q", text, status, pipeline, message)
		}
		mustContain(t, message, want)
	}
}

func TestAFileIsNeverReplaced(t *testing.T) {
	target := filepath.Join(t.TempDir(), "rollcall.toml")
	_, want, _ := runMain("testdata/metric.conf")
	if status, stdout, stderr := runMain("testdata/metric.conf", "-o", target); status != 0 || stdout != "" {
		t.Fatalf("status %d: %s%s", status, stdout, stderr)
	}
	status, _, message := runMain("testdata/links.conf", "-o", target)
	if got, _ := os.ReadFile(target); status != 2 || string(got) != want {
		t.Errorf("status %d, and the file holds:\n%s", status, got)
	}
	mustContain(t, message, "exists")
}

func TestVariablesKeepTheirMeaning(t *testing.T) {
	for text, want := range map[string]string{
		"${A}": "${A}", "${A:-x-y}": "${A:-x-y}", "${A-x}": "${A:-x}", "${A:?needed}": "${A}", "$TOKEN": "${TOKEN}", "pa$word": "pa$word",
	} {
		if got := (&section{report: &report{}}).rewriteVariables(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
