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

func (p *period) request(agent config.Agent) (api.Period, error) {
	return p.ResolveUTC(time.Now(), agent.Timezone)
}
