package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// gapLevels are the words that --by takes.
var gapLevels = []string{"site", "input", "device", "point"}

type gapsOptions struct {
	*app
	query view.Query
	by    string
	json  bool
}

func newGapsCommand(a *app) *cobra.Command {
	o := &gapsOptions{app: a}
	cmd := &cobra.Command{
		Use:   "gaps",
		Short: "Show completeness, and each gap with its reason; exits 1 if there is one",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	addQueryFlags(cmd, &o.query)
	cmd.Flags().StringVar(&o.by, "by", "device", "the rows of the table of completeness: site, input, device or point")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *gapsOptions) run(ctx context.Context) error {
	if !slices.Contains(gapLevels, o.by) {
		return api.WrongCallf("--by must be site, input, device or point, not %q", o.by)
	}

	spooled := newGapSpool()
	defer spooled.close()
	query := view.GapQuery{Query: o.query, Listing: gaps.Listing{Sink: spooled}}

	// If the store is damaged, what is still readable is printed along with the error.
	found, settings, err := ask(ctx, o.app, service.Gaps, query)
	if err != nil && len(found.Devices) == 0 {
		return err
	}
	printErr := o.print(found, spooled, settings.Timezone)
	if err != nil || printErr != nil {
		return errors.Join(err, printErr)
	}

	switch {
	case found.Unreachable != nil:
		return found.Unreachable
	case len(found.Devices) == 0:
		// This must not pass for a period with no gap.
		return errors.New("no selected device has a slot in that period")
	case !found.Complete():
		return errReported
	}
	return nil
}

func (o *gapsOptions) print(found view.Gaps, spooled *gapSpool, zone *time.Location) error {
	if o.json {
		return printGapsJSON(o.stdout, found.Report, spooled)
	}
	if len(found.Devices) == 0 {
		return nil
	}
	err := printGaps(o.stdout, found.Report, spooled, o.by, zone)
	printUncounted(o.stderr, found)
	return err
}
