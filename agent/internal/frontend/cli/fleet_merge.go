package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

type fleetMergeOptions struct {
	*app
	json bool
}

func newFleetMergeCommand(a *app) *cobra.Command {
	o := &fleetMergeOptions{app: a}
	cmd := &cobra.Command{
		Use:   "merge DIR",
		Short: "Take in the history of a stopped member, from its data folder or a backup; the folder is not changed",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return o.run(args[0]) },
	}
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *fleetMergeOptions) run(dir string) error {
	if dir == "" {
		return api.WrongCall("name a member's data folder, or a backup of one")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	var merged service.Merged
	var settings config.Agent
	err = o.withProgress("merging", func(ctx context.Context, caller *service.Command, progress api.Progress) error {
		var err error
		settings = caller.Settings
		merged, err = service.Merge.Call(ctx, caller, dir, progress)
		return err
	})
	if err != nil {
		return err
	}

	if o.json {
		err = printJSON(o.stdout, merged)
	} else {
		printMerged(o.stdout, merged, settings)
	}
	if merged.Failure != "" {
		return errors.New(merged.Failure)
	}
	if slices.ContainsFunc(merged.Stores, func(store history.MergedStore) bool { return store.LacksBacklog }) {
		return errors.New("some readings that were never delivered are only in " + dir + ", so keep it")
	}
	return err
}

func printMerged(w io.Writer, merged service.Merged, settings config.Agent) {
	var lines []string
	for _, store := range merged.Stores {
		name := storeName(store.Store, store.Member)
		through := text.TimeToSecond(store.Through, settings.Timezone)
		if store.Added {
			lines = append(lines, fmt.Sprintf("Merged the %s, up to %s.", name, through))
		} else {
			lines = append(lines, fmt.Sprintf("The %s is here already, up to %s.", name, through))
		}
		for _, line := range describeTrimmed(store.Trimmed, store.LacksBacklog) {
			lines = append(lines, "  "+line)
		}
		for _, output := range slices.Sorted(maps.Keys(store.Backlogs)) {
			lines = append(lines, fmt.Sprintf("  It had yet to deliver %s to the output %s. "+
				"Once no member has it as its own, a running agent sends them, and so does `rollcall replay --output %s`.",
				text.Count(int(store.Backlogs[output]), "record"), output, output))
		}
	}
	if merged.Corrections > 0 {
		lines = append(lines, fmt.Sprintf("The folder has %s, which this agent now has too.",
			text.Count(merged.Corrections, "correction")))
	}
	if settings.InFleet {
		lines = append(lines, "Keep the folder until `rollcall status` shows each store on two members.")
	}
	text.PrintLines(w, lines)
}
