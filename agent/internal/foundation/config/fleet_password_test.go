package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEtcdsPasswordCrossesTheNetworkInClearOnlyIfAskedTo(t *testing.T) {
	for endpoints, refused := range map[string]bool{
		"'etcd:2379'":                   true,
		"'127.0.0.1:2379', 'etcd:2379'": true,
		"'127.0.0.1:2379'":              false,
		"'https://etcd:2379'":           false,
		"'http://etcd:2379'":            false,
	} {
		_, mistakes := load(t, fmt.Sprintf("fleet = { endpoints = [%s], username = 'u', password = 'hunter2' }\n", endpoints)+oneMeter)
		if (len(mistakes) > 0) != refused || refused && !strings.Contains(mistakes.Error(), "unencrypted") {
			t.Errorf("%s: the mistakes are %q", endpoints, mistakes.Error())
		}
	}
}
