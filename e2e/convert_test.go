package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func convertedSite(t *testing.T, name, address string) *site {
	pipeline, err := exec.Command(filepath.Join(bin, "rollcall-convert"), "../convert/testdata/"+name+".conf").Output()
	must(t, err)
	s := newSite(t, string(pipeline))
	s.Env = append(s.Env, "DEVICE="+address, "UNIT=9", "SECRET=s", "VAULT_TOKEN=t", "PORT="+filepath.Join(s.Dir, "tty"))
	return s
}

func TestConvertedPipelinesPassCheck(t *testing.T) {
	for _, name := range []string{"register", "request", "metric", "links"} {
		t.Run(name, func(t *testing.T) { convertedSite(t, name, "127.0.0.1:1").expect(0, "check") })
	}
}

// The values are compared as JSON spells them, which shows their types too.
func TestConvertedPipelinesReadTheRightValues(t *testing.T) {
	address := testserver.Libmodbus(t)
	for name, want := range map[string]map[string]string{
		"register": {"modbus boiler": `{"frost":-5.5,"whole":300.0,"old":53.8,"cut":21.9,"energy":123456.789,"volts":230.1,` +
			`"big":81985529216486895,"big2":81985529216486895,"low":-55,"high":255,"turned":219,"top":1,` +
			`"time_value":1767600000,"low_input":1004,"pump":true,"door":false}`},
		"request": {
			"power panel_1": `{"count":123456789,"volts":230.1,"label":"hi"}`,
			"power panel_2": `{"count":123456789}`,
			"air panel":     `{"temperature":30.0}`,
		},
		"metric": {"b7_line hall": `{"big":81985529216486895,"speed":219.0,"label":"hi","running":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			got := map[string]string{}
			for line := range strings.Lines(convertedSite(t, name, address).expect(0, "read", "--json").Stdout) {
				var reading struct {
					Input, Device string
					Values        json.RawMessage
				}
				must(t, json.Unmarshal([]byte(line), &reading))
				got[reading.Input+" "+reading.Device] = string(reading.Values)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
