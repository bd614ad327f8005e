package engine

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// coarsenerOf returns what makes the summaries of a store or a copy coarser, by the pipeline as it is now.
func coarsenerOf(a *Agent, reader *store.Reader) (*summary.Coarsener, error) {
	p := a.Pipeline()
	site := p.Config.Billing.Calendar
	site.Zone = p.Config.Agent.Timezone
	return report.NewCoarsener(reader, site, p.Sources())
}
