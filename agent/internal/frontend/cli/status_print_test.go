package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func TestStatusPrintsEachSlowStage(t *testing.T) {
	var status view.Status
	status.SlowStages = []api.SlowStage{
		{Stage: "processor", Name: "rate", Plugin: "rate", Reason: "it is late"},
		{Stage: "store", Reason: "readings wait"},
		{Stage: "output", Name: "plant", Plugin: "influxdb", Reason: "records wait"},
	}
	const want = `The processor rate cannot keep up: it is late.
The store cannot keep up: readings wait.
The output plant (influxdb) cannot keep up: records wait.
`
	var printed strings.Builder
	printAgent(&printed, status, time.UTC)
	if !strings.HasSuffix(printed.String(), want) {
		t.Errorf("it prints:\n%s", printed.String())
	}
}
