package config

import (
	"os"
	"path/filepath"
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
		path := filepath.Join(t.TempDir(), "rollcall.toml")
		if err := os.WriteFile(path, []byte("[agent]\n"+table), 0o600); err != nil {
			t.Fatal(err)
		}
		l := open(path)
		l.agent()
		if got := l.mistakes.Error(); (want == "") != (len(l.mistakes) == 0) || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %q, want %q", table, got, want)
		}
	}
}

func TestCommandsNeedNeitherTokenNorKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rollcall.toml")
	if err := os.WriteFile(path, []byte("[agent]\nlisten = ':1'\ntoken = '${ROLLCALL_UNSET}'\ntls = { cert = 'a', key = 'b' }"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, mistakes := LoadAgent(path); len(mistakes) > 0 {
		t.Error(mistakes)
	}
}
