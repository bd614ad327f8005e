package engine

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// coarsenerOf returns what makes the summaries of a store or a copy coarser, by the pipeline as it is now.
func coarsenerOf(a *Agent, reader *store.Reader) (*summary.Coarsener, error) {
	own := a.Store.Reader()
	defer own.Close()
	corrections, err := correction.Load(own)
	if err != nil {
		return nil, err
	}
	p := a.Pipeline()
	site := p.Config.Billing.Calendar
	site.Zone = p.Config.Agent.Timezone
	return report.NewCoarsener(reader, site, p.Sources(), corrections...)
}
