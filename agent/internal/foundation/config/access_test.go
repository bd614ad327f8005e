package config

import (
	"strings"
	"testing"
)

func TestAccessSettings(t *testing.T) {
	const token = "token = '0123456789abcdef'\n"
	for table, want := range map[string]string{
		"listen = 'localhost:1'":                        "",
		"listen = '[::1]:1'":                            "",
		"listen = ':8470'":                              "other machines can reach",
		"listen = '0.0.0.0:8470'\ntoken = ''":           "token",
		"listen = 'localhost.example:8470'":             "other machines can reach",
		token + "listen = ':8470'":                      "",
		"token = 'hunter2-hunter2'":                     "at least 16",
		"allowed_hosts = ['proxy']":                     "set `token`",
		token + "allowed_hosts = ['proxy:443']":         "is not a host",
		"tls = { cert = 'a.crt' }":                      "key",
		"tls = { cert = 'a.crt', key = 'missing.key' }": "a.crt",
	} {
		writeFiles(t, "p.toml", "[agent]\n"+table)
		_, _, mistakes := LoadMember("p.toml")
		if got := mistakes.Error(); !hasPart(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %q, want %q", table, got, want)
		}
	}
}

func TestCommandsNeedNeitherTokenNorKey(t *testing.T) {
	writeFiles(t, "p.toml", "[agent]\nlisten = ':1'\ntoken = '${ROLLCALL_UNSET}'\ntls = { cert = 'a', key = 'b' }")
	if _, mistakes := LoadAgent("p.toml"); len(mistakes) > 0 {
		t.Error(mistakes)
	}
}
