package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// lossesShown is how many losses a table lists. JSON has all that the store keeps.
const lossesShown = 10

func (s *session) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check every row of the store; exits 1 if there is damage",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			agent, err := s.agent()
			if err != nil {
				return err
			}
			return s.verify(agent.DataDir)
		},
	}
}

func (s *session) verify(dir string) error {
	verdict, err := store.Verify(dir, summary.Schema, backfill.Schema)
	if err != nil {
		return err
	}
	if s.json {
		err = s.printJSON(verdict)
	} else {
		err = s.printVerdict(dir, verdict)
	}
	if err == nil && len(verdict.Damage) > 0 {
		return errNotFine
	}
	return err
}

func (s *session) printVerdict(dir string, v store.Verdict) error {
	if len(v.Damage) == 0 {
		_, err := fmt.Fprintf(s.stdout, "The store in %s is whole: %s in %s.\n", dir, count(int(v.Records), "record"), count(v.Segments, "segment"))
		return err
	}
	fmt.Fprintf(s.stdout, "The store in %s is damaged. The agent repairs it while it runs, and `rollcall status` then shows what is lost.\n\n", dir)
	t := newTable(s.stdout, "FILE", "DAMAGE")
	for _, d := range v.Damage {
		t.row(d.File, d.Reason)
	}
	return t.end()
}

func (s *session) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the store to a new folder, even while the agent runs; exits 1 if the copy has damage",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			agent, err := s.agent()
			if err != nil {
				return err
			}
			to := args[0]
			err = store.Backup(agent.DataDir, to, summary.Schema, backfill.Schema)
			if errors.Is(err, fs.ErrExist) {
				return wrong("%s is already there, and a backup overwrites nothing; name a new or empty folder", to)
			} else if err != nil {
				return fmt.Errorf("copying the store to %s: %w", to, err)
			}
			return s.verify(to)
		},
	}
}

func (s *session) printStore(r view.StoreStatus, zone *time.Location) error {
	if r.Failure != "" {
		fmt.Fprintf(s.stdout, "It cannot be written, so records wait in memory: %s\n", printable(r.Failure))
	}
	for _, file := range r.Damaged {
		fmt.Fprintf(s.stdout, "%s is damaged, and waits for the agent to repair it.\n", printable(file))
	}
	if len(r.Losses) == 0 {
		return nil
	}
	fmt.Fprintln(s.stdout)
	t := newTable(s.stdout, "LOSS OR REPAIR", "FILE", "RECORDS LOST", "REASON")
	for _, l := range r.Losses[max(0, len(r.Losses)-lossesShown):] {
		t.row(local(l.Time.Truncate(time.Second), zone), l.File, humanize.Comma(l.Records), l.Reason)
	}
	return t.end()
}
