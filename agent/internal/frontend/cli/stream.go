package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (s *session) streamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stream",
		Short: "Start, stop, list, export and compare the runs of a stream",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(s.exportCommand())
	s.addWithJSON(cmd, s.startCommand(), s.stopCommand(), s.runsCommand(), s.showCommand(), s.compareCommand(), s.growthCommand())
	return cmd
}

func streamFlag(cmd *cobra.Command, input *string) {
	cmd.Flags().StringVar(input, "input", "", "the stream's `NAME`, if there are several")
}

// number returns a flag's value if it was given.
func number(cmd *cobra.Command, flag string) (*float64, error) {
	if !cmd.Flags().Changed(flag) {
		return nil, nil
	}
	n, err := cmd.Flags().GetFloat64(flag)
	if math.IsNaN(n) || math.IsInf(n, 0) {
		err = wrong("--%s must be a number", flag)
	}
	return &n, err
}

func (s *session) startCommand() *cobra.Command {
	var input string
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Begin a run, and tell the sensor to send",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			start, err := startFlags(cmd)
			if err != nil {
				return err
			}
			return s.command(api.StreamCommand{Input: input, Start: start}, "started")
		},
	}
	streamFlag(cmd, &input)
	cmd.Flags().Float64("start-mm", 0, "the distance of the first sample, for this run only")
	cmd.Flags().Float64("spacing-mm", 0, "the travel between two samples, for this run only; negative for a run backwards")
	cmd.Flags().Float64("length-mm", 0, "the length that the pass must cover, for this run only")
	return cmd
}

func startFlags(cmd *cobra.Command) (*host.StreamStart, error) {
	first, badFirst := number(cmd, "start-mm")
	step, badStep := number(cmd, "spacing-mm")
	if step != nil && *step == 0 {
		badStep = wrong("--spacing-mm cannot be 0")
	}
	start := &host.StreamStart{StartOptions: sdk.StartOptions{Start: first, Step: step}}
	length, badLength := number(cmd, "length-mm")
	if length != nil {
		start.Length = *length
		if *length <= 0 {
			badLength = wrong("--length-mm must be above 0")
		}
	}
	return start, errors.Join(badFirst, badStep, badLength)
}

func (s *session) stopCommand() *cobra.Command {
	var input string
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "End the run, and tell the sensor to stop",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return s.command(api.StreamCommand{Input: input}, "stopped") },
	}
	streamFlag(cmd, &input)
	return cmd
}

func (s *session) command(c api.StreamCommand, done string) error {
	ctx, stop := untilSignal()
	defer stop()
	answer, _, err := ask(ctx, s, service.StreamCommand, c)
	switch {
	case errors.Is(err, api.ErrNotRunning):
		return fmt.Errorf("%w, so nothing would receive the samples; start it with `rollcall run`", err)
	case err != nil:
		return err
	case s.json:
		return s.printJSON(answer)
	case answer.Run != "":
		done += " run " + answer.Run
	}
	_, err = fmt.Fprintf(s.stdout, "%s: %s\n", answer.Input, done)
	return err
}
