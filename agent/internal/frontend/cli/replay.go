package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

func (s *session) replayCommand() *cobra.Command {
	var q api.ReplayRequest
	var p period
	cmd := &cobra.Command{
		Use:   "replay --output NAME",
		Short: "Send a stored period, or the dead letters, to an output again",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			agent, err := s.agent()
			if err != nil {
				return err
			}
			q.Period, err = p.request(agent)
			if err != nil {
				return err
			}
			if len(q.Devices) > 0 { // an input alone may be a stream, which the ledger does not know
				if err := s.withStore(func(_ config.Agent, r *store.Reader) error { return view.CheckNames(r, q.Selection, nil) }); err != nil {
					return err
				}
			}
			result, err := act(s, "replaying", service.Replay, q)
			if err != nil {
				return err
			}
			if err := s.printReplay(q.Output, result); err != nil {
				return err
			}
			if !result.WholeFrom.IsZero() {
				if p.From != "" {
					return removedError(result.WholeFrom, agent.Timezone)
				}
				fmt.Fprintf(s.stderr, "The store has removed or lost older records. It is whole from %s.\n", local(result.WholeFrom, agent.Timezone))
			}
			if !q.DeadLetters && result.Stored+result.Refused == 0 {
				return errors.New("no stored record that this output takes matches; check the names and the period")
			}
			if result.Refused+result.Gone > 0 {
				return errNotFine
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&q.Output, "output", "", "the output's `NAME`")
	cmd.Flags().BoolVar(&q.DeadLetters, "dead-letters", false, "send the records that the output refused, and no period")
	p.flags(cmd)
	selectionFlags(cmd, &q.Selection)
	for _, flag := range []string{"from", "to", "input", "device"} {
		cmd.MarkFlagsMutuallyExclusive("dead-letters", flag)
	}
	return cmd
}

func (s *session) printReplay(output string, result deliver.Replayed) error {
	if s.json {
		return s.printJSON(result)
	}
	fmt.Fprintf(s.stdout, "%s stored %s.\n", output, count(result.Stored, "record"))
	if result.Refused > 0 {
		fmt.Fprintf(s.stdout, "It refused %s, the last because: %s\n", count(result.Refused, "record"), printable(result.Reason))
	}
	if result.Gone > 0 {
		fmt.Fprintf(s.stdout, "Past the retention, and not sent: %s.\n", count(result.Gone, "dead letter"))
	}
	return nil
}

func (s *session) discardCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "discard --output NAME",
		Short: "Give up the backlog and dead letters of an output that has left the pipeline",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := act(s, "discarding", service.Discard, output)
			if err == nil {
				_, err = fmt.Fprintf(s.stdout, "The backlog of %s is given up. Its records stay in the store until its limits remove them.\n", output)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&output, "output", "", "the `NAME` that the output had")
	return cmd
}
