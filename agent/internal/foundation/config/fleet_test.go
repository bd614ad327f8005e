package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAMemberIsNamedAfterItsHost(t *testing.T) {
	host, _ := os.Hostname()
	equal(t, mustLoad(t, "fleet = { endpoints = ['etcd:2379'] }\n"+oneMeter).Fleet.Member, host)
}

func TestMistakesInTheFleet(t *testing.T) {
	for keys, want := range map[string]string{
		"member = 'a'":                                         "endpoints",
		"endpoints = []":                                       "at least one",
		"endpoints = ['etcd']":                                 "a host and a port",
		"endpoints = ['https://a:2379', 'b:2379']":             "or none",
		"endpoints = ['a:2379'], username = 'u'":               "needs a password",
		"endpoints = ['a:2379'], password = 'p'":               "needs a username",
		"endpoints = ['a:2379'], advertise = ':8470'":          "not a host and a port",
		"endpoints = ['a:2379'], tls = { cert = 'own.pem' }":   "go together",
		"endpoints = ['a:2379'], tls = { ca = 'missing.pem' }": "missing.pem",
	} {
		_, mistakes := load(t, "fleet = { "+keys+" }\n"+oneMeter)
		if len(mistakes) != 1 || !strings.Contains(mistakes.Error(), want) {
			t.Errorf("%s: want one mistake with %q, got %v", keys, want, mistakes)
		}
	}
}

func TestWarningsAboutAMember(t *testing.T) {
	for _, c := range []struct{ listen, endpoint, link, want string }{
		{"127.0.0.1:8470", "https://etcd:2379", "meter:502", "cannot reach this one"},
		{"127.0.0.1:8470", "localhost:2379", "meter:502", ""},
		{":8470", "etcd:2379", "COMPRESSOR:502", ""},
		{"0.0.0.0:8470", "etcd:2379", "/dev/ttyUSB0", "link /dev/ttyUSB0: any member"},
		{"0.0.0.0:8470", "etcd:2379", "COM3", "link COM3: any member"},
		{"0.0.0.0:8470", "etcd:2379", "gateway-a:/dev/ttyUSB0", ""},
	} {
		pipeline := fmt.Sprintf("agent = { listen = %q, token = 'sixteen-characters' }\nfleet = { endpoints = [%q] }\n", c.listen, c.endpoint)
		loaded := mustLoad(t, pipeline+oneMeter)
		warnings := loaded.Fleet.Warnings(loaded.Agent.Listen, []string{c.link})
		if got := strings.Join(warnings, "\n"); !hasPart(got, c.want) {
			t.Errorf("%+v: %q", c, got)
		}
	}
	equal(t, mustLoad(t, oneMeter).Fleet, nil) // so an agent on its own gets none of them
}
