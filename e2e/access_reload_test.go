package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestAReloadThatRemovesTheTokenWritesTheAgentsOwn(t *testing.T) {
	const chosen = "a-token-that-was-chosen"
	setting := fmt.Sprintf("token = %q\n", chosen)
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms", "[agent]\nlisten = '127.0.0.1:0'\n"+setting)
	s.start()
	stop := s.consoleURL() + "/api/v1/stream/stop"

	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), setting, "", 1)))
	s.expect(0, "reload")

	// A script reads the file without asking for the status first, which would write it too.
	token := strings.TrimSpace(s.readFile("data/access/token"))
	assertMatches(t, callAPI(t, nil, stop, token, "{}").body, "has no stream input")
}
