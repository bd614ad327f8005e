package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func newStreamCommand(a *app) *cobra.Command {
	return newGroupCommand("stream", "Start, stop, list, export and compare the runs of a stream",
		newStreamExportCommand(a),
		newStreamStartCommand(a),
		newStreamStopCommand(a),
		newStreamRunsCommand(a),
		newStreamShowCommand(a),
		newStreamCompareCommand(a),
		newStreamGrowthCommand(a),
	)
}

// streamControlOptions are those of `stream start` and `stream stop`.
type streamControlOptions struct {
	*app
	input string
	json  bool
}

func newStreamStartCommand(a *app) *cobra.Command {
	o := &streamControlOptions{app: a}
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Begin a run, and tell the sensor to send",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			start, err := parseStartFlags(cmd)
			if err != nil {
				return err
			}
			return o.run(start, "started")
		},
	}
	addStreamFlag(cmd, &o.input)
	flags := cmd.Flags()
	flags.Float64("start-mm", 0, "the distance of the first sample, for this run only")
	flags.Float64("spacing-mm", 0, "the travel between two samples, for this run only; negative for a run backwards")
	flags.Float64("length-mm", 0, "the length that the pass must cover, for this run only")
	addJSONFlag(cmd, &o.json)
	return cmd
}

// parseStartFlags reports the mistakes of all flags at once.
func parseStartFlags(cmd *cobra.Command) (*host.StreamStart, error) {
	first, firstErr := optionalNumber(cmd, "start-mm")
	spacing, spacingErr := optionalNumber(cmd, "spacing-mm")
	if spacing != nil && *spacing == 0 {
		spacingErr = api.WrongCall("--spacing-mm cannot be 0")
	}
	length, lengthErr := optionalNumber(cmd, "length-mm")
	if length != nil && *length <= 0 {
		lengthErr = api.WrongCall("--length-mm must be above 0")
	}
	if err := errors.Join(firstErr, spacingErr, lengthErr); err != nil {
		return nil, err
	}

	start := &host.StreamStart{StartOptions: sdk.StartOptions{Start: first, Step: spacing}}
	if length != nil {
		start.Length = *length
	}
	return start, nil
}

func newStreamStopCommand(a *app) *cobra.Command {
	o := &streamControlOptions{app: a}
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "End the run, and tell the sensor to stop",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.run(nil, "stopped") },
	}
	addStreamFlag(cmd, &o.input)
	addJSONFlag(cmd, &o.json)
	return cmd
}

// run starts a run or, if start is nil, stops it. It prints outcome when that is done.
func (o *streamControlOptions) run(start *host.StreamStart, outcome string) error {
	ctx, stop := signalContext()
	defer stop()
	answer, _, err := ask(ctx, o.app, service.StreamCommand, api.StreamCommand{Input: o.input, Start: start})
	if errors.Is(err, api.ErrNotRunning) {
		return fmt.Errorf("%w, so nothing would receive the samples; start it with `rollcall run`", err)
	}
	if err != nil {
		return err
	}

	if o.json {
		return printJSON(o.stdout, answer)
	}
	if answer.Run != "" {
		outcome += " run " + answer.Run
	}
	_, err = fmt.Fprintf(o.stdout, "%s: %s\n", answer.Input, outcome)
	return err
}
