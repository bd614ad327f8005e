package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

// verifyOptions are those of `verify` and of `backup`, which verifies its copy.
type verifyOptions struct {
	*app
	json bool
}

func newVerifyCommand(a *app) *cobra.Command {
	o := &verifyOptions{app: a}
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check every row of the store; exits 1 if there is damage",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return o.runVerify() },
	}
	addJSONFlag(cmd, &o.json)
	return cmd
}

func newBackupCommand(a *app) *cobra.Command {
	o := &verifyOptions{app: a}
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the store to a new folder, even while the agent runs; exits 1 if the copy has damage",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return o.runBackup(args[0]) },
	}
	addJSONFlag(cmd, &o.json)
	return cmd
}

func (o *verifyOptions) runVerify() error {
	settings, err := o.loadSettings()
	if err != nil {
		return err
	}
	return o.verify(settings.DataDir)
}

func (o *verifyOptions) runBackup(to string) error {
	settings, err := o.loadSettings()
	if err != nil {
		return err
	}
	if err := service.BackUpStore(settings.DataDir, to); err != nil {
		return err
	}
	return o.verify(to)
}

func (o *verifyOptions) verify(dir string) error {
	verdict, err := service.VerifyStore(dir)
	if err != nil {
		return err
	}

	if o.json {
		err = printJSON(o.stdout, verdict)
	} else {
		err = printVerdict(o.stdout, dir, verdict)
	}
	if err != nil {
		return err
	}
	if len(verdict.Damage) > 0 {
		return errReported
	}
	return nil
}

func printVerdict(w io.Writer, dir string, verdict store.Verdict) error {
	if len(verdict.Damage) == 0 {
		_, err := fmt.Fprintf(w, "The store in %s is whole: %s in %s.\n",
			dir, text.Count(int(verdict.Records), "record"), text.Count(verdict.Segments, "segment"))
		if err == nil && verdict.Copies > 0 {
			_, err = fmt.Fprintf(w, "So is what it keeps of %s.\n", text.Count(verdict.Copies, "other store"))
		}
		return err
	}

	fmt.Fprintf(w, "The store in %s is damaged. "+
		"The agent repairs it while it runs, and `rollcall status` then shows what is lost.\n\n", dir)
	t := text.NewTable(w, "FILE", "DAMAGE")
	for _, damage := range verdict.Damage {
		t.Row(damage.File, damage.Reason)
	}
	return t.Flush()
}
