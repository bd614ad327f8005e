package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestTLSIsOnWhereOtherMachinesCanConnect(t *testing.T) {
	for _, c := range []struct {
		agent, advertise string
		want             bool
	}{
		{"site = 'a'", "", false},
		{"listen = '127.0.0.1:8470'", "", false},
		{"listen = '[::1]:8470'", "localhost:8470", false},
		{"listen = ':8470'", "", true},
		{"listen = '[::]:8470'", "", true},
		{"listen = 'gateway:8470'", "", true},
		{"listen = '0.0.0.0:8470'", "127.0.0.1:8470", true},
		{"listen = '127.0.0.1:8470'", "forwarder:8470", true},
		{"listen = ':8470', plain_http = true", "forwarder:8470", false},
	} {
		pipeline := fmt.Sprintf("agent = { %s, token = 'sixteen-characters' }\n", c.agent)
		if c.advertise != "" {
			pipeline += fmt.Sprintf("fleet = { endpoints = ['etcd:2379'], advertise = %q }\n", c.advertise)
		}
		if got := mustLoad(t, pipeline+oneMeter).Agent.Access.TLS; got != c.want {
			t.Errorf("%+v: TLS is %v", c, got)
		}
	}
}

func TestPlainHTTPNeedsATokenAndNoCertificate(t *testing.T) {
	for keys, want := range map[string]string{
		"listen = ':8470'":                  "set `token`",
		"tls = { cert = 'a', key = 'key' }": "contradicts",
	} {
		_, mistakes := load(t, "agent = { plain_http = true, "+keys+" }\n"+oneMeter)
		if !strings.Contains(mistakes.Error(), want) {
			t.Errorf("%s: want a mistake with %q, got %v", keys, want, mistakes)
		}
	}
}
