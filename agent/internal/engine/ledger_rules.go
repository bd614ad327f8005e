package engine

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// ledgerRules returns what the running pipeline and the corrections say about coarsening a ledger.
func ledgerRules(a *Agent) (ledger.Rules, error) {
	reader := a.Store.Reader()
	defer reader.Close()
	corrections, err := correction.Load(reader)
	if err != nil {
		return ledger.Rules{}, err
	}
	c := a.Pipeline().Config
	site := c.Billing.Calendar
	site.Zone = c.Agent.Timezone
	return ledger.Rules{
		KeepFrom: a.Clock.Now().Add(-c.Agent.Backfill.Window),
		NextCut:  completeness.NewCuts(site, corrections).Next,
	}, nil
}
