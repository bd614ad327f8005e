package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

type fleetForgetOptions struct {
	*app
	force bool
	json  bool
}

func newFleetForgetCommand(a *app) *cobra.Command {
	o := &fleetForgetOptions{app: a}
	cmd := &cobra.Command{
		Use:   "forget MEMBER",
		Short: "Stop asking for a member that has gone for good, and have two others keep its history",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return o.run(args[0]) },
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "forget it even if it kept the only copy of another store")
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *fleetForgetOptions) run(member string) error {
	var retirement history.Retirement
	var zone *time.Location
	err := o.withProgress("copying", func(ctx context.Context, caller *service.Command, progress api.Progress) error {
		var err error
		zone = caller.Settings.Timezone
		retirement, err = caller.Forget(ctx, member, o.force, progress)
		return err
	})
	if errors.Is(err, service.ErrOnlyCopy) {
		return fmt.Errorf("%s is not forgotten. %s If its folder is gone, add --force",
			member, strings.Join(describeDropped(retirement, zone), " "))
	}
	if err != nil {
		return err
	}

	if o.json {
		err = printJSON(o.stdout, retirement)
	} else {
		printRetirement(o.stdout, retirement, zone)
	}
	switch {
	case err != nil || retirement.Safe:
		return err
	case retirement.Stalled:
		return fmt.Errorf("%s is forgotten, but the second copy makes no progress, so keep its data folder; "+
			"the members go on trying, and `rollcall status` shows the copies", member)
	}
	return fmt.Errorf("%s is forgotten, but not all that it had is known to be safe, so keep its data folder", member)
}

func printRetirement(w io.Writer, r history.Retirement, zone *time.Location) {
	lines := []string{fmt.Sprintf("The fleet has forgotten %s. If it is started again, it joins anew.", r.Member)}
	lines = append(lines, describeOwnStore(r, zone)...)
	if r.Own != nil {
		lines = append(lines, describeTrimmed(r.Own.Trimmed, r.Own.LacksBacklog)...)
	}
	for _, kept := range r.Others {
		lines = append(lines, fmt.Sprintf("The %s, which it also had, %s",
			storeName(kept.Store, kept.Member), describeKept(kept, zone)))
	}
	lines = append(lines, describeDropped(r, zone)...)
	for _, absent := range r.Unreachable {
		lines = append(lines, fmt.Sprintf("%s could not be asked, and may have more: %s", absent.Member, absent.Reason))
	}
	text.PrintLines(w, lines)
}

func describeOwnStore(r history.Retirement, zone *time.Location) []string {
	const cure = "`rollcall fleet merge DIR` with its data folder, or a backup of it, mends that."
	if r.Own == nil {
		return []string{"No member that answers has a copy of its store, so gaps and reports lack all of its records.", cure}
	}

	kept := "Its history " + describeKept(*r.Own, zone)
	switch {
	case r.Complete && r.Own.Trimmed:
		return []string{kept, "That is when it stopped, so gaps and reports lack nothing."}
	case r.Complete:
		return []string{kept, "That is all that it had stored when it stopped."}
	case !r.LastCommand.IsZero():
		return []string{kept, fmt.Sprintf("But a command used its store at %s, while it was stopped, "+
			"so gaps and reports lack whatever that stored.", text.TimeToSecond(r.LastCommand, zone)), cure}
	case !r.LastProgress.IsZero():
		return []string{kept, fmt.Sprintf("But it went on until at least %s, so gaps and reports lack its last records.",
			text.TimeToSecond(r.LastProgress, zone)), cure}
	}
	return []string{kept, "It is not known to have handed over its end, so gaps and reports lack whatever it stored after that.", cure}
}

// describeKept ends a sentence about a store.
func describeKept(kept history.KeptStore, zone *time.Location) string {
	through := text.TimeToSecond(kept.Through, zone)
	switch len(kept.Holders) {
	case 0:
		return fmt.Sprintf("is kept up to %s, but by no member that has a sound copy and answers now.", through)
	case 1:
		return fmt.Sprintf("is kept up to %s by %s alone. A second member copies it, once there is one that can.", through, kept.Holders[0])
	}
	return fmt.Sprintf("is kept up to %s by %s.", through, strings.Join(kept.Holders, " and "))
}

func describeDropped(r history.Retirement, zone *time.Location) []string {
	var lines []string
	for _, info := range r.Dropped {
		lines = append(lines, fmt.Sprintf("It kept the only copy of the %s that reaches to %s, and gaps and reports need that.",
			storeName(info.Store, info.Member), text.TimeToSecond(info.Through, zone)))
	}
	if len(lines) == 0 {
		return nil
	}
	return append(lines, "Start it once more, or give its data folder to `rollcall fleet merge DIR`.")
}
