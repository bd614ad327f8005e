package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

type streamRunsOptions struct {
	*app
	query view.RunListQuery
	json  bool
}

func newStreamRunsCommand(a *app) *cobra.Command {
	o := &streamRunsOptions{app: a}
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List the stored runs",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	addStreamFlag(cmd, &o.query.Input)
	addPeriodFlags(cmd, &o.query.Period)
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *streamRunsOptions) run(ctx context.Context) error {
	list, _, err := ask(ctx, o.app, service.Runs, o.query)
	if list == nil {
		return err
	}
	if list.Total == 0 && o.query.Input != "" {
		fmt.Fprintf(o.stderr, "No run of a stream named %q is stored.\n", o.query.Input)
	}
	printErr := o.print(list)
	return withDamage(printErr, err)
}

func (o *streamRunsOptions) print(list *view.RunList) error {
	if o.json {
		return printJSON(o.stdout, map[string]any{"runs": list.Entries()})
	}
	return printRuns(o.stdout, list.Runs)
}

func printRuns(w io.Writer, runs []*inspection.Run) error {
	t := text.NewTable(w, "INPUT", "RUN", "RESULT", "STRETCH", "SAMPLES", "LOST", "FLAWS", "SEARCHED", "NOTE")
	for _, run := range runs {
		flaws := strconv.Itoa(len(run.Flaws))
		if !run.Searched() && len(run.Flaws) == 0 {
			flaws = "-"
		}
		t.Row(run.Input, run.ID, runResult(run), runStretch(run.Run), humanize.Comma(run.Samples), humanize.Comma(run.Lost),
			flaws, searchedShare(run), strings.Join(run.Notes(), "; "))
	}
	return t.Flush()
}
