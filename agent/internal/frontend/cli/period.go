package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// period is the --from and --to of a command that looks back.
type period struct{ view.Period }

func (p *period) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.From, "from", "", "the first `TIME`: RFC 3339, a date, a date and time, or -24h")
	cmd.Flags().StringVar(&p.To, "to", "", "the `TIME` before which to stop")
}

func (p *period) request(agent config.Agent) (q api.Period, err error) {
	q.From, q.To, err = p.Resolve(time.Now(), agent.Timezone)
	return api.Period{From: q.From.UTC(), To: q.To.UTC()}, err
}
